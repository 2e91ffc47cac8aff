//! As much of a page's encodings as it takes to tell what the page will decode to.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::thrift::ThriftCursor;

/// The parts of an inflated data page.
pub(super) struct Body<'a> {
    pub(super) repetition: Runs<'a>,
    pub(super) definition: Runs<'a>,
    pub(super) values: ThriftCursor<'a>,
}

impl<'a> Body<'a> {
    pub(super) fn of(page: &'a Page, column: &ColumnDescriptor) -> Option<Self> {
        let (mut values, count) = (ThriftCursor(page.buffer()), u64::from(page.num_values()));
        let mut levels = |most: i16, encoding: Encoding, size: Option<u32>| {
            let bits = i16::BITS - most.leading_zeros();
            let size = match (size, encoding) {
                (Some(size), _) => size,
                _ if most == 0 => 0,
                (None, Encoding::RLE) => u32::from_le_bytes(values.bytes(4)?.try_into().ok()?),
                (None, _) => {
                    let bytes = values.bytes((count * u64::from(bits)).div_ceil(8))?;
                    return Some(Runs { packed: Packed::new(bytes, bits, count), ..Runs::none() });
                }
            };
            let bytes = values.bytes(size.into())?;
            Some(if most == 0 { Runs::zeros() } else { Runs::new(bytes, bits) })
        };
        let (most_repetition, most_definition) = (column.max_rep_level(), column.max_def_level());
        let (repetition, definition) = match *page {
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => (
                levels(most_repetition, rep_level_encoding, None)?,
                levels(most_definition, def_level_encoding, None)?,
            ),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => (
                levels(most_repetition, Encoding::RLE, Some(rep_levels_byte_len))?,
                levels(most_definition, Encoding::RLE, Some(def_levels_byte_len))?,
            ),
            Page::DictionaryPage { .. } => return None,
        };
        Some(Self { repetition, definition, values })
    }
}

/// Numbers of up to 32 bits each, end to end from the lowest bit.
struct Packed<'a> {
    bytes: &'a [u8],
    bits: u32,
    next_bit: u64,
    left: u64,
}

impl<'a> Packed<'a> {
    /// At most `count` numbers: some writers do not pad the last group.
    fn new(bytes: &'a [u8], bits: u32, count: u64) -> Self {
        let held = (bytes.len() as u64 * 8).checked_div(bits.into());
        Self { bytes, bits, next_bit: 0, left: held.map_or(count, |held| held.min(count)) }
    }

    /// At least 57 bits from the next number on.
    #[inline]
    fn word(&self) -> u64 {
        let rest = &self.bytes[(self.next_bit / 8) as usize..];
        let word =
            rest.first_chunk().copied().map_or_else(|| little_endian(rest), u64::from_le_bytes);
        word >> (self.next_bit % 8)
    }

    /// Takes the next number, `count` times.
    #[inline]
    fn take_next(&mut self, count: u64) -> u32 {
        let number = self.word() & ((1 << self.bits) - 1);
        self.left -= count;
        self.next_bit += count * u64::from(self.bits);
        number as u32
    }

    /// As [`Runs::next_run`]. Only single bits, the levels of most columns, are worth joining.
    #[inline]
    fn next_run(&mut self, most: u64) -> Option<(u32, u64)> {
        let changes = |word: u64| (word ^ word >> 1 | 1 << 55).trailing_zeros();
        let alike = if self.bits == 1 { changes(self.word()) + 1 } else { 1 };
        let count = u64::from(alike).min(self.left).min(most);
        (count > 0).then(|| (self.take_next(count), count))
    }
}

impl Iterator for Packed<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        (self.left > 0).then(|| self.take_next(1))
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Levels or dictionary indices, in the hybrid of repeated and bit-packed runs.
pub(super) struct Runs<'a> {
    rest: ThriftCursor<'a>,
    /// A number, and how many more times it comes.
    repeated: (u32, u64),
    packed: Packed<'a>,
}

impl<'a> Runs<'a> {
    fn new(bytes: &'a [u8], bits: u32) -> Self {
        Self { rest: ThriftCursor(bytes), repeated: (0, 0), packed: Packed::new(&[], bits, 0) }
    }

    fn none() -> Self {
        Self::new(&[], 0)
    }

    fn zeros() -> Self {
        Self { repeated: (0, u64::MAX), ..Self::none() }
    }

    /// The values of a page that refers to a dictionary.
    pub(super) fn indices(values: ThriftCursor<'a>) -> Self {
        match values.0 {
            [bits @ ..=32, runs @ ..] => Self::new(runs, (*bits).into()),
            _ => Self::none(),
        }
    }

    /// The next number and how often it comes in a row, which is from 1 to `most` times.
    #[inline]
    pub(super) fn next_run(&mut self, most: u64) -> Option<(u32, u64)> {
        loop {
            if let (number, left @ 1..) = self.repeated {
                self.repeated.1 -= left.min(most);
                return Some((number, left.min(most)));
            }
            if let Some(run) = self.packed.next_run(most) {
                return Some(run);
            }
            self.start_run()?;
        }
    }

