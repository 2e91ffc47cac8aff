//! The structs that Spark stores its vectors and matrices in, and reading them.

use std::iter::zip;

use arrow_schema::{DataType as ArrowType, Field as ArrowField};

use super::items::Items;
use crate::{Column, Element, Error, ErrorKind, Layout, Result};

pub(super) const SPARSE: i8 = 0;
pub(super) const DENSE: i8 = 1;

fn list(name: &str, element: ArrowType) -> ArrowField {
    ArrowField::new_list(name, ArrowField::new("element", element, false), true)
}

/// The Arrow type of Spark's `VectorUDT`.
pub fn spark_vector_type() -> ArrowType {
    let fields = vec![
        ArrowField::new("type", ArrowType::Int8, false),
        ArrowField::new("size", ArrowType::Int32, true),
        list("indices", ArrowType::Int32),
        list("values", ArrowType::Float64),
    ];
    ArrowType::Struct(fields.into())
}

/// The Arrow type of Spark's `MatrixUDT`.
pub fn spark_matrix_type() -> ArrowType {
    let fields = vec![
        ArrowField::new("type", ArrowType::Int8, false),
        ArrowField::new("numRows", ArrowType::Int32, false),
        ArrowField::new("numCols", ArrowType::Int32, false),
        list("colPtrs", ArrowType::Int32),
        list("rowIndices", ArrowType::Int32),
        list("values", ArrowType::Float64),
        ArrowField::new("isTransposed", ArrowType::Boolean, false),
    ];
    ArrowType::Struct(fields.into())
}

/// Whether a type is Spark's, perhaps with the other widths that pandas and polars give it.
pub(super) fn is_like(arrow: &ArrowType, spark: &ArrowType) -> bool {
    use ArrowType::*;
    match (arrow, spark) {
        (Struct(fields), Struct(spark)) => {
            let alike = |(a, b): (&ArrowField, &ArrowField)| {
                a.name() == b.name() && is_like(a.data_type(), b.data_type())
            };
            fields.len() == spark.len() && zip(fields, spark).all(|(a, b)| alike((a, b)))
        }
        (List(element) | LargeList(element), List(spark)) => {
            is_like(element.data_type(), spark.data_type())
        }
        (Null, _) => !matches!(spark, Struct(_)),
        _ => arrow == spark || arrow.is_numeric() && spark.is_numeric(),
    }
}

/// One field of the structs, as `T`s.
struct Part<T> {
    column: Column,
    values: crate::Buffer<T>,
}

impl<T: Element> Part<T> {
    fn read(structs: &Items, field: usize, layout: Layout, note: &dyn Fn(&str)) -> Result<Self> {
        let wanted = crate::Field::new("", T::TYPE, layout);
        let column = super::layout::conform(structs.column(&[field], note)?, &wanted)?;
        Ok(Self { values: T::buffer(column.values()).cloned().unwrap_or_default(), column })
    }

    fn scalars(structs: &Items, field: usize) -> Result<Self> {
        Self::read(structs, field, Layout::SCALAR, &|_| {})
    }

    fn lists(structs: &Items, field: usize, note: &dyn Fn(&str)) -> Result<Self> {
        Self::read(structs, field, Layout::Ragged(1), note)
    }

    fn get(&self, row: usize) -> Option<T> {
        self.column.is_valid(row).then(|| self.values[row])
    }

    fn list(&self, row: usize) -> &[T] {
        &self.values[self.column.row_range(row)]
    }
}

impl Part<i64> {
    fn size(&self, row: usize) -> Result<usize> {
        let size = self.get(row).filter(|size| (0..=i32::MAX.into()).contains(size));
        size.map(|size| size as usize).ok_or_else(|| malformed("the size is null or negative", row))
    }
}

fn malformed(message: impl Into<String>, row: usize) -> Error {
    Error::new(ErrorKind::Malformed, message).at_record(row as u64)
}

/// For each row that is not null, whether it is sparse.
fn kinds(structs: &Items, values: &Column) -> Result<Vec<Option<bool>>> {
    let kinds = Part::<i8>::scalars(structs, 0)?;
    let rows = structs.mark_nulls(Column::scalars(kinds.values.clone()));
    let kind = |row| match kinds.get(row) {
        _ if !rows.is_valid(row) => Ok(None),
        _ if !values.is_valid(row) => Err(malformed("the values are null", row)),
        Some(SPARSE) => Ok(Some(true)),
        Some(DENSE) => Ok(Some(false)),
        _ => Err(malformed("the type is neither 0 (sparse) nor 1 (dense)", row)),
    };
    (0..rows.rows()).map(kind).collect()
}

fn check_within(indices: &[i64], size: usize, row: usize) -> Result<()> {
    match indices.iter().find(|&&index| index as u64 >= size as u64) {
        Some(index) => Err(malformed(format!("index {index} is outside the size {size}"), row)),
        None => Ok(()),
    }
}

