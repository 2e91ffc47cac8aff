//! One leaf of one row group as pages, on any thread.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Write};
use std::ops::Range;

use bytes::Bytes;
use feedline_columns::Strings;
use feedline_io::{Error, ErrorKind, Result, reserve_expected};
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;

use super::plain::Plain;
use super::runs::RunWriter;
use super::shred::{Levels, Shredded};
use crate::parquet::fault::write_error;
use crate::parquet::thrift::{STRUCT, push_next_i32};

/// A page ends with the first row after so many bytes of plain values, or so many levels.
const PAGE_BYTES: usize = 512 << 10;
const PAGE_LEVELS: usize = 1 << 20;
const DICTIONARY_BYTES: usize = 1 << 20;
/// So many values are looked at to see whether any repeat.
const SAMPLE: usize = 2048;

/// The pages of a Parquet column, and what the footer says of them.
pub(super) type EncodedChunk = (Bytes, ColumnCloseResult);

/// Its dictionary starts with the `categories`, if there are any.
pub(super) fn encode_chunk(
    Shredded { leaf, levels, values }: Shredded,
    rows: usize,
    categories: Option<&Strings>,
    codec: Compression,
) -> Result<EncodedChunk> {
    let dictionary = Dictionary::of(&values, &leaf, categories);
    let mut pages = Pages { bytes: Vec::new(), codec, plain_size: 0, scratch: Vec::new() };
    match &dictionary {
        Some(Dictionary { entries, .. }) => pages.push(&entries.bytes, entries.len(), None)?,
        None => reserve_expected(&mut pages.bytes, values.bytes.len() + values.bytes.len() / 64),
    }
    let first_data_page = pages.bytes.len() as i64;
    let mut page = DataPage::new(&leaf, 0);
    let step = (PAGE_BYTES / 8 * values.len() / values.bytes.len().max(1)).max(1);
    for &Levels { repetition, definition, mut count } in &levels {
        while count > 0 {
            let is_full = || {
                page.count >= PAGE_LEVELS || values.range(page.values.clone()).len() >= PAGE_BYTES
            };
            if repetition == 0 && is_full() {
                let next = DataPage::new(&leaf, page.values.end);
                std::mem::replace(&mut page, next).write(
                    &values,
                    dictionary.as_ref(),
                    &mut pages,
                )?;
            }
            let some = count.min(step);
            page.push(Levels { repetition, definition, count: some });
            count -= some;
        }
    }
    page.write(&values, dictionary.as_ref(), &mut pages)?;

    let count = levels.iter().map(|levels| levels.count).sum::<usize>();
    let distinct =
        dictionary.as_ref().filter(|_| categories.is_none()).map_or(&values, |all| &all.entries);
    let statistics = distinct.statistics(&leaf, (count - values.len()) as u64, values.nans(&leaf));
    let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
    encodings.extend(dictionary.is_some().then_some(Encoding::RLE_DICTIONARY));
    let metadata = ColumnChunkMetaData::builder(leaf.clone())
        .set_compression(codec)
        .set_encodings(encodings)
        .set_num_values(count as i64)
        .set_dictionary_page_offset(dictionary.is_some().then_some(0))
        .set_data_page_offset(first_data_page)
        .set_total_compressed_size(pages.bytes.len() as i64)
        .set_total_uncompressed_size(pages.plain_size as i64)
        .set_statistics(statistics);
    let closed = ColumnCloseResult {
        bytes_written: pages.bytes.len() as u64,
        rows_written: rows as u64,
        metadata: metadata.build().map_err(write_error)?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((pages.bytes.into(), closed))
}

struct Dictionary {
    entries: Plain,
    indices: Vec<u32>,
}

impl Dictionary {
    /// A dictionary, if it is asked for or saves room.
    fn of(values: &Plain, leaf: &ColumnDescriptor, categories: Option<&Strings>) -> Option<Self> {
        let (bytes, each) = (&values.bytes, 0..values.len());
        let mut all = Self { entries: Plain::new(leaf), indices: Vec::new() };
        reserve_expected(&mut all.indices, values.len());
        if let (None, Some(categories)) = (values.width, categories) {
            let value = |at: usize| {
                at.checked_sub(categories.len())
                    .map_or_else(|| categories.get(at), |at| values.get(at))
            };
            all.add((0..categories.len() + values.len()).map(value), value, usize::MAX)?;
            all.indices.drain(..categories.len());
            return Some(all);
        }
        let (value, most) = (|at| values.get(at), DICTIONARY_BYTES);
        match (leaf.physical_type(), values.width) {
            (Physical::BOOLEAN, _) | (_, Some(0)) => None,
            (_, Some(4)) => {
                all.add(bytes.as_chunks().0.iter().map(|&key| u32::from_le_bytes(key)), value, most)
            }
            (_, Some(8)) => {
                all.add(bytes.as_chunks().0.iter().map(|&key| u64::from_le_bytes(key)), value, most)
            }
            _ => match values.shorts() {
                Some(shorts) => all.add(shorts, value, most),
                None => all.add(each.map(value), value, most),
            },
        }?;
        let bits = all.entries.len().checked_ilog2()? as usize + 1;
        (all.entries.bytes.len() + values.len() * bits / 8 < bytes.len()).then_some(all)
    }

    /// Takes a key for each value. It gives up once the entries are over `most` bytes, or if next to
    /// none of the first repeat.
    fn add<'a>(
        &mut self,
        keys: impl Iterator<Item: Hash + Eq>,
        value: impl Fn(usize) -> &'a [u8],
        most: usize,
    ) -> Option<()> {
        let mut known = HashMap::with_hasher(foldhash::fast::RandomState::default());
        for (at, key) in keys.enumerate() {
            if let Some(&index) = known.get(&key) {
                self.indices.push(index);
                continue;
            }
            self.indices.push(known.len() as u32);
            known.insert(key, known.len() as u32);
            self.entries.push(value(at));
            let is_hopeless = known.len() == SAMPLE && at < SAMPLE + 7;
            if self.entries.bytes.len() > most || is_hopeless && most != usize::MAX {
                return None;
            }
        }
        Some(())
    }
}

