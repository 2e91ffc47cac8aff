//! Reading files of records in the schema that Spark has settled on.
//!
//! A task opens only its own file, and brings what it finds there into that schema.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use feedline::columns::arrow_60::arrow_schema::{self, DataType as ArrowType, FieldRef, SchemaRef};
use feedline::columns::arrow_60::{SchemaFinder, ToArrow};
use feedline::columns::{Batch, Column, Field, Inference, Layout, Schema, Source, Split};
use feedline::convert::{Content, DataFiles, FormatName, ReadOptions};
use feedline::io::{InputSet, Ordered};
use feedline::recordio::{self, RecordReadOptions, RecordSource};
use feedline::tfrecord::{self, ExampleReadOptions, ExampleSource};
use feedline::{Context, Error, ErrorKind, Result};
use pyo3::prelude::*;

use super::bridge::{ArrowBatch, Files, Rows, Share, share_of, split_of};
use crate::arrow::failure;
use crate::errors::Fallible;
use crate::job::{self, Slot};

/// spark-tfrecord's name for the column of undecoded payloads.
const PAYLOADS: &str = "byteArray";
const INFER_FROM_ALL: &str = "read with the option inference=all, or state a schema";

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<FoundField>()?;
    module.add_class::<RecordBatches>()?;
    module.add_function(wrap_pyfunction!(infer_fields, module)?)?;
    module.add_function(wrap_pyfunction!(cut_records, module)?)
}

#[pyclass(frozen, get_all, name = "Field", module = "feedline.spark._native")]
struct FoundField {
    name: String,
    data_type: String,
    /// The size of each dimension, where the rows agree on it.
    shape: Vec<Option<usize>>,
    is_sparse: bool,
}

#[pyfunction]
fn infer_fields(
    py: Python<'_>,
    files: Files,
    content: &str,
    inference: &str,
) -> Fallible<Vec<FoundField>> {
    let ((inputs, context), content, inference) =
        (files.open(), content.parse()?, inference.parse()?);
    let source =
        job::run(py, &context, move |context| inferred(inputs, content, inference, context))?;
    let found = |field: &Field| FoundField {
        name: if content == Content::Raw { PAYLOADS.into() } else { field.name.clone() },
        data_type: field.data_type.to_string(),
        shape: match &field.layout {
            Layout::Dense(shape) | Layout::Sparse(shape) => {
                shape.iter().copied().map(Some).collect()
            }
            Layout::Ragged(depth) => vec![None; *depth],
        },
        is_sparse: matches!(field.layout, Layout::Sparse(_)),
    };
    Ok(source.schema().iter().map(found).collect())
}

/// Cuts one file into at most `count` shares.
#[pyfunction]
fn cut_records(py: Python<'_>, file: Files, content: &str, count: usize) -> Fallible<Vec<Share>> {
    let ((input, context), content) = (file.open(), content.parse()?);
    job::run(py, &context, move |context| {
        let splits = match content {
            Content::Record => recordio::RecordSet::new(input).splits(count, context)?,
            _ => tfrecord::RecordSet::new(input).splits(count, context)?,
        };
        let spans = splits.iter().map(|split| split.spans(1)).collect::<Result<Vec<_>>>()?;
        Ok(spans.iter().flatten().map(share_of).collect())
    })
}

fn inferred(
    inputs: InputSet,
    content: Content,
    inference: Inference,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    Ok(match content {
        Content::Raw => {
            let options = ReadOptions::new().format(FormatName::TFRECORD).content(content);
            DataFiles::from_inputs(inputs, &options, context)?.source()?
        }
        Content::Record => {
            let options = RecordReadOptions::new().inference(inference);
            Arc::new(RecordSource::open(inputs, &options, context)?)
        }
        _ => {
            let options = ExampleReadOptions::new().inference(inference);
            Arc::new(ExampleSource::open(inputs, &options, context)?)
        }
    })
}

/// The batches of one share of a file.
#[pyclass(frozen, module = "feedline.spark._native")]
struct RecordBatches {
    reading: Slot<Reading>,
    context: Context,
}

