//! The footer, which lists the chunks, and the postscript, which points to it.

use std::io::Write;
use std::ops::Range;

use feedline_io::wire::{Field, next_field, put_bytes, put_message, put_varint};
use feedline_io::{Context, Input, Result};

use super::chunk::{BLOCK, ChunkEncoder, ChunkReader, SIGNATURE, Stored, blank, pad, write_chunk};
use crate::pieces::{read, size_of};
use crate::{Codec, cut, malformed};

const MAGIC: u64 = 0x7193_0e70_4fda_e05e;
const VERSION: u64 = 1;
const SIGNATURE_SIZE: u64 = 64;

/// Where the chunks of one file are.
pub(super) struct ChunkIndex {
    /// The offset of each chunk, and then of the footer.
    pub(super) offsets: Vec<u64>,
    /// The number of records before each of those.
    pub(super) records: Vec<u64>,
    /// The sum of all records' sizes.
    pub(super) plain_size: u64,
}

/// The first three varint fields of a message.
fn numbers(mut message: &[u8]) -> Result<[u64; 3]> {
    let mut numbers = [0; 3];
    while let Some(field) = next_field(&mut message)? {
        if let (number @ 1..=3, Field::Varint(value)) = field {
            numbers[number as usize - 1] = value;
        }
    }
    Ok(numbers)
}

fn put_numbers(out: &mut Vec<u8>, numbers: &[u64]) {
    for (field, &number) in (1..).zip(numbers) {
        out.push(field << 3);
        put_varint(out, number);
    }
}

impl ChunkIndex {
    pub(super) fn read(input: &Input, context: &Context) -> Result<Self> {
        Self::parse(input, context).map_err(|error| error.in_file(input.name()))
    }

    fn parse(input: &Input, context: &Context) -> Result<Self> {
        let (size, mut signature) = (size_of(input)?, Vec::new());
        write_signature(&mut 0, &mut signature)?;
        if !signature.starts_with(&input.head(signature.len())?) {
            return Err(malformed("it does not start with ArrayRecord's signature").at_offset(0));
        }
        if size < 2 * BLOCK || !size.is_multiple_of(BLOCK) {
            return Err(cut(format!(
                "the file is cut: {size} bytes are not whole blocks with a footer"
            )));
        }
        let mut reader = ChunkReader::default();
        let mut read_records = |range: Range<u64>, visit: &mut dyn FnMut(&[u8]) -> Result<()>| {
            let (offset, bytes) = (range.start, read(input, range, context)?);
            reader.read(&Stored { bytes: &bytes, offset }, context, visit)
        };
        let (postscript, mut pointers) = (size - BLOCK, Vec::new());
        let found =
            read_records(postscript..size, &mut |it| numbers(it).map(|it| pointers.push(it)));
        let footer = match (found, &pointers[..]) {
            (Err(error), _) if error.kind() == feedline_io::ErrorKind::Io => return Err(error),
            (Ok(3), &[[footer, MAGIC, _], ..])
                if (SIGNATURE_SIZE..postscript).contains(&footer) =>
            {
                footer
            }
            _ => return Err(cut("the last block is no postscript: the file is cut or damaged")),
        };

        let mut index = Self { offsets: Vec::new(), records: vec![0], plain_size: 0 };
        let (mut stated, mut total) = (None, 0u64);
        read_records(footer..postscript, &mut |mut record| {
            if stated.is_none() {
                let Some((1, Field::Bytes(metadata))) = next_field(&mut record)? else {
                    return Err(malformed("the footer has no metadata"));
                };
                stated = Some(numbers(metadata)?);
                return Ok(());
            }
            let [offset, plain_size, records] = numbers(record)?;
            total = total.saturating_add(records);
            index.offsets.push(offset);
            index.records.push(total);
            index.plain_size = index.plain_size.saturating_add(plain_size);
            Ok(())
        })?;
        let chunks = index.offsets.len() as u64;
        index.offsets.push(footer);
        // A chunk takes at least a byte for each record.
        let is_sound = stated == Some([VERSION, chunks, total])
            && total <= footer
            && index.offsets[0] >= SIGNATURE_SIZE
            && index.offsets.is_sorted_by(|a, b| a < b);
        if !is_sound {
            return Err(malformed(
                "the footer does not agree with itself, as when files are joined",
            ));
        }
        Ok(index)
    }

    pub(super) fn rows(&self) -> u64 {
        self.records[self.records.len() - 1]
    }

    /// The chunk that has a row.
    pub(super) fn chunk_of(&self, row: u64) -> usize {
        self.records.partition_point(|&before| before <= row) - 1
    }
}

pub(super) fn write_signature(at: &mut u64, out: &mut impl Write) -> Result<()> {
    write_chunk(&blank(SIGNATURE, 0), at, out)
}

/// The footer of a file whose chunks each have one record.
#[derive(Debug, Default)]
pub(super) struct Footer {
    entries: Vec<u8>,
    sizes: Vec<u8>,
}

impl Footer {
    pub(super) fn push(&mut self, offset: u64, plain_size: u64) {
        let start = self.entries.len();
        put_numbers(&mut self.entries, &[offset, plain_size, 1]);
        self.sizes.push((self.entries.len() - start) as u8);
    }

    /// Writes all that follows the last record.
    pub(super) fn write(
        self,
        (codec, level): (Codec, u32),
        at: &mut u64,
        out: &mut impl Write,
    ) -> Result<()> {
        let compression = match codec {
            Codec::None => "uncompressed".into(),
            Codec::Zstd => format!("zstd:{level},window_log:20"),
            Codec::Brotli => format!("brotli:{level},window_log:22"),
            other => other.to_string(),
        };
        let options = format!(
            "group_size:1,transpose:false,pad_to_block_boundary:false,{compression},max_parallelism:1"
        );
        let (count, mut records, mut chunk) = (self.sizes.len() as u64, Vec::new(), Vec::new());
        put_message(&mut records, 1, |out| {
            put_numbers(out, &[VERSION, count, count]);
            put_bytes(out, 4, options.as_bytes());
        });
        let first = records.len();
        let size = |record: usize| record.checked_sub(1).map_or(first, |at| self.sizes[at].into());
        records.extend_from_slice(&self.entries);
        let sizes = (0..self.sizes.len() + 1).map(size);
        ChunkEncoder::new(codec, level)?.encode(sizes, &records, &mut chunk)?;
        let mut pointer = Vec::new();
        put_numbers(&mut pointer, &[*at, MAGIC]);
        write_chunk(&chunk, at, out)?;
        pad(at, out)?;

        chunk.clear();
        let sizes = [pointer.len(); 3].into_iter();
        ChunkEncoder::new(Codec::None, 0)?.encode(sizes, &pointer.repeat(3), &mut chunk)?;
        write_chunk(&chunk, at, out)?;
        pad(at, out)
    }
}