/// Lists if all vectors are dense, and sparse rows otherwise. The values are shared.
pub(super) fn read_vectors(structs: &Items, note: &dyn Fn(&str)) -> Result<Column> {
    let values = Part::<f64>::lists(structs, 3, note)?;
    let kinds = kinds(structs, &values.column)?;
    if !kinds.contains(&Some(true)) {
        return Ok(values.column);
    }
    let sizes = Part::<i64>::scalars(structs, 1)?;
    let stored = Part::<i64>::lists(structs, 2, note)?;
    let mut indices = Vec::with_capacity(values.values.len());
    let (mut narrowest, mut widest) = (usize::MAX, 0);
    for (row, is_sparse) in kinds.iter().enumerate() {
        let count = values.list(row).len();
        let size = match is_sparse {
            None => continue,
            Some(false) => {
                indices.extend(0..count as i64);
                count
            }
            Some(true) => {
                let (size, stored) = (sizes.size(row)?, stored.list(row));
                if stored.len() != count {
                    let message = format!("there are {} indices for {count} values", stored.len());
                    return Err(malformed(message, row));
                }
                check_within(stored, size, row)?;
                indices.extend_from_slice(stored);
                size
            }
        };
        (narrowest, widest) = (narrowest.min(size), widest.max(size));
    }
    if narrowest != widest {
        note(SIZES_DIFFER);
    }
    let offsets = values.column.offsets()[0].clone();
    Ok(structs.mark_nulls(Column::sparse(values.values, indices, offsets, &[widest])?))
}

pub(super) const SIZES_DIFFER: &str = "vectors differ in size, and all are given the largest";

/// One matrix as Spark stores it: by columns, or by rows if it is transposed.
struct Matrix<'a> {
    shape: [usize; 2],
    by_rows: bool,
    /// Where each stored line starts, and the place of each value in its line.
    compressed: Option<(&'a [i64], &'a [i64])>,
    values: &'a [f64],
}

impl Matrix<'_> {
    /// Appends the row-major index of each value.
    fn push_indices(&self, indices: &mut Vec<i64>, row: usize) -> Result<()> {
        let [height, width] = self.shape;
        let (lines, length) = if self.by_rows { (height, width) } else { (width, height) };
        let index = |line: usize, at: usize| match self.by_rows {
            true => (line * width + at) as i64,
            false => (at * width + line) as i64,
        };
        let count = self.values.len();
        match self.compressed {
            None if count == height * width => {
                indices.extend((0..count).map(|at| index(at / length, at % length)));
            }
            Some((starts, places))
                if starts.len() == lines + 1
                    && (starts[0], starts[lines], places.len()) == (0, count as i64, count)
                    && starts.is_sorted() =>
            {
                check_within(places, length, row)?;
                for (line, ends) in starts.windows(2).enumerate() {
                    let places = &places[ends[0] as usize..ends[1] as usize];
                    indices.extend(places.iter().map(|&at| index(line, at as usize)));
                }
            }
            _ => {
                let message = format!("{count} values do not make a {height} by {width} matrix");
                return Err(malformed(message, row));
            }
        }
        Ok(())
    }
}

/// Lists of lists if all matrices are dense, and sparse rows otherwise; row-major either way.
pub(super) fn read_matrices(structs: &Items, note: &dyn Fn(&str)) -> Result<Column> {
    let (heights, widths) = (Part::<i64>::scalars(structs, 1)?, Part::<i64>::scalars(structs, 2)?);
    let (starts, places) = (Part::lists(structs, 3, note)?, Part::lists(structs, 4, note)?);
    let (stored, by_rows) = (Part::<f64>::lists(structs, 5, note)?, Part::scalars(structs, 6)?);
    let mut values = Vec::with_capacity(stored.values.len());
    let (mut indices, mut shapes, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    let kinds = kinds(structs, &stored.column)?;
    for (row, is_sparse) in kinds.iter().enumerate() {
        let Some(is_sparse) = is_sparse else {
            shapes.push(None);
            continue;
        };
        let matrix = Matrix {
            shape: [heights.size(row)?, widths.size(row)?],
            by_rows: by_rows.get(row) == Some(true),
            compressed: is_sparse.then(|| (starts.list(row), places.list(row))),
            values: stored.list(row),
        };
        shapes.push(Some(matrix.shape));
        matrix.push_indices(&mut indices, row)?;
        entries.extend(zip(indices.drain(values.len()..), matrix.values.iter().copied()));
        entries.sort_by_key(|&(index, _)| index);
        indices.extend(entries.iter().map(|&(index, _)| index));
        values.extend(entries.drain(..).map(|(_, value)| value));
    }
    let column = match kinds.contains(&Some(true)) {
        true => {
            let offsets = stored.column.offsets()[0].clone();
            Column::sparse(values, indices, offsets, &one_shape(&shapes)?)?
        }
        false => nested_lists(values, &shapes)?,
    };
    Ok(structs.mark_nulls(column))
}

fn one_shape(shapes: &[Option<[usize; 2]>]) -> Result<[usize; 2]> {
    let first = shapes.iter().find_map(|shape| *shape).unwrap_or_default();
    match shapes.iter().position(|shape| shape.is_some_and(|shape| shape != first)) {
        None => Ok(first),
        Some(row) => {
            let message =
                format!("sparse matrices must have one shape, and an earlier is {first:?}");
            Err(Error::new(ErrorKind::Schema, message)
                .at_record(row as u64)
                .with_hint(super::LEAVE_OUT))
        }
    }
}

fn nested_lists(values: Vec<f64>, shapes: &[Option<[usize; 2]>]) -> Result<Column> {
    let (mut lines, mut matrices) = (vec![0], vec![0]);
    for (row, [height, width]) in shapes.iter().map(|shape| shape.unwrap_or_default()).enumerate() {
        // No value backs the height of a matrix without columns.
        if width == 0 && height > usize::from(u16::MAX) {
            return Err(malformed(format!("the matrix has {height} rows and no column"), row));
        }
        let start = lines[lines.len() - 1];
        lines.extend((1..=height).map(|line| start + (line * width) as i64));
        matrices.push(lines.len() as i64 - 1);
    }
    Column::ragged(values, lines)?.nest(matrices)
}
