//! Blocks, and their ways to and from cells, vectors and Spark's matrices.

use std::collections::BTreeMap;
use std::iter::zip;
use std::sync::Arc;

use feedline::columns::arrow_60::arrow_schema::{self, DataType};
use feedline::columns::arrow_60::{ToArrow, spark_matrix_type, spark_vector_type};
use feedline::columns::{Batch, Column};
use feedline::recordio::SparkFeatures;
use feedline::sparse_matrix::ndarray::{ArrayView2, Axis, ShapeBuilder, concatenate};
use feedline::sparse_matrix::{Block, BlockGrid, BlockIndex, BlockKind, BlockedPlan, Cell};
use feedline::{Context, Error, ErrorKind, Result};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::bridge::{ArrowBatch, Rows};
use super::linalg::{Linalg, for_each_entry, shape};
use crate::errors::{Fallible, Raised, usage};

pub(super) type Pair = (u64, u64);
pub(super) type Placed = (Pair, NativeBlock);
pub(super) type CellArrays<'py> =
    (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>);

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<NativeBlock>()?;
    module.add_function(wrap_pyfunction!(check_grid, module)?)?;
    module.add_function(wrap_pyfunction!(cut_into_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(cells_of_vectors, module)?)?;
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

impl Grid {
    /// The row and column of a block's first cell.
    fn corner(self, (row, column): Pair) -> Pair {
        (self.0.rows_of(row).start, self.0.columns_of(column).start)
    }
}

pub(super) fn index((row, column): Pair) -> BlockIndex {
    BlockIndex { row, column }
}

pub(super) fn placed((index, block): (BlockIndex, Block)) -> Placed {
    ((index.row, index.column), NativeBlock(block))
}

/// The rows, columns and values of some cells.
#[derive(FromPyObject)]
pub(super) struct Cells<'py>(
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, f64>,
);

impl Cells<'_> {
    pub(super) fn within(&self, (rows, columns): Pair) -> Result<Vec<Cell>> {
        let places = zip(self.0.as_array(), self.1.as_array());
        let cells = zip(places, self.2.as_array()).map(|((&row, &column), &value)| {
            if row as u64 >= rows || column as u64 >= columns {
                let message = format!("the cell ({row}, {column}) is outside {rows} x {columns}");
                return Err(Error::new(ErrorKind::Value, message).with_hint("indexes count from 0"));
            }
            Ok(Cell { row: row as u64, column: column as u64, value })
        });
        cells.collect()
    }
}

pub(super) fn cell_arrays<'py>(py: Python<'py>, cells: &[Cell]) -> CellArrays<'py> {
    let indexes = |of: fn(&Cell) -> u64| Vec::from_iter(cells.iter().map(|cell| of(cell) as i64));
    (
        indexes(|cell| cell.row).into_pyarray(py),
        indexes(|cell| cell.column).into_pyarray(py),
        Vec::from_iter(cells.iter().map(|cell| cell.value)).into_pyarray(py),
    )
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

    /// The matrix in the first row and column of a batch, which must fit its place.
    #[staticmethod]
    fn from_matrix(matrix: Rows, grid: Grid, at: (i64, i64)) -> Fallible<Self> {
        let (place, (rows, columns)) = ((at.0 as u64, at.1 as u64), grid.0.blocks());
        let block = match place.0 < rows && place.1 < columns {
            true => Linalg::new(matrix.0.column(0))?.require(0),
            false => {
                Err(Error::new(ErrorKind::Value, format!("there are {rows} x {columns} blocks")))
            }
        };
        let block = block.and_then(|cell| block_of(cell, grid.0.shape_of(index(place))));
        Ok(Self(block.map_err(|error| in_block(at, &error))?))
    }

    /// Joins the blocks of one place, which have no non-zero in common.
    #[staticmethod]
    fn merge(blocks: Vec<Self>, at: Pair) -> Fallible<Self> {
        let merged = BlockedPlan::merge(blocks.iter().map(|block| &block.0));
        Ok(Self(merged.map_err(|error| in_block(at, &error))?))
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
        if self.0.kind() == BlockKind::Dense {
            return Ok(Self(Block::from_array(self.0.to_array(&Context::new())?.t())?));
        }
        let ((rows, columns), mut cells) = (self.0.shape(), self.0.to_cells());
        cells.iter_mut().for_each(|cell| (cell.row, cell.column) = (cell.column, cell.row));
        Ok(Self(Block::from_cells((columns, rows), cells)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    /// The non-zeros, in the rows and columns of the whole matrix.
    fn to_cells<'py>(&self, py: Python<'py>, grid: Grid, at: Pair) -> CellArrays<'py> {
        cell_arrays(py, &shifted(&self.0, grid.corner(at)))
    }

    /// One row that holds the block as a matrix, dense if it is stored so.
    fn to_matrix(&self) -> Fallible<ArrowBatch> {
        let (rows, columns) = self.0.shape();
        let shape = [rows as usize, columns as usize];
        let column = if self.0.kind() == BlockKind::Dense {
            Column::dense(self.0.to_array(&Context::new())?.into_raw_vec_and_offset().0, 1, &shape)?
        } else {
            let cells = self.0.to_cells();
            let values = Vec::from_iter(cells.iter().map(|cell| cell.value));
            let indices = cells.iter().map(|cell| (cell.row * columns + cell.column) as i64);
            Column::sparse(values, Vec::from_iter(indices), vec![0, cells.len() as i64], &shape)?
        };
        Ok(to_spark(column, spark_matrix_type())?)
    }
}

