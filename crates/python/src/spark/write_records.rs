//! A task's part of `format("sagemaker")`.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch};
use feedline::io::{CHUNK_BYTES, Output};
use feedline::recordio::SparkRowWriter;
use feedline::{Error, ErrorKind, Result};
use pyo3::prelude::*;

use super::bridge::{NewFile, Rows};
use super::linalg::Linalg;
use crate::errors::Fallible;
use crate::job::Slot;

#[pyclass(frozen, module = "feedline.spark._native")]
pub(super) struct RecordPart(Slot<Part>);

struct Part {
    output: Output,
    writer: SparkRowWriter,
    waiting: Vec<u8>,
    rows: u64,
}

#[pymethods]
impl RecordPart {
    #[new]
    fn new(file: NewFile) -> Fallible<Self> {
        let (output, writer) = (file.create()?.0, SparkRowWriter::new());
        Ok(Self(Slot::new(Part { output, writer, waiting: Vec::new(), rows: 0 })))
    }

    /// Writes a column of features, and perhaps a second of labels, as doubles.
    fn write(&self, py: Python<'_>, rows: Rows) -> Fallible<()> {
        let mut part = self.0.take()?;
        py.detach(|| part.write(&rows.0))?;
        self.0.put(part);
        Ok(())
    }

    /// Completes the file, and gives the notes.
    fn finish(&self, py: Python<'_>) -> Fallible<Vec<String>> {
        let Part { mut output, writer, waiting, .. } = self.0.take()?;
        py.detach(|| {
            output.write_all(&waiting).map_err(Error::from).and_then(|()| output.finish())
        })?;
        let count = writer.overflows();
        let note = || format!("{count} values were too large for float32, and became infinite");
        Ok(Vec::from_iter((count > 0).then(note)))
    }
}

impl Part {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let name = |column: usize| rows.schema_ref().field(column).name();
        let features = Linalg::new(rows.column(0)).map_err(|error| error.in_column(name(0)))?;
        let labels = rows.columns().get(1).map(|labels| labels.as_primitive::<Float64Type>());
        for row in 0..rows.num_rows() {
            if labels.is_some_and(|labels| labels.is_null(row)) {
                let error = Error::new(ErrorKind::Value, "the label is null").in_column(name(1));
                return Err(error.at_record(self.rows).with_hint("drop or fill such rows first"));
            }
            let label = labels.map(|labels| labels.value(row));
            features
                .require(row)
                .and_then(|cell| self.writer.append(&mut self.waiting, cell, label))
                .map_err(|error| error.at_record(self.rows).in_column(name(0)))?;
            self.rows += 1;
            if self.waiting.len() >= CHUNK_BYTES {
                self.output.write_all(&self.waiting)?;
                self.waiting.clear();
            }
        }
        Ok(())
    }
}
