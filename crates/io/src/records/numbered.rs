//! Random access by number, across a set of inputs.

use std::sync::Arc;

use super::chunk::locate;
use super::{Framing, RecordFile};
use crate::{Border, Context, Error, ErrorKind, Input, InputSet, Result};

/// The records of uncompressed inputs, numbered from 0 across them all, at eight bytes of memory
/// each. Cheap to clone.
#[derive(Clone, Debug)]
pub struct NumberedRecords<F> {
    inputs: InputSet,
    framing: F,
    /// The offset of each record in its input.
    starts: Arc<Vec<u64>>,
    /// The number of records up to the end of each input.
    totals: Arc<Vec<usize>>,
    context: Context,
}

impl<F: Framing> NumberedRecords<F> {
    /// Has `find` append the rising offsets of all records of each input, as from an index.
    pub fn new(
        inputs: &InputSet,
        framing: F,
        context: &Context,
        mut find: impl FnMut(&Input, &mut Vec<u64>) -> Result<()>,
    ) -> Result<Self> {
        let mut starts = Vec::new();
        let totals = inputs.iter().map(|input| find(input, &mut starts).map(|()| starts.len()));
        let totals = Arc::new(totals.collect::<Result<_>>()?);
        Ok(Self {
            inputs: inputs.clone(),
            framing,
            starts: starts.into(),
            totals,
            context: context.clone(),
        })
    }

    /// The number of records.
    pub fn count(&self) -> u64 {
        self.starts.len() as u64
    }

    /// The payloads of these records, in this order.
    pub fn take(&self, records: &[u64]) -> Result<Vec<Vec<u8>>> {
        if let Some(record) = records.iter().find(|&&record| record >= self.count()) {
            let message = format!("there is no row {record} among {}", self.count());
            return Err(Error::new(ErrorKind::Usage, message));
        }
        // In the order of the files, so that each is opened once, and only one at a time.
        let mut order: Vec<(usize, usize)> = records.iter().map(|&r| r as usize).zip(0..).collect();
        order.sort_unstable();
        let mut payloads = vec![Vec::new(); records.len()];
        for group in order.chunk_by(|a, b| self.input_of(a.0) == self.input_of(b.0)) {
            let input = self.input_of(group[0].0);
            let file = RecordFile::open(&self.inputs[input], self.framing, &self.context)?;
            file.checked(group.iter().try_for_each(|&(record, place)| {
                let read = self.read(&file, input, record);
                payloads[place] = read.map_err(|error| self.locate(record as u64, error))?;
                Ok(())
            }))?;
        }
        Ok(payloads)
    }

    fn read(&self, file: &RecordFile<F>, input: usize, record: usize) -> Result<Vec<u8>> {
        let next = self.starts[..self.totals[input]].get(record + 1).copied();
        let start = self.starts[record];
        let expected = next.or(self.inputs[input].size()).unwrap_or(start).saturating_sub(start);
        match file.read_frame(start, expected)? {
            (payload, size) if size == expected => Ok(payload),
            (_, size) => {
                let message =
                    format!("the frame has {size} bytes, but was indexed with {expected}");
                Err(Error::new(ErrorKind::Malformed, message))
            }
        }
    }

    /// Adds the file, record and offset of a record to an error.
    #[cold]
    pub fn locate(&self, record: u64, error: Error) -> Error {
        let Some(&offset) = self.starts.get(record as usize) else { return error };
        let input = self.input_of(record as usize);
        let first = input.checked_sub(1).map_or(0, |before| self.totals[before]);
        locate(
            error,
            Some(self.inputs[input].name()),
            Border { offset, record: record - first as u64 },
        )
    }

    fn input_of(&self, record: usize) -> usize {
        self.totals.partition_point(|&total| total <= record)
    }
}
