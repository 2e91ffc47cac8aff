//! Undecoded records as a table of one column, so that they are limited, shuffled and sharded as
//! any rows are.

use std::sync::Arc;

use feedline_columns::{
    Batch, Column, Cut, DataType, Extent, Field, Layout, RowEncoder, RowSink, Scan, Schema, Sink,
    Source, StringsBuilder, Task, Values,
};
use feedline_io::records::{Framing, NumberedRecords, PayloadCheck, RecordChunk, RecordSet};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, InputSet, Result, ShardWriter, Split};

use crate::DataFiles;
use crate::content::PayloadRows;

/// Appends what a payload becomes.
pub(super) type PayloadEdit = Box<dyn Fn(&[u8], &mut Vec<u8>) -> Result<()> + Send + Sync>;

fn field(name: &str) -> Field {
    Field::new(name, DataType::Bytes, Layout::SCALAR)
}

pub(super) fn schema() -> Result<Schema> {
    Schema::new([field("payload")])
}

/// Whether rows of this schema are payloads, to be framed as they are.
pub(super) fn is_payloads(schema: &Schema) -> bool {
    **schema == [field("payload")]
}

/// Payloads as the one column `payload`.
pub(super) fn source<F: Framing>(data: &DataFiles, set: RecordSet<F>) -> Result<Arc<dyn Source>> {
    let numbered =
        data.options().random_access.then(|| set.numbered(data.context())).transpose()?;
    let columns =
        PayloadColumns { schema: schema()?, check: check::<F>(data), beside: None, edit: None };
    Ok(Arc::new(PayloadSource { set, numbered, columns: Arc::new(columns) }))
}

/// Payloads after an `edit`, and `beside` them some of the columns that they had.
pub(super) fn verbatim<F: Framing>(
    data: &DataFiles,
    set: RecordSet<F>,
    beside: Option<Arc<dyn PayloadRows>>,
    edit: Option<PayloadEdit>,
) -> Result<Arc<dyn Source>> {
    let decoded = beside.iter().flat_map(|rows| rows.schema().iter().cloned());
    let schema = Schema::new([field("\0row")].into_iter().chain(decoded))?;
    let columns = PayloadColumns { schema, check: check::<F>(data), beside, edit };
    Ok(Arc::new(PayloadSource { set, numbered: None, columns: Arc::new(columns) }))
}

/// Without a checksum, a message's own rules are all that can show damage.
fn check<F: Framing>(data: &DataFiles) -> PayloadCheck {
    if F::CHECKS_LENGTH { |_| Ok(()) } else { super::framed::check_of(data) }
}

struct PayloadSource<F> {
    set: RecordSet<F>,
    numbered: Option<NumberedRecords<F>>,
    columns: Arc<PayloadColumns>,
}

struct PayloadColumns {
    schema: Schema,
    check: PayloadCheck,
    beside: Option<Arc<dyn PayloadRows>>,
    edit: Option<PayloadEdit>,
}

impl<F: Framing> Source for PayloadSource<F> {
    fn schema(&self) -> &Schema {
        &self.columns.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let columns = Arc::clone(&self.columns);
        Ok(Scan::new(self.set.chunks(split, context)?.map(move |chunk| {
            let (chunk, columns) = (chunk?, Arc::clone(&columns));
            Ok(Task::new(chunk.size(), move || columns.batch(&chunk)))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(self.set.inputs())
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        self.set.splits(count, context)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        Ok(Extent::of_inputs(self.set.inputs(), Cut::Bytes(RecordSet::<F>::can_cut)))
    }

    fn known_rows(&self) -> Option<u64> {
        self.numbered.as_ref().map(NumberedRecords::count)
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        Some(self.numbered.as_ref()?.take(rows).and_then(|payloads| {
            let column = Column::scalars(Values::Bytes(payloads.into_iter().collect()));
            Batch::new(self.schema().clone(), vec![column], rows.len())
        }))
    }

    fn count_rows(&self, context: &Context) -> Result<u64> {
        if self.columns.beside.is_some() {
            return self.batches(context)?.map(|batch| Ok(batch?.rows() as u64)).sum();
        }
        self.set.verify(self.columns.check, context)
    }
}

impl PayloadColumns {
    fn batch<F: Framing>(&self, chunk: &RecordChunk<F>) -> Result<Batch> {
        let mut payloads = StringsBuilder::with_capacity(chunk.len(), chunk.size());
        let (mut edited, mut scratch) = (StringsBuilder::new(), Vec::new());
        chunk.for_each(|payload| {
            (self.check)(payload)?;
            payloads.push(payload);
            self.edit.iter().try_for_each(|edit| {
                scratch.clear();
                edit(payload, &mut scratch).map(|()| edited.push(&scratch))
            })
        })?;
        let (payloads, locator) = (payloads.finish(), chunk.locator().clone());
        let beside = self.beside.as_ref().map(|rows| rows.rows_of(&payloads)).transpose();
        let beside = beside.map_err(|mut error| match error.take_record() {
            Some(row) => locator.locate(row as usize, error),
            None => error,
        })?;
        let rows = if self.edit.is_some() { edited.finish() } else { payloads };
        let mut columns = vec![Column::scalars(Values::Bytes(rows))];
        columns.extend(beside.into_iter().flat_map(Batch::into_columns));
        let batch = Batch::new(self.schema.clone(), columns, chunk.len())?;
        Ok(batch.with_origin(move |row, error| locator.locate(row, error)))
    }
}

/// Frames the first column, each value of which must pass `check`.
pub(super) fn sink<F: Framing>(
    writer: ShardWriter,
    framing: F,
    check: PayloadCheck,
    context: &Context,
) -> Box<dyn Sink> {
    Box::new(RowSink::new(PayloadEncoder { framing, check }, writer, context))
}

struct PayloadEncoder<F> {
    framing: F,
    check: PayloadCheck,
}

impl<F: Framing> RowEncoder for PayloadEncoder<F> {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        let column = &batch.columns()[0];
        if let Some(row) = column.first_null() {
            return Err(batch.locate(row, Error::new(ErrorKind::Value, "a payload is missing")));
        }
        let payloads = column.values().as_strings().into_iter().flat_map(|all| all.iter());
        payloads.enumerate().try_for_each(|(row, payload)| {
            let copy = |out: &mut Vec<u8>| out.extend_from_slice(payload);
            (self.check)(payload)
                .and_then(|()| out.push(|out| self.framing.encode(out, copy)))
                .map_err(|error| batch.locate(row, error))
        })
    }
}
