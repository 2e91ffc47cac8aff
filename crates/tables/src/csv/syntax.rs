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
    #[inline]
    pub(super) fn quoted(self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let first = memchr::memchr(b'"', text).filter(|_| self.quotes).unwrap_or(text.len());
        let mut quotes = Quotes { text, next_block: first, bits: 0 };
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
        let is_border = |&byte: &u8| (byte == self.delimiter) | (byte == b'\n');
        before.last().is_some_and(is_border)
            || before.iter().rfind(|byte| **byte != b' ' || is_border(byte)).is_none_or(is_border)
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

/// The places of all quotes. Where they are dense, this beats a search for each.
struct Quotes<'a> {
    text: &'a [u8],
    next_block: usize,
    /// Those not yet given of the block before it.
    bits: u64,
}

impl Iterator for Quotes<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            let rest = self.text.get(self.next_block..)?;
            self.bits = rest
                .first_chunk()
                .map_or_else(|| mark_rest(rest, b'"'), |block| mark_block(block, b'"'));
            self.next_block += 64;
        }
        let place = self.next_block - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(place)
    }
}

/// A word for each 64 bytes of `text`, with a bit set wherever `byte` is.
#[inline]
pub(super) fn marks(text: &[u8], byte: u8) -> impl Iterator<Item = u64> {
    let (blocks, rest) = text.as_chunks::<64>();
    blocks.iter().map(move |block| mark_block(block, byte)).chain([mark_rest(rest, byte)])
}

#[cold]
fn mark_rest(rest: &[u8], byte: u8) -> u64 {
    rest.iter().rfold(0, |bits, &found| bits << 1 | u64::from(found == byte))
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
