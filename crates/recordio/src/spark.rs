//! Spark's vectors and matrices as Records.

use feedline_columns::{SparkFeatures, cast_number};
use feedline_io::Result;
use feedline_io::records::Framing as _;

use crate::Framing;
use crate::record::{FEATURES, LABEL, USUAL_KEY};
use crate::tensor::put_entry;

const NO_WIDER_TYPE: &str = "these Records hold float32; accept that with `lossy=true`";

/// Writes rows in the bytes of sagemaker-spark's `df.write.format("sagemaker")`.
///
/// Doubles are [cast](crate::Column::cast) to floats. Unlike there, one whose whole part would
/// change is an error, and the keys of a large sparse matrix do not wrap at 2^31.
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
    keys: Vec<i64>,
    shape: Vec<i64>,
    lossy: bool,
    rows: u64,
    changed: u64,
}

impl SparkRowWriter {
    /// A writer that has seen no row.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the nearest float, as the original does, and [counts](Self::changed) the changes.
    #[must_use]
    pub fn lossy(mut self, lossy: bool) -> Self {
        self.lossy = lossy;
        self
    }

    /// Appends one framed Record to `out`, or nothing if it fails.
    ///
    /// `label` is `None` for data without a label column. A null in such a column is the caller's
    /// to refuse.
    pub fn append(
        &mut self,
        out: &mut Vec<u8>,
        features: SparkFeatures<'_>,
        label: Option<f64>,
    ) -> Result<()> {
        self.encode(out, features, label).map_err(|error| error.at_record(self.rows))?;
        self.rows += 1;
        Ok(())
    }

    /// How many values and labels [`lossy`](Self::lossy) has changed so far.
    pub fn changed(&self) -> u64 {
        self.changed
    }

    fn encode(
        &mut self,
        out: &mut Vec<u8>,
        features: SparkFeatures<'_>,
        label: Option<f64>,
    ) -> Result<()> {
        self.values.clear();
        self.keys.clear();
        self.shape.clear();
        if features.is_sparse() {
            features.push_indices(&mut self.keys)?;
            self.values.extend(features.values().iter().map(|&value| value as f32));
        } else {
            features.push_dense(&mut self.values, |value| value as f32)?;
        }
        if !matches!(features, SparkFeatures::DenseVector { .. }) {
            self.shape.extend(features.shape());
        }
        // Nearly all rows are settled here, by a loop that is vectorised.
        let is_large = |value: f32| value.abs() >= (1 << f32::MANTISSA_DIGITS) as f32;
        let has_large_label = label.is_some_and(|label| is_large(label as f32));
        if self.values.iter().fold(has_large_label, |any, &value| any | is_large(value)) {
            self.check_casts(features.values().iter().copied().chain(label))?;
        }
        Framing::new().encode(out, |out| {
            put_entry(out, (FEATURES, USUAL_KEY), &self.values, &self.keys, &self.shape);
            if let Some(label) = label {
                put_entry::<_, i64>(out, (LABEL, USUAL_KEY), &[label as f32], &[], &[]);
            }
        })
    }

    fn check_casts(&mut self, doubles: impl Iterator<Item = f64>) -> Result<()> {
        let mut changes = doubles.filter_map(|double| cast_number::<_, f32>(double).err());
        if self.lossy {
            self.changed += changes.count() as u64;
            return Ok(());
        }
        changes.next().map_or(Ok(()), |error| Err(error.with_hint(NO_WIDER_TYPE)))
    }
}

#[cfg(feature = "arrow-60")]
mod arrow {
    use std::io::Write;

    use feedline_columns::DataType;
    use feedline_columns::arrow_60::arrow_array::RecordBatch;
    use feedline_columns::arrow_60::{SparkColumn, after_rows, numbers};
    use feedline_io::{CHUNK_BYTES, Result};

    use super::{NO_WIDER_TYPE, SparkRowWriter};

    impl SparkRowWriter {
        /// Writes Spark's rows. Their first column holds vectors or matrices, and any second one
        /// labels of any numeric type. A null is an error, whose record counts all rows so far.
        pub fn write(&mut self, out: &mut impl Write, rows: &RecordBatch) -> Result<()> {
            let name = |column: usize| rows.schema_ref().field(column).name();
            let before = self.rows;
            let features = SparkColumn::new(rows.column(0))
                .map_err(|error| after_rows(before, error).in_column(name(0)))?;
            let labels = (rows.num_columns() > 1).then(|| self.labels(rows)).transpose();
            let labels = labels.map_err(|error| after_rows(before, error).in_column(name(1)))?;
            let mut bytes = Vec::new();
            for row in 0..rows.num_rows() {
                let label = labels.as_ref().map(|labels| labels[row].into());
                (features.require(row).and_then(|cell| self.append(&mut bytes, cell, label)))
                    .map_err(|error| error.at_record(self.rows).in_column(name(0)))?;
                if bytes.len() >= CHUNK_BYTES {
                    out.write_all(&bytes)?;
                    bytes.clear();
                }
            }
            Ok(out.write_all(&bytes)?)
        }

        fn labels(&mut self, rows: &RecordBatch) -> Result<Vec<f32>> {
            let labels = numbers(rows.column(1))?.cast_counting(DataType::F32, self.lossy);
            let (labels, changed) = labels.map_err(|error| error.with_hint(NO_WIDER_TYPE))?;
            self.changed += changed;
            Ok(labels.as_slice()?.to_vec())
        }
    }
}
