//! The `.idx`, of which only the parts that are needed are read.

use std::ops::Range;

use feedline_columns::DataType;
use feedline_io::{Context, Error, ErrorKind, Input, ReadAt, Result};

use super::{MAGIC, TYPES, VERSION, sniff};
use crate::cells::number_size;
use crate::pieces::size_of;
use crate::{cut, malformed};

const HEADER: u64 = 34;

/// A `.bin` and its `.idx`.
pub(super) struct Pair {
    pub(super) tokens: Input,
    pub(super) index: Input,
    pub(super) token_type: DataType,
    pub(super) sequences: u64,
    pub(super) documents: u64,
    pub(super) has_modes: bool,
}

/// What the index says of a run of sequences.
pub(super) struct Sequences {
    /// Where each starts in the `.bin`, and where the last one ends.
    pub(super) offsets: Vec<u64>,
    pub(super) documents: Vec<i64>,
    pub(super) modes: Vec<i8>,
}

/// Reads `items` of the array of `N`-byte numbers that starts at `start`.
fn read<const N: usize>(file: &dyn ReadAt, start: u64, items: Range<u64>) -> Result<Vec<[u8; N]>> {
    let mut numbers = vec![[0; N]; (items.end - items.start) as usize];
    file.read_exact_at(numbers.as_flattened_mut(), start + items.start * N as u64)?;
    Ok(numbers)
}

