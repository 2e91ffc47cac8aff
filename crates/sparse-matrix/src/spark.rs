//! Cells and blocks as the rows of Spark's DataFrames, in which all indexes count from 0.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::iter::zip;
use std::sync::Arc;

use feedline_columns::arrow_60::arrow_array::{ArrayRef, RecordBatch};
use feedline_columns::arrow_60::{
    SparkColumn, ToArrow, arrow_schema, numbers, spark_matrix_type, spark_vector_type,
};
use feedline_columns::{DataType, SparkFeatures};

use crate::band::Band;
use crate::ndarray::{Array2, ArrayView2, ShapeBuilder, s};
use crate::{
    Batch, Block, BlockGrid, BlockIndex, BlockKind, BlockedPlan, Cell, Column, Context, Error,
    ErrorKind, Result,
};

/// The cells in columns of rows, columns and values. Under `lossy` a value that no double holds
/// becomes the nearest, with a note.
pub fn cells(
    rows: &RecordBatch,
    shape: (u64, u64),
    lossy: bool,
    context: &Context,
) -> Result<Vec<Cell>> {
    let (row_indexes, column_indexes) = (indexes(rows, 0)?, indexes(rows, 1)?);
    let (values, changed) = (numbers(rows.column(2)))
        .and_then(|values| values.cast_counting(DataType::F64, lossy))
        .map_err(|error| {
            in_column(rows, 2, error.with_hint("a matrix holds doubles; see `lossy=true`"))
        })?;
    if changed > 0 {
        context.note("integers changed to fit float64");
    }
    let places = zip(row_indexes, column_indexes);
    zip(places, values.as_slice()?).map(|(place, &value)| cell(place, value, shape)).collect()
}

/// The stored elements in columns of rows and vectors.
pub fn cells_of_rows(rows: &RecordBatch, shape: (u64, u64)) -> Result<Vec<Cell>> {
    let (vectors, mut cells, mut columns) = (SparkColumn::new(rows.column(1))?, vec![], vec![]);
    for (at, row) in indexes(rows, 0)?.into_iter().enumerate() {
        let append = |vector: SparkFeatures<'_>| {
            check_shape(vector, &[shape.1])?;
            vector.push_indices(&mut columns)?;
            for (column, &value) in zip(columns.drain(..), vector.values()) {
                cells.push(cell((row, column), value, shape)?);
            }
            Ok(())
        };
        vectors.require(at).and_then(append).map_err(|error| within("row", row, &error))?;
    }
    Ok(cells)
}

/// The blocks in columns of block rows, block columns and matrices, which must fit their places.
pub fn blocks(
    rows: &RecordBatch,
    grid: BlockGrid,
) -> Result<impl Iterator<Item = Result<(BlockIndex, Block)>> + Send + use<>> {
    let matrices = SparkColumn::new(rows.column(2))?;
    let block = move |at, (row, column): (i64, i64)| {
        let (index, (height, width)) =
            (BlockIndex { row: row as u64, column: column as u64 }, grid.blocks());
        if grid.check_index(index).is_err() {
            return Err(Error::new(
                ErrorKind::Value,
                format!("there are {height} x {width} blocks"),
            ));
        }
        Ok((index, block_of(matrices.require(at)?, grid.shape_of(index))?))
    };
    let places = zip(indexes(rows, 0)?, indexes(rows, 1)?).enumerate();
    Ok(places
        .map(move |(at, place)| block(at, place).map_err(|error| within("block", place, &error))))
}

/// The blocks that some cells fall into. A non-zero that is given twice is an error.
pub fn cut_into_blocks(
    cells: impl IntoIterator<Item = Cell>,
    grid: BlockGrid,
) -> Result<Vec<(BlockIndex, Block)>> {
    let (height, width) = (u64::from(grid.block_size().0), u64::from(grid.block_size().1));
    let mut blocks: BTreeMap<BlockIndex, Vec<Cell>> = BTreeMap::new();
    for Cell { row, column, value } in cells {
        let index = BlockIndex { row: row / height, column: column / width };
        blocks.entry(index).or_default().push(Cell {
            row: row % height,
            column: column % width,
            value,
        });
    }
    let block = |(index, cells): (BlockIndex, _)| {
        let block = Block::from_cells(grid.shape_of(index), cells);
        Ok((index, block.map_err(|error| within("block", (index.row, index.column), &error))?))
    };
    blocks.into_iter().map(block).collect()
}

/// Joins the blocks of one place, which must have no non-zero in common.
pub fn merge<'a>(index: BlockIndex, blocks: impl IntoIterator<Item = &'a Block>) -> Result<Block> {
    BlockedPlan::merge(blocks).map_err(|error| within("block", (index.row, index.column), &error))
}

/// A block's non-zeros, in the rows and columns of the whole matrix.
pub fn cells_of_block(index: BlockIndex, block: &Block, grid: BlockGrid) -> Vec<Cell> {
    let ((top, left), mut cells) = (grid.origin_of(index), block.to_cells());
    cells
        .iter_mut()
        .for_each(|cell| (cell.row, cell.column) = (top + cell.row, left + cell.column));
    cells
}

