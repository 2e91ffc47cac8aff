//! Files and Arrow batches as the Python side hands them over.

use arrow_array::ffi::to_ffi;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, StructArray};
use feedline::io::{Border, InputSet, Output, Span, Split};
use feedline::{Context, Result};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrow::{failure, import};
use crate::errors::{Fallible, Raised};
use crate::files::Inputs;
use crate::job::Slot;
use crate::options::Options;
use crate::store::PathOrUrl;

/// Files to read, with the threads and limits for that.
#[derive(FromPyObject)]
pub(super) struct Files(Inputs, Options);

impl Files {
    pub(super) fn open(self) -> (InputSet, Context) {
        (self.0.0, self.1.context())
    }
}

/// A file to write, with the threads and limits for that.
#[derive(FromPyObject)]
pub(super) struct NewFile(PathOrUrl, Options);

impl NewFile {
    pub(super) fn create(self, py: Python<'_>) -> Result<(Output, Context)> {
        let context = self.1.context();
        Ok((py.detach(|| Output::create(self.0.0, &context))?, context))
    }
}

/// A share of one file: the offset and number of its first record, and the offset of its end.
pub(super) type Share = (u64, u64, Option<u64>);

pub(super) fn share_of(span: &Span) -> Share {
    (span.start.offset, span.start.record, span.end)
}

/// The split of a source that was opened on that file alone.
pub(super) fn split_of((offset, record, end): Share) -> Split {
    vec![Span::new(0, Border { offset, record }, end)].into()
}

/// Works on what a slot holds, without the interpreter's lock. After a failure the slot is empty.
pub(super) fn with<T: Send, U: Send>(
    py: Python<'_>,
    slot: &Slot<T>,
    work: impl FnOnce(&mut T) -> Result<U> + Send,
) -> Fallible<U> {
    let mut held = slot.take()?;
    let (outcome, held) = py.detach(|| work(&mut held).map(|outcome| (outcome, held)))?;
    slot.put(held);
    Ok(outcome)
}

/// A record batch of pyarrow's; or an empty table, which stands for its schema.
pub(super) struct Rows(pub(super) RecordBatch);

impl FromPyObject<'_, '_> for Rows {
    type Error = PyErr;

    fn extract(rows: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut stream = import(rows.call_method0("__arrow_c_stream__")?.cast()?)?;
        let first = stream.next().transpose().map_err(|error| Raised::from(failure(error)))?;
        Ok(Self(first.unwrap_or_else(|| RecordBatch::new_empty(stream.schema()))))
    }
}

/// A record batch for `pyarrow.record_batch` to take.
#[pyclass(frozen, module = "feedline.spark._native")]
pub(super) struct ArrowBatch(pub(super) RecordBatch);

impl ArrowBatch {
    /// Columns whose names do not matter.
    pub(super) fn of<const N: usize>(columns: [ArrayRef; N]) -> Fallible<Self> {
        Ok(Self(RecordBatch::try_from_iter(columns.map(|column| ("", column))).map_err(failure)?))
    }
}

#[pymethods]
impl ArrowBatch {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> Fallible<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The protocol leaves the cast to the consumer.
        drop(requested_schema);
        let rows = StructArray::from(self.0.clone()).into_data();
        let (array, schema) = to_ffi(&rows).map_err(failure)?;
        let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
        Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
    }
}
