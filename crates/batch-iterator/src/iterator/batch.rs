//! What the iterator gives.

use feedline_columns::{Batch, Column};
use feedline_io::Result;

/// The rows of one training step.
///
/// Each column is cheap to clone, and stays valid and unchanged for as long as it is held, even
/// after the iterator is gone. Its memory is then used again, and wholly overwritten.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingBatch {
    pub(crate) features: Column,
    pub(crate) levels: Option<Column>,
    pub(crate) labels: Column,
    pub(crate) weights: Column,
    pub(crate) row_ids: Column,
    pub(crate) mask: Option<Column>,
    pub(crate) extra: Batch,
    pub(crate) epoch: u64,
}

impl TrainingBatch {
    /// The number of rows, with any padding.
    pub fn rows(&self) -> usize {
        self.row_ids.rows()
    }

    /// The epoch, counted from 0.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The features, as [`Dataset::features`](crate::Dataset::features) describes them.
    pub fn features(&self) -> &Column {
        &self.features
    }

    /// Under [`Form::Indexes`](crate::Form), an `i64` for each categorical column.
    pub fn levels(&self) -> Option<&Column> {
        self.levels.as_ref()
    }

    /// Whether the rows have labels.
    pub fn has_labels(&self) -> bool {
        self.labels.layout().width() != Some(0)
    }

    /// The labels, by default `f32`. If the rows [have none](Self::has_labels), the column holds no values.
    pub fn labels(&self) -> &Column {
        &self.labels
    }

    /// The `f32` weights, which are all 1 if the dataset has none, and 0 for padding.
    pub fn weights(&self) -> &Column {
        &self.weights
    }

    /// The `u64` place of each row in the source, counted from 0 over all rows, kept or not.
    pub fn row_ids(&self) -> &Column {
        &self.row_ids
    }

    /// Under [`LastBatch::Pad`](crate::LastBatch), a `bool` for each row that is false for padding.
    pub fn mask(&self) -> Option<&Column> {
        self.mask.as_ref()
    }

    /// The [extra columns](crate::DatasetOptions::extra_columns), and under
    /// [`Form::Indexes`](crate::Form) the indexes of each list of levels.
    pub fn extra(&self) -> &Batch {
        &self.extra
    }

    /// Marks all but the first `real` rows as padding.
    pub(super) fn mask_after(&mut self, real: usize) -> Result<()> {
        self.mask = Some(Column::scalars(Vec::from_iter((0..self.rows()).map(|row| row < real))));
        if real < self.rows() {
            let mut weights = self.weights.as_slice::<f32>()?.to_vec();
            weights[real..].fill(0.0);
            self.weights = Column::scalars(weights);
        }
        Ok(())
    }
}
