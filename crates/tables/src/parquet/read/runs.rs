//! Levels and dictionary indices, in Parquet's hybrid of repeated and bit-packed runs.

use std::ops::Range;

use crate::parquet::thrift::ThriftCursor;

/// The bytes that must follow the data of a page, so that whole words can be read at its end.
pub(super) const SLACK: usize = 64;
/// Packed numbers are handed over so many at a time.
const UNPACKED: usize = 512;

/// A position among numbers in a page. It is given the page's bytes at each step, and gives `None`
/// where they are damaged or at their end.
#[derive(Clone, Debug)]
pub(super) struct Runs {
    /// The runs that have not been started.
    rest: Range<usize>,
    bits: u32,
    /// How many numbers the current run has left.
    left: usize,
    /// Its number, unless it is packed.
    repeated: Option<u32>,
    next_bit: usize,
}

/// Some consecutive numbers.
pub(super) enum Numbers<'a> {
    Repeated(u32, usize),
    Each(&'a [u32]),
}

impl Runs {
    /// `bits` is at most 32.
    pub(super) fn new(bytes: Range<usize>, bits: u32) -> Self {
        Self { rest: bytes, bits, left: 0, repeated: None, next_bit: 0 }
    }

    /// One packed run with no header.
    pub(super) fn packed(bytes: Range<usize>, bits: u32) -> Self {
        Self {
            left: bytes.len() * 8 / bits as usize,
            next_bit: bytes.start * 8,
            ..Self::new(0..0, bits)
        }
    }

    /// The levels that a column without them has.
    pub(super) fn zeros() -> Self {
        Self { left: usize::MAX, repeated: Some(0), ..Self::new(0..0, 0) }
    }

    #[inline]
    fn start(&mut self, page: &[u8]) -> Option<()> {
        while self.left == 0 {
            let mut cursor = ThriftCursor(&page[self.rest.clone()]);
            let header = u32::try_from(cursor.unsigned()?).ok()?;
            let (count, bits) = ((header >> 1) as usize, self.bits as usize);
            self.next_bit = (self.rest.end - cursor.0.len()) * 8;
            (self.left, self.repeated) = match (header & 1, bits) {
                (0, _) => {
                    let bytes = cursor.bytes(bits.div_ceil(8) as u64)?.iter();
                    (count, Some(bytes.rfold(0, |number, &byte| number << 8 | u32::from(byte))))
                }
                (_, 0) => (count.checked_mul(8)?, Some(0)),
                // Some writers do not pad the last group.
                _ => (cursor.at_most(count as u64 * bits as u64).len() * 8 / bits, None),
            };
            self.rest.start = self.rest.end - cursor.0.len();
        }
        Some(())
    }

    /// At least 57 bits from the next packed number on.
    #[inline]
    fn word(&self, page: &[u8]) -> u64 {
        word_at(page, self.next_bit / 8) >> (self.next_bit % 8)
    }

    /// The next number, and at least how often it comes in a row. It stays where it is.
    #[inline]
    pub(super) fn peek(&mut self, page: &[u8]) -> Option<(u32, usize)> {
        self.start(page)?;
        if let Some(number) = self.repeated {
            return Some((number, self.left));
        }
        let (word, bits) = (self.word(page), self.bits);
        let alike = (word ^ word >> bits | 1 << (56 - bits)).trailing_zeros();
        let count = if bits == 1 { alike } else { alike / bits } + 1;
        Some(((word & ((1 << bits) - 1)) as u32, self.left.min(count as usize)))
    }

    /// For single bits: up to 56 of the next, lowest first, and their number, if they are packed.
    #[inline]
    pub(super) fn peek_bits(&mut self, page: &[u8]) -> Option<(u64, usize)> {
        self.start(page)?;
        (self.repeated.is_none() && self.bits == 1).then(|| (self.word(page), self.left.min(56)))
    }

    /// Passes some of the numbers that were peeked at.
    #[inline]
    pub(super) fn advance(&mut self, count: usize) {
        self.left -= count;
        self.next_bit = self.next_bit.wrapping_add(count.wrapping_mul(self.bits as usize));
    }

