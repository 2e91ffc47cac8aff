//! A stream of record batches as a source.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{RecordBatch, RecordBatchReader};

use super::{FromArrow, SchemaFinder};
use crate::{Context, Error, ErrorKind, Inference, Result, Scan, Schema, Source, Split, Task};

/// Record batches, each with the number of rows before it.
type Stream = Box<dyn Iterator<Item = Result<(u64, RecordBatch)>> + Send>;

/// A stream of record batches, such as one from Arrow's C interface.
pub struct ArrowSource {
    schema: Schema,
    converter: Arc<FromArrow>,
    rows: Rows,
}

enum Rows {
    Held(Vec<(u64, RecordBatch)>),
    Streamed(Mutex<Option<Stream>>),
}

impl ArrowSource {
    /// Reads ahead to find the layout of lists and vectors, if there are any, to the first batch
    /// that has rows. The source can then be scanned once.
    ///
    /// With [`Inference::All`] the whole stream is held in memory, and can be scanned again.
    pub fn new(
        reader: impl RecordBatchReader + Send + 'static,
        inference: Inference,
        context: &Context,
    ) -> Result<Self> {
        let mut finder = SchemaFinder::new(context);
        finder.add_schema(&reader.schema());
        Self::with_finder(reader, finder, inference, context)
    }

    /// The same, with a finder that has seen the reader's schema.
    #[doc(hidden)]
    pub fn with_finder(
        reader: impl RecordBatchReader + Send + 'static,
        mut finder: SchemaFinder,
        inference: Inference,
        context: &Context,
    ) -> Result<Self> {
        let arrow_schema = reader.schema();
        let mut stream = reader
            .scan(0, |count, rows| {
                let first = *count;
                *count += rows.as_ref().map_or(0, |rows| rows.num_rows() as u64);
                let failed = |error| Error::new(ErrorKind::Io, format!("{error}")).at_record(first);
                Some(rows.map(|rows| (first, rows)).map_err(failed))
            })
            .fuse();
        let mut seen = Vec::new();
        let (holds_all, is_open) =
            (inference == Inference::All, !finder.open_columns()?.is_empty());
        let mut wants_more = holds_all || is_open;
        while wants_more && let Some((first, rows)) = stream.next().transpose()? {
            context.check_cancelled()?;
            finder.add_rows(&rows).map_err(|error| counted_from(first, error))?;
            wants_more = holds_all || rows.num_rows() == 0;
            seen.push((first, rows));
        }
        let schema = finder.schema()?;
        let converter = Arc::new(FromArrow::new(&arrow_schema, &schema, context)?);
        let rows = if holds_all {
            Rows::Held(seen)
        } else {
            Rows::Streamed(Mutex::new(Some(Box::new(seen.into_iter().map(Ok).chain(stream)))))
        };
        Ok(Self { schema, converter, rows })
    }

    fn stream(&self) -> Result<Stream> {
        let stream = match &self.rows {
            Rows::Held(held) => return Ok(Box::new(held.clone().into_iter().map(Ok))),
            Rows::Streamed(stream) => stream.lock().unwrap_or_else(PoisonError::into_inner).take(),
        };
        stream.ok_or_else(|| {
            Error::new(ErrorKind::Usage, "an Arrow stream can be read only once")
                .with_hint("read it into a table first; shards by size need no second pass")
        })
    }
}

fn counted_from(first: u64, mut error: Error) -> Error {
    let row = error.take_record();
    error.at_record(first + row.unwrap_or(0))
}

impl Source for ArrowSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn known_rows(&self) -> Option<u64> {
        let Rows::Held(held) = &self.rows else { return None };
        Some(held.last().map_or(0, |(first, rows)| first + rows.num_rows() as u64))
    }

    fn scan(&self, split: &Split, _: &Context) -> Result<Scan> {
        if split.spans(1)?.is_empty() {
            return Ok(Scan::new(std::iter::empty()));
        }
        let converter = Arc::clone(&self.converter);
        Ok(Scan::new(self.stream()?.map(move |next| {
            let ((first, rows), converter) = (next?, Arc::clone(&converter));
            Ok(Task::new(rows.get_array_memory_size(), move || {
                let batch = converter.convert(&rows).map_err(|error| counted_from(first, error))?;
                Ok(batch.with_origin(move |row, error| error.at_record(first + row as u64)))
            }))
        })))
    }
}

impl fmt::Debug for ArrowSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrowSource").field("schema", &self.schema).finish_non_exhaustive()
    }
}
