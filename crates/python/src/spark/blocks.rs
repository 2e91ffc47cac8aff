//! Blocks, and their ways to and from cells, vectors and Spark's matrices.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use feedline::Context;
use feedline::sparse_matrix::{Block, BlockGrid, BlockIndex, Cell, spark};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::bridge::{ArrowBatch, Rows};
use crate::errors::{Fallible, Raised};

pub(super) type Pair = (u64, u64);
pub(super) type Placed = (Pair, NativeBlock);

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Cells>()?;
    module.add_class::<NativeBlock>()?;
    module.add_function(wrap_pyfunction!(check_grid, module)?)?;
    module.add_function(wrap_pyfunction!(vectors_of_blocks, module)?)
}

/// A shape and a block size.
#[derive(Clone, Copy)]
pub(super) struct Grid(pub(super) BlockGrid);

impl FromPyObject<'_, '_> for Grid {
    type Error = PyErr;

    fn extract(grid: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (shape, block_size) = grid.extract()?;
        Ok(Self(BlockGrid::new(shape, block_size).map_err(Raised::from)?))
    }
}

pub(super) fn index((row, column): Pair) -> BlockIndex {
    BlockIndex { row, column }
}

pub(super) fn placed((index, block): (BlockIndex, Block)) -> Placed {
    ((index.row, index.column), NativeBlock(block))
}

#[pyclass(frozen, module = "feedline.spark._native")]
pub(super) struct Cells(pub(super) Vec<Cell>);

#[pymethods]
impl Cells {
    /// The cells in columns of rows, columns and values, and the notes on them.
    #[staticmethod]
    fn from_cells(rows: Rows, shape: Pair, lossy: bool) -> Fallible<(Self, Vec<String>)> {
        let context = Context::new();
        Ok((Self(spark::cells(&rows.0, shape, lossy, &context)?), context.take_notes()))
    }

    #[staticmethod]
    fn from_rows(rows: Rows, shape: Pair) -> Fallible<Self> {
        Ok(Self(spark::cells_of_rows(&rows.0, shape)?))
    }

    #[staticmethod]
    fn cut_into_blocks(all: Vec<PyRef<'_, Self>>, grid: Grid) -> Fallible<Vec<Placed>> {
        let cells = all.iter().flat_map(|cells| cells.0.iter().copied());
        Ok(spark::cut_into_blocks(cells, grid.0)?.into_iter().map(placed).collect())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn to_arrow(&self) -> Fallible<ArrowBatch> {
        let indexes = |of: fn(&Cell) -> u64| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(self.0.iter().map(|cell| of(cell) as i64)))
        };
        let values = Float64Array::from_iter_values(self.0.iter().map(|cell| cell.value));
        ArrowBatch::of([indexes(|cell| cell.row), indexes(|cell| cell.column), Arc::new(values)])
    }
}

#[pyclass(frozen, from_py_object, name = "Block", module = "feedline.spark._native")]
#[derive(Clone)]
pub(super) struct NativeBlock(pub(super) Block);

#[pymethods]
impl NativeBlock {
    #[staticmethod]
    fn zeros(grid: Grid, at: Pair) -> Fallible<Self> {
        Ok(Self(Block::zeros(grid.0.shape_of(index(at)))?))
    }

    #[staticmethod]
    fn from_bytes(bytes: PyReadonlyArray1<'_, u8>) -> Fallible<Self> {
        Ok(Self(Block::from_bytes(bytes.as_slice().map_err(PyErr::from)?, &Context::new())?))
    }

    #[staticmethod]
    fn merge(blocks: Vec<Self>, at: Pair) -> Fallible<Self> {
        Ok(Self(spark::merge(index(at), blocks.iter().map(|block| &block.0))?))
    }

    #[getter]
    fn shape(&self) -> Pair {
        self.0.shape()
    }

    #[getter]
    fn nnz(&self) -> u64 {
        self.0.nnz()
    }

    fn transpose(&self) -> Fallible<Self> {
        Ok(Self(self.0.transpose(&Context::new())?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    fn to_cells(&self, grid: Grid, at: Pair) -> Cells {
        Cells(spark::cells_of_block(index(at), &self.0, grid.0))
    }

    fn to_matrix(&self) -> Fallible<ArrowBatch> {
        ArrowBatch::of([spark::matrix(&self.0, &Context::new())?])
    }
}

#[pyfunction]
fn check_grid(_grid: Grid) {}

#[pyfunction]
fn vectors_of_blocks(block_row: u64, blocks: Vec<Placed>, grid: Grid) -> Fallible<ArrowBatch> {
    let blocks = Vec::from_iter(blocks.into_iter().map(|(at, block)| (index(at), block.0)));
    ArrowBatch::of([spark::vectors(block_row, &blocks, grid.0, &Context::new())?])
}
