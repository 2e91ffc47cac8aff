//! What a caller may say about reading and writing.

use feedline_columns::{FeatureOptions, Inference};

/// The index of the first feature. Its text form is `0` or `1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IndexBase {
    /// As XGBoost and scikit-learn write.
    Zero = 0,
    /// As LIBSVM and Spark write.
    #[default]
    One = 1,
}

feedline_io::named!(IndexBase, "index base", Zero => "0" | "zero", One => "1" | "one");

/// How to read LIBSVM.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LibsvmReadOptions {
    pub(super) columns: Option<Vec<String>>,
    pub(super) inference: Inference,
    pub(super) index_base: Option<IndexBase>,
    pub(super) width: Option<usize>,
    pub(super) unlabelled: bool,
    pub(super) matrix: bool,
    pub(super) salvage: bool,
}

impl LibsvmReadOptions {
    /// All columns, with the width and the index base found from the data.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives only these of `features`, `label`, `weight` and `qid`, in this order.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets how much is read to learn whether there are weights and query ids. It matters only
    /// when the width and the base are known, since finding those reads everything.
    pub fn inference(mut self, inference: Inference) -> Self {
        self.inference = inference;
        self
    }

    /// Sets the index of the first feature. By default it is 1, unless a file has an index 0.
    pub fn index_base(mut self, base: IndexBase) -> Self {
        self.index_base = Some(base);
        self
    }

    /// Sets the number of features. By default the largest index gives it.
    pub fn width(mut self, width: usize) -> Self {
        self.width = Some(width);
        self
    }

    /// Says that lines have no label, so that a first `1:0.5` is a feature and not a label with
    /// its weight.
    pub fn unlabelled(mut self, unlabelled: bool) -> Self {
        self.unlabelled = unlabelled;
        self
    }

    /// Reads a matrix, as SystemDS writes one beside a `.mtd`: the label is the last element of
    /// `features`, and the [`width`](Self::width) counts it.
    pub fn matrix(mut self, matrix: bool) -> Self {
        self.matrix = matrix;
        self
    }

    /// Drops lines that cannot be read, with a note for each, instead of failing.
    pub fn salvage(mut self, salvage: bool) -> Self {
        self.salvage = salvage;
        self
    }
}

/// How to write LIBSVM.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LibsvmWriteOptions {
    pub(super) features: FeatureOptions,
    pub(super) index_base: IndexBase,
    pub(super) weight: Option<String>,
    pub(super) qid: Option<String>,
}

impl LibsvmWriteOptions {
    /// Indexes from 1, and the column `label` as the label. Beside a vector called `features`,
    /// the columns `weight` and `qid` take those parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which columns are the features and the label.
    pub fn features(mut self, features: FeatureOptions) -> Self {
        self.features = features;
        self
    }

    /// Sets the index of the first feature.
    pub fn index_base(mut self, base: IndexBase) -> Self {
        self.index_base = base;
        self
    }

    /// Names the column that is written as `label:weight`.
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.weight = Some(column.into());
        self
    }

    /// Names the column of integers that is written as `qid:N`.
    pub fn qid(mut self, column: impl Into<String>) -> Self {
        self.qid = Some(column.into());
        self
    }
}