/// A page of version 1 that is being filled.
struct DataPage<'a> {
    leaf: &'a ColumnDescriptor,
    repetition: RunWriter,
    definition: RunWriter,
    /// The levels so far.
    count: usize,
    values: Range<usize>,
}

impl<'a> DataPage<'a> {
    fn new(leaf: &'a ColumnDescriptor, first_value: usize) -> Self {
        let [repetition, definition] =
            [leaf.max_rep_level(), leaf.max_def_level()].map(|most| RunWriter::new(most as u32));
        Self { leaf, repetition, definition, count: 0, values: first_value..first_value }
    }

    #[inline]
    fn push(&mut self, Levels { repetition, definition, count }: Levels) {
        self.repetition.push(repetition.into(), count);
        self.definition.push(definition.into(), count);
        self.count += count;
        self.values.end += if definition == self.leaf.max_def_level() as u16 { count } else { 0 };
    }

    fn write(
        self,
        values: &Plain,
        dictionary: Option<&Dictionary>,
        pages: &mut Pages,
    ) -> Result<()> {
        let (leaf, mut body) = (self.leaf, Vec::new());
        for (levels, most) in
            [(self.repetition, leaf.max_rep_level()), (self.definition, leaf.max_def_level())]
        {
            if most > 0 {
                let levels = levels.finish();
                body.extend((levels.len() as u32).to_le_bytes());
                body.extend(levels);
            }
        }
        let plain = values.range(self.values.clone());
        if let Some(Dictionary { entries, indices }) = dictionary {
            let mut runs = RunWriter::new(entries.len().saturating_sub(1) as u32);
            runs.extend(&indices[self.values]);
            body.push(runs.bits());
            body.extend(runs.finish());
            return pages.push(&body, self.count, Some(Encoding::RLE_DICTIONARY));
        }
        if leaf.physical_type() == Physical::BOOLEAN {
            body.extend(
                plain.chunks(8).map(|flags| flags.iter().rfold(0, |byte, flag| byte << 1 | flag)),
            );
        } else {
            body.extend_from_slice(plain);
        }
        pages.push(&body, self.count, Some(Encoding::PLAIN))
    }
}

struct Pages {
    bytes: Vec<u8>,
    codec: Compression,
    /// What they would take if they were not compressed.
    plain_size: usize,
    /// The last page, compressed.
    scratch: Vec<u8>,
}

impl Pages {
    /// Adds a data page of an encoding, or else the dictionary, with a checksum.
    fn push(&mut self, body: &[u8], count: usize, encoding: Option<Encoding>) -> Result<()> {
        let too_large = |_| Error::new(ErrorKind::Limit, "a row is too large for a Parquet page");
        let (size, count) = (
            i32::try_from(body.len()).map_err(too_large)?,
            i32::try_from(count).map_err(too_large)?,
        );
        let (stored, start) = (compressed(body, self.codec, &mut self.scratch)?, self.bytes.len());
        // The page's type, the step to the field of its own header, and that header.
        let (kind, step, own) = match encoding {
            Some(encoding) => {
                (0, 1, &[count, encoding as i32, Encoding::RLE as i32, Encoding::RLE as i32][..])
            }
            None => (2, 3, &[count, Encoding::PLAIN as i32][..]),
        };
        for field in [
            kind,
            size,
            i32::try_from(stored.len()).map_err(too_large)?,
            crc32fast::hash(stored) as i32,
        ] {
            push_next_i32(&mut self.bytes, field);
        }
        self.bytes.push(step << 4 | STRUCT);
        own.iter().for_each(|&field| push_next_i32(&mut self.bytes, field));
        self.bytes.extend([0, 0]);
        self.plain_size += self.bytes.len() - start + body.len();
        self.bytes.extend_from_slice(stored);
        Ok(())
    }
}

fn compressed<'a>(
    body: &'a [u8],
    codec: Compression,
    room: &'a mut Vec<u8>,
) -> io::Result<&'a [u8]> {
    *room = match codec {
        Compression::SNAPPY => {
            room.resize(room.len().max(snap::raw::max_compress_len(body.len())), 0);
            let size = snap::raw::Encoder::new().compress(body, room)?;
            return Ok(&room[..size]);
        }
        Compression::LZ4_RAW => lz4_flex::compress(body),
        Compression::ZSTD(level) => zstd::bulk::compress(body, level.compression_level())?,
        Compression::GZIP(level) => {
            let level = flate2::Compression::new(level.compression_level());
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
            encoder.write_all(body)?;
            encoder.finish()?
        }
        Compression::BROTLI(level) => {
            let mut encoder =
                brotli::CompressorWriter::new(Vec::new(), 4096, level.compression_level(), 22);
            encoder.write_all(body)?;
            encoder.into_inner()
        }
        _ => return Ok(body),
    };
    Ok(room)
}
