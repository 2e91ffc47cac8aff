//! Columns and batches that come from Python.

use feedline::Result;
use feedline::columns::{Batch, Column, DataType, Validity};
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

/// The values, the offsets, the indices, the null items of each level, and the null rows.
type Arrays<'py> = (
    Bound<'py, PyAny>,
    Vec<Indexes<'py>>,
    Option<Indices<'py>>,
    Vec<Option<Nulls<'py>>>,
    Option<Nulls<'py>>,
);

/// A column that Rust can read as it is.
#[pyclass(frozen, name = "Column", module = "feedline._native")]
pub(crate) struct NativeColumn(Held);

#[pymethods]
impl NativeColumn {
    #[new]
    fn new(dtype: &str, rows: usize, shape: Vec<usize>, arrays: Arrays<'_>) -> Fallible<Self> {
        let (values, offsets, indices, null_items, nulls) = arrays;
        let data_type = if dtype == "struct" { DataType::Struct } else { dtype.parse()? };
        let values = values_from(&values, data_type)?;
        let offsets = offsets.iter().map(borrow).collect::<PyResult<Vec<_>>>()?;
        let mut column = match (indices, &offsets[..]) {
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
        if let Some(nulls) = nulls {
            let validity = validity(&nulls, column.rows())?;
            column = column.with_validity(validity);
        }
        for (level, nulls) in (0..column.layout().depth()).zip(null_items) {
            if let Some(nulls) = nulls {
                let validity = validity(&nulls, column.item_count(level))?;
                column = column.with_item_validity(level, validity);
            }
        }
        Ok(Self(Held::Ready(column.cast(data_type)?)))
    }
}

fn validity(nulls: &Nulls<'_>, count: usize) -> Fallible<Validity> {
    let nulls = borrow(nulls)?;
    if nulls.len() != count {
        return Err(usage("the nulls are not as many as the rows or items").into());
    }
    Ok(nulls.iter().map(|null| !null).collect())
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
