//! Columns as structs: Spark's vectors and matrices, and other sparse rows.

use arrow_schema::DataType as ArrowType;

use super::export::small_width;
use super::layout::reshaped;
use super::spark::{DENSE, SPARSE, is_like};
use super::{spark_matrix_type, spark_vector_type};
use crate::{Column, DataType, Field, Layout, Result};

/// The fields of the structs that stand for a column of other values, if it can be these.
pub(super) fn fields(
    column: &Column,
    arrow: &ArrowType,
    note: &dyn Fn(&str),
) -> Result<Option<Vec<Column>>> {
    if is_like(arrow, &spark_vector_type()) {
        return vector_parts(&doubles(column, note)?, note);
    }
    if is_like(arrow, &spark_matrix_type()) {
        return matrix_parts(&doubles(column, note)?, note);
    }
    let ArrowType::Struct(fields) = arrow else { return Ok(None) };
    let is_pair = fields.iter().map(|field| field.name()).eq(["indices", "values"]);
    Ok(entry_lists(column)?.filter(|_| is_pair).map(Vec::from))
}

fn doubles(column: &Column, note: &dyn Fn(&str)) -> Result<Column> {
    column.cast(DataType::F64)?.without_null_items(&|_| note("nulls in a vector become NaN"))
}

/// The indices and the values of a sparse column, each as lists.
fn entry_lists(column: &Column) -> Result<Option<[Column; 2]>> {
    let Some(indices) = column.indices() else { return Ok(None) };
    let offsets = &column.offsets()[0];
    let indices = Column::ragged(indices.clone(), offsets.clone())?;
    Ok(Some([indices, Column::ragged(column.values().clone(), offsets.clone())?]))
}

fn absent(layout: Layout, rows: usize) -> Column {
    Column::nulls(&Field::new("", DataType::I32, layout), rows)
}

fn vector_parts(column: &Column, note: &dyn Fn(&str)) -> Result<Option<Vec<Column>>> {
    let rows = column.rows();
    let values = match (column.layout(), small_width(column.layout())) {
        (Layout::Sparse(_), Some(width)) => {
            let head = [Column::scalars(vec![SPARSE; rows]), Column::scalars(vec![width; rows])];
            return Ok(entry_lists(&in_order(column, note)?)?.map(|lists| [head, lists].concat()));
        }
        (Layout::Dense(_), Some(width)) => reshaped(column, &[width as usize]),
        (Layout::Ragged(1), _) => column.clone(),
        _ => return Ok(None),
    };
    let (size, indices) = (absent(Layout::SCALAR, rows), absent(Layout::Ragged(1), rows));
    Ok(Some(vec![Column::scalars(vec![DENSE; rows]), size, indices, values]))
}

/// Row-major is Spark's transposed form, so no value moves.
fn matrix_parts(column: &Column, note: &dyn Fn(&str)) -> Result<Option<Vec<Column>>> {
    let rows = column.rows();
    let (Layout::Dense(shape) | Layout::Sparse(shape)) = column.layout() else { return Ok(None) };
    let [height, width] = shape[..] else { return Ok(None) };
    let (Ok(height), Ok(width)) = (i32::try_from(height), i32::try_from(width)) else {
        return Ok(None);
    };
    let (kind, lists) = match column.indices() {
        Some(_) => {
            (SPARSE, compressed_rows(&in_order(column, note)?, height.into(), width.into())?)
        }
        None => {
            let absent = absent(Layout::Ragged(1), rows);
            (DENSE, [absent.clone(), absent, reshaped(column, &[shape[0] * shape[1]])])
        }
    };
    let mut parts = vec![Column::scalars(vec![kind; rows])];
    parts.extend([height, width].map(|size| Column::scalars(vec![size; rows])));
    parts.extend(lists);
    parts.push(Column::scalars(vec![true; rows]));
    Ok(Some(parts))
}

/// For each matrix: where its rows start, the column of each value, and the values.
fn compressed_rows(column: &Column, height: i64, width: i64) -> Result<[Column; 3]> {
    let indices = column.indices().map_or(&[][..], |indices| indices);
    let mut starts = Vec::<i64>::new();
    feedline_io::reserve_large(&mut starts, column.rows().saturating_mul(height as usize + 1))?;
    for row in 0..column.rows() {
        let indices = &indices[column.row_range(row)];
        let start_of = |line: i64| indices.partition_point(|&index| index < line * width) as i64;
        starts.extend((0..=height).map(start_of));
    }
    let places = Vec::from_iter(indices.iter().map(|index| index % width));
    let offsets = &column.offsets()[0];
    Ok([
        Column::dense(starts, column.rows(), &[height as usize + 1])?,
        Column::ragged(places, offsets.clone())?,
        Column::ragged(column.values().clone(), offsets.clone())?,
    ])
}

/// Spark insists on strictly rising indices in each row.
fn in_order(column: &Column, note: &dyn Fn(&str)) -> Result<Column> {
    let canonical = column.canonical()?;
    if canonical.values().len() < column.values().len() {
        note("the values of an index that a row stores twice are added");
    }
    Ok(canonical)
}
