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

fn payload_field() -> Field {
    Field::new("payload", DataType::Bytes, Layout::SCALAR)
}

/// Whether rows of this schema are payloads, to be framed as they are.
pub(super) fn is_payloads(schema: &Schema) -> bool {
    **schema == [payload_field()]
}

/// Payloads as the one column `payload`.
pub(super) fn source<F: Framing>(
    data: &DataFiles,
    set: RecordSet<F>,
    check: PayloadCheck,
) -> Result<Arc<dyn Source>> {
    let numbered =
        data.options().random_access.then(|| set.numbered(data.context())).transpose()?;
    Ok(Arc::new(PayloadSource { set, numbered, check, schema: Schema::new([payload_field()])? }))
}

struct PayloadSource<F> {
    set: RecordSet<F>,
    numbered: Option<NumberedRecords<F>>,
    check: PayloadCheck,
    schema: Schema,
}

impl<F: Framing> Source for PayloadSource<F> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (schema, check) = (self.schema.clone(), self.check);
        Ok(Scan::new(self.set.chunks(split, context)?.map(move |chunk| {
            let (chunk, schema) = (chunk?, schema.clone());
            Ok(Task::new(chunk.size(), move || payloads(&chunk, check, schema)))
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
            Batch::new(self.schema.clone(), vec![column], rows.len())
        }))
    }

    fn count_rows(&self, context: &Context) -> Result<u64> {
        self.set.verify(self.check, context)
    }
}

fn payloads<F: Framing>(
    chunk: &RecordChunk<F>,
    check: PayloadCheck,
    schema: Schema,
) -> Result<Batch> {
    let mut strings = StringsBuilder::with_capacity(chunk.len(), chunk.size());
    chunk.for_each(|payload| check(payload).map(|()| strings.push(payload)))?;
    let (column, locator) =
        (Column::scalars(Values::Bytes(strings.finish())), chunk.locator().clone());
    let batch = Batch::new(schema, vec![column], chunk.len())?;
    Ok(batch.with_origin(move |row, error| locator.locate(row, error)))
}

/// Frames the column `payload`, each value of which must pass `check`.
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
        let column = batch.column("payload")?;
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
