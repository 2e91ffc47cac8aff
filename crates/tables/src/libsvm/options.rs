//! What a caller may say about reading and writing.

use feedline_columns::shared_options::{COLUMNS, DUPLICATES, INFERENCE, SALVAGE, SKIP_LINES};
use feedline_columns::{Duplicates, FeatureOptions, Inference};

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

feedline_io::options! {
    /// How to read LIBSVM.
    pub struct LibsvmReadOptions {
        /// Gives only these of `features`, `label`, `weight` and `qid`, in this order.
        columns: Option<Vec<String>> => COLUMNS,
        /// How much is read to learn whether there are weights and query ids. It matters only when
        /// the width and the base are known, since finding those reads everything.
        inference: Inference => INFERENCE,
        /// The index of the first feature. By default it is 1, unless a file has an index 0.
        index_base: Option<IndexBase> => usual("INDEX"),
        /// The number of features. By default the largest index gives it.
        width: Option<usize> => rare("N"),
        /// The lines have no label, so a first 1:0.5 is a feature and not a label with its weight.
        unlabelled: bool => rare(""),
        /// The lines start with label:weight, even if each could also start with a feature.
        weighted: bool => rare(""),
        /// What an index that a line repeats means. By default it is an error.
        duplicates: Option<Duplicates> => DUPLICATES,
        /// The lines of each input that stand above the data.
        skip_lines: u64 => SKIP_LINES,
        /// Reads a matrix, as SystemDS writes one beside a `.mtd`: the label is the last element of
        /// `features`, and the [`width`](Self::width) counts it.
        matrix: bool,
        /// Drops lines that cannot be read, with a note for each, instead of failing.
        salvage: bool => SALVAGE,
    }
}

feedline_io::options! {
    /// How to write LIBSVM. By default the column `label` is the label, and beside a vector called
    /// `features` the columns `weight` and `qid` take those parts.
    pub struct LibsvmWriteOptions {
        /// Which columns are the features and the label.
        features: FeatureOptions,
        /// The index of the first feature.
        index_base: IndexBase => rare("INDEX").named("output_index_base"),
        /// The column that is written as label:weight.
        weights: Option<String> => rare("COLUMN"),
        /// The column of integers that is written as qid:N.
        qid: Option<String> => rare("COLUMN"),
        /// Gives each row the label 0 if there is no label column, as for rows to be predicted.
        zero_labels: bool => rare(""),
    }
}
