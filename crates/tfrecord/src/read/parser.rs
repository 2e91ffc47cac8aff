//! Running a plan on payloads.

use std::sync::Arc;

use feedline_columns::{Batch, Column, Field, Inference, Schema};
use feedline_io::records::RecordChunk;
use feedline_io::{Context, Error, ErrorKind, Result};

use super::gather::Gatherer;
use super::plan::{Absent, ReadPlan, Rule};
use super::{mismatch, survey, tensor};
use crate::{Framing, ParseSpec, Tensor};

/// Parses serialized Examples or SequenceExamples by a spec, as `tf.io.parse_example` and
/// `tf.io.parse_sequence_example` do. Threads may share it.
///
/// ```
/// use feedline_tfrecord::{Context, Example, Feature, FeatureKind, FeatureSpec, ParseSpec, Parser};
///
/// let mut payload = Vec::new();
/// Example::from_iter([("age", Feature::Int64(vec![31]))]).encode(&mut payload);
///
/// let age = FeatureSpec::fixed(FeatureKind::Int64, &[]).default_value(Feature::Int64(vec![-1]));
/// let parser = Parser::new(&ParseSpec::new().feature("age", age), &Context::new())?;
/// let batch = parser.parse([&payload[..], b""])?;
/// assert_eq!(batch.column("age")?.values().as_slice(), Some(&[31i64, -1][..]));
/// # Ok::<(), feedline_tfrecord::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Parser {
    spec: Arc<ParseSpec>,
    decoder: Arc<ExampleDecoder>,
    context: Context,
}

impl Parser {
    /// Checks the spec. The context gives the limits.
    pub fn new(spec: &ParseSpec, context: &Context) -> Result<Self> {
        let decoder = Arc::new(ExampleDecoder::stated(ReadPlan::for_spec(spec)?));
        Ok(Self { spec: Arc::new(spec.clone()), decoder, context: context.clone() })
    }

    /// The schema of each batch. No row of it is null.
    pub fn schema(&self) -> &Schema {
        &self.decoder.plan.schema
    }

    /// A row for each payload. The record of an error is the index of the payload at fault.
    pub fn parse(&self, payloads: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Batch> {
        self.decoder.decode_payloads(payloads.into_iter(), &self.context)
    }

    /// A batch of this [`schema`](Self::schema) in the shapes that TensorFlow gives, a tensor for
    /// each column. It may come from an [`ExampleSource`](crate::ExampleSource) with the same spec,
    /// and may have been cut or joined since.
    pub fn tensors(&self, batch: &Batch) -> Result<Vec<Tensor>> {
        if batch.schema() != self.schema() {
            return Err(mismatch(format!(
                "expected {:?}, found {:?}",
                self.schema(),
                batch.schema()
            )));
        }
        let columns = self.spec.columns().zip(batch.columns());
        let tensor = |((name, spec, is_list), column)| {
            tensor::of(column, spec, is_list, &self.context).map_err(|error| error.in_column(name))
        };
        columns.map(tensor).collect()
    }
}

/// A plan, and how far it is to be trusted.
#[derive(Debug)]
pub(super) struct ExampleDecoder {
    pub(super) plan: ReadPlan,
    /// How the schema was found, unless the caller gave it.
    pub(super) inference: Option<Inference>,
    /// Whether the plan should have every key that the records have.
    pub(super) is_closed: bool,
    /// Whether a message of which a row would lose something is an error.
    pub(super) is_exact: bool,
}

impl ExampleDecoder {
    pub(super) fn stated(plan: ReadPlan) -> Self {
        Self { plan, inference: None, is_closed: false, is_exact: false }
    }

    pub(super) fn decode_payloads(
        &self,
        payloads: impl Iterator<Item = impl AsRef<[u8]>>,
        context: &Context,
    ) -> Result<Batch> {
        let mut gatherer = self.gatherer(payloads.size_hint().0);
        for (row, payload) in (0..).zip(payloads) {
            self.push(&mut gatherer, payload.as_ref(), context).map_err(|e| e.at_record(row))?;
        }
        self.finish(gatherer, context)
    }

