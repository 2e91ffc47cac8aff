//! Spark's vectors and matrices, each row just as it is stored.
//!
//! A column of feedline's has one layout and one shape. Spark's has neither, and the bytes of the
//! original writer depend on each row's own.

use std::iter::zip;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float64Type, Int8Type, Int32Type};
use arrow_array::{Array, BooleanArray, Int8Array, Int32Array, ListArray, StructArray};
use feedline::columns::arrow_60::arrow_buffer::ArrowNativeType;
use feedline::columns::arrow_60::arrow_schema::DataType;
use feedline::columns::arrow_60::{spark_matrix_type, spark_vector_type};
use feedline::recordio::SparkFeatures;
use feedline::{Error, ErrorKind, Result};

const SPARSE: i8 = 0;

/// Whether a type is that of Spark's vectors or matrices.
pub(super) fn is_linalg(data_type: &DataType) -> bool {
    let fields = |data_type: &DataType| match data_type {
        DataType::Struct(fields) => Vec::from_iter(fields.iter().map(|f| f.name().clone())),
        _ => Vec::new(),
    };
    [spark_vector_type(), spark_matrix_type()].iter().any(|own| fields(own) == fields(data_type))
}

/// A column of vectors or of matrices.
pub(super) struct Linalg<'a> {
    structs: &'a StructArray,
    kinds: &'a Int8Array,
    /// A vector's size, or a matrix's rows.
    sizes: &'a Int32Array,
    indices: Lists<'a, i32>,
    values: Lists<'a, f64>,
    matrices: Option<Matrices<'a>>,
}

struct Matrices<'a> {
    columns: &'a Int32Array,
    offsets: Lists<'a, i32>,
    transposed: &'a BooleanArray,
}

struct Lists<'a, T>(&'a [i32], &'a [T]);

impl<'a, T: ArrowNativeType> Lists<'a, T> {
    fn of<P: ArrowPrimitiveType<Native = T>>(lists: &'a ListArray) -> Option<Self> {
        Some(Self(lists.value_offsets(), lists.values().as_primitive_opt::<P>()?.values()))
    }

    fn get(&self, row: usize) -> &'a [T] {
        &self.1[self.0[row] as usize..self.0[row + 1] as usize]
    }
}

impl<'a> Linalg<'a> {
    pub(super) fn new(column: &'a dyn Array) -> Result<Self> {
        column.as_struct_opt().and_then(Self::of_structs).ok_or_else(|| {
            let message = format!("expected vectors or matrices, found {}", column.data_type());
            Error::new(ErrorKind::Schema, message)
        })
    }

    fn of_structs(structs: &'a StructArray) -> Option<Self> {
        let field = |name| structs.column_by_name(name);
        let sizes = |name| field(name)?.as_primitive_opt::<Int32Type>();
        let indices = |name| Lists::of::<Int32Type>(field(name)?.as_list_opt()?);
        let matrices = match field("isTransposed") {
            None => None,
            Some(transposed) => Some(Matrices {
                columns: sizes("numCols")?,
                offsets: indices("colPtrs")?,
                transposed: transposed.as_boolean_opt()?,
            }),
        };
        Some(Self {
            structs,
            kinds: field("type")?.as_primitive_opt::<Int8Type>()?,
            sizes: sizes("size").or_else(|| sizes("numRows"))?,
            indices: indices("indices").or_else(|| indices("rowIndices"))?,
            values: Lists::of::<Float64Type>(field("values")?.as_list_opt()?)?,
            matrices,
        })
    }

    /// A row, unless it is null.
    pub(super) fn get(&self, row: usize) -> Option<SparkFeatures<'a>> {
        let (size, indices) = (self.sizes.value(row), self.indices.get(row));
        let values = self.values.get(row);
        self.structs.is_valid(row).then(|| match (&self.matrices, self.kinds.value(row)) {
            (None, SPARSE) => SparkFeatures::SparseVector { size, indices, values },
            (None, _) => SparkFeatures::DenseVector { values },
            (Some(all), kind) => {
                let (rows, columns) = (size, all.columns.value(row));
                let (offsets, transposed) = (all.offsets.get(row), all.transposed.value(row));
                if kind == SPARSE {
                    SparkFeatures::SparseMatrix {
                        rows,
                        columns,
                        offsets,
                        indices,
                        values,
                        transposed,
                    }
                } else {
                    SparkFeatures::DenseMatrix { rows, columns, values, transposed }
                }
            }
        })
    }

    pub(super) fn require(&self, row: usize) -> Result<SparkFeatures<'a>> {
        self.get(row).ok_or_else(|| Error::new(ErrorKind::Value, "the value is null"))
    }
}

/// The size of a vector, or the rows and columns of a matrix.
pub(super) fn shape(cell: SparkFeatures<'_>) -> Result<Vec<u64>> {
    let sizes = match cell {
        SparkFeatures::DenseVector { values } => return Ok(vec![values.len() as u64]),
        SparkFeatures::SparseVector { size, .. } => vec![size],
        SparkFeatures::DenseMatrix { rows, columns, .. }
        | SparkFeatures::SparseMatrix { rows, columns, .. } => vec![rows, columns],
    };
    sizes.into_iter().map(|size| size.try_into().map_err(|_| unsound())).collect()
}

/// Visits the row-major index and the value of each stored entry, in the order stored.
pub(super) fn for_each_entry(
    cell: SparkFeatures<'_>,
    mut visit: impl FnMut(u64, f64),
) -> Result<()> {
    let whole;
    let (lines, length, by_rows, places, values) = match cell {
        SparkFeatures::DenseVector { values } => (1, values.len() as i32, true, None, values),
        SparkFeatures::SparseVector { size, indices, values } => {
            whole = [0, values.len() as i32];
            (1, size, true, Some((&whole[..], indices)), values)
        }
        SparkFeatures::DenseMatrix { rows, columns, values, transposed } => {
            let (lines, length) = if transposed { (rows, columns) } else { (columns, rows) };
            (lines, length, transposed, None, values)
        }
        SparkFeatures::SparseMatrix { rows, columns, offsets, indices, values, transposed } => {
            let (lines, length) = if transposed { (rows, columns) } else { (columns, rows) };
            (lines, length, transposed, Some((offsets, indices)), values)
        }
    };
    let size = |size: i32| u64::try_from(size).map_err(|_| unsound());
    let (lines, length, count) = (size(lines)?, size(length)?, values.len());
    let (line_step, step) = if by_rows { (length, 1) } else { (1, lines) };
    match places {
        None if lines * length == count as u64 => {
            for (line, values) in zip(0.., values.chunks(length.max(1) as usize)) {
                zip(0.., values)
                    .for_each(|(at, &value)| visit(line * line_step + at * step, value));
            }
        }
        Some((offsets, indices))
            if (offsets.len() as u64, indices.len()) == (lines + 1, count)
                && (offsets[0], offsets[lines as usize] as usize) == (0, count)
                && offsets.is_sorted()
                && indices.iter().all(|&at| (at as u64) < length) =>
        {
            for (line, ends) in zip(0.., offsets.windows(2)) {
                let entries = ends[0] as usize..ends[1] as usize;
                entries
                    .for_each(|at| visit(line * line_step + indices[at] as u64 * step, values[at]));
            }
        }
        _ => return Err(unsound()),
    }
    Ok(())
}

fn unsound() -> Error {
    Error::new(ErrorKind::Malformed, "the sizes, indices and values of the cell disagree")
}
