//! Arrow's C stream interface, in the capsules of its Python protocol.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{
    ArrayReader, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader,
};
use feedline::columns::arrow_60::arrow_schema::{ArrowError, DataType, Field, Schema};
use feedline::columns::arrow_60::{ToArrow, to_record_batch};
use feedline::{Context, Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator};

use crate::errors::Fallible;
use crate::imported::Imported;
use crate::job::{self, attached};

const STREAM: &CStr = c"arrow_array_stream";

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrow_schema, module)?)?;
    module.add_function(wrap_pyfunction!(arrow_stream, module)?)
}

pub(crate) fn failure(error: ArrowError) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}

pub(crate) type RecordBatches = Box<dyn RecordBatchReader + Send>;

/// Takes the stream out of a capsule that `__arrow_c_stream__` returned.
///
/// A stream of structs is a table, whose null rows are null in each column. Any other is the one
/// column `features`.
pub(crate) fn import(capsule: &Bound<'_, PyCapsule>) -> Fallible<RecordBatches> {
    let stream = capsule.pointer_checked(Some(STREAM))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: by the protocol, a capsule of this name holds a valid stream. `from_raw` moves it out
    // and leaves a released one, which the capsule's destructor then ignores.
    let arrays = unsafe { ArrayStreamReader::from_raw(stream.as_ptr()) }.map_err(failure)?;
    let whole = Field::clone(arrays.field());
    let nullable =
        |field: &Field| field.clone().with_nullable(field.is_nullable() || whole.is_nullable());
    let schema = Arc::new(match whole.data_type() {
        DataType::Struct(fields) => {
            let fields = Vec::from_iter(fields.iter().map(|field| nullable(field)));
            Schema::new_with_metadata(fields, whole.metadata().clone())
        }
        _ => Schema::new(vec![whole.clone().with_nullable(true).with_name("features")]),
    });
    let shared = Arc::clone(&schema);
    let batches = arrays.map(move |array| {
        let array = array?;
        let options = RecordBatchOptions::new().with_row_count(Some(array.len()));
        let columns = array.as_struct_opt().map(|rows| rows.flatten().1);
        let columns = columns.unwrap_or_else(|| vec![array]);
        RecordBatch::try_new_with_options(Arc::clone(&shared), columns, &options)
    });
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// The schema of a batch, which need have no rows.
#[pyfunction]
fn arrow_schema<'py>(py: Python<'py>, model: Imported<'py>) -> Fallible<Bound<'py, PyCapsule>> {
    let rows = to_record_batch(&model.batch()?, &Context::new())?;
    let schema = FFI_ArrowSchema::try_from(&*rows.schema()).map_err(failure)?;
    Ok(PyCapsule::new_with_value(py, schema, c"arrow_schema")?)
}

/// A stream of batches that have the schema of `model`.
#[pyfunction]
fn arrow_stream<'py>(
    py: Python<'py>,
    model: Imported<'py>,
    batches: Py<PyIterator>,
) -> Fallible<Bound<'py, PyCapsule>> {
    let context = Context::new();
    let converter = ToArrow::new(model.batch()?.schema(), &context);
    let schema = converter.arrow_schema().clone();
    let next = move |py: Python<'_>| -> PyResult<Option<RecordBatch>> {
        let Some(batch) = batches.bind(py).clone().next() else { return Ok(None) };
        let batch = batch?.extract::<Imported<'_>>()?.batch();
        Ok(Some(job::step(py, &context, |_| converter.convert(&batch?))?))
    };
    // The consumer calls from C, where a panic would abort, on any thread and even during exit.
    let guarded = move || match catch_unwind(AssertUnwindSafe(|| attached(&next))) {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err("the export of a batch panicked".into()),
    };
    // The interface carries an error as a C string.
    let as_text = |text: String| ArrowError::ExternalError(text.replace('\0', " ").into());
    let rows = std::iter::from_fn(move || guarded().map_err(as_text).transpose());
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(rows, schema)));
    Ok(PyCapsule::new_with_value(py, stream, STREAM)?)
}