impl Pair {
    /// Opens the pair that either of its files belongs to.
    pub(super) fn open(input: &Input) -> Result<Self> {
        let is_index =
            input.location().is_some_and(|it| it.path().extension() == Some("idx".as_ref()));
        let suffix = if is_index { "bin" } else { "idx" };
        let other = input.companion(|file| file.with_extension(suffix))?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no .{suffix} beside it"))
                .in_file(input.name())
        })?;
        let (tokens, index) =
            if is_index { (other, input.clone()) } else { (input.clone(), other) };
        let name = index.name().to_owned();
        Self::parse(tokens, index).map_err(|error| error.in_file(name))
    }

    fn parse(tokens: Input, index: Input) -> Result<Self> {
        let header = index.head(HEADER as usize)?;
        if header.len() < HEADER as usize {
            return Err(cut("the index ends inside its header"));
        }
        let word = |at: usize| u64::from_le_bytes(header[at..].as_chunks().0[0]);
        let token_type = TYPES.get(usize::from(header[17]).wrapping_sub(1));
        let Some(&token_type) =
            token_type.filter(|_| sniff(&header) && word(MAGIC.len()) == VERSION)
        else {
            return Err(malformed("it is no Megatron index of version 1 with a known type"));
        };
        let (sequences, borders, size) = (word(18), word(26), u128::from(size_of(&index)?));
        let expected = u128::from(HEADER) + 12 * u128::from(sequences) + 8 * u128::from(borders);
        if borders == 0 || size != expected && size != expected + u128::from(sequences) {
            return Err(cut(format!("its header calls for {expected} bytes, but it has {size}")));
        }
        let (documents, has_modes) = (borders - 1, size != expected);
        let pair = Self { tokens, index, token_type, sequences, documents, has_modes };
        // The ends of the arrays show an index that belongs to other tokens.
        let file = pair.index.open_at()?;
        pair.offsets(&*file, 0..sequences.min(1))?;
        pair.offsets(&*file, sequences.saturating_sub(1)..sequences)?;
        if pair.starts(&*file, 0..1)? != [0]
            || pair.starts(&*file, documents..borders)? != [sequences]
        {
            return Err(malformed("its documents do not hold all its sequences"));
        }
        Ok(pair)
    }

    pub(super) fn token_size(&self) -> u64 {
        number_size(self.token_type).unwrap_or(1) as u64
    }

    /// Fetches from a store what [`sequences`](Self::sequences) will most likely read for these rows.
    pub(super) fn fetch(&self, rows: &[u64], context: &Context) -> Result<impl Sized + use<>> {
        let arrays = [(0, 4), (4, 8), (12, 8)];
        let ranges = arrays.into_iter().flat_map(|(before, size)| {
            let start = HEADER + before * self.sequences;
            rows.iter().map(move |row| start + row * size..start + (row + 2) * size)
        });
        let size = size_of(&self.index)?;
        let fetch = self.index.fetch(ranges.filter(|range| range.end <= size));
        fetch.wait(context).map(|()| fetch)
    }

    pub(super) fn sequences(&self, file: &dyn ReadAt, rows: Range<u64>) -> Result<Sequences> {
        let modes = HEADER + 12 * self.sequences + 8 * (self.documents + 1);
        let read = || {
            let modes = read(file, modes, if self.has_modes { rows.clone() } else { 0..0 })?;
            Ok(Sequences {
                offsets: self.offsets(file, rows.clone())?,
                documents: self.documents_of(file, rows.clone())?,
                modes: modes.into_iter().map(i8::from_le_bytes).collect(),
            })
        };
        read().map_err(|error: Error| error.in_file(self.index.name()))
    }

    fn offsets(&self, file: &dyn ReadAt, rows: Range<u64>) -> Result<Vec<u64>> {
        let (lengths, size) = (read(file, HEADER, rows.clone())?, size_of(&self.tokens)?);
        let offsets =
            read(file, HEADER + 4 * self.sequences, rows.start..self.sequences.min(rows.end + 1))?;
        let mut offsets = Vec::from_iter(offsets.into_iter().map(u64::from_le_bytes));
        offsets.extend((rows.end == self.sequences).then_some(size));
        let fits = |at: usize| {
            let length = u64::try_from(i32::from_le_bytes(lengths[at])).ok();
            let end = length.and_then(|length| offsets[at].checked_add(length * self.token_size()));
            end == Some(offsets[at + 1]) && offsets[at + 1] <= size
        };
        let misfit = (0..lengths.len()).find(|&at| !fits(at));
        let Some(at) = misfit.or((rows.start == 0 && offsets[0] != 0).then_some(0)) else {
            return Ok(offsets);
        };
        let (tokens, token_type) = (self.tokens.name(), self.token_type);
        let message =
            format!("its sequences of {token_type} do not fill the {size} bytes of {tokens}");
        Err(malformed(message).at_record(rows.start + at as u64))
    }

    /// The first sequence of each of these documents.
    fn starts(&self, file: &dyn ReadAt, documents: Range<u64>) -> Result<Vec<u64>> {
        let starts = read(file, HEADER + 12 * self.sequences, documents)?;
        Ok(starts.into_iter().map(u64::from_le_bytes).collect())
    }

    fn documents_of(&self, file: &dyn ReadAt, rows: Range<u64>) -> Result<Vec<i64>> {
        // Most data sets have one sequence in each document, so that is tried first.
        let (mut low, mut high, mut guess) = (0, self.documents, rows.start);
        while low + 1 < high {
            let middle = guess.clamp(low + 1, high - 1);
            let [start, next] = self.starts(file, middle..middle + 2)?[..] else { break };
            (low, high) = match (start <= rows.start, rows.start < next) {
                (true, true) => (middle, middle + 1),
                (true, false) => (middle, high),
                _ => (low, middle),
            };
            guess = low.midpoint(high);
        }
        let (mut documents, mut row) = (Vec::new(), rows.start);
        while row < rows.end {
            let starts =
                self.starts(file, low..(low + rows.end - row + 1).min(self.documents + 1))?;
            if starts.len() < 2 || !starts.is_sorted() || starts[0] > row {
                return Err(malformed("its documents are out of order").at_record(row));
            }
            for &end in &starts[1..] {
                let end = end.clamp(row, rows.end);
                documents.extend((row..end).map(|_| low as i64));
                (row, low) = (end, low + 1);
            }
        }
        Ok(documents)
    }
}