#[pymethods]
impl RecordBatches {
    #[new]
    fn new(
        py: Python<'_>,
        file: Files,
        content: &str,
        share: Share,
        wanted: Rows,
        inferred_names: Option<HashSet<String>>,
    ) -> Fallible<Self> {
        let ((input, context), content) = (file.open(), content.parse()?);
        let (split, wanted) = (split_of(share), wanted.0.schema());
        let task = Task { input, content, split, wanted, inferred_names };
        let reading = job::step(py, &context, |context| {
            let batches = task.start(Inference::Sample, context)?;
            Ok(Reading { task, batches, has_restarted: false, given: 0, to_skip: 0 })
        })?;
        Ok(Self { reading: Slot::new(reading), context })
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Fallible<Option<ArrowBatch>> {
        let mut reading = self.reading.take()?;
        let rows = job::step(py, &self.context, move |context| {
            Ok((reading.next(context)?, Slot::new(reading)))
        })?;
        self.reading.put(rows.1.take()?);
        Ok(rows.0.map(ArrowBatch))
    }
}

struct Reading {
    task: Task,
    batches: Ordered<Batch>,
    has_restarted: bool,
    given: usize,
    to_skip: usize,
}

impl Reading {
    fn next(&mut self, context: &Context) -> Result<Option<RecordBatch>> {
        loop {
            match self.batches.next().transpose() {
                // Spark's types are wider than a column's layout, so they may well hold the rest.
                Err(error) if error.kind() == ErrorKind::SchemaChanged && !self.has_restarted => {
                    self.batches = self.task.start(Inference::All, context)?;
                    (self.has_restarted, self.to_skip) = (true, self.given);
                }
                Ok(Some(batch)) if batch.rows() <= self.to_skip => self.to_skip -= batch.rows(),
                Ok(Some(batch)) => {
                    let batch = batch.slice(std::mem::take(&mut self.to_skip)..batch.rows());
                    self.given += batch.rows();
                    return self.task.convert(&batch, context).map(Some);
                }
                Ok(None) => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}

struct Task {
    input: InputSet,
    content: Content,
    split: Split,
    wanted: SchemaRef,
    /// All of Spark's columns, unless the user stated them. No other may then turn up.
    inferred_names: Option<HashSet<String>>,
}

impl Task {
    fn start(&self, inference: Inference, context: &Context) -> Result<Ordered<Batch>> {
        let source = self.source(inference, context)?;
        if let Some(known) = self.inferred_names.as_ref().filter(|_| self.content != Content::Raw)
            && let Some(late) = source.schema().iter().find(|field| !known.contains(&field.name))
        {
            let error =
                Error::new(ErrorKind::SchemaChanged, "the inferred schema lacks this column");
            let error = error.in_file(self.input[0].name()).in_column(&late.name);
            return Err(error.with_hint(INFER_FROM_ALL));
        }
        Ok(source.scan(&self.split, context)?.batches(context))
    }

    fn source(&self, inference: Inference, context: &Context) -> Result<Arc<dyn Source>> {
        let found = inferred(self.input.clone(), self.content, inference, context);
        match self.content {
            _ if self.inferred_names.is_some() => found,
            Content::Raw => found,
            // A column that is not wanted may be what inference fails on.
            Content::Record => found.or_else(|error| {
                let names = self.wanted.fields().iter().map(|field| field.name());
                let options = RecordReadOptions::new().inference(inference).columns(names);
                let source = RecordSource::open(self.input.clone(), &options, context);
                Ok(Arc::new(source.map_err(|_| error)?) as _)
            }),
            _ => {
                let found = found.ok().map(|source| source.schema().clone());
                let fields =
                    self.wanted.fields().iter().map(|f| stated(f, found.as_ref(), context));
                let schema = Schema::new(fields.collect::<Result<Vec<_>>>()?)?;
                let options = ExampleReadOptions::new().schema(schema);
                Ok(Arc::new(ExampleSource::open(self.input.clone(), &options, context)?))
            }
        }
    }

    fn convert(&self, batch: &Batch, context: &Context) -> Result<RecordBatch> {
        let columns = self.wanted.fields().iter().map(|field| {
            let index = match self.content {
                Content::Raw => Some(0),
                _ => batch.schema().index_of(field.name()),
            };
            array(batch, index, field, context).map_err(|error| {
                let error = error.in_file(self.input[0].name()).in_column(field.name());
                if self.inferred_names.is_some() { error.with_hint(INFER_FROM_ALL) } else { error }
            })
        });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows()));
        let columns = columns.collect::<Result<_>>()?;
        RecordBatch::try_new_with_options(self.wanted.clone(), columns, &options).map_err(failure)
    }
}

fn alone(field: &FieldRef) -> SchemaRef {
    Arc::new(arrow_schema::Schema::new([field.clone()]))
}

/// The column to decode from Examples for a field that the user stated. Spark's type does not say
/// whether a vector is stored sparse or an array as steps, so what was `found` in the file does.
fn stated(field: &FieldRef, found: Option<&Schema>, context: &Context) -> Result<Field> {
    let found = found.and_then(|schema| Some(&schema[schema.index_of(field.name())?]));
    if matches!(field.data_type(), ArrowType::Struct(_)) {
        let list = Field::new(field.name(), feedline::columns::DataType::F64, Layout::Ragged(1));
        let sparse = found.filter(|found| matches!(found.layout, Layout::Sparse(_)));
        return Ok(sparse.cloned().unwrap_or(list));
    }
    let mut finder = SchemaFinder::new(context);
    finder.add_schema(&alone(field));
    let mut stated = finder.schema()?[0].clone();
    if stated.layout == Layout::Ragged(1) && found.is_some_and(|f| f.layout == Layout::Ragged(2)) {
        stated.layout = Layout::Ragged(2);
    }
    Ok(stated)
}

/// A batch's column as a field of Spark's. It is null if the file has no such column.
fn array(
    batch: &Batch,
    index: Option<usize>,
    field: &FieldRef,
    context: &Context,
) -> Result<ArrayRef> {
    let has_values = |&index: &usize| {
        batch.columns()[index].validity().is_none_or(|valid| valid.null_count() < batch.rows())
    };
    let Some(index) = index.filter(has_values) else {
        let error = || Error::new(ErrorKind::Value, "the row is null, which its field forbids");
        let nulls = field.is_nullable().then(|| new_null_array(field.data_type(), batch.rows()));
        return nulls.ok_or_else(|| batch.locate(0, error()));
    };
    let mut column = batch.columns()[index].clone();
    if *column.layout() == Layout::Ragged(2)
        && matches!(field.data_type(), ArrowType::List(item) if !item.data_type().is_nested())
    {
        column = steps_as_values(&column, batch)?;
    }
    let own = Field::new(field.name(), column.data_type(), column.layout().clone());
    let schema = Schema::new([own])?;
    let converter = ToArrow::to_schema(&schema, alone(field), context)?;
    Ok(converter.convert(&batch.with_columns(schema, vec![column])?)?.column(0).clone())
}

/// A feature list as a flat list, which takes one value in each step.
fn steps_as_values(column: &Column, batch: &Batch) -> Result<Column> {
    let [rows, steps] = column.offsets() else { return Ok(column.clone()) };
    if let Some(step) = steps.windows(2).position(|ends| ends[1] - ends[0] != 1) {
        let error = Error::new(ErrorKind::Schema, "a step does not have exactly one value");
        let row = rows.partition_point(|&first| first as usize <= step) - 1;
        return Err(batch.locate(row, error.with_hint("state an array of arrays")));
    }
    let offsets = Vec::from_iter(rows.iter().map(|&step| steps[step as usize]));
    let lists = Column::ragged(column.values().clone(), offsets)?;
    Ok(column.validity().cloned().into_iter().fold(lists, Column::with_validity))
}
