//! The structs that Spark stores its vectors and matrices in, and reading them.

use std::iter::zip;

use arrow_array::Array;
use arrow_schema::{DataType as ArrowType, Field as ArrowField};

use super::items::Items;
use super::layout::conform;
use crate::{Column, Context, Element, Error, ErrorKind, Field, Layout, Result, SparkFeatures};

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
#[derive(Debug)]
struct StructField<T> {
    column: Column,
    values: crate::Buffer<T>,
}

impl<T: Element> StructField<T> {
    fn read(structs: &Column, field: usize, layout: Layout, context: &Context) -> Result<Self> {
        let stored = structs.values().as_batch().and_then(|batch| batch.columns().get(field));
        let stored = stored.ok_or_else(|| malformed("a field is missing", 0))?;
        let column = conform(stored.clone(), &Field::new("", T::TYPE, layout), context)?;
        let column =
            column.without_null_items(&|_| context.note("nulls in a vector become NaN"))?;
        Ok(Self { values: T::buffer(column.values()).cloned().unwrap_or_default(), column })
    }

    fn scalars(structs: &Column, field: usize, context: &Context) -> Result<Self> {
        Self::read(structs, field, Layout::SCALAR, context)
    }

    fn lists(structs: &Column, field: usize, context: &Context) -> Result<Self> {
        Self::read(structs, field, Layout::Ragged(1), context)
    }

    fn get(&self, row: usize) -> Option<T> {
        self.column.is_valid(row).then(|| self.values[row])
    }

    fn list(&self, row: usize) -> &[T] {
        &self.values[self.column.row_range(row)]
    }
}

fn malformed(message: impl Into<String>, row: usize) -> Error {
    Error::new(ErrorKind::Malformed, message).at_record(row as u64)
}

/// A column of Spark's vectors or matrices, in which each row keeps its own form and shape.
#[derive(Debug)]
pub struct SparkColumn {
    /// For each row that is not null, whether it is sparse.
    is_sparse: Vec<Option<bool>>,
    /// A vector's size, or a matrix's rows.
    sizes: StructField<i32>,
    indices: StructField<i32>,
    values: StructField<f64>,
    /// `numCols`, `colPtrs` and `isTransposed`.
    matrices: Option<(StructField<i32>, StructField<i32>, StructField<bool>)>,
}

impl SparkColumn {
    /// Whether a type is that of Spark's vectors or matrices.
    pub fn accepts(arrow: &ArrowType) -> bool {
        is_like(arrow, &spark_vector_type()) || is_like(arrow, &spark_matrix_type())
    }

    /// The rows of an array of such a type. The record of an error is the row.
    pub fn new(array: &dyn Array) -> Result<Self> {
        if !Self::accepts(array.data_type()) {
            let message = format!("expected vectors or matrices, found {}", array.data_type());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let has_matrices = is_like(array.data_type(), &spark_matrix_type());
        Self::read(&Items::new(array).column(None)?, has_matrices, &Context::new())
    }

    fn read(structs: &Column, has_matrices: bool, context: &Context) -> Result<Self> {
        let (indices, values) = if has_matrices { (4, 5) } else { (2, 3) };
        let values = StructField::lists(structs, values, context)?;
        let kinds = StructField::<i8>::scalars(structs, 0, context)?;
        let is_sparse = |row| match kinds.get(row) {
            _ if !structs.is_valid(row) => Ok(None),
            _ if !values.column.is_valid(row) => Err(malformed("the values are null", row)),
            Some(SPARSE) => Ok(Some(true)),
            Some(DENSE) => Ok(Some(false)),
            _ => Err(malformed("the type is neither 0 (sparse) nor 1 (dense)", row)),
        };
        let matrices = || -> Result<_> {
            let offsets = StructField::lists(structs, 3, context)?;
            Ok((
                StructField::scalars(structs, 2, context)?,
                offsets,
                StructField::scalars(structs, 6, context)?,
            ))
        };
        Ok(Self {
            is_sparse: (0..structs.rows()).map(is_sparse).collect::<Result<_>>()?,
            sizes: StructField::scalars(structs, 1, context)?,
            indices: StructField::lists(structs, indices, context)?,
            values,
            matrices: has_matrices.then(matrices).transpose()?,
        })
    }

    /// A row, unless it is null.
    pub fn get(&self, row: usize) -> Option<SparkFeatures<'_>> {
        let (is_sparse, values) = (self.is_sparse[row]?, self.values.list(row));
        let (size, indices) = (self.sizes.get(row).unwrap_or(-1), self.indices.list(row));
        let Some((columns, offsets, transposed)) = &self.matrices else {
            return Some(if is_sparse {
                SparkFeatures::SparseVector { size, indices, values }
            } else {
                SparkFeatures::DenseVector { values }
            });
        };
        let (rows, columns) = (size, columns.get(row).unwrap_or(-1));
        let (offsets, transposed) = (offsets.list(row), transposed.get(row) == Some(true));
        Some(if is_sparse {
            SparkFeatures::SparseMatrix { rows, columns, offsets, indices, values, transposed }
        } else {
            SparkFeatures::DenseMatrix { rows, columns, values, transposed }
        })
    }

