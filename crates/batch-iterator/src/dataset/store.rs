//! Records by number: in memory up to a budget, and beyond it in a file.

use std::fs::File;

use feedline_io::{Context, Output, Result, reserve_large};
use feedline_ops::PackedRows;

use super::file::{RowFile, RowFileWriter, Summary};
use crate::prefetch::prefetch;

/// Each record starts with the id of its row.
pub(super) const ID_SIZE: usize = size_of::<u64>();
/// A store of more bytes than this reserves its whole budget.
const SMALL: usize = 1 << 20;
const TEMPORARY: &str = "the dataset's temporary file";

pub(super) enum RowStore {
    Memory(Memory),
    File(RowFile),
}

impl RowStore {
    /// The file's records in memory, and so all checked, if they fit in the budget.
    pub(super) fn load(file: RowFile, budget: u64, context: &Context) -> Result<Self> {
        if file.size() > budget {
            return Ok(Self::File(file));
        }
        let (rows, mut memory) = (file.summary().rows(), Memory::new(file.record_size()));
        reserve_large(&mut memory.records.bytes, file.size() as usize)?;
        let step = (feedline_io::CHUNK_BYTES as u64 * rows / file.size()).max(1);
        for start in (0..rows).step_by(step as usize) {
            context.check_cancelled()?;
            let records = file.read(&Vec::from_iter(start..rows.min(start + step)))?;
            records.iter().try_for_each(|record| memory.push(record, &[]))?;
        }
        Ok(Self::Memory(memory))
    }

    /// Hands `read` the ids and the rest of these records, whose numbers must be in range.
    pub(super) fn with_records<T>(
        &self,
        numbers: &[u64],
        read: impl FnOnce(Vec<u64>, &mut [&[u8]]) -> Result<T>,
    ) -> Result<T> {
        let split = |mut records: Vec<&[u8]>| {
            let ids = records.iter_mut().map(|record| {
                let (id, rest) = record.split_first_chunk().expect("a record has an id");
                *record = rest;
                u64::from_le_bytes(*id)
            });
            read(ids.collect(), &mut records)
        };
        match self {
            Self::Memory(memory) => {
                let records = numbers.iter().map(|&number| memory.get(number as usize));
                let ask_for = |record: &&[u8]| {
                    [record.first(), record.last()].into_iter().flatten().for_each(prefetch);
                };
                split(records.inspect(ask_for).collect())
            }
            Self::File(file) => {
                split(file.read(numbers)?.iter().collect()).map_err(|e| file.locate(e))
            }
        }
    }
}

pub(super) struct Memory {
    /// Without ends, if all records have one size.
    records: PackedRows,
    record_size: Option<usize>,
}

impl Memory {
    fn new(record_size: Option<usize>) -> Self {
        Self { records: PackedRows::default(), record_size }
    }

    fn len(&self) -> usize {
        self.record_size.map_or(self.records.ends.len(), |size| self.records.bytes.len() / size)
    }

    fn size(&self) -> usize {
        self.records.bytes.len() + size_of_val(&*self.records.ends)
    }

    #[inline(always)]
    fn get(&self, number: usize) -> &[u8] {
        let PackedRows { bytes, ends } = &self.records;
        match self.record_size {
            Some(size) => &bytes[number * size..][..size],
            None => &bytes[number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]],
        }
    }

    #[inline]
    fn push(&mut self, head: &[u8], tail: &[u8]) -> Result<()> {
        let PackedRows { bytes, ends } = &mut self.records;
        if bytes.capacity() - bytes.len() < head.len() + tail.len() {
            reserve_large(bytes, head.len() + tail.len())?;
        }
        bytes.extend_from_slice(head);
        bytes.extend_from_slice(tail);
        if self.record_size.is_none() {
            ends.push(bytes.len());
        }
        Ok(())
    }
}

/// Fills a [`RowStore`], and moves it to a temporary file when it outgrows its budget.
pub(super) struct StoreWriter {
    memory: Memory,
    spilled: Option<(RowFileWriter, File)>,
    budget: u64,
    context: Context,
}

impl StoreWriter {
    pub(super) fn new(record_size: Option<usize>, budget: u64, context: &Context) -> Self {
        Self { memory: Memory::new(record_size), spilled: None, budget, context: context.clone() }
    }

    #[inline]
    pub(super) fn push(&mut self, id: u64, rest: &[u8]) -> Result<()> {
        if self.spilled.is_none() {
            self.make_room(ID_SIZE + rest.len())?;
        }
        match &mut self.spilled {
            Some((writer, _)) => writer.push(&id.to_le_bytes(), rest),
            None => self.memory.push(&id.to_le_bytes(), rest),
        }
    }

    #[inline]
    fn make_room(&mut self, size: usize) -> Result<()> {
        if (self.memory.size() + size) as u64 > self.budget {
            return self.spill();
        }
        let bytes = &mut self.memory.records.bytes;
        if bytes.len() > SMALL && bytes.capacity() - bytes.len() < size {
            // Moving a vector breaks up its huge pages, which random reads need. Address space
            // is free until it is touched; if there is not that much, the vector doubles as usual.
            let _ = reserve_large(bytes, (self.budget as usize).saturating_sub(bytes.len()));
        }
        Ok(())
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let (file, record_size) = (feedline_io::temp_file(&self.context)?, self.memory.record_size);
        let output = Output::from_writer(TEMPORARY, file.try_clone()?, &self.context);
        let mut writer = RowFileWriter::new(output, record_size, &self.context)?;
        let memory = std::mem::replace(&mut self.memory, Memory::new(record_size));
        (0..memory.len()).try_for_each(|number| writer.push(memory.get(number), &[]))?;
        self.spilled = Some((writer, file));
        Ok(())
    }

    pub(super) fn finish(mut self, summary: &Summary) -> Result<RowStore> {
        let Some((writer, file)) = self.spilled else {
            self.memory.records.bytes.shrink_to_fit();
            return Ok(RowStore::Memory(self.memory));
        };
        writer.finish(summary)?;
        RowFile::open(TEMPORARY, file).map(RowStore::File)
    }
}
