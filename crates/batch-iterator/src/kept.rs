//! Which rows are trained on.

use feedline_columns::{Column, DataType};
use feedline_io::{Error, ErrorKind, Result};

use crate::Counts;

/// What becomes of a row whose label is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissingLabel {
    /// Fail at the first one.
    #[default]
    Refuse,
    /// Leave it out, and count it.
    Skip,
    /// Keep it with the label NaN, as for scoring.
    Keep,
}

impl MissingLabel {
    /// Whether a row without a label is kept.
    pub(crate) fn keeps(self) -> Result<bool> {
        if self == Self::Refuse {
            let hint = "leave such rows out with `missing_label=skip`, or keep them as NaN with \
                        `missing_label=keep`";
            return Err(Error::new(ErrorKind::Value, "the label is missing").with_hint(hint));
        }
        Ok(self == Self::Keep)
    }
}

feedline_io::named!(MissingLabel, "rule for missing labels",
    Refuse => "refuse",
    Skip => "skip",
    Keep => "keep",
);

/// Fills the label's place in rows that have none, and is never given out. Saved states hold a
/// checksum of the stored rows, so it must stay as it is.
pub(crate) const LABEL_FILLER: f32 = -1.0;

/// Dense labels in another type, in which a NaN that it cannot hold is null. An error's record is
/// the row.
pub(crate) fn cast_labels(
    labels: &Column,
    data_type: DataType,
    lossy: bool,
    counts: &mut Counts,
) -> Result<Column> {
    let mut labels = labels.clone();
    if labels.data_type().is_float() && !data_type.is_float() {
        let doubles = labels.cast(DataType::F64)?;
        let values = doubles.values().as_slice::<f64>().unwrap_or_default();
        let has_nan = |row| values[doubles.row_range(row)].iter().any(|label| label.is_nan());
        let is_valid = (0..doubles.rows()).map(|row| doubles.is_valid(row) && !has_nan(row));
        labels = labels.with_validity(is_valid.collect());
    }
    let hint = "choose another `label_dtype=`, or accept that with `lossy=true`";
    let (labels, changed) =
        labels.cast_counting(data_type, lossy).map_err(|e| e.with_hint(hint))?;
    counts.changed_values += changed;
    Ok(labels)
}

/// The rows of one batch that are kept.
pub(crate) struct Kept {
    /// The labels, the weights, and then the rest.
    pub(crate) columns: Vec<Column>,
    /// Where each of them was in the batch.
    pub(crate) rows: Vec<usize>,
    pub(crate) counts: Counts,
}

impl Kept {
    /// Decides on each row, and starts the columns with the labels and weights of those kept.
    /// An error's record is the row.
    pub(crate) fn choose(
        labels: Column,
        weights: Option<&[f64]>,
        incomplete: Option<&[bool]>,
        missing_label: MissingLabel,
        mut counts: Counts,
    ) -> Result<Self> {
        let (values, width) = (labels.as_slice::<f32>()?, labels.layout().width().unwrap_or(1));
        let mut rows = Vec::with_capacity(labels.rows());
        counts.rows = labels.rows() as u64;
        for row in 0..labels.rows() {
            let unlabelled = values[row * width..][..width].iter().any(|label| label.is_nan());
            counts.missing_labels += u64::from(unlabelled);
            if weights.is_some_and(|weights| weights[row] == 0.0) {
                counts.zero_weight_rows += 1;
            } else if incomplete.is_some_and(|incomplete| incomplete[row]) {
                counts.incomplete_rows += 1;
            } else if !unlabelled || missing_label.keeps().map_err(|e| e.at_record(row as u64))? {
                rows.push(row);
            } else {
                counts.unlabelled_rows += 1;
            }
        }
        let weights: Vec<f32> = match weights {
            Some(weights) => weights.iter().map(|&weight| weight as f32).collect(),
            None => vec![1.0; labels.rows()],
        };
        let mut kept = Self { columns: Vec::new(), rows, counts };
        kept.push(labels);
        kept.push(Column::scalars(weights));
        Ok(kept)
    }

    /// Puts the labels of the batch, in another type, in the place of those that chose the rows.
    pub(crate) fn replace_labels(&mut self, labels: Column) {
        self.push(labels);
        self.columns.swap_remove(0);
    }

    /// Adds the kept rows of a column of the batch.
    pub(crate) fn push(&mut self, column: Column) {
        let is_whole = column.rows() == self.rows.len();
        self.columns.push(if is_whole { column } else { column.take(&self.rows) });
    }
}