    /// A row, which must not be null.
    pub fn require(&self, row: usize) -> Result<SparkFeatures<'_>> {
        self.get(row).ok_or_else(|| Error::new(ErrorKind::Value, "the value is null"))
    }

    /// Each row, or `None` for a null.
    pub fn iter(&self) -> impl Iterator<Item = Option<SparkFeatures<'_>>> {
        (0..self.is_sparse.len()).map(|row| self.get(row))
    }

    fn has_sparse(&self) -> bool {
        self.is_sparse.contains(&Some(true))
    }
}

/// Lists if all vectors are dense, and sparse rows otherwise. The values are shared.
pub(super) fn read_vectors(
    structs: &Column,
    note: &dyn Fn(&str),
    context: &Context,
) -> Result<Column> {
    let vectors = SparkColumn::read(structs, false, context)?;
    if !vectors.has_sparse() {
        return Ok(vectors.values.column);
    }
    let mut indices = Vec::with_capacity(vectors.values.values.len());
    let (mut narrowest, mut widest) = (usize::MAX, 0);
    for (row, vector) in zip(0.., vectors.iter()) {
        let Some(vector) = vector else { continue };
        vector.push_indices(&mut indices).map_err(|error| error.at_record(row))?;
        let size = vector.shape().product::<i64>() as usize;
        (narrowest, widest) = (narrowest.min(size), widest.max(size));
    }
    if narrowest != widest {
        note(SIZES_DIFFER);
    }
    let StructField { column, values } = vectors.values;
    let sparse = Column::sparse(values, indices, column.offsets()[0].clone(), &[widest])?;
    Ok(Column { validity: structs.validity.clone(), ..sparse })
}

pub(super) const SIZES_DIFFER: &str = "vectors differ in size, and all are given the largest";

/// Lists of lists if all matrices are dense, and sparse rows otherwise; row-major either way.
pub(super) fn read_matrices(structs: &Column, context: &Context) -> Result<Column> {
    let matrices = SparkColumn::read(structs, true, context)?;
    let mut values = Vec::with_capacity(matrices.values.values.len());
    let (mut indices, mut shapes, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for (row, matrix) in zip(0.., matrices.iter()) {
        shapes.push(matrix.map(|matrix| {
            let mut sizes = matrix.shape();
            [(); 2].map(|()| sizes.next().unwrap_or(0) as usize)
        }));
        let Some(matrix) = matrix else { continue };
        matrix.push_indices(&mut indices).map_err(|error| error.at_record(row))?;
        entries.extend(zip(indices.drain(values.len()..), matrix.values().iter().copied()));
        entries.sort_by_key(|&(index, _)| index);
        indices.extend(entries.iter().map(|&(index, _)| index));
        values.extend(entries.drain(..).map(|(_, value)| value));
    }
    let column = if matrices.has_sparse() {
        let offsets = matrices.values.column.offsets()[0].clone();
        Column::sparse(values, indices, offsets, &one_shape(&shapes)?)?
    } else {
        nested_lists(values, &shapes)?
    };
    Ok(Column { validity: structs.validity.clone(), ..column })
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
