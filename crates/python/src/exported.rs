//! Batches on their way to Python.
//!
//! A batch of a wide table is decoded in less time than Python takes to make a few objects for each
//! column. So a column gets only its array, and only when it is asked for.

use std::sync::{Mutex, MutexGuard, PoisonError};

use feedline::columns::{Batch, Column, Field, Layout, Schema, Validity};
use numpy::IntoPyArray;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;
use pyo3::{IntoPyObjectExt, intern};

use crate::arrays::{dense_array, into_array};
use crate::errors::{Fallible, usage};
use crate::imported::NativeColumn;

/// A field's name, type and layout, and its shape. That of a list has a `None` for each level.
pub(crate) type Description = (String, String, &'static str, Vec<Option<usize>>);

pub(crate) fn describe(field: &Field) -> Description {
    let (layout, shape) = match &field.layout {
        Layout::Dense(shape) => ("dense", shape.iter().copied().map(Some).collect()),
        Layout::Sparse(shape) => ("sparse", shape.iter().copied().map(Some).collect()),
        Layout::Ragged(levels) => ("ragged", vec![None; *levels]),
    };
    (field.name.clone(), field.data_type.to_string(), layout, shape)
}

/// A batch that becomes [`Columns`] when it reaches Python.
pub(crate) struct Exported(pub(crate) Batch);

impl<'py> IntoPyObject<'py> for Exported {
    type Target = Columns;
    type Output = Bound<'py, Columns>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Bound::new(py, Places::new(py, self.0.schema())?.columns(py, self.0))
    }
}

/// The place of each column by its name, which all batches of a schema share.
pub(crate) struct Places(Py<PyDict>);

impl Places {
    pub(crate) fn new(py: Python<'_>, schema: &Schema) -> PyResult<Self> {
        let places = PyDict::new(py);
        schema.iter().enumerate().try_for_each(|(at, field)| places.set_item(&field.name, at))?;
        Ok(Self(places.unbind()))
    }

    pub(crate) fn columns(&self, py: Python<'_>, batch: Batch) -> Columns {
        let (rows, schema) = (batch.rows(), batch.schema().clone());
        let cells = Mutex::new(batch.into_columns().into_iter().map(Cell::Native).collect());
        Columns { rows, schema, places: self.0.clone_ref(py), cells }
    }
}

#[allow(clippy::large_enum_variant, reason = "each starts as the large one")]
enum Cell {
    Native(Column),
    Converted(Py<PyAny>),
    Failed,
}

/// The columns of a batch by name.
#[pyclass(frozen, mapping, module = "feedline._native")]
pub(crate) struct Columns {
    #[pyo3(get)]
    rows: usize,
    schema: Schema,
    places: Py<PyDict>,
    cells: Mutex<Vec<Cell>>,
}

#[pymethods]
impl Columns {
    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.places.bind(py).call_method0(intern!(py, "keys"))
    }

    fn field(&self, name: &Bound<'_, PyAny>) -> PyResult<Description> {
        Ok(describe(&self.schema[self.place(name)?]))
    }

    /// The column, unless NumPy has its memory already.
    fn native(&self, name: &Bound<'_, PyAny>) -> PyResult<Option<NativeColumn>> {
        let place = self.place(name)?;
        Ok(match &self.cells(name.py())[place] {
            Cell::Native(column) => Some(column.clone().into()),
            _ => None,
        })
    }

    /// The array of a dense column with no nulls and no structs; of any other, a tuple of its flat
    /// values, offsets, indices, null items of each level, and null rows. It is the same object
    /// each time.
    fn __getitem__(&self, name: &Bound<'_, PyAny>) -> Fallible<Py<PyAny>> {
        let (py, place) = (name.py(), self.place(name)?);
        let cell = &mut self.cells(py)[place];
        let converted = match std::mem::replace(cell, Cell::Failed) {
            Cell::Native(column) => convert(py, column)?.unbind(),
            Cell::Converted(converted) => converted,
            Cell::Failed => return Err(usage("the column was lost to an earlier error").into()),
        };
        *cell = Cell::Converted(converted.clone_ref(py));
        Ok(converted)
    }
}

impl Columns {
    fn place(&self, name: &Bound<'_, PyAny>) -> PyResult<usize> {
        let place = self.places.bind(name.py()).get_item(name)?;
        place.ok_or_else(|| PyKeyError::new_err((name.clone().unbind(),)))?.extract()
    }

    fn cells(&self, py: Python<'_>) -> MutexGuard<'_, Vec<Cell>> {
        self.cells.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

fn convert(py: Python<'_>, column: Column) -> Fallible<Bound<'_, PyAny>> {
    let has_nulls = column.validity().is_some() || column.has_null_items();
    if matches!(column.layout(), Layout::Dense(_)) && !has_nulls && !column.data_type().is_nested()
    {
        return dense_array(py, column);
    }
    let mask = |validity: Option<&Validity>, count| {
        let mut mask = validity.map(|_| vec![false; count])?;
        validity?.nulls().for_each(|null| mask[null] = true);
        Some(mask.into_pyarray(py))
    };
    let levels = 0..if column.has_null_items() { column.layout().depth() } else { 0 };
    let null_items = Vec::from_iter(
        levels.map(|level| mask(column.item_validity(level), column.item_count(level))),
    );
    let nulls = mask(column.validity(), column.rows());
    let (values, offsets, indices) = column.into_parts();
    let arrays = (
        into_array(py, values)?,
        Vec::from_iter(offsets.into_iter().map(|level| level.into_vec().into_pyarray(py))),
        indices.map(|indices| indices.into_vec().into_pyarray(py)),
        null_items,
        nulls,
    );
    Ok(arrays.into_bound_py_any(py)?)
}
