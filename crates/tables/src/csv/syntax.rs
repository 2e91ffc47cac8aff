//! Which bytes are structure and which are content.

use std::ops::Range;

/// The delimiter, and whether quotes protect it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub(super) delimiter: u8,
    pub(super) quotes: bool,
}

impl Syntax {
    /// The quoted parts of `text`, which starts at a row: each from its opening quote up to its
    /// closing one, or to the end of the text if it has none.
    ///
    /// A quote opens only at the start of a cell, so that `5" nail` is plain text.
    pub(super) fn quoted(self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let first = memchr::memchr(b'"', text).filter(|_| self.quotes).unwrap_or(text.len());
        let words = marks(&text[first..], b'"').enumerate();
        let mut quotes = words
            .flat_map(move |(word, bits)| set_bits(bits).map(move |bit| first + word * 64 + bit));
        std::iter::from_fn(move || {
            let open = quotes.find(|&at| self.starts_cell(&text[..at]))?;
            loop {
                match quotes.next() {
                    Some(at) if text.get(at + 1) == Some(&b'"') => quotes.next(),
                    close => return Some(open..close.unwrap_or(text.len())),
                };
            }
        })
    }

    #[inline]
    fn starts_cell(self, before: &[u8]) -> bool {
        let last = before.iter().rfind(|&&byte| byte != b' ' || byte == self.delimiter);
        last.is_none_or(|&byte| byte == self.delimiter || byte == b'\n')
    }

    /// The end of the last whole row of `text`, which starts at a row.
    pub(super) fn last_row_end(self, text: &[u8]) -> Option<usize> {
        let last = memchr::memrchr(b'\n', text)?;
        if self.quoted(&text[..=last]).last().is_none_or(|quoted| quoted.end < last) {
            return Some(last + 1);
        }
        let (mut from, mut end) = (0, None);
        for quoted in self.quoted(&text[..=last]) {
            end = memchr::memrchr(b'\n', &text[from..quoted.start]).map(|at| from + at + 1).or(end);
            from = quoted.end;
        }
        end
    }
}

/// A word for each 64 bytes of `text`, with a bit set wherever `byte` is, which must not be 0.
#[inline]
pub(super) fn marks(text: &[u8], byte: u8) -> impl Iterator<Item = u64> {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    blocks.iter().map(move |block| mark_block(block, byte)).chain([mark_block(&last, byte)])
}

/// Compilers turn the comparison into vector code; a product then gathers eight flags at a time.
#[inline]
fn mark_block(block: &[u8; 64], byte: u8) -> u64 {
    let mut flags = [0u8; 64];
    for (flag, &found) in flags.iter_mut().zip(block) {
        *flag = u8::from(found == byte);
    }
    flags.as_chunks::<8>().0.iter().rfold(0, |bits, &eight| {
        bits << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// The places of the set bits, lowest first.
#[inline]
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}
