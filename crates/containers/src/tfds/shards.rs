//! The serialized Examples in the chosen parts of a data set's shards.

use std::ops::Range;
use std::sync::Arc;

use feedline_columns::{Batch, Column, Cut, Extent, Scan, Schema, Task, Values};
use feedline_io::records::{NumberedRecords, RecordChunk};
use feedline_io::{Border, Context, Error, ErrorKind, Input, InputSet, Result, Span, Split};
use feedline_tfrecord::{Framing, RecordSet};

use crate::cells::{Cells, finish_batch, payload_schema};
use crate::shards::{ShardCache, Shards, origin_of_taken, within};
use crate::{cut, malformed};

/// The bytes around each record of a TFRecord file.
pub(super) const FRAME_BYTES: u64 = 16;

/// How the shards are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShardFormat {
    TfRecord,
    #[cfg(feature = "arrayrecord")]
    ArrayRecord,
    #[cfg(feature = "tfds-parquet")]
    Parquet,
}

impl ShardFormat {
    pub(super) fn parse(name: &str) -> Result<Self> {
        match name {
            "tfrecord" => Ok(Self::TfRecord),
            #[cfg(feature = "arrayrecord")]
            "array_record" => Ok(Self::ArrayRecord),
            #[cfg(feature = "tfds-parquet")]
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                format!("this build cannot read shards of {name}"),
            )),
        }
    }

    /// The records that a shard really has.
    pub(super) fn count(self, input: &Input, context: &Context) -> Result<u64> {
        match self {
            Self::TfRecord => RecordSet::new(input.clone()).verify(|_| Ok(()), context),
            #[cfg(feature = "arrayrecord")]
            Self::ArrayRecord => {
                crate::arrayrecord::ArrayRecordShards::new(input.clone().into(), context)?.rows(0)
            }
            #[cfg(feature = "tfds-parquet")]
            Self::Parquet => {
                feedline_columns::Source::count_rows(&parquet(input, context)?, context)
            }
        }
    }
}

#[cfg(feature = "tfds-parquet")]
fn parquet(input: &Input, context: &Context) -> Result<feedline_tables::parquet::ParquetSource> {
    use feedline_tables::parquet::{ParquetReadOptions, ParquetSource};
    ParquetSource::open(input.clone(), &ParquetReadOptions::new(), context)
}

/// The rows of one shard that a split has.
pub(super) struct Chosen {
    pub(super) rows: Range<u64>,
    /// The records that the shard should have.
    pub(super) length: u64,
    /// Whether its size already shows that it has them.
    pub(super) is_proven: bool,
}

pub(super) struct TfdsShards {
    format: ShardFormat,
    inputs: InputSet,
    chosen: Vec<Chosen>,
    schema: Schema,
    numbered: ShardCache<NumberedRecords<Framing>>,
    #[cfg(feature = "arrayrecord")]
    indexed: Arc<crate::arrayrecord::ArrayRecordShards>,
}

/// A task whose number of rows is known before it is run.
type CountedTask = (usize, Task);

impl TfdsShards {
    pub(super) fn new(
        format: ShardFormat,
        inputs: InputSet,
        chosen: Vec<Chosen>,
        context: &Context,
    ) -> Result<Self> {
        Ok(Self {
            format,
            #[cfg(feature = "arrayrecord")]
            indexed: Arc::new(crate::arrayrecord::ArrayRecordShards::new(inputs.clone(), context)?),
            inputs,
            chosen,
            schema: payload_schema()?,
            numbered: ShardCache::new(context),
        })
    }

    fn check_count(&self, shard: usize, found: u64) -> Result<()> {
        let length = self.chosen[shard].length;
        let message = || format!("it has {found} records, but dataset_info.json says {length}");
        let error = match found.cmp(&length) {
            std::cmp::Ordering::Equal => return Ok(()),
            std::cmp::Ordering::Less => cut(message()),
            std::cmp::Ordering::Greater => malformed(message()),
        };
        Err(error.in_file(self.inputs[shard].name()))
    }

