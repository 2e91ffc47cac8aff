//! The options of the sources and the sink.

use feedline_columns::{DataType, FeatureOptions, Inference};

use crate::Multipart;

/// How a [`RecordSource`](crate::RecordSource) reads.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RecordReadOptions {
    pub(super) columns: Option<Vec<String>>,
    pub(super) inference: Inference,
    pub(super) salvage: bool,
    pub(super) multipart: Multipart,
    pub(super) random_access: bool,
}

impl RecordReadOptions {
    /// All columns, inferred from a sample. Damage is an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// Decodes only these columns, in this order.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets how much is read to find the schema.
    pub fn inference(mut self, inference: Inference) -> Self {
        self.inference = inference;
        self
    }

    /// Skips damage, and notes on the context what was dropped.
    pub fn salvage(mut self, salvage: bool) -> Self {
        self.salvage = salvage;
        self
    }

    /// Sets how the parts of a record are joined.
    pub fn multipart(mut self, multipart: Multipart) -> Self {
        self.multipart = multipart;
        self
    }

    /// Finds every record on opening, at eight bytes of memory each, so that the source knows its
    /// rows and can take any. The inputs must be uncompressed files.
    pub fn random_access(mut self, random_access: bool) -> Self {
        self.random_access = random_access;
        self
    }
}

/// How an [`ImageSource`](crate::ImageSource) reads.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ImageReadOptions(pub(super) RecordReadOptions);

impl ImageReadOptions {
    /// All columns, inferred from a sample. Damage is an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`RecordReadOptions::columns`].
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.columns(names))
    }

    /// As [`RecordReadOptions::inference`].
    pub fn inference(self, inference: Inference) -> Self {
        Self(self.0.inference(inference))
    }

    /// As [`RecordReadOptions::salvage`].
    pub fn salvage(self, salvage: bool) -> Self {
        Self(self.0.salvage(salvage))
    }

    /// As [`RecordReadOptions::multipart`].
    pub fn multipart(self, multipart: Multipart) -> Self {
        Self(self.0.multipart(multipart))
    }

    /// As [`RecordReadOptions::random_access`].
    pub fn random_access(self, random_access: bool) -> Self {
        Self(self.0.random_access(random_access))
    }
}

/// How a [`RecordSink`](crate::RecordSink) writes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RecordWriteOptions {
    pub(super) features: FeatureOptions,
    pub(super) label_type: Option<DataType>,
    pub(super) extras: bool,
}

impl RecordWriteOptions {
    /// A column called `label` is the label, and all others form the features, both in `float32`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the label, the features, and their type: `F32`, `F64` or `I32`.
    pub fn features(mut self, features: FeatureOptions) -> Self {
        self.features = features;
        self
    }

    /// Sets the type of the label: `F32`, `F64` or `I32`.
    pub fn label_type(mut self, data_type: DataType) -> Self {
        self.label_type = Some(data_type);
        self
    }

    /// Puts each column that has one of [`RecordSource`](crate::RecordSource)'s names back in its
    /// place in the Record, instead of among the features.
    ///
    /// Such a column keeps its type unless another is set, and a null in it is an absent entry.
    pub fn extras(mut self, extras: bool) -> Self {
        self.extras = extras;
        self
    }
}
