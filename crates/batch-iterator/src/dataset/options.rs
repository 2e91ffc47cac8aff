//! The options of a dataset.

use std::path::PathBuf;

use feedline_columns::FeatureOptions;

use crate::{EncodeOptions, Encoder, MissingLabel};

/// What a [`Dataset`](super::Dataset) takes from its source, and where it keeps that.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DatasetOptions {
    pub(super) encoder: Option<Encoder>,
    pub(super) encoding: EncodeOptions,
    pub(super) features: Option<FeatureOptions>,
    pub(super) weights: Option<String>,
    pub(super) extra_columns: Vec<String>,
    pub(super) missing_label: MissingLabel,
    pub(super) cache: Option<PathBuf>,
    pub(super) in_place: bool,
}

impl DatasetOptions {
    /// No encoder: a column `label` is the label, and the others are laid side by side as `f32`
    /// features. Beside a column `features`, `weight` is the weights and `qid` is left out.
    ///
    /// Rows are held in memory up to the budget of the context, and
    /// beyond it in a temporary file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Encodes the rows. The encoder then says which columns are features, label and weights.
    pub fn encoder(mut self, encoder: &Encoder) -> Self {
        self.encoder = Some(encoder.clone());
        self
    }

    /// Sets how the encoder is applied.
    pub fn encoding(mut self, options: EncodeOptions) -> Self {
        self.encoding = options;
        self
    }

    /// Without an encoder, chooses the label, the features and their type.
    pub fn features(mut self, options: FeatureOptions) -> Self {
        self.features = Some(options);
        self
    }

    /// Without an encoder, names the weights: numbers from 0 up. A row of weight 0 is not kept.
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.weights = Some(column.into());
        self
    }

    /// Carries columns of any type into each batch as they are: images, token lists, query ids.
    /// Without an encoder they are then no features.
    pub fn extra_columns(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.extra_columns = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Sets what becomes of a row with no label. It is left out by default.
    pub fn missing_label(mut self, rule: MissingLabel) -> Self {
        self.missing_label = rule;
        self
    }

    /// Keeps the rows in this file, for later runs and for other ranks. It is built again when
    /// the source, the encoder or these options have changed.
    pub fn cache(mut self, path: impl Into<PathBuf>) -> Self {
        self.cache = Some(path.into());
        self
    }

    /// Keeps only the ids of the rows, and reads each batch from the source, which must have
    /// random access. This saves a copy of large arrays and of indexed files.
    pub fn in_place(mut self, in_place: bool) -> Self {
        self.in_place = in_place;
        self
    }
}
