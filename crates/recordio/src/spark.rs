//! Spark's vectors and matrices as Records.

use feedline_io::records::Framing as _;
use feedline_io::{Error, ErrorKind, Result};

use crate::Framing;
use crate::record::{FEATURES, LABEL, USUAL_KEY};
use crate::tensor::put_entry;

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

/// Writes rows in the bytes of sagemaker-spark's `df.write.format("sagemaker")`.
///
/// Doubles are rounded to floats. One that is too large becomes infinite, as there, and is
/// [counted](Self::overflows). Unlike there, the keys of a large sparse matrix do not wrap at 2^31.
///
/// ```
/// use feedline_recordio::{SparkFeatures, SparkRowWriter};
///
/// let (mut writer, mut file) = (SparkRowWriter::new(), Vec::new());
/// writer.append(&mut file, SparkFeatures::DenseVector { values: &[1.0, 2.0] }, Some(1.0))?;
/// assert_eq!(file.len(), 52);
/// # Ok::<(), feedline_recordio::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SparkRowWriter {
    values: Vec<f32>,
    keys: Vec<u64>,
    shape: Vec<u64>,
    rows: u64,
    overflows: u64,
}

impl SparkRowWriter {
    /// A writer that has seen no row.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends one framed Record to `out`, or nothing if the cell's fields disagree.
    ///
    /// `label` is `None` for data without a label column. A null in such a column is the caller's
    /// to refuse.
    pub fn append(
        &mut self,
        out: &mut Vec<u8>,
        features: SparkFeatures<'_>,
        label: Option<f64>,
    ) -> Result<()> {
        let row = self.rows;
        let doubles = self.lay_out(features).map_err(|error| error.at_record(row))?;
        let frame = Framing::new().encode(out, |out| {
            put_entry(out, (FEATURES, USUAL_KEY), &self.values, &self.keys, &self.shape);
            if let Some(label) = label {
                put_entry::<_, u64>(out, (LABEL, USUAL_KEY), &[label as f32], &[], &[]);
            }
        });
        frame.map_err(|error| error.at_record(row))?;
        let overflows = |value: f64| value.is_finite() && (value as f32).is_infinite();
        if self.values.iter().fold(false, |any, value| any | value.is_infinite()) {
            self.overflows += doubles.iter().filter(|&&value| overflows(value)).count() as u64;
        }
        self.overflows += u64::from(label.is_some_and(overflows));
        self.rows += 1;
        Ok(())
    }

    /// How many finite values and labels were written as infinite so far.
    pub fn overflows(&self) -> u64 {
        self.overflows
    }

    /// Fills the three lists of the tensor, and gives the values as they came.
    fn lay_out<'a>(&mut self, features: SparkFeatures<'a>) -> Result<&'a [f64]> {
        self.values.clear();
        self.keys.clear();
        self.shape.clear();
        let values = match features {
            SparkFeatures::DenseVector { values } => values,
            SparkFeatures::SparseVector { size, indices, values } => {
                self.shape.push(dimension(size)?);
                check_indices(indices, size, values.len())?;
                self.keys.extend(indices.iter().map(|&index| index as u64));
                values
            }
            SparkFeatures::DenseMatrix { rows, columns, values, transposed } => {
                self.shape.extend([dimension(rows)?, dimension(columns)?]);
                if self.shape[0] * self.shape[1] != values.len() as u64 {
                    let count = values.len();
                    return Err(invalid(format!("{count} values are not {rows} x {columns}")));
                }
                if !transposed && !values.is_empty() {
                    let row = |row| values[row..].iter().step_by(rows as usize);
                    self.values.extend((0..rows as usize).flat_map(row).map(|&value| value as f32));
                    return Ok(values);
                }
                values
            }
            SparkFeatures::SparseMatrix { rows, columns, offsets, indices, values, transposed } => {
                self.shape.extend([dimension(rows)?, dimension(columns)?]);
                let (lines, length) = if transposed { (rows, columns) } else { (columns, rows) };
                check_indices(indices, length, values.len())?;
                check_offsets(offsets, lines, values.len())?;
                let width = columns as u64;
                let (line_step, index_step) = if transposed { (width, 1) } else { (1, width) };
                for (line, ends) in (0..).zip(offsets.windows(2)) {
                    let indices = indices[ends[0] as usize..ends[1] as usize].iter();
                    self.keys.extend(indices.map(|&at| line * line_step + at as u64 * index_step));
                }
                values
            }
        };
        self.values.extend(values.iter().map(|&value| value as f32));
        Ok(values)
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

fn dimension(size: i32) -> Result<u64> {
    u64::try_from(size).map_err(|_| invalid(format!("a size is negative: {size}")))
}

fn check_indices(indices: &[i32], size: i32, values: usize) -> Result<()> {
    if indices.len() != values {
        return Err(invalid(format!("there are {} indices for {values} values", indices.len())));
    }
    match indices.iter().map(|&index| index as u32).max() {
        Some(index) if index >= size as u32 => {
            Err(invalid(format!("index {} is outside a size of {size}", index as i32)))
        }
        _ => Ok(()),
    }
}

fn check_offsets(offsets: &[i32], lines: i32, values: usize) -> Result<()> {
    let count = lines as usize + 1;
    let spans_values = offsets.first() == Some(&0) && offsets[offsets.len() - 1] as usize == values;
    match offsets.len() == count && spans_values && offsets.is_sorted() {
        true => Ok(()),
        false => Err(invalid(format!("expected {count} offsets that rise from 0 to {values}"))),
    }
}
