//! Levels and dictionary indices, in Parquet's hybrid of repeated and bit-packed runs.

use crate::parquet::thrift::push_unsigned;

/// The most numbers that other writers put in a packed run.
const MOST_PACKED: usize = 504;

pub(super) struct RunWriter {
    bits: usize,
    bytes: Vec<u8>,
    /// Numbers that are to be packed.
    pending: Vec<u32>,
    /// The number that follows them, and how often so far.
    last: (u32, usize),
}

impl RunWriter {
    /// For numbers up to `most`.
    pub(super) fn new(most: u32) -> Self {
        let bits = (u32::BITS - most.leading_zeros()).max(1) as usize;
        Self { bits, bytes: Vec::new(), pending: Vec::new(), last: (0, 0) }
    }

    pub(super) fn bits(&self) -> u8 {
        self.bits as u8
    }

    #[inline]
    pub(super) fn push(&mut self, number: u32, count: usize) {
        if number != self.last.0 {
            self.end_run();
        }
        self.last = (number, self.last.1 + count);
    }

    /// Looks for repeats only in whole groups of eight, which finds the long ones cheaply.
    pub(super) fn extend(&mut self, numbers: &[u32]) {
        let (groups, rest) = numbers.as_chunks::<8>();
        for group in groups {
            if *group == [group[0]; 8] {
                self.push(group[0], 8);
            } else {
                self.end_run();
                self.pending.extend_from_slice(group);
            }
        }
        rest.iter().for_each(|&number| self.push(number, 1));
    }

    #[inline]
    fn end_run(&mut self) {
        let (number, count) = std::mem::take(&mut self.last);
        // A packed run has whole groups of eight, so the repeats fill its last.
        let filling = self.pending.len().next_multiple_of(8) - self.pending.len();
        if count < filling + 8 {
            return self.pending.extend(std::iter::repeat_n(number, count));
        }
        self.pending.extend(std::iter::repeat_n(number, filling));
        self.pack();
        push_unsigned(&mut self.bytes, ((count - filling) as u32) << 1);
        self.bytes.extend_from_slice(&number.to_le_bytes()[..self.bits.div_ceil(8)]);
    }

    fn pack(&mut self) {
        for run in self.pending.chunks(MOST_PACKED) {
            let groups = run.len().div_ceil(8);
            push_unsigned(&mut self.bytes, (groups as u32) << 1 | 1);
            let (end, mut word, mut filled) = (self.bytes.len() + groups * self.bits, 0u64, 0);
            for &number in run {
                word |= u64::from(number) << filled;
                filled += self.bits;
                if filled >= 32 {
                    self.bytes.extend_from_slice(&(word as u32).to_le_bytes());
                    (word, filled) = (word >> 32, filled - 32);
                }
            }
            self.bytes.extend_from_slice(&(word as u32).to_le_bytes());
            self.bytes.resize(end, 0);
        }
        self.pending.clear();
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.pack();
        self.bytes
    }
}
