//! The file that holds a dataset's records.
//!
//! ```text
//! magic, version (u32)
//! each record, and its CRC-32C (u32) seeded with the record's number
//! if records differ in size: the offset of each, and of the end (u64)
//! the footer's words (u64), their CRC-32C (u32), magic
//! ```

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;

use crc32c::{crc32c, crc32c_append};
use feedline_io::{Context, Error, ErrorKind, Output, ReadAt, Result};
use feedline_ops::PackedRows;

use super::store::ID_SIZE;
use crate::Counts;

pub(super) const MAGIC: &[u8; 8] = b"FLNROWS\0";
const VERSION: u32 = 2;
const HEADER_SIZE: u64 = MAGIC.len() as u64 + 4;
const CRC_SIZE: usize = 4;
const OFFSET_SIZE: u64 = 8;
const FOOTER_WORDS: usize = 15;
const FOOTER_SIZE: usize = 8 * FOOTER_WORDS + CRC_SIZE + MAGIC.len();

/// What is known of a dataset's rows once all have been read.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    /// Stands for the source and the options that the rows were made from.
    pub(super) key: u64,
    /// Stands for the rows themselves.
    pub(super) digest: u64,
    /// The bytes of all rows as records, whether or not those are stored.
    pub(super) bytes: u64,
    pub(super) counts: Counts,
}

impl Summary {
    pub(super) fn rows(&self) -> u64 {
        self.counts.kept_rows()
    }
}

#[derive(Default)]
struct Footer {
    summary: Summary,
    /// 0 if records differ in size.
    record_size: u64,
    records_end: u64,
}

impl Footer {
    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        let Summary { key, digest, bytes, counts } = &mut self.summary;
        let counts = counts.entries().map(|(count, _)| count);
        [&mut self.record_size, &mut self.records_end, key, digest, bytes].into_iter().chain(counts)
    }

    /// The size of the file that this describes, if there can be one.
    fn file_size(&self) -> Option<u64> {
        let rows = Some(self.summary.rows()).filter(|&rows| rows > 0)?;
        let records = self.records_end.checked_sub(HEADER_SIZE)?;
        let index = if self.record_size == 0 {
            rows.checked_add(1)?.checked_mul(OFFSET_SIZE)?
        } else {
            let all = self.record_size.checked_add(CRC_SIZE as u64)?.checked_mul(rows)?;
            (all == records && self.record_size >= ID_SIZE as u64).then_some(0)?
        };
        self.records_end.checked_add(index)?.checked_add(FOOTER_SIZE as u64)
    }
}

pub(super) struct RowFileWriter {
    output: Output,
    record_size: Option<usize>,
    /// The offsets wait in a file of their own, so that memory does not grow with the rows.
    index: Option<BufWriter<File>>,
    record: Vec<u8>,
    rows: u64,
    offset: u64,
}

impl RowFileWriter {
    pub(super) fn new(
        mut output: Output,
        record_size: Option<usize>,
        context: &Context,
    ) -> Result<Self> {
        output.write_all(MAGIC)?;
        output.write_all(&VERSION.to_le_bytes())?;
        let index = record_size.is_none().then(|| feedline_io::temp_file(context)).transpose()?;
        let (index, record) = (index.map(BufWriter::new), Vec::new());
        Ok(Self { output, record_size, index, record, rows: 0, offset: HEADER_SIZE })
    }

    /// Adds one record, given in two parts.
    pub(super) fn push(&mut self, head: &[u8], tail: &[u8]) -> Result<()> {
        self.note_offset()?;
        self.record.clear();
        self.record.extend_from_slice(head);
        self.record.extend_from_slice(tail);
        self.record.extend(crc32c_append(self.rows as u32, &self.record).to_le_bytes());
        self.rows += 1;
        self.offset += self.record.len() as u64;
        Ok(self.output.write_all(&self.record)?)
    }

    fn note_offset(&mut self) -> Result<()> {
        let Some(index) = &mut self.index else { return Ok(()) };
        index.write_all(&self.offset.to_le_bytes()).map_err(in_index)
    }

    pub(super) fn finish(mut self, summary: &Summary) -> Result<()> {
        self.note_offset()?;
        if let Some(mut index) = self.index {
            index.rewind().map_err(in_index)?;
            io::copy(index.get_mut(), &mut self.output).map_err(in_index)?;
        }
        let record_size = self.record_size.unwrap_or(0) as u64;
        let mut footer = Footer { summary: *summary, record_size, records_end: self.offset };
        let words: Vec<u8> = footer.words().flat_map(|word| word.to_le_bytes()).collect();
        self.output.write_all(&[&words[..], &crc32c(&words).to_le_bytes(), MAGIC].concat())?;
        self.output.finish()
    }
}

