//! Reading files of records in the schema that Spark has settled on.
//!
//! A task opens only its own file, and brings what it finds there into that schema.

use std::sync::Arc;

use feedline::columns::arrow_60::arrow_schema::SchemaRef;
use feedline::columns::arrow_60::{StatedReader, stated_schema};
use feedline::columns::{Field, Inference, Layout, Source, Split};
use feedline::convert::{Content, DataFiles, FormatName, ReadOptions};
use feedline::io::InputSet;
use feedline::recordio::{self, RecordReadOptions, RecordSource};
use feedline::tfrecord::{self, ExampleReadOptions, ExampleSource};
use feedline::{Context, Error, ErrorKind, Result};
use pyo3::prelude::*;

use super::bridge::{ArrowBatch, Files, Rows, Share, share_of, split_of, with};
use crate::errors::Fallible;
use crate::job::{self, Slot};

const INFER_FROM_ALL: &str = "read with `inference=all`, or state a schema";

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
        name: field.name.clone(),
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
    reader: Slot<StatedReader>,
    file: StatedFile,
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
        is_inferred: bool,
    ) -> Fallible<Self> {
        let ((input, context), content) = (file.open(), content.parse()?);
        let file = StatedFile { input, content, wanted: wanted.0.schema(), is_inferred };
        let reader = job::step(py, &context, |context| file.reader(split_of(share), context))?;
        Ok(Self { reader: Slot::new(reader), file, context })
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Fallible<Option<ArrowBatch>> {
        let rows = with(py, &self.reader, |rows| rows.read().map_err(|e| self.file.explain(e)))?;
        job::reported(py, &self.context, Ok(rows.map(ArrowBatch)))
    }
}

/// A file, and the columns that Spark wants of it.
#[derive(Clone)]
struct StatedFile {
    input: InputSet,
    content: Content,
    wanted: SchemaRef,
    /// Whether the driver found the columns, so that no other may turn up.
    is_inferred: bool,
}

impl StatedFile {
    fn reader(&self, split: Split, context: &Context) -> Result<StatedReader> {
        let file = self.clone();
        let open = move |inference, context: &Context| file.source(inference, context);
        StatedReader::new(open, split, self.wanted.clone(), context).map_err(|e| self.explain(e))
    }

    fn explain(&self, error: Error) -> Error {
        let error = error.in_file(self.input[0].name());
        let is_misfit =
            matches!(error.kind(), ErrorKind::Schema | ErrorKind::SchemaChanged | ErrorKind::Value);
        if self.is_inferred && is_misfit { error.with_hint(INFER_FROM_ALL) } else { error }
    }

    fn source(&self, inference: Inference, context: &Context) -> Result<Arc<dyn Source>> {
        let found = inferred(self.input.clone(), self.content, inference, context);
        match self.content {
            Content::Raw => found,
            _ if self.is_inferred => found.and_then(|source| {
                let is_late = |field: &&Field| self.wanted.column_with_name(&field.name).is_none();
                let Some(late) = source.schema().iter().find(is_late) else { return Ok(source) };
                let message = "the inferred schema lacks this column";
                Err(Error::new(ErrorKind::SchemaChanged, message).in_column(&late.name))
            }),
            // A column that is not wanted may be what inference fails on.
            Content::Record => found.or_else(|error| {
                let names = self.wanted.fields().iter().map(|field| field.name());
                let options = RecordReadOptions::new().inference(inference).columns(names);
                let source = RecordSource::open(self.input.clone(), &options, context);
                Ok(Arc::new(source.map_err(|_| error)?) as _)
            }),
            _ => {
                let found = found.as_ref().ok().map(|source| source.schema());
                let options = ExampleReadOptions::new().schema(stated_schema(&self.wanted, found)?);
                Ok(Arc::new(ExampleSource::open(self.input.clone(), &options, context)?))
            }
        }
    }
}
