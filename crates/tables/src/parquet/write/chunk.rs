//! One leaf of one row group as pages, on any thread.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Write};
use std::ops::Range;

use bytes::Bytes;
use feedline_columns::Strings;
use feedline_io::{Error, ErrorKind, Result};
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
    let mut pages = Pages { bytes: Vec::new(), codec, plain_size: 0 };
    if let Some(Dictionary { entries, .. }) = &dictionary {
        pages.push(&entries.bytes, entries.len(), None)?;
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
        let bytes = &values.bytes;
        match (leaf.physical_type(), values.width, categories) {
            (_, None, Some(categories)) => {
                let mut all = Self { entries: Plain::new(leaf), indices: Vec::new() };
                let keys = categories.iter().chain((0..values.len()).map(|at| values.get(at)));
                all.add(keys, |key| key, usize::MAX)?;
                all.indices.drain(..categories.len());
                Some(all)
            }
            (Physical::BOOLEAN, ..) | (_, Some(0), _) => None,
            (_, Some(4), _) => Self::if_smaller(values, leaf, bytes.as_chunks().0.iter(), |&key| {
                u32::from_le_bytes(key)
            }),
            (_, Some(8), _) => Self::if_smaller(values, leaf, bytes.as_chunks().0.iter(), |&key| {
                u64::from_le_bytes(key)
            }),
            _ => {
                Self::if_smaller(values, leaf, (0..values.len()).map(|at| values.get(at)), |key| {
                    key
                })
            }
        }
    }

    fn if_smaller<'a, V: AsRef<[u8]> + ?Sized + 'a, K: Hash + Eq>(
        values: &Plain,
        leaf: &ColumnDescriptor,
        all: impl Iterator<Item = &'a V>,
        key: impl Fn(&'a V) -> K,
    ) -> Option<Self> {
        let mut dictionary =
            Self { entries: Plain::new(leaf), indices: Vec::with_capacity(values.len()) };
        dictionary.add(all, key, DICTIONARY_BYTES)?;
        let bits = dictionary.entries.len().checked_ilog2()? as usize + 1;
        (dictionary.entries.bytes.len() + values.len() * bits / 8 < values.bytes.len())
            .then_some(dictionary)
    }

    /// It gives up once the entries are over `most` bytes, or if next to none of the first repeat.
    fn add<'a, V: AsRef<[u8]> + ?Sized + 'a, K: Hash + Eq>(
        &mut self,
        values: impl Iterator<Item = &'a V>,
        key: impl Fn(&'a V) -> K,
        most: usize,
    ) -> Option<()> {
        let mut known = HashMap::with_hasher(foldhash::fast::RandomState::default());
        for value in values {
            let next = known.len() as u32;
            let index = *known.entry(key(value)).or_insert(next);
            self.indices.push(index);
            if index == next {
                self.entries.push(value.as_ref());
                let is_hopeless = known.len() == SAMPLE && self.indices.len() < SAMPLE + 8;
                if self.entries.bytes.len() > most || is_hopeless && most != usize::MAX {
                    return None;
                }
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
}

impl Pages {
    /// Adds a data page of an encoding, or else the dictionary, with a checksum.
    fn push(&mut self, body: &[u8], count: usize, encoding: Option<Encoding>) -> Result<()> {
        let too_large = |_| Error::new(ErrorKind::Limit, "a row is too large for a Parquet page");
        let (size, count) = (
            i32::try_from(body.len()).map_err(too_large)?,
            i32::try_from(count).map_err(too_large)?,
        );
        let compressed = compressed(body, self.codec)?;
        let (stored, start) = (compressed.as_deref().unwrap_or(body), self.bytes.len());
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

fn compressed(body: &[u8], codec: Compression) -> io::Result<Option<Vec<u8>>> {
    Ok(Some(match codec {
        Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(body)?,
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
        _ => return Ok(None),
    }))
}
