//! Encoding one column of one row group, on any thread.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use feedline_columns::arrow_60::ToArrow;
use feedline_columns::arrow_60::arrow_schema::{FieldRef, Schema as ArrowSchema};
use feedline_columns::{Batch, Schema, Values};
use feedline_io::{Context, Result};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;

use super::fault::write_error;
use super::thrift::{STRUCT, ThriftCursor, push_next_i32};

/// The values handed to the encoder at once, which makes levels and indices for them all.
const STEP_BYTES: usize = 256 << 10;

/// The pages of a Parquet column, and what the footer says of them.
pub(super) type EncodedChunk = (Bytes, ColumnCloseResult);

/// Encodes one column of the batches.
#[derive(Debug)]
pub(super) struct ColumnEncoder {
    index: usize,
    schema: Schema,
    converter: ToArrow,
}

impl ColumnEncoder {
    pub(super) fn new(
        all: &Schema,
        index: usize,
        field: &FieldRef,
        context: &Context,
    ) -> Result<Self> {
        let (schema, arrow_schema) = (all.select(&[index])?, ArrowSchema::new([Arc::clone(field)]));
        let converter = ToArrow::to_schema(&schema, Arc::new(arrow_schema), context)?;
        Ok(Self { index, schema, converter })
    }

    pub(super) fn size(&self, batches: &[Batch]) -> usize {
        batches.iter().map(|batch| batch.columns()[self.index].size()).sum()
    }

    /// One chunk for each Parquet column that the column is stored in.
    ///
    /// They are cut out of a file in memory: the parquet crate gives no other access to the pages,
    /// and writes no checksums.
    pub(super) fn encode(
        &self,
        batches: &[Batch],
        properties: &WriterProperties,
    ) -> Result<Vec<EncodedChunk>> {
        let sample = batches.first().map(|batch| batch.columns()[self.index].values());
        let properties =
            properties.clone().into_builder().set_dictionary_enabled(sample.is_none_or(may_repeat));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let (mut file, schema) = (Vec::new(), Arc::clone(self.converter.arrow_schema()));
        let mut writer =
            ArrowWriter::try_new_with_options(&mut file, schema, options).map_err(write_error)?;
        for batch in batches {
            let column = batch
                .with_columns(self.schema.clone(), vec![batch.columns()[self.index].clone()])?;
            let (rows, size) = (column.rows(), column.size());
            let step = rows.div_ceil(size.div_ceil(STEP_BYTES).max(1)).max(1);
            for start in (0..rows).step_by(step) {
                let part = self.converter.convert(&column.slice(start..rows.min(start + step)))?;
                writer.write(&part).map_err(write_error)?;
            }
        }
        let metadata = writer.close().map_err(write_error)?;
        let chunks = metadata.row_groups().iter().flat_map(|group| {
            group.columns().iter().map(|chunk| with_checksums(&file, chunk, group.num_rows()))
        });
        chunks.collect::<Result<_, _>>().map_err(write_error)
    }
}

/// Whether a dictionary is worth trying. For measured values it costs both time and space.
fn may_repeat(values: &Values) -> bool {
    const SAMPLE: usize = 1024;
    fn repeats(bits: impl ExactSizeIterator<Item = u64>) -> bool {
        let count = bits.len().min(SAMPLE);
        HashSet::<u64>::from_iter(bits.take(SAMPLE)).len() * 8 <= count * 7
    }
    match values {
        Values::F32(floats) => repeats(floats.iter().map(|float| float.to_bits().into())),
        Values::F64(floats) => repeats(floats.iter().map(|float| float.to_bits())),
        _ => true,
    }
}

fn with_checksums(
    file: &[u8],
    chunk: &ColumnChunkMetaData,
    rows: i64,
) -> Result<EncodedChunk, ParquetError> {
    let (start, length) = chunk.byte_range();
    let mut rest = ThriftCursor(&file[start as usize..][..length as usize]);
    let mut pages = Vec::with_capacity(rest.0.len() + rest.0.len() / 64);
    let mut first_data_page = 0;
    while !rest.0.is_empty() {
        let is_first = pages.is_empty();
        copy_page(&mut rest, &mut pages)
            .ok_or(ParquetError::General("a page is malformed".into()))?;
        if is_first && chunk.dictionary_page_offset().is_some() {
            first_data_page = pages.len() as i64;
        }
    }
    let added = pages.len() as i64 - length as i64;
    let metadata = (chunk.clone().into_builder())
        .set_dictionary_page_offset(chunk.dictionary_page_offset().map(|_| 0))
        .set_data_page_offset(first_data_page)
        .set_total_compressed_size(chunk.compressed_size() + added)
        .set_total_uncompressed_size(chunk.uncompressed_size() + added)
        .build()?;
    let closed = ColumnCloseResult {
        bytes_written: pages.len() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((pages.into(), closed))
}

/// Copies a page, adding the fourth field of its header: the CRC-32 of its stored data.
fn copy_page(rest: &mut ThriftCursor, out: &mut Vec<u8>) -> Option<()> {
    let (page, mut after_sizes) = (rest.0, *rest);
    let [_, _, stored] = after_sizes.page_start()?;
    rest.skip(STRUCT)?;
    let header = &page[..page.len() - rest.0.len()];
    let (sizes, others) = header.split_at(page.len() - after_sizes.0.len());
    let data = rest.bytes(stored)?;
    // The high bits of a field's first byte are the step from the number of the field before.
    let (&next_field, others) = others.split_first().filter(|(first, _)| **first >> 4 > 1)?;
    out.extend_from_slice(sizes);
    push_next_i32(out, crc32fast::hash(data) as i32);
    out.push(next_field - (1 << 4));
    out.extend_from_slice(others);
    out.extend_from_slice(data);
    Some(())
}