fn in_block(at: impl std::fmt::Debug, error: &Error) -> Error {
    Error::new(error.kind(), format!("the block at {at:?}, counted from 0: {}", error.message()))
}

fn shifted(block: &Block, (top, left): Pair) -> Vec<Cell> {
    let mut cells = block.to_cells();
    cells
        .iter_mut()
        .for_each(|cell| (cell.row, cell.column) = (top + cell.row, left + cell.column));
    cells
}

fn block_of(matrix: SparkFeatures<'_>, (rows, columns): Pair) -> Result<Block> {
    let found = shape(matrix)?;
    if found != [rows, columns] {
        let message = format!("expected the shape {:?}, found {found:?}", [rows, columns]);
        return Err(Error::new(ErrorKind::Schema, message));
    }
    if let SparkFeatures::DenseMatrix { values, transposed, .. } = matrix
        && let shape = (rows as usize, columns as usize).set_f(!transposed)
        && let Ok(array) = ArrayView2::from_shape(shape, values)
        && array.len() == values.len()
    {
        return Block::from_array(array);
    }
    let mut cells = Vec::new();
    for_each_entry(matrix, |at, value| {
        cells.push(Cell { row: at / columns, column: at % columns, value })
    })?;
    Block::from_cells((rows, columns), cells)
}

fn to_spark(column: Column, spark_type: DataType) -> Result<ArrowBatch> {
    let batch = Batch::from_columns([("", column)])?;
    let schema = arrow_schema::Schema::new(vec![arrow_schema::Field::new("", spark_type, true)]);
    let converter = ToArrow::to_schema(batch.schema(), Arc::new(schema), &Context::new())?;
    converter.convert(&batch).map(ArrowBatch)
}

#[pyfunction]
fn check_grid(_grid: Grid) {}

/// The blocks that some cells fall into.
#[pyfunction]
fn cut_into_blocks(cells: Cells<'_>, grid: Grid) -> Fallible<Vec<Placed>> {
    let (height, width) = grid.0.block_size();
    let (height, width) = (u64::from(height), u64::from(width));
    let mut blocks: BTreeMap<Pair, Vec<Cell>> = BTreeMap::new();
    for Cell { row, column, value } in cells.within(grid.0.shape())? {
        let cell = Cell { row: row % height, column: column % width, value };
        blocks.entry((row / height, column / width)).or_default().push(cell);
    }
    let block = |(at, cells)| {
        let block = Block::from_cells(grid.0.shape_of(index(at)), cells);
        Ok((at, NativeBlock(block.map_err(|error| in_block(at, &error))?)))
    };
    blocks.into_iter().map(block).collect()
}

/// The entries of a column of vectors, each of which is the row of that number.
#[pyfunction]
fn cells_of_vectors<'py>(
    rows: PyReadonlyArray1<'py, i64>,
    vectors: Rows,
    width: u64,
) -> Fallible<CellArrays<'py>> {
    let (vectors, mut cells) = (Linalg::new(vectors.0.column(0))?, Vec::new());
    for (at, &row) in rows.as_array().iter().enumerate() {
        let append = |vector| {
            if let found = shape(vector)?
                && found != [width]
            {
                let message = format!("expected a vector of size {width}, found {found:?}");
                return Err(Error::new(ErrorKind::Schema, message));
            }
            for_each_entry(vector, |column, value| {
                cells.push(Cell { row: row as u64, column, value })
            })
        };
        vectors.require(at).and_then(append).map_err(|error| error.at_record(row as u64))?;
    }
    Ok(cell_arrays(rows.py(), &cells))
}

/// The rows of a block row as vectors, given its blocks from left to right. They are dense if all
/// blocks are.
#[pyfunction]
fn vectors_of_blocks(block_row: u64, blocks: Vec<Placed>, grid: Grid) -> Fallible<ArrowBatch> {
    let (height, width) = (grid.0.shape_of(index((block_row, 0))).0, grid.0.shape().1 as usize);
    let is_dense = |(_, block): &Placed| block.0.kind() == BlockKind::Dense;
    let column = if blocks.len() as u64 == grid.0.blocks().1 && blocks.iter().all(is_dense) {
        let arrays = blocks.iter().map(|(_, block)| block.0.to_array(&Context::new()));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let rows = concatenate(Axis(1), &Vec::from_iter(arrays.iter().map(|array| array.view())));
        let rows = rows.map_err(|error| usage(error.to_string()))?;
        Column::dense(Vec::from_iter(rows.iter().copied()), height as usize, &[width])?
    } else {
        let cells =
            blocks.iter().flat_map(|(at, block)| shifted(&block.0, (0, grid.corner(*at).1)));
        let mut cells = Vec::from_iter(cells);
        cells.sort_by_key(|cell| cell.row);
        let offsets = (0..=height).map(|row| cells.partition_point(|cell| cell.row < row) as i64);
        let values = Vec::from_iter(cells.iter().map(|cell| cell.value));
        let indices = Vec::from_iter(cells.iter().map(|cell| cell.column as i64));
        Column::sparse(values, indices, Vec::from_iter(offsets), &[width])?
    };
    Ok(to_spark(column, spark_vector_type())?)
}
