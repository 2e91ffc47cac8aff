//! Spark's vectors and matrices, each just as it is stored.
//!
//! A column has one layout and one shape. Spark's rows each have their own, and the bytes of its
//! writers depend on that.

use crate::{Error, ErrorKind, Result};

/// A cell of Spark's `ml.linalg` types, in the fields and types of their SQL structs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SparkFeatures<'a> {
    /// A `DenseVector`.
    DenseVector {
        /// All elements.
        values: &'a [f64],
    },
    /// A `SparseVector`.
    SparseVector {
        /// The number of elements.
        size: i32,
        /// The position of each value.
        indices: &'a [i32],
        /// The stored elements.
        values: &'a [f64],
    },
    /// A `DenseMatrix`.
    DenseMatrix {
        /// `numRows`.
        rows: i32,
        /// `numCols`.
        columns: i32,
        /// All elements, by column, or by row if `transposed`.
        values: &'a [f64],
        /// `isTransposed`.
        transposed: bool,
    },
    /// A `SparseMatrix`: CSC, or CSR if `transposed`.
    SparseMatrix {
        /// `numRows`.
        rows: i32,
        /// `numCols`.
        columns: i32,
        /// `colPtrs`: where each column (or row) starts among the values, then their number.
        offsets: &'a [i32],
        /// `rowIndices`: the row (or column) of each value.
        indices: &'a [i32],
        /// The stored elements.
        values: &'a [f64],
        /// `isTransposed`.
        transposed: bool,
    },
}

impl<'a> SparkFeatures<'a> {
    /// The stored elements, in the order stored.
    #[inline]
    pub fn values(self) -> &'a [f64] {
        match self {
            Self::DenseVector { values }
            | Self::SparseVector { values, .. }
            | Self::DenseMatrix { values, .. }
            | Self::SparseMatrix { values, .. } => values,
        }
    }

    /// Whether the elements are stored with their indices.
    #[inline]
    pub fn is_sparse(self) -> bool {
        matches!(self, Self::SparseVector { .. } | Self::SparseMatrix { .. })
    }

    /// The size of a vector, or the rows and columns of a matrix.
    #[inline]
    pub fn shape(self) -> impl Iterator<Item = i64> + use<> {
        let (sizes, count) = match self {
            Self::DenseVector { values } => ([values.len() as i64, 0], 1),
            Self::SparseVector { size, .. } => ([size.into(), 0], 1),
            Self::DenseMatrix { rows, columns, .. } | Self::SparseMatrix { rows, columns, .. } => {
                ([rows.into(), columns.into()], 2)
            }
        };
        sizes.into_iter().take(count)
    }

    /// Appends the row-major index of each stored element, unless the fields disagree.
    #[inline]
    pub fn push_indices(self, out: &mut Vec<i64>) -> Result<()> {
        self.check()?;
        match self {
            Self::DenseVector { values } | Self::DenseMatrix { values, transposed: true, .. } => {
                out.extend(0..values.len() as i64);
            }
            Self::SparseVector { indices, .. } => out.extend(indices.iter().map(|&at| at as i64)),
            Self::DenseMatrix { rows, columns, values, .. } => {
                let (rows, columns) = (i64::from(rows), i64::from(columns));
                out.extend((0..values.len() as i64).map(|at| at % rows * columns + at / rows));
            }
            Self::SparseMatrix { columns, offsets, indices, transposed, .. } => {
                let width = i64::from(columns);
                let (line_step, index_step) = if transposed { (width, 1) } else { (1, width) };
                for (line, ends) in (0..).zip(offsets.windows(2)) {
                    let indices = indices[ends[0] as usize..ends[1] as usize].iter();
                    out.extend(indices.map(|&at| line * line_step + i64::from(at) * index_step));
                }
            }
        }
        Ok(())
    }

    /// Appends every element row by row, zeros included, unless the fields disagree. The caller
    /// has checked that the shape is within its limits.
    #[inline]
    pub fn push_dense<T: Copy>(self, out: &mut Vec<T>, convert: impl Fn(f64) -> T) -> Result<()> {
        self.check()?;
        match self {
            Self::DenseMatrix { rows, values, transposed: false, .. } if !values.is_empty() => {
                let row = |row| values[row..].iter().step_by(rows as usize);
                out.extend((0..rows as usize).flat_map(row).map(|&value| convert(value)));
            }
            Self::DenseVector { values } | Self::DenseMatrix { values, .. } => {
                out.extend(values.iter().map(|&value| convert(value)));
            }
            Self::SparseVector { values, .. } | Self::SparseMatrix { values, .. } => {
                let (start, mut indices) = (out.len(), Vec::new());
                self.push_indices(&mut indices)?;
                out.resize(start + self.shape().product::<i64>() as usize, convert(0.0));
                for (index, &value) in indices.into_iter().zip(values) {
                    out[start + index as usize] = convert(value);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn check(self) -> Result<()> {
        let count = self.values().len();
        if self.shape().any(|size| size < 0) {
            return Err(malformed("the size is null or negative".into()));
        }
        match self {
            Self::SparseVector { size, indices, .. } => check_indices(indices, size, count),
            Self::DenseMatrix { rows, columns, .. }
                if i64::from(rows) * i64::from(columns) != count as i64 =>
            {
                Err(malformed(format!("{count} values do not make a {rows} by {columns} matrix")))
            }
            Self::SparseMatrix { rows, columns, offsets, indices, transposed, .. } => {
                let (lines, length) = if transposed { (rows, columns) } else { (columns, rows) };
                check_indices(indices, length, count)?;
                check_offsets(offsets, lines as usize, count)
            }
            _ => Ok(()),
        }
    }
}

#[cold]
fn malformed(message: String) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

fn check_indices(indices: &[i32], size: i32, count: usize) -> Result<()> {
    if indices.len() != count {
        return Err(malformed(format!("there are {} indices for {count} values", indices.len())));
    }
    match indices.iter().map(|&index| index as u32).max() {
        Some(index) if index >= size as u32 => {
            Err(malformed(format!("index {} is outside the size {size}", index as i32)))
        }
        _ => Ok(()),
    }
}

fn check_offsets(offsets: &[i32], lines: usize, count: usize) -> Result<()> {
    let has_ends =
        offsets.len() == lines + 1 && (offsets[0], offsets[lines] as usize) == (0, count);
    if has_ends && offsets.is_sorted() {
        return Ok(());
    }
    Err(malformed(format!("expected {} offsets that rise from 0 to {count}", lines + 1)))
}