/// One row that holds a block as a matrix, dense if it is stored so.
pub fn matrix(block: &Block, context: &Context) -> Result<ArrayRef> {
    let (rows, columns) = block.shape();
    let shape = [rows as usize, columns as usize];
    let column = if block.kind() == BlockKind::Dense {
        Column::dense(block.0.to_values()?, 1, &shape)?
    } else {
        let cells = block.0.to_cells();
        let values = Vec::from_iter(cells.iter().map(|cell| cell.value));
        let indices = cells.iter().map(|cell| (cell.row * columns + cell.column) as i64);
        Column::sparse(values, Vec::from_iter(indices), vec![0, cells.len() as i64], &shape)?
    };
    array(column, spark_matrix_type(), context)
}

/// The rows of a block row as vectors, given its blocks from left to right. They are dense if all
/// blocks are, and an absent block is zeros. A block that is given twice is an error.
pub fn vectors(
    block_row: u64,
    blocks: &[(BlockIndex, Block)],
    grid: BlockGrid,
    context: &Context,
) -> Result<ArrayRef> {
    if let Some(pair) = blocks.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let error = Error::new(ErrorKind::Malformed, "it occurs twice");
        return Err(within("block", (block_row, pair[0].0.column), &error));
    }
    let (rows, width) = (grid.rows_of(block_row), grid.shape().1);
    let is_dense = |(_, block): &(_, Block)| block.kind() == BlockKind::Dense;
    let column = if blocks.len() as u64 == grid.blocks().1 && blocks.iter().all(is_dense) {
        let mut values = Array2::zeros(((rows.end - rows.start) as usize, width as usize));
        for (index, block) in blocks {
            grid.check(*index, block.shape())?;
            let columns = grid.columns_of(index.column);
            let mut target = values.slice_mut(s![.., columns.start as usize..columns.end as usize]);
            target.assign(&block.to_array(context)?);
        }
        values.into()
    } else {
        let cells = blocks.iter().flat_map(|(index, block)| cells_of_block(*index, block, grid));
        let mut cells = Vec::from_iter(cells);
        cells.sort_by_key(|cell| cell.row);
        Band::sparse(rows, width, cells).to_sparse_column()?
    };
    array(column, spark_vector_type(), context)
}

fn array(column: Column, arrow: arrow_schema::DataType, context: &Context) -> Result<ArrayRef> {
    let batch = Batch::from_columns([("", column)])?;
    let schema = arrow_schema::Schema::new(vec![arrow_schema::Field::new("", arrow, true)]);
    let converter = ToArrow::to_schema(batch.schema(), Arc::new(schema), context)?;
    Ok(converter.convert(&batch)?.column(0).clone())
}

fn indexes(rows: &RecordBatch, column: usize) -> Result<Vec<i64>> {
    let indexes = numbers(rows.column(column)).and_then(|indexes| indexes.cast(DataType::I64));
    Ok(indexes.map_err(|error| in_column(rows, column, error))?.as_slice()?.to_vec())
}

/// The row of a record batch means nothing to a user, since cells come in any order.
fn in_column(rows: &RecordBatch, column: usize, mut error: Error) -> Error {
    error.take_record();
    error.in_column(rows.schema_ref().field(column).name())
}

fn within(what: &str, place: impl Debug, error: &Error) -> Error {
    Error::new(
        error.kind(),
        format!("the {what} at {place:?}, counted from 0: {}", error.message()),
    )
}

fn cell((row, column): (i64, i64), value: f64, (rows, columns): (u64, u64)) -> Result<Cell> {
    if row as u64 >= rows || column as u64 >= columns {
        let message = format!("the cell ({row}, {column}) is outside {rows} x {columns}");
        return Err(Error::new(ErrorKind::Value, message).with_hint("indexes count from 0"));
    }
    Ok(Cell { row: row as u64, column: column as u64, value })
}

fn check_shape(features: SparkFeatures<'_>, shape: &[u64]) -> Result<()> {
    if features.shape().eq(shape.iter().map(|&size| size as i64)) {
        return Ok(());
    }
    let found = Vec::from_iter(features.shape());
    Err(Error::new(ErrorKind::Schema, format!("expected the shape {shape:?}, found {found:?}")))
}

fn block_of(matrix: SparkFeatures<'_>, (rows, columns): (u64, u64)) -> Result<Block> {
    check_shape(matrix, &[rows, columns])?;
    if let SparkFeatures::DenseMatrix { values, transposed, .. } = matrix
        && let shape = (rows as usize, columns as usize).set_f(!transposed)
        && let Ok(array) = ArrayView2::from_shape(shape, values)
        && array.len() == values.len()
    {
        return Block::from_array(array);
    }
    let mut indices = Vec::new();
    matrix.push_indices(&mut indices)?;
    let cell = |(at, &value)| Cell { row: at as u64 / columns, column: at as u64 % columns, value };
    Block::from_cells((rows, columns), zip(indices, matrix.values()).map(cell).collect())
}
