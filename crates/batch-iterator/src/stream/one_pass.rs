//! An epoch of a stream as a source.

use std::sync::{Mutex, PoisonError};

use feedline_columns::{Batch, Convention, Scan, Schema, Source, Task};
use feedline_io::{CHUNK_BYTES, Context, Result, Split};

use super::{Origin, Stream, StreamBatchOptions, StreamBatches, usage};

/// The rows of a batch, where their size is not known.
const FEW_ROWS: usize = 256;

pub(super) struct OnePass {
    stream: Stream,
    schema: Schema,
    options: StreamBatchOptions,
    /// The pass that was begun to find the schema, and its first batch.
    begun: Mutex<Option<(Batch, StreamBatches)>>,
}

impl OnePass {
    pub(super) fn new(stream: &Stream, context: &Context) -> Result<Self> {
        if stream.is_endless() {
            return Err(usage("a mix has no end").with_hint("take `steps=` of its batches"));
        }
        let cells = |schema: &Schema| {
            let width = |field: &feedline_columns::Field| {
                field.layout.width().filter(|_| field.data_type.is_numeric())
            };
            schema.iter().try_fold(1usize, |sum, field| sum.checked_add(width(field)?))
        };
        let rows = stream
            .schema()
            .and_then(cells)
            .map_or(FEW_ROWS, |cells| CHUNK_BYTES.div_ceil(4 * cells));
        let options = StreamBatchOptions::new(rows);
        let mut batches = stream.batches(&options, context)?;
        let first = batches.next().expect("an epoch has a batch or an error")?;
        let schema = first.schema().clone();
        Ok(Self {
            stream: stream.clone(),
            schema,
            options,
            begun: Mutex::new(Some((first, batches))),
        })
    }
}

impl Source for OnePass {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        if split.spans(1)?.is_empty() {
            return Ok(Scan::new(std::iter::empty()));
        }
        let (first, rest) = match self.begun.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some((first, rest)) => (Some(first), rest),
            None => (None, self.stream.batches(&self.options, context)?),
        };
        Ok(Scan::new(first.into_iter().map(Ok).chain(rest).map(|batch| batch.map(Task::from))))
    }

    fn conventions(&self) -> Vec<Convention> {
        match &self.stream.origin {
            Origin::Table { table, .. } => table.source.conventions(),
            _ => Vec::new(),
        }
    }
}
