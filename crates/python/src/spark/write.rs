//! A task's part of `format("sagemaker")` or `format("tfrecord")`.

use std::io;

use feedline::columns::Sink;
use feedline::convert::{FormatName, Target, WriteOptions};
use feedline::io::{Output, ShardWriter};
use feedline::recordio::SparkRowWriter;
use feedline::tfrecord::{ExampleSink, ExampleWriteOptions, SparkRows};
use feedline::{Context, Result};
use pyo3::prelude::*;

use super::bridge::{NewFile, Rows, with};
use crate::errors::Fallible;
use crate::job::Slot;

#[pyclass(frozen, module = "feedline.spark._native")]
pub(super) struct RecordPart(Slot<(SparkRowWriter, Output)>);

#[pymethods]
impl RecordPart {
    #[new]
    fn new(py: Python<'_>, file: NewFile, lossy: bool) -> Fallible<Self> {
        Ok(Self(Slot::new((SparkRowWriter::new().lossy(lossy), file.create(py)?.0))))
    }

    fn write(&self, py: Python<'_>, rows: Rows) -> Fallible<()> {
        with(py, &self.0, |(writer, output)| writer.write(output, &rows.0))
    }

    /// Completes the file, and gives the notes.
    fn finish(&self, py: Python<'_>) -> Fallible<Vec<String>> {
        let (writer, output) = self.0.take()?;
        py.detach(|| output.finish())?;
        let note = || format!("{} values changed to fit float32", writer.changed());
        Ok(Vec::from_iter((writer.changed() > 0).then(note)))
    }
}

#[derive(FromPyObject)]
struct ExampleEncoding {
    content: String,
    compression: String,
    vectors: String,
    lossy: bool,
}

impl ExampleEncoding {
    fn start(&self, output: Output, columns: &Rows, context: Context) -> Result<ExamplePart> {
        let (vectors, compression) = (self.vectors.parse()?, self.compression.parse()?);
        let rows = SparkRows::new(columns.0.schema_ref(), vectors, self.lossy, &context)?;
        let sink: Box<dyn Sink> = if self.content == "raw" {
            let options = WriteOptions::new().format(FormatName::TFRECORD).compression(compression);
            Target::from_output(output, &options, &context)?.into_sink(rows.schema())?
        } else {
            let writer = ShardWriter::single(output, &context).compressed(compression, None);
            let options = ExampleWriteOptions::new().message(self.content.parse()?);
            Box::new(ExampleSink::new(writer, rows.schema(), &options.lossy(self.lossy), &context)?)
        };
        Ok(ExamplePart { writing: Slot::new((rows, sink)), context })
    }
}

#[pyclass(frozen, module = "feedline.spark._native")]
pub(super) struct ExamplePart {
    writing: Slot<(SparkRows, Box<dyn Sink>)>,
    context: Context,
}

#[pymethods]
impl ExamplePart {
    #[new]
    fn new(
        py: Python<'_>,
        file: NewFile,
        columns: Rows,
        encoding: ExampleEncoding,
    ) -> Fallible<Self> {
        let (output, context) = file.create(py)?;
        Ok(encoding.start(output, &columns, context)?)
    }

    /// Fails as a task would on these columns, so that no job is started for nothing.
    #[staticmethod]
    fn check(columns: Rows, encoding: ExampleEncoding) -> Fallible<()> {
        let context = Context::new();
        let output = Output::from_writer("tfrecord", io::sink(), &context);
        Ok(encoding.start(output, &columns, context).map(drop)?)
    }

    fn write(&self, py: Python<'_>, rows: Rows) -> Fallible<()> {
        with(py, &self.writing, |(converter, sink)| converter.write(&mut **sink, &rows.0))
    }

    /// Completes the file, and gives the notes.
    fn finish(&self, py: Python<'_>) -> Fallible<Vec<String>> {
        let (_, sink) = self.writing.take()?;
        py.detach(|| sink.finish())?;
        Ok(self.context.take_notes())
    }
}
