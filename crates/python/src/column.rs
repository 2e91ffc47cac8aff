//! Columns and batches as Python passes them.

use feedline::Result;
use feedline::columns::{Batch, Column, Field, Layout, Validity};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrays::{borrow, into_array, values_from};
use crate::errors::{Fallible, usage};
use crate::held::{Held, HeldRows};

type Indexes<'py> = Bound<'py, PyArray1<i64>>;
type Nulls<'py> = Bound<'py, PyArray1<bool>>;
/// Values, offsets, indices and nulls.
type Arrays<'py> = (Bound<'py, PyAny>, Vec<Indexes<'py>>, Option<Indexes<'py>>, Option<Nulls<'py>>);

/// A field's name, type and layout, and its shape. That of a list has a `None` for each level.
pub(crate) type Description = (String, String, &'static str, Vec<Option<usize>>);
/// A batch for Python: its rows and its columns.
pub(crate) type Exported = (usize, Vec<(Description, NativeColumn)>);

/// The indices of a sparse column, in either of SciPy's widths.
#[derive(FromPyObject)]
enum Indices<'py> {
    Wide(Indexes<'py>),
    Narrow(Bound<'py, PyArray1<i32>>),
}

/// A column that is still in Rust's hands.
#[pyclass(name = "Column", module = "feedline._native")]
pub(crate) struct NativeColumn(Option<Held>);

#[pymethods]
impl NativeColumn {
    #[new]
    fn new(
        dtype: &str,
        rows: usize,
        shape: Vec<usize>,
        arrays: (Bound<'_, PyAny>, Vec<Indexes<'_>>, Option<Indices<'_>>, Option<Nulls<'_>>),
    ) -> Fallible<Self> {
        let (values, offsets, indices, nulls) = arrays;
        let values = values_from(&values, dtype.parse()?)?;
        let offsets = offsets.iter().map(borrow).collect::<PyResult<Vec<_>>>()?;
        let column = match (indices, &offsets[..]) {
            (None, []) => Column::dense(values, rows, &shape),
            (None, _) => offsets.into_iter().rev().try_fold(Column::scalars(values), Column::nest),
            (Some(Indices::Wide(indices)), [rows]) => {
                Column::sparse(values, borrow(&indices)?, rows.clone(), &shape)
            }
            (Some(Indices::Narrow(indices)), [rows]) if nulls.is_none() => {
                let lists = Column::ragged(values, rows.clone())?;
                return Ok(Self(Some(Held::narrow(lists, borrow(&indices)?, shape)?)));
            }
            (Some(_), _) => Err(usage("these arrays make no sparse column")),
        }?;
        Ok(Self(Some(Held::Ready(match nulls.as_ref().map(borrow).transpose()? {
            Some(nulls) if nulls.len() != column.rows() => {
                return Err(usage("the nulls are not as many as the rows").into());
            }
            Some(nulls) => column.with_validity(nulls.iter().map(|null| !null).collect()),
            None => column,
        }))))
    }

    /// Hands the memory over to NumPy, which leaves this object empty.
    fn take_arrays<'py>(&mut self, py: Python<'py>) -> Fallible<Arrays<'py>> {
        let column = self.0.take().ok_or_else(taken)?.into_column()?;
        let nulls = column.validity().map(|valid| nulls(valid, column.rows()).into_pyarray(py));
        let (values, offsets, indices) = column.into_parts();
        Ok((
            into_array(py, values)?,
            offsets.into_iter().map(|level| level.into_vec().into_pyarray(py)).collect(),
            indices.map(|indices| indices.into_vec().into_pyarray(py)),
            nulls,
        ))
    }
}

fn taken() -> feedline::Error {
    usage("the column was handed over already")
}

fn nulls(validity: &Validity, rows: usize) -> Vec<bool> {
    (0..rows).map(|row| !validity.is_valid(row)).collect()
}

/// A batch from Python: its rows and its named columns.
#[derive(FromPyObject)]
pub(crate) struct Imported<'py>(usize, Vec<(String, Bound<'py, NativeColumn>)>);

impl Imported<'_> {
    pub(crate) fn held(self) -> Result<HeldRows> {
        let held = |(name, column): (String, Bound<'_, NativeColumn>)| {
            Ok((name, column.borrow().0.clone().ok_or_else(taken)?))
        };
        HeldRows::new(self.0, self.1.into_iter().map(held).collect::<Result<_>>()?)
    }

    pub(crate) fn batch(self) -> Result<Batch> {
        self.held()?.batch()
    }
}

pub(crate) fn describe(field: &Field) -> Description {
    let (layout, shape) = match &field.layout {
        Layout::Dense(shape) => ("dense", shape.iter().copied().map(Some).collect()),
        Layout::Sparse(shape) => ("sparse", shape.iter().copied().map(Some).collect()),
        Layout::Ragged(levels) => ("ragged", vec![None; *levels]),
    };
    (field.name.clone(), field.data_type.to_string(), layout, shape)
}

pub(crate) fn export(batch: Batch) -> Exported {
    let (rows, schema) = (batch.rows(), batch.schema().clone());
    let columns =
        batch.into_columns().into_iter().map(|column| NativeColumn(Some(Held::Ready(column))));
    (rows, schema.iter().map(describe).zip(columns).collect())
}