    /// The next number and how often it comes in a row, which is from 1 to `most` times.
    #[inline]
    pub(super) fn next_run(&mut self, page: &[u8], most: usize) -> Option<(u32, usize)> {
        let (number, count) = self.peek(page)?;
        self.advance(count.min(most));
        Some((number, count.min(most)))
    }

    pub(super) fn skip(&mut self, page: &[u8], mut count: usize) -> Option<()> {
        while count > 0 {
            self.start(page)?;
            let step = count.min(self.left);
            self.advance(step);
            count -= step;
        }
        Some(())
    }

    /// Gives the next `count` numbers to `take`.
    #[inline]
    pub(super) fn read(
        &mut self,
        page: &[u8],
        mut count: usize,
        mut take: impl FnMut(Numbers) -> Option<()>,
    ) -> Option<()> {
        let mut unpacked = [0; UNPACKED];
        while count > 0 {
            self.start(page)?;
            let mut step = count.min(self.left);
            if let Some(number) = self.repeated {
                self.advance(step);
                take(Numbers::Repeated(number, step))?;
            } else {
                step = step.min(UNPACKED);
                self.unpack(page, &mut unpacked[..step]);
                take(Numbers::Each(&unpacked[..step]))?;
            }
            count -= step;
        }
        Some(())
    }

    fn unpack(&mut self, page: &[u8], mut out: &mut [u32]) {
        macro_rules! with_width {
            ($groups:expr, $($bits:literal)*) => {
                match self.bits {
                    $($bits => unpack_groups::<$bits>(&page[self.next_bit / 8..], $groups),)*
                    _ => unreachable!("a packed number has 1 to 32 bits"),
                }
            };
        }
        while !out.is_empty() {
            let mut count = 1;
            if self.next_bit.is_multiple_of(8) && out.len() >= 8 {
                count = out.len() / 8 * 8;
                with_width!(out.as_chunks_mut().0, 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16
                    17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
            } else {
                out[0] = (self.word(page) & ((1 << self.bits) - 1)) as u32;
            }
            self.advance(count);
            out = &mut out[count..];
        }
    }
}

#[inline]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().expect("a page ends in slack"))
}

/// Eight numbers take `BITS` bytes. With that a constant, each is one load, shift and mask.
fn unpack_groups<const BITS: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    for (index, group) in groups.iter_mut().enumerate() {
        let bytes = &bytes[index * BITS..][..BITS + 8];
        for (at, number) in group.iter_mut().enumerate() {
            let word = word_at(bytes, at * BITS / 8) >> (at * BITS % 8);
            *number = (word & ((1 << BITS) - 1)) as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_hold_the_numbers_one_by_one() {
        let bytes =
            Vec::from_iter((0..96u32).map(|at| [0, 0xff, at * 37][at as usize / 11 % 3] as u8));
        for bits in [1, 2, 3, 8, 12, 32] {
            let bit = |at: u32| u32::from(bytes[at as usize / 8] >> (at % 8) & 1);
            let number = |index: u32| (0..bits).map(|at| bit(index * bits + at) << at).sum();
            let expected: Vec<u32> = (0..768 / bits).map(number).chain([1; 5]).collect();
            // All the bytes as one packed run, and then five times 1.
            let groups = 96 / bits as u8;
            let one = &1u32.to_le_bytes()[..bits.div_ceil(8) as usize];
            let header = [groups << 1 | 0x81, groups >> 6];
            let page = [&header[..], &bytes, &[5 << 1], one, &[0; SLACK]].concat();
            let start = Runs::new(0..page.len() - SLACK, bits);

            let mut runs = start.clone();
            let found = std::iter::from_fn(|| runs.next_run(&page, 30));
            let found = found.flat_map(|(number, count)| std::iter::repeat_n(number, count));
            assert_eq!(Vec::from_iter(found), expected, "{bits}");

            let (mut runs, mut found) = (start, Vec::new());
            runs.skip(&page, 3).unwrap();
            runs.read(&page, expected.len() - 3, |numbers| {
                match numbers {
                    Numbers::Repeated(number, count) => found.resize(found.len() + count, number),
                    Numbers::Each(numbers) => found.extend(numbers),
                }
                Some(())
            });
            assert_eq!(found, expected[3..], "{bits}");
        }
    }
}