    fn start_run(&mut self) -> Option<()> {
        let header = u32::try_from(self.rest.unsigned()?).ok().filter(|&header| header > 0)?;
        let (count, bits) = (u64::from(header >> 1), self.packed.bits);
        if header & 1 == 1 {
            self.packed = Packed::new(self.rest.at_most(count * u64::from(bits)), bits, count * 8);
        } else {
            let number = little_endian(self.rest.bytes(bits.div_ceil(8).into())?);
            self.repeated = (number as u32, count);
        }
        Some(())
    }
}

/// The lengths of strings that each follow their length.
pub(super) fn plain_lengths(mut values: ThriftCursor<'_>) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(values.bytes(4)?.try_into().ok()?);
        values.bytes(length.into()).map(|_| length)
    })
}

/// The lengths of at most `most` strings, each of which starts with part of the one before it.
pub(super) fn prefixed_lengths(mut values: ThriftCursor, most: u32) -> Option<Vec<u32>> {
    if values.0.is_empty() {
        return Some(Vec::new());
    }
    let (mut lengths, suffixes) =
        (read_deltas(&mut values, most)?, read_deltas(&mut values, most)?);
    let mut last = 0;
    for (length, suffix) in lengths.iter_mut().zip(suffixes) {
        last = (*length).min(last).checked_add(suffix)?;
        *length = last;
    }
    Some(lengths).filter(|lengths| lengths.iter().all(|&length| length as usize <= values.0.len()))
}

/// Whether a page declares no more string lengths than it has values. The parquet crate allocates
/// for them unchecked.
pub(super) fn counts_are_sound(page: &Page, column: &ColumnDescriptor) -> bool {
    let runs = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return true,
    };
    Body::of(page, column).is_some_and(|Body { mut values, .. }| {
        values.0.is_empty()
            || (0..runs).all(|_| visit_deltas(&mut values, page.num_values(), |_, _| ()).is_some())
    })
}

fn read_deltas(cursor: &mut ThriftCursor, most: u32) -> Option<Vec<u32>> {
    let (mut numbers, mut last) = (Vec::new(), 0u32);
    visit_deltas(cursor, most, |least, steps| {
        numbers.extend(steps.map(|step| {
            last = last.wrapping_add(least).wrapping_add(step);
            last
        }));
    })?;
    Some(numbers)
}

/// Takes a `DELTA_BINARY_PACKED` run of at most `most` integers. `visit` gets each miniblock: its
/// least step, and what each step adds to that. The first step is from 0.
fn visit_deltas(
    cursor: &mut ThriftCursor,
    most: u32,
    mut visit: impl FnMut(u32, Packed),
) -> Option<()> {
    let (block, miniblocks, count) = (cursor.unsigned()?, cursor.unsigned()?, cursor.unsigned()?);
    let miniblock =
        block.checked_div(miniblocks).filter(|&size| size > 0 && count <= most.into())?;
    visit(cursor.signed()? as u32, Packed::new(&[], 0, count.min(1)));
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let least = cursor.signed()? as u32;
        for &bits in cursor.bytes(miniblocks)? {
            // The widths of miniblocks past the last value mean nothing.
            if left > 0 {
                let size = miniblock.checked_mul(bits.into()).filter(|_| bits <= 32)? / 8;
                visit(least, Packed::new(cursor.at_most(size), bits.into(), left.min(miniblock)));
                left = left.saturating_sub(miniblock);
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_hold_the_numbers_one_by_one() {
        let bytes =
            Vec::from_iter((0..96u32).map(|at| [0, 0xff, at * 37][at as usize / 11 % 3] as u8));
        for (bits, most) in
            [1, 2, 3, 8, 12, 32].into_iter().flat_map(|bits| [(bits, 3), (bits, 99)])
        {
            let bit = |at: u32| u32::from(bytes[at as usize / 8] >> (at % 8) & 1);
            let number = |index: u32| (0..bits).map(|at| bit(index * bits + at) << at).sum();
            let expected = Vec::from_iter((0..768 / bits).map(number).chain([1; 5]));
            // All the bytes as one packed run, and then five times 1.
            let groups = 96 / bits as u8;
            let one = &1u32.to_le_bytes()[..bits.div_ceil(8) as usize];
            let stored = [&[groups << 1 | 0x81, groups >> 6][..], &bytes, &[5 << 1], one].concat();
            let mut runs = Runs::new(&stored, bits);
            let runs =
                std::iter::from_fn(|| runs.next_run(most)).inspect(|run| assert!(run.1 <= most));
            let found = runs.flat_map(|(number, count)| (0..count).map(move |_| number));
            assert_eq!(Vec::from_iter(found), expected, "{bits}");
        }
    }
}
