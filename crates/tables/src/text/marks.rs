//! Where the bytes of some kind are, found 64 at a time.

use super::vector::top_bits;

/// A word for each 64 bytes of `text` and one for the rest, with a bit for each wanted byte.
#[cfg(feature = "csv")]
#[inline(always)]
pub(crate) fn words(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> impl Iterator<Item = u64> {
    (0..text.len() / 64 + 1).map(move |word| mark(&text[word * 64..], &is_wanted))
}

/// The places of the set bits, lowest first.
#[cfg(feature = "csv")]
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

/// The places of the wanted bytes. Where they are dense, this beats a search for each.
pub(crate) struct Places<'a, F> {
    text: &'a [u8],
    is_wanted: F,
    next_block: usize,
    /// Those not yet given of the block before it.
    bits: u64,
}

impl<'a, F: Fn(u8) -> bool> Places<'a, F> {
    pub(crate) fn new(text: &'a [u8], from: usize, is_wanted: F) -> Self {
        Self { text, is_wanted, next_block: from, bits: 0 }
    }
}

impl<F: Fn(u8) -> bool> Iterator for Places<'_, F> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.bits = mark(self.text.get(self.next_block..)?, &self.is_wanted);
            self.next_block += 64;
        }
        let place = self.next_block - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(place)
    }
}

/// A bit for each wanted byte among the first 64.
#[inline(always)]
fn mark(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> u64 {
    match text.first_chunk::<64>() {
        Some(block) => mark_block(block, is_wanted),
        None => mark_few(text, is_wanted),
    }
}

/// The same for 16, 32 or 64 bytes. Compilers turn the test into vector code.
#[inline(always)]
pub(super) fn mark_block<const N: usize>(block: &[u8; N], is_wanted: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0u8; N];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = if is_wanted(byte) { 0xff } else { 0 };
    }
    flags.as_chunks().0.iter().rfold(0, |bits, part| bits << 16 | u64::from(top_bits(part)))
}

#[cold]
fn mark_few(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> u64 {
    text.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(is_wanted(byte)))
}
