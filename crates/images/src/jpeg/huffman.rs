//! Huffman tables. A code tells how far to move on in a block, and how many bits of a value follow.

use feedline_io::Result;

use super::bits::Bits;
use super::damaged;

/// Codes up to this long are found in one step.
const QUICK_BITS: u32 = 10;
/// Longer codes have the highest values. Those from here on, as 16 bits, are found in a second step.
const LAST_START: usize = (1 << 16) - (1 << 10);
/// Samples of 8 bits need 11. With 12, two codes and their values still fit one refill.
const MOST_VALUE_BITS: u8 = 12;

/// The step of bits that are no code. It leads past the end of any block.
pub(super) const INVALID: u8 = 64;
/// The step of a code that ends a block, plus the number of bits in which it counts further blocks.
pub(super) const END: u8 = 128;

#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub(super) struct Code {
    /// The bits of the code and its value.
    pub(super) bits: u8,
    /// One more than the zeros before the value.
    pub(super) step: u8,
    /// A one for each bit of the value.
    pub(super) mask: u16,
}

const NO_CODE: Code = Code { bits: 1, step: INVALID, mask: 0 };
const LONG_CODE: Code = Code { bits: 0, step: 0, mask: 0 };

pub(super) struct Table {
    quick: [Code; 1 << QUICK_BITS],
    last: [Code; (1 << 16) - LAST_START],
    /// Each code, after the least 16 bits that are past it.
    sorted: Vec<(usize, Code)>,
}

impl Table {
    /// `defined` has 16 counts of codes, by length, and then their symbols.
    pub(super) fn new(defined: &[u8]) -> Result<Box<Self>> {
        let (counts, symbols) = defined.split_at(16);
        let lengths = (1..).zip(counts).flat_map(|(bits, &n)| std::iter::repeat_n(bits, n.into()));
        let sorted = Vec::with_capacity(symbols.len());
        let mut table = Box::new(Self { quick: [LONG_CODE; _], last: [NO_CODE; _], sorted });
        let mut start = 0;
        for (length, &symbol) in lengths.zip(symbols) {
            let end = start + (1 << (16 - length));
            if end > 1 << 16 {
                return Err(damaged("a Huffman table has too many codes"));
            }
            let code = match (symbol >> 4, symbol & 15) {
                (zeros @ ..15, 0) => Code { bits: length, step: END + zeros, mask: 0 },
                (zeros, size @ ..=MOST_VALUE_BITS) => {
                    Code { bits: length + size, step: zeros + 1, mask: (1 << size) - 1 }
                }
                _ => NO_CODE,
            };
            if u32::from(length) <= QUICK_BITS {
                table.quick[start >> (16 - QUICK_BITS)..end >> (16 - QUICK_BITS)].fill(code);
            } else if end > LAST_START {
                table.last[start - LAST_START..end - LAST_START].fill(code);
            }
            table.sorted.push((end, code));
            start = end;
        }
        Ok(table)
    }

    /// The table that the standard suggests, which the frames of a video leave out.
    pub(super) fn standard(is_ac: bool, number: u8) -> Result<Box<Self>> {
        let start: &[u8] = match (is_ac, number) {
            (false, 0) => &[0, 1, 5, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0],
            (false, 1) => &[0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0],
            (true, 0) => &[
                0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125, 1, 2, 3, 0, 4, 17, 5, 18, 33, 49,
                65, 6, 19, 81, 97, 7, 34, 113, 20, 50, 129, 145, 161, 8, 35, 66, 177, 193, 21, 82,
                209, 240, 36, 51, 98, 114, 130,
            ],
            (true, 1) => &[
                0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119, 0, 1, 2, 3, 17, 4, 5, 33, 49, 6,
                18, 65, 81, 7, 97, 113, 19, 34, 50, 129, 8, 20, 66, 145, 161, 177, 193, 9, 35, 51,
                82, 240, 21, 98, 114, 209, 10, 22, 36, 52, 225, 37, 241,
            ],
            _ => return Err(damaged("a Huffman table is missing")),
        };
        // The other symbols follow in rising order.
        let is_used = |it: &u8| if is_ac { (1..=10).contains(&(it & 15)) } else { *it < 12 };
        let others = (0..=u8::MAX).filter(|it| is_used(it) && !start[16..].contains(it));
        Self::new(&Vec::from_iter(start.iter().copied().chain(others)))
    }

    /// Reads a code and its value from 28 ready bits.
    #[inline(always)]
    pub(super) fn read(&self, bits: &mut Bits<'_>) -> (Code, i16) {
        let mut code = self.quick[bits.peek(QUICK_BITS)];
        if code.bits == 0 {
            code = self.long_code(bits.peek(16));
        }
        (code, signed(bits.advance(code.bits.into()) as u16, code.mask))
    }

    #[inline(always)]
    pub(super) fn long_code(&self, next: usize) -> Code {
        self.last.get(next.wrapping_sub(LAST_START)).copied().unwrap_or_else(|| self.search(next))
    }

    #[cold]
    fn search(&self, next: usize) -> Code {
        let found = self.sorted.partition_point(|(end, _)| *end <= next);
        self.sorted.get(found).map_or(NO_CODE, |(_, code)| *code)
    }

    /// Reads the difference between a block's mean and the last one's.
    #[inline(always)]
    pub(super) fn read_difference(&self, bits: &mut Bits<'_>) -> Result<i16> {
        bits.refill();
        let (code, difference) = self.read(bits);
        if matches!(code.step, 1 | END) { Ok(difference) } else { Err(bad_code()) }
    }

    pub(super) fn pairs(&self) -> Box<Pairs<'_>> {
        let mut pairs = Box::new(Pairs { quick: [LONG_PAIR; 1 << QUICK_BITS], table: self });
        let quick = pairs.quick.iter_mut().zip(&self.quick).enumerate();
        for (next, (pair, &first)) in quick.filter(|(_, (_, first))| first.bits > 0) {
            let second = self.quick[(next << first.bits) % self.quick.len()];
            let (bits, step) = (first.bits + second.bits, first.step.wrapping_add(second.step));
            let is_known = first.step < INVALID
                && second.bits > 0
                && u32::from(bits) - second.mask.count_ones() <= QUICK_BITS;
            let both = if is_known { Code { bits, step, ..second } } else { first };
            *pair = Pair { first, both };
        }
        pairs
    }
}

/// Two codes, since each look at a table must wait for the one before.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub(super) first: Code,
    /// The bits and steps of both, and the second's mask. If that is not known yet, the first again.
    pub(super) both: Code,
}

/// It has no bits, and leads past the end of any block, so the usual path need not look for it.
const LONG_PAIR: Pair = Pair { first: LONG_CODE, both: Code { step: u8::MAX, ..LONG_CODE } };

pub(super) struct Pairs<'a> {
    quick: [Pair; 1 << QUICK_BITS],
    pub(super) table: &'a Table,
}

impl Pairs<'_> {
    #[inline(always)]
    pub(super) fn peek(&self, bits: &Bits<'_>) -> &Pair {
        &self.quick[bits.peek(QUICK_BITS)]
    }
}

/// The value in the lowest bits of `stored`. The lower half of their range is negative.
#[inline(always)]
pub(super) fn signed(stored: u16, mask: u16) -> i16 {
    let stored = stored & mask;
    stored.wrapping_sub(if stored > mask / 2 { 0 } else { mask }) as i16
}

#[cold]
pub(super) fn bad_code() -> feedline_io::Error {
    damaged("its data holds a code that does not fit")
}