fn in_index(error: io::Error) -> Error {
    Error::from(error).in_file("a temporary file")
}

/// An open file of records. It stays readable when another is put in its place.
pub(super) struct RowFile {
    name: String,
    file: File,
    size: u64,
    footer: Footer,
}

impl RowFile {
    pub(super) fn open(name: &str, file: File) -> Result<Self> {
        let size = file.size().map_err(|error| Error::from(error).in_file(name))?;
        let mut opened = Self { name: name.into(), file, size, footer: Footer::default() };
        opened.footer = opened.read_footer().map_err(|error| error.in_file(name))?;
        Ok(opened)
    }

    fn read_footer(&self) -> Result<Footer> {
        let (mut header, mut bytes) = ([0; HEADER_SIZE as usize], [0; FOOTER_SIZE]);
        self.read_at(&mut header, 0)?;
        if header[MAGIC.len()..] != VERSION.to_le_bytes() {
            return Err(Error::new(ErrorKind::Unsupported, "another version of feedline wrote it"));
        }
        let start = self.size.saturating_sub(FOOTER_SIZE as u64);
        self.read_at(&mut bytes, start)?;
        let (words, rest) = bytes.split_at(8 * FOOTER_WORDS);
        let mut footer = Footer::default();
        for (word, bytes) in footer.words().zip(words.as_chunks().0) {
            *word = u64::from_le_bytes(*bytes);
        }
        let is_intact = rest == [&crc32c(words).to_le_bytes()[..], MAGIC].concat();
        if !is_intact || footer.file_size() != Some(self.size) {
            let error = Error::new(ErrorKind::Checksum, "its end is cut off or damaged");
            return Err(error.at_offset(start));
        }
        Ok(footer)
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn summary(&self) -> &Summary {
        &self.footer.summary
    }

    pub(super) fn record_size(&self) -> Option<usize> {
        Some(self.footer.record_size as usize).filter(|&size| size > 0)
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        error.in_file(&self.name)
    }

    /// Reads and checks these records. Neighbours are fetched together.
    pub(super) fn read(&self, numbers: &[u64]) -> Result<PackedRows> {
        let (mut records, mut stored, mut offsets) =
            (PackedRows::default(), Vec::new(), Vec::new());
        records.bytes.reserve(numbers.len() * self.record_size().unwrap_or(0));
        for run in numbers.chunk_by(|number, next| number + 1 == *next) {
            let mut read_run = || {
                self.find(run[0]..run[0] + run.len() as u64, &mut offsets, &mut stored)?;
                stored.resize((offsets[run.len()] - offsets[0]) as usize, 0);
                self.read_at(&mut stored, offsets[0])
            };
            read_run().map_err(|error| self.damaged(error, run[0]))?;
            for (&number, ends) in run.iter().zip(offsets.windows(2)) {
                let [start, end] = [ends[0], ends[1]].map(|at| (at - offsets[0]) as usize);
                let (record, crc) = stored[start..end].split_at(end - start - CRC_SIZE);
                if crc != crc32c_append(number as u32, record).to_le_bytes() {
                    let error =
                        Error::new(ErrorKind::Checksum, "the row does not match its checksum");
                    return Err(self.damaged(error.at_offset(ends[0]), number));
                }
                records.bytes.extend_from_slice(record);
                records.ends.push(records.bytes.len());
            }
        }
        Ok(records)
    }

    /// Sets `offsets` to the start of each of these records, and the end of the last.
    fn find(
        &self,
        numbers: Range<u64>,
        offsets: &mut Vec<u64>,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let Footer { record_size, records_end, .. } = self.footer;
        offsets.clear();
        if record_size > 0 {
            let offset = |number| HEADER_SIZE + number * (record_size + CRC_SIZE as u64);
            offsets.extend((numbers.start..=numbers.end).map(offset));
            return Ok(());
        }
        let start = records_end + numbers.start * OFFSET_SIZE;
        scratch.resize(((numbers.end - numbers.start + 1) * OFFSET_SIZE) as usize, 0);
        self.read_at(scratch, start)?;
        offsets.extend(scratch.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let is_record = |ends: &[u64]| {
            ends[1] <= records_end && ends[1].saturating_sub(ends[0]) >= (ID_SIZE + CRC_SIZE) as u64
        };
        if !offsets.windows(2).all(is_record) {
            return Err(Error::new(ErrorKind::Malformed, "the index is damaged").at_offset(start));
        }
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.file.read_exact_at(buffer, offset).map_err(|e| Error::from(e).at_offset(offset))
    }

    fn damaged(&self, error: Error, number: u64) -> Error {
        self.locate(error).at_record(number).with_hint("delete the file, and it is built again")
    }
}