    pub(super) fn decode(&self, chunk: &RecordChunk<Framing>, context: &Context) -> Result<Batch> {
        let (mut gatherer, locator) = (self.gatherer(chunk.len()), chunk.locator().clone());
        chunk.for_each(|payload| self.push(&mut gatherer, payload, context))?;
        let origin = move |row, error| locator.locate(row, error);
        match self.finish(gatherer, context) {
            Ok(batch) => Ok(batch.with_origin(origin)),
            Err(error) => Err(relocate(error, origin)),
        }
    }

    fn gatherer(&self, rows: usize) -> Gatherer<'_> {
        Gatherer::new(&self.plan.keys, self.is_closed, rows)
    }

    #[inline]
    fn push(&self, gatherer: &mut Gatherer<'_>, payload: &[u8], context: &Context) -> Result<()> {
        let outline =
            gatherer.push(payload, self.plan.message).map_err(|e| self.blame_inference(e))?;
        if self.is_exact && (outline.has_unknown_fields || outline.has_false_entries) {
            return Err(inexact());
        }
        match self.inference {
            Some(_) => survey::account_for_unknown_fields(outline, context),
            None => Ok(()),
        }
    }

    fn finish(&self, gatherer: Gatherer<'_>, context: &Context) -> Result<Batch> {
        let (ReadPlan { schema, columns, .. }, rows) = (&self.plan, gatherer.rows());
        let slots = gatherer.finish().map_err(|error| self.blame_inference(error))?;
        if self.is_exact
            && let Some(row) = slots.iter().filter_map(|cells| cells.first_replaced).min()
        {
            return Err(inexact().at_record(row as u64));
        }
        // Columns that no record has share their buffers, if they are alike.
        let mut absent: Option<Column> = None;
        let columns = schema.iter().zip(columns).map(|(field, plan)| {
            let is_absent = matches!(plan.absent, Absent::Null)
                && !matches!(plan.rule, Rule::Sparse { .. })
                && slots[plan.slot].is_absent(rows);
            if is_absent {
                absent.take_if(|nulls| {
                    (nulls.data_type(), nulls.layout()) != (field.data_type, &field.layout)
                });
                return Ok(absent.get_or_insert_with(|| Column::nulls(field, rows)).clone());
            }
            (plan.shape(&slots, rows, context).and_then(|column| cast(column, field)))
                .map_err(|error| self.blame_inference(error.in_column(&field.name)))
        });
        Batch::new(schema.clone(), columns.collect::<Result<_>>()?, rows)
    }

    /// Where a sample gave the schema, a record that does not fit it is not at fault.
    #[cold]
    fn blame_inference(&self, error: Error) -> Error {
        if self.inference != Some(Inference::Sample) || error.kind() != ErrorKind::Schema {
            return error;
        }
        let message = format!("unlike the first records: {}", error.message());
        reword(&error, ErrorKind::SchemaChanged, &message)
            .with_hint("infer the schema from all records, which needs files and not a pipe")
    }
}

#[cold]
fn inexact() -> Error {
    Error::new(ErrorKind::Malformed, "the record holds more than an Example would keep of it")
        .with_hint("`as=raw` reads any record, and `as=example` reads what protobuf would")
}

fn cast(column: Column, field: &Field) -> Result<Column> {
    if column.data_type() == field.data_type {
        return Ok(column);
    }
    let kind = if field.data_type.is_numeric() { ErrorKind::Value } else { ErrorKind::Schema };
    column.cast(field.data_type).map_err(|error| reword(&error, kind, error.message()))
}

/// Another error, with no hint yet, in the same row and column.
fn reword(error: &Error, kind: ErrorKind, message: &str) -> Error {
    let position = error.position();
    let error = position.record.into_iter().fold(Error::new(kind, message), Error::at_record);
    position.column.iter().fold(error, Error::in_column)
}

/// Turns the row of an error into a place in the input.
pub(super) fn relocate(mut error: Error, origin: impl Fn(usize, Error) -> Error) -> Error {
    match error.take_record() {
        Some(row) => origin(row as usize, error),
        None => error,
    }
}
