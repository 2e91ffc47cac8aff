//! The options of fitting and of encoding.

use feedline_columns::{DataType, Field, Schema};
use feedline_io::Result;

use super::roles::Roles;

/// How a number is scaled. Sigma is the sample deviation; a divisor of 0 counts as 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transform {
    /// `x`
    None,
    /// `(x - mean) / sigma`
    Standardize,
    /// `(x - mean) / (max - min)`
    Normalize,
    /// `x - mean`
    Demean,
    /// `x / sigma`
    Descale,
}

feedline_io::named!(Transform, "transform",
    None => "none",
    Standardize => "standardize",
    Normalize => "normalize",
    Demean => "demean",
    Descale => "descale",
);

/// What becomes of a missing feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// A number becomes the mean. A level goes to the bucket, or lights nothing if there is none.
    #[default]
    Mean,
    /// A number becomes the mean, and a level the most frequent one.
    MeanMode,
    /// The row is left out.
    Skip,
}

feedline_io::named!(Missing, "rule for missing values",
    Mean => "mean",
    MeanMode => "mean-mode",
    Skip => "skip",
);

/// The form of encoded features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// `f32` rows: a one-hot block for each categorical column, then the numbers.
    #[default]
    Dense,
    /// The same as compressed sparse rows, without the zeros.
    Sparse,
    /// The numbers alone, and beside them an `i64` index for each categorical column, for
    /// embedding tables. A column of `L` levels gives `0..L`, and `L` for none of them.
    Indexes,
}

feedline_io::named!(Form, "form",
    Dense => "dense",
    Sparse => "sparse",
    Indexes => "indexes",
);

/// What an [`Encoder`](super::Encoder) learns, and from which columns.
#[derive(Clone, Debug)]
#[must_use]
pub struct FitOptions {
    pub(super) label: Option<String>,
    pub(super) weights: Option<String>,
    pub(super) ignore: Vec<String>,
    pub(super) categorical: Vec<String>,
    pub(super) na_values: Vec<String>,
    pub(super) transform: Transform,
    pub(super) label_transform: Transform,
    pub(super) missing: Missing,
    pub(super) drop_first_level: bool,
    pub(super) missing_bucket: bool,
    pub(super) weighted_stats: bool,
    pub(super) max_levels: usize,
    pub(super) min_frequency: u64,
}

impl FitOptions {
    /// Every column is a feature: text is one-hot with a bucket, and numbers are standardised.
    pub fn new() -> Self {
        Self {
            label: None,
            weights: None,
            ignore: Vec::new(),
            categorical: Vec::new(),
            na_values: Vec::new(),
            transform: Transform::Standardize,
            label_transform: Transform::None,
            missing: Missing::Mean,
            drop_first_level: false,
            missing_bucket: true,
            weighted_stats: false,
            max_levels: usize::MAX,
            min_frequency: 1,
        }
    }

    /// Names the label. If it is categorical it is encoded as the index of its class.
    pub fn label(mut self, column: impl Into<String>) -> Self {
        self.label = Some(column.into());
        self
    }

    /// Names the weights: numbers from 0 up. A row of weight 0 is not kept.
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.weights = Some(column.into());
        self
    }

    /// Names the columns that are no features, even if they are also named as categorical.
    pub fn ignore(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignore = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Names columns that are categorical although they hold numbers. The levels sort by value
    /// if the source gives numbers, and by their bytes if it gives text.
    pub fn categorical(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.categorical = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the texts that mean a missing value. They are saved with the encoder.
    pub fn na_values(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.na_values = texts.into_iter().map(Into::into).collect();
        self
    }

    /// Sets how numeric features are scaled. They are standardised by default.
    pub fn transform(mut self, transform: Transform) -> Self {
        self.transform = transform;
        self
    }

    /// Sets how a numeric label is scaled. It is left as it is by default.
    pub fn label_transform(mut self, transform: Transform) -> Self {
        self.label_transform = transform;
        self
    }

    /// Sets what becomes of a missing feature.
    pub fn missing(mut self, missing: Missing) -> Self {
        self.missing = missing;
        self
    }

    /// Gives the first level of each column no slot.
    pub fn drop_first_level(mut self, drop: bool) -> Self {
        self.drop_first_level = drop;
        self
    }

    /// Sets whether each column has a last slot for missing and unseen levels. It has by default.
    pub fn missing_bucket(mut self, bucket: bool) -> Self {
        self.missing_bucket = bucket;
        self
    }

    /// Scales by the weighted mean and deviation. Missing numbers still get the plain mean.
    pub fn weighted_stats(mut self, weighted: bool) -> Self {
        self.weighted_stats = weighted;
        self
    }

    /// Keeps only so many of each feature's most frequent levels. The others count as unseen.
    pub fn max_levels(mut self, levels: usize) -> Self {
        self.max_levels = levels;
        self
    }

    /// Keeps only a feature's levels that occur in so many rows. The others count as unseen.
    pub fn min_frequency(mut self, rows: u64) -> Self {
        self.min_frequency = rows;
        self
    }

    /// The columns of `schema`, typed as a text table should give them for fitting: `F64` if
    /// numeric, `Text` if categorical, so that `007` stays `007`, and `Text` if ignored, so that
    /// no cell of it can be at fault.
    pub fn input_schema(&self, schema: &Schema) -> Result<Schema> {
        let used = Roles::for_fitting(schema, self)?.columns(schema)?;
        Schema::new(schema.iter().map(|field| match used.index_of(&field.name) {
            Some(at) => used[at].clone(),
            None => Field::new(&field.name, DataType::Text, field.layout.clone()),
        }))
    }
}

impl Default for FitOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// How an [`Encoder`](super::Encoder) is applied.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EncodeOptions {
    pub(crate) form: Form,
    pub(crate) refuse_unseen: bool,
    pub(super) keep_weights: bool,
}

impl EncodeOptions {
    /// Dense rows, in which an unseen level is counted and is no error.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the form of the features.
    pub fn form(mut self, form: Form) -> Self {
        self.form = form;
        self
    }

    /// Makes a level or class that the encoder does not have an error.
    pub fn refuse_unseen(mut self, refuse: bool) -> Self {
        self.refuse_unseen = refuse;
        self
    }

    /// Gives an [`EncodedSource`](super::EncodedSource) a last column, `weight`.
    /// Training batches always have weights.
    pub fn keep_weights(mut self, wanted: bool) -> Self {
        self.keep_weights = wanted;
        self
    }
}
