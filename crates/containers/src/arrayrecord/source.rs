//! Records as batches.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use feedline_columns::{Batch, Scan, Schema, Source, Task};
use feedline_io::{Context, InputSet, Result, Span, Split};

use super::chunk::{ChunkReader, Stored};
use super::index::ChunkIndex;
use crate::cells::{Cells, finish_batch, payload_schema};
use crate::malformed;
use crate::pieces::{Pieces, read_each, runs};
use crate::shards::{
    ShardCache, ShardedSource, Shards, first_sound, impl_source, origin, origin_of_taken, within,
};

/// ArrayRecord files, with random access. Every hash of what is read is checked.
#[derive(Debug)]
pub struct ArrayRecordSource {
    source: ShardedSource,
}

impl ArrayRecordSource {
    /// The records as the column `payload`. A pipe is first copied to a temporary file.
    pub fn open(inputs: impl Into<InputSet>, context: &Context) -> Result<Self> {
        let shards = ArrayRecordShards::new(inputs.into().spooled(context)?, context)?;
        Ok(Self { source: ShardedSource::new(Arc::new(shards), &"payloads", context) })
    }

    /// Some of the first payloads, to tell what they hold. Damaged chunks are passed over.
    pub fn sample(&self, context: &Context) -> Vec<Batch> {
        first_sound(|context| self.scan(&Split::ALL, context), context)
    }

    /// The records as Examples, with the columns that they would have in TFRecord files.
    #[cfg(feature = "examples")]
    pub fn examples(
        self,
        options: &feedline_tfrecord::ExampleReadOptions,
        inference: feedline_columns::Inference,
        context: &Context,
    ) -> Result<Self> {
        let shards = crate::examples::inferred(self.source.shards, options, inference, context)?;
        Ok(Self { source: ShardedSource::new(shards, options, context) })
    }
}

impl_source!(ArrayRecordSource);

pub(crate) struct ArrayRecordShards {
    inputs: InputSet,
    schema: Schema,
    indexes: ShardCache<ChunkIndex>,
    rows: Vec<OnceLock<u64>>,
    context: Context,
}

impl ArrayRecordShards {
    pub(crate) fn new(inputs: InputSet, context: &Context) -> Result<Self> {
        let (rows, indexes) = (vec![OnceLock::new(); inputs.len()], ShardCache::new(context));
        Ok(Self {
            inputs,
            schema: payload_schema()?,
            indexes,
            rows,
            context: context.for_new_job(),
        })
    }

    fn index(&self, shard: usize, is_part: bool) -> Result<Arc<ChunkIndex>> {
        self.indexes.get(shard, is_part, || {
            let index = ChunkIndex::read(&self.inputs[shard], &self.context)?;
            self.rows[shard].get_or_init(|| index.rows());
            let size = 2 * size_of_val(&*index.offsets);
            Ok((index, size))
        })
    }
}

/// Hands each record of `chunks` to `wanted`, with its row.
fn decode(
    reader: &mut ChunkReader,
    (index, chunks): (&ChunkIndex, Range<usize>),
    bytes: &[u8],
    mut wanted: impl FnMut(u64, &[u8]),
    context: &Context,
) -> Result<()> {
    let (offset, mut row) = (index.offsets[chunks.start], index.records[chunks.start]);
    for chunk in chunks {
        let place = |chunk: usize| (index.offsets[chunk] - offset) as usize;
        let bytes = &bytes[place(chunk)..place(chunk + 1)];
        let read =
            reader.read(&Stored { bytes, offset: index.offsets[chunk] }, context, |record| {
                wanted(row, record);
                row += 1;
                Ok(())
            });
        read.map_err(|error| error.at_record(row))?;
        if row != index.records[chunk + 1] {
            let message = "a chunk has another number of records than the footer says";
            return Err(malformed(message).at_record(index.records[chunk]));
        }
    }
    Ok(())
}

impl Shards for ArrayRecordShards {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self) -> &InputSet {
        &self.inputs
    }

    fn rows(&self, shard: usize) -> Result<u64> {
        self.rows[shard]
            .get()
            .map_or_else(|| Ok(self.index(shard, false)?.rows()), |&rows| Ok(rows))
    }

    fn all_rows(&self) -> Result<Vec<u64>> {
        let ahead =
            self.inputs.heads_ahead(&self.context).zip(self.inputs.tails_ahead(&self.context));
        ahead.enumerate().map(|(shard, _)| self.rows(shard)).collect()
    }

    fn scan(self: Arc<Self>, span: Span, context: &Context) -> Result<Scan> {
        let (shard, index) = (span.input, self.index(span.input, !span.is_whole())?);
        let (rows, context) = (within(span, index.rows()), context.clone());
        if rows.is_empty() {
            return Ok(Scan::new(std::iter::empty()));
        }
        let chunks = index.chunk_of(rows.start)..index.chunk_of(rows.end - 1) + 1;
        let stored = index.offsets[chunks.start]..index.offsets[chunks.end];
        let mut pieces = Pieces::new(&self.inputs[shard], stored, &context)?;
        let ratio = (index.plain_size / index.offsets[index.offsets.len() - 1]).max(1);
        let (most_bytes, borders) = (context.chunk_bytes() as u64 / ratio, Arc::clone(&index));
        let runs = runs(chunks, most_bytes, move |chunk| borders.offsets[chunk]);
        Ok(Scan::new(runs.map(move |chunks| {
            let (start, end) = (index.offsets[chunks.start], index.offsets[chunks.end]);
            let (piece, size) = (pieces.up_to(end)?, (end - start).saturating_mul(ratio));
            let rows = rows.start.max(index.records[chunks.start])
                ..rows.end.min(index.records[chunks.end]);
            let (this, index, context) = (Arc::clone(&self), Arc::clone(&index), context.clone());
            Ok(Task::new(size as usize, move || {
                let (file, mut cells) = (this.inputs[shard].name(), Cells::new(&this.schema[0]));
                let wanted = |row, record: &[u8]| {
                    if rows.contains(&row) {
                        cells.push(record);
                    }
                };
                decode(
                    &mut ChunkReader::default(),
                    (&index, chunks),
                    &piece.load()?,
                    wanted,
                    &context,
                )
                .map_err(|error| error.in_file(file))?;
                let count = (rows.end - rows.start) as usize;
                finish_batch(&this.schema, [cells], count, origin(file, rows.start))
            }))
        })))
    }

    fn take(&self, shard: usize, rows: &[u64], context: &Context) -> Result<Batch> {
        let (input, index) = (&self.inputs[shard], self.index(shard, true)?);
        let mut chunks = Vec::from_iter(rows.iter().map(|&row| index.chunk_of(row)));
        chunks.dedup();
        let ranges =
            Vec::from_iter(chunks.iter().map(|&at| index.offsets[at]..index.offsets[at + 1]));
        let (mut cells, mut reader) = (Cells::new(&self.schema[0]), ChunkReader::default());
        let mut left = rows.iter().peekable();
        read_each(input, &ranges, context, |at, bytes| {
            let wanted = |row, record: &[u8]| {
                if left.next_if_eq(&&row).is_some() {
                    cells.push(record);
                }
            };
            decode(&mut reader, (&index, chunks[at]..chunks[at] + 1), bytes, wanted, context)
                .map_err(|error| error.in_file(input.name()))
        })?;
        finish_batch(&self.schema, [cells], rows.len(), origin_of_taken(input.name(), rows))
    }
}
