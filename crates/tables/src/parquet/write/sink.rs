//! Writing batches as Parquet files.

use std::cmp::Reverse;
use std::io::Write;
use std::mem;
use std::sync::Arc;

use feedline_columns::{Batch, Schema};
use feedline_io::{
    Context, Error, ErrorKind, Output, Pipeline, Result, ShardWriter, reserve_large,
};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::EncodedChunk;
use super::plan::FilePlan;
use crate::footed_sink::impl_sink;
use crate::parquet::ParquetWriteOptions;
use crate::parquet::fault::write_error;

/// Full row groups wait until there is this much for each thread, so that one column keeps all busy.
const WAITING_BYTES: usize = 6 << 20;
const WAITING_GROUPS: usize = 8;
/// More than a footer and page headers usually take for one column.
const COLUMN_OVERHEAD: usize = 1024;

/// Writes batches as one Parquet file or as shards, with a checksum on each page.
///
/// The columns of a row group are encoded in parallel. Shards by size are measured before
/// encoding and compression.
pub struct ParquetSink {
    writer: ShardWriter,
    schema: Schema,
    plan: FilePlan,
    codec: Compression,
    options: ParquetWriteOptions,
    shard: Option<Shard>,
    /// The row groups not yet encoded. Only the last may have room.
    waiting: Vec<Group>,
    has_failed: bool,
    context: Context,
}

#[derive(Default)]
struct Group {
    batches: Vec<Batch>,
    rows: usize,
    size: usize,
}

/// A file being written.
struct Shard {
    /// It writes to memory, so that the output's errors keep their kind.
    file: SerializedFileWriter<Vec<u8>>,
    output: Output,
    has_rows: bool,
}

impl ParquetSink {
    /// A sink for batches of `schema`, which may have any types and layouts. A column that came from
    /// Parquet or Arrow keeps the exact type that it had there.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &ParquetWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        Ok(Self {
            writer,
            schema: schema.clone(),
            plan: FilePlan::new(schema, options, context)?,
            codec: options.compression()?,
            options: options.clone(),
            shard: None,
            waiting: Vec::new(),
            has_failed: false,
            context: context.clone(),
        })
    }

    /// The current shard, or else a new one.
    fn take_shard(&mut self) -> Result<Shard> {
        if let Some(shard) = self.shard.take() {
            return Ok(shard);
        }
        let properties = WriterProperties::builder()
            .set_key_value_metadata(Some(self.plan.entries.clone()).filter(|all| !all.is_empty()))
            .set_offset_index_disabled(true);
        let (root, properties) = (self.plan.stored.root_schema_ptr(), Arc::new(properties.build()));
        let file = SerializedFileWriter::new(Vec::new(), root, properties).map_err(write_error)?;
        Ok(Shard { file, output: self.writer.next_output()?, has_rows: false })
    }

    fn close_shard(&mut self) -> Result<()> {
        self.encode_waiting()?;
        let Shard { file, mut output, .. } = self.take_shard()?;
        output.write_all(&file.into_inner().map_err(write_error)?)?;
        self.writer.close(output)
    }

    /// Deals the rows to shards and row groups.
    fn deal(&mut self, batch: &Batch) -> Result<()> {
        if self.schema.is_empty() && batch.rows() > 0 {
            let error =
                Error::new(ErrorKind::Schema, "Parquet cannot hold rows that have no column");
            return Err(batch.locate(0, error));
        }
        let row_size = batch.size().div_ceil(batch.rows().max(1)).max(1);
        let mut done = 0;
        while done < batch.rows() {
            let mut shard = self.take_shard()?;
            let is_new = !mem::replace(&mut shard.has_rows, true);
            self.shard = Some(shard);
            let overhead = if is_new { COLUMN_OVERHEAD * self.schema.len() } else { 0 };
            let wanted = self.room(row_size)?.min(batch.rows() - done);
            let count = self.writer.fit(wanted, |rows| overhead + rows * row_size);
            if count == 0 {
                self.close_shard()?;
            } else if let Some(group) = self.waiting.last_mut() {
                group.batches.push(batch.slice(done..done + count));
                (group.rows, group.size) = (group.rows + count, group.size + count * row_size);
            }
            done += count;
        }
        Ok(())
    }

    /// How many rows of this size the last row group has room for, after starting one if need be.
    fn room(&mut self, row_size: usize) -> Result<usize> {
        let ParquetWriteOptions { row_group_rows, row_group_size, .. } = self.options;
        let room = |group: &Group| {
            let by_size = row_group_size.saturating_sub(group.size) / row_size;
            by_size.min(row_group_rows.saturating_sub(group.rows))
        };
        if let Some(rows @ 1..) = self.waiting.last().map(room) {
            return Ok(rows);
        }
        if self.enough_is_waiting() {
            self.encode_waiting()?;
        }
        self.waiting.push(Group::default());
        Ok(room(&Group::default()).max(1))
    }

    fn enough_is_waiting(&self) -> bool {
        let (groups, threads) = (self.waiting.len(), self.context.threads());
        let size = self.waiting.iter().map(|group| group.size).sum::<usize>();
        let each_helper_has_a_job = groups * self.schema.len() >= threads - 1;
        (size >= WAITING_BYTES * threads && each_helper_has_a_job)
            || groups >= WAITING_GROUPS * threads
            || size as u64 >= self.context.memory() / 4
    }

    fn encode_waiting(&mut self) -> Result<()> {
        let groups = mem::take(&mut self.waiting);
        let Self { shard: Some(shard), plan, codec, context, .. } = self else {
            return Ok(());
        };
        let (width, plan, codec) = (plan.width(), &*plan, *codec);
        let groups = groups.iter().filter(|group| group.rows > 0);
        // The largest columns start first, so that the threads end together.
        let jobs = groups.flat_map(|Group { batches, .. }| {
            let size =
                |index: usize| batches.iter().map(move |batch| batch.columns()[index].size());
            let mut indexes = Vec::from_iter(0..width);
            indexes.sort_by_cached_key(|&index| Reverse(size(index).sum::<usize>()));
            indexes.into_iter().map(move |index| Ok((batches, index)))
        });
        let mut columns = Vec::new();
        Pipeline::new(jobs, context).depth(width + 2 * context.threads()).run(
            |(batches, index)| Ok((index, plan.encode(batches, index, codec, context)?)),
            |column| {
                columns.push(column);
                if columns.len() < width {
                    return Ok(());
                }
                columns.sort_by_key(|(index, _)| *index);
                shard.append(columns.drain(..).flat_map(|(_, chunks)| chunks).collect())
            },
        )
    }
}

impl Shard {
    fn append(&mut self, chunks: Vec<EncodedChunk>) -> Result<()> {
        reserve_large(self.file.inner_mut(), chunks.iter().map(|(pages, _)| pages.len()).sum())?;
        let mut group = self.file.next_row_group().map_err(write_error)?;
        for (pages, closed) in chunks {
            group.append_column(&pages, closed).map_err(write_error)?;
        }
        group.close().map_err(write_error)?;
        self.output.write_all(self.file.inner_mut())?;
        self.file.inner_mut().clear();
        Ok(())
    }
}

impl_sink!(ParquetSink);
