//! Random access across many files.

use feedline_io::{Context, Error, ErrorKind, Input, InputSet, Result};

use crate::{Index, IndexedReader};

/// The records of a set of inputs, numbered through. A file is open only while it is read.
#[derive(Debug)]
pub(super) struct IndexedSet {
    /// Each input with its index, and the number of records before it.
    parts: Vec<(Input, Index, u64)>,
    records: u64,
    context: Context,
}

impl IndexedSet {
    pub(super) fn open(inputs: &InputSet, context: &Context) -> Result<Self> {
        let (mut parts, mut records) = (Vec::new(), 0);
        for input in inputs.iter() {
            let index = IndexedReader::from_input(input, context)?.index().clone();
            let before = records;
            records += index.len() as u64;
            parts.push((input.clone(), index, before));
        }
        Ok(Self { parts, records, context: context.clone() })
    }

    pub(super) fn len(&self) -> u64 {
        self.records
    }

    /// The part that holds a row, and the row's number in it.
    fn find(&self, row: u64) -> Result<(usize, usize)> {
        if row >= self.records {
            let message = format!("there is no row {row} among {}", self.records);
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let part = self.parts.partition_point(|&(.., before)| before <= row) - 1;
        Ok((part, (row - self.parts[part].2) as usize))
    }

    /// The payloads of these rows. Each file is opened once.
    pub(super) fn take(&self, rows: &[u64]) -> Result<Vec<Vec<u8>>> {
        let place = |(at, &row)| Ok((self.find(row)?, at));
        let mut places = rows.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?;
        places.sort_unstable();
        let mut payloads = vec![Vec::new(); rows.len()];
        for run in places.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            let (input, index, _) = &self.parts[run[0].0.0];
            let reader = IndexedReader::new(input, index.clone(), &self.context)?;
            for &((_, record), at) in run {
                payloads[at] = reader.get(record)?;
            }
        }
        Ok(payloads)
    }

    /// Adds the place of a row to an error.
    pub(super) fn locate(&self, row: u64, error: Error) -> Error {
        let Ok((part, record)) = self.find(row) else { return error };
        let (input, index, _) = &self.parts[part];
        let error = error.in_file(input.name()).at_record(record as u64);
        index.get(record).into_iter().fold(error, |error, frame| error.at_offset(frame.start))
    }
}