    fn records(
        &self,
        span: Span,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<CountedTask>> + Send + use<>> {
        let schema = self.schema.clone();
        let chunks =
            RecordSet::new(self.inputs.clone()).chunks(&Split::from(vec![span]), context)?;
        Ok(chunks.map(move |chunk| {
            let (chunk, schema): (RecordChunk<Framing>, _) = (chunk?, schema.clone());
            Ok((
                chunk.len(),
                Task::new(chunk.size(), move || {
                    let (mut cells, locator) = (Cells::new(&schema[0]), chunk.locator().clone());
                    chunk.for_each(|payload| {
                        cells.push(payload);
                        Ok(())
                    })?;
                    finish_batch(&schema, [cells], chunk.len(), move |row, error| {
                        locator.locate(row, error)
                    })
                }),
            ))
        }))
    }

    /// Some rows of a shard that can only be read from its start. At its end, its count is checked.
    fn scan_from_start(
        self: Arc<Self>,
        shard: usize,
        rows: Range<u64>,
        mut tasks: impl Iterator<Item = Result<CountedTask>> + Send + 'static,
    ) -> Scan {
        let (mut before, mut has_ended) = (0, false);
        Scan::new(std::iter::from_fn(move || {
            while !has_ended && (before < rows.end || rows.end == self.chosen[shard].length) {
                let (count, task) = match tasks.next() {
                    Some(Ok(counted)) => counted,
                    Some(Err(error)) => return Some(Err(error)),
                    None => {
                        has_ended = true;
                        return self.check_count(shard, before).err().map(Err);
                    }
                };
                let place = |row: u64| row.saturating_sub(before).min(count as u64) as usize;
                let own = place(rows.start)..place(rows.end);
                before += count as u64;
                if !own.is_empty() {
                    return Some(Ok(Task::new(task.size(), move || Ok(task.run()?.slice(own)))));
                }
            }
            None
        }))
    }
}

impl Shards for TfdsShards {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn inputs(&self) -> &InputSet {
        &self.inputs
    }

    fn rows(&self, shard: usize) -> Result<u64> {
        Ok(self.chosen[shard].rows.end - self.chosen[shard].rows.start)
    }

    fn extent(&self, shard: usize, rows: u64) -> Extent {
        let Chosen { length, is_proven, .. } = self.chosen[shard];
        let size = self.inputs[shard].size().unwrap_or(0);
        let size = (u128::from(size) * u128::from(rows) / u128::from(length.max(1))) as u64;
        let whole = Extent::new(Span::whole(shard), size, Some(rows));
        match self.format {
            #[cfg(feature = "arrayrecord")]
            ShardFormat::ArrayRecord => Extent::of_rows(shard, 0, rows, size),
            _ if is_proven && rows == length => whole.with_cut(Cut::Bytes(RecordSet::can_cut)),
            _ => whole,
        }
    }

    fn scan(self: Arc<Self>, span: Span, context: &Context) -> Result<Scan> {
        if span.is_rough {
            return Ok(Scan::new(self.records(span, context)?.map(|counted| Ok(counted?.1))));
        }
        let (shard, first) = (span.input, self.chosen[span.input].rows.start);
        let rows = within(span, self.rows(shard)?);
        let rows = first + rows.start..first + rows.end;
        match self.format {
            ShardFormat::TfRecord => {
                let records = self.records(Span::whole(shard), context)?;
                Ok(self.scan_from_start(shard, rows, records))
            }
            #[cfg(feature = "arrayrecord")]
            ShardFormat::ArrayRecord => {
                let is_whole = rows == (0..self.chosen[shard].length);
                let part = Span::new(
                    shard,
                    Border { offset: rows.start, record: rows.start },
                    Some(rows.end),
                );
                let scan = Arc::clone(&self.indexed)
                    .scan(if is_whole { Span::whole(shard) } else { part }, context)?;
                self.check_count(shard, self.indexed.rows(shard)?).map(|()| scan)
            }
            #[cfg(feature = "tfds-parquet")]
            ShardFormat::Parquet => {
                let tasks = feedline_columns::Source::scan(
                    &parquet(&self.inputs[shard], context)?,
                    &Split::ALL,
                    context,
                )?;
                let tasks = tasks.map(|task| task?.run().map(|batch| (batch.rows(), batch.into())));
                Ok(self.scan_from_start(shard, rows, tasks))
            }
        }
    }

    fn take(&self, shard: usize, rows: &[u64], context: &Context) -> Result<Batch> {
        let rows = Vec::from_iter(rows.iter().map(|row| row + self.chosen[shard].rows.start));
        let input = &self.inputs[shard];
        match self.format {
            ShardFormat::TfRecord => {
                let numbered = self.numbered.get(shard, true, || {
                    let numbered = RecordSet::new(input.clone()).numbered(context)?;
                    self.check_count(shard, numbered.count())?;
                    Ok((numbered, 8 * self.chosen[shard].length as usize))
                })?;
                let column =
                    Column::scalars(Values::Bytes(numbered.take(&rows)?.into_iter().collect()));
                let batch = Batch::new(self.schema.clone(), vec![column], rows.len())?;
                Ok(batch.with_origin(origin_of_taken(input.name(), &rows)))
            }
            #[cfg(feature = "arrayrecord")]
            ShardFormat::ArrayRecord => {
                self.check_count(shard, self.indexed.rows(shard)?)?;
                self.indexed.take(shard, &rows, context)
            }
            #[cfg(feature = "tfds-parquet")]
            ShardFormat::Parquet => {
                let all = feedline_columns::Source::read_all(&parquet(input, context)?, context)?;
                self.check_count(shard, all.rows() as u64)?;
                let taken = all.take(&Vec::from_iter(rows.iter().map(|&row| row as usize)));
                Ok(taken.with_origin(origin_of_taken(input.name(), &rows)))
            }
        }
    }
}
