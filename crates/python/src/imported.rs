//! Columns and batches that come from Python.

use feedline::Result;
use feedline::columns::{Batch, Column};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::{borrow, values_from};
use crate::errors::{Fallible, usage};
use crate::held::{Held, HeldRows};

type Indexes<'py> = Bound<'py, PyArray1<i64>>;
type Nulls<'py> = Bound<'py, PyArray1<bool>>;

/// The indices of a sparse column, in either of SciPy's widths.
#[derive(FromPyObject)]
enum Indices<'py> {
    Wide(Indexes<'py>),
    Narrow(Bound<'py, PyArray1<i32>>),
}

/// A column that Rust can read as it is.
#[pyclass(frozen, name = "Column", module = "feedline._native")]
pub(crate) struct NativeColumn(Held);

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
                return Ok(Self(Held::narrow(lists, borrow(&indices)?, shape)?));
            }
            (Some(_), _) => Err(usage("these arrays make no sparse column")),
        }?;
        Ok(Self(Held::Ready(match nulls.as_ref().map(borrow).transpose()? {
            Some(nulls) if nulls.len() != column.rows() => {
                return Err(usage("the nulls are not as many as the rows").into());
            }
            Some(nulls) => column.with_validity(nulls.iter().map(|null| !null).collect()),
            None => column,
        })))
    }
}

impl From<Column> for NativeColumn {
    fn from(column: Column) -> Self {
        Self(Held::Ready(column))
    }
}

/// A batch from Python: its rows and its named columns.
#[derive(FromPyObject)]
pub(crate) struct Imported<'py>(usize, Vec<(String, Bound<'py, NativeColumn>)>);

impl Imported<'_> {
    pub(crate) fn held(self) -> Result<HeldRows> {
        let held = self.1.into_iter().map(|(name, column)| (name, column.get().0.clone()));
        HeldRows::new(self.0, held.collect())
    }

    pub(crate) fn batch(self) -> Result<Batch> {
        self.held()?.batch()
    }
}
