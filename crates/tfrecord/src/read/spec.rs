//! TensorFlow's feature specs.

use feedline_columns::{DataType, Values};

use crate::{Feature, FeatureKind, MessageKind, Partition};

/// How to parse one feature: the counterpart of `tf.io.FixedLenFeature` and its siblings.
///
/// Values are never converted, so a list of another kind is an error under every spec. A setter
/// that does not suit the spec is an error when a [`Parser`](crate::Parser) is made.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct FeatureSpec {
    pub(super) kind: FeatureKind,
    pub(super) form: SpecForm,
    pub(super) shape: Vec<usize>,
    pub(super) default: Option<Feature>,
    pub(super) allows_missing: bool,
    pub(super) value_key: Option<String>,
    pub(super) index_keys: Vec<String>,
    pub(super) partitions: Vec<Partition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SpecForm {
    Fixed,
    FixedSequence,
    VarLen,
    Ragged,
    Sparse,
}

impl FeatureSpec {
    fn new(kind: FeatureKind, form: SpecForm, shape: &[usize]) -> Self {
        Self {
            kind,
            form,
            shape: shape.into(),
            default: None,
            allows_missing: false,
            value_key: None,
            index_keys: Vec::new(),
            partitions: Vec::new(),
        }
    }

    /// `FixedLenFeature`: exactly the values of this shape, as a dense column.
    pub fn fixed(kind: FeatureKind, shape: &[usize]) -> Self {
        Self::new(kind, SpecForm::Fixed, shape)
    }

    /// `FixedLenSequenceFeature`: any number of steps of this shape. The column is ragged, and its
    /// [`Tensor`](crate::Tensor) is padded.
    pub fn fixed_sequence(kind: FeatureKind, shape: &[usize]) -> Self {
        Self::new(kind, SpecForm::FixedSequence, shape)
    }

    /// `VarLenFeature`: any number of values. The column is ragged, and its tensor is sparse.
    pub fn var_len(kind: FeatureKind) -> Self {
        Self::new(kind, SpecForm::VarLen, &[])
    }

    /// `RaggedFeature`: any number of values, as a ragged column.
    pub fn ragged(kind: FeatureKind) -> Self {
        Self::new(kind, SpecForm::Ragged, &[])
    }

    /// `SparseFeature`: values, with an index key and a size for each dimension, as a sparse column
    /// whose rows are sorted. Unlike in TensorFlow, an index outside its size is an error.
    pub fn sparse(
        kind: FeatureKind,
        value_key: impl Into<String>,
        dimensions: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Self {
        let dimensions = dimensions.into_iter().map(|(key, size)| (key.into(), size));
        let (index_keys, shape): (_, Vec<_>) = dimensions.unzip();
        Self { index_keys, ..Self::new(kind, SpecForm::Sparse, &shape) }.value_key(value_key)
    }

    /// For [`fixed`](Self::fixed), all the values that stand in for an absent feature. For
    /// [`fixed_sequence`](Self::fixed_sequence), the one value that pads.
    pub fn default_value(mut self, values: Feature) -> Self {
        self.default = Some(values);
        self
    }

    /// For [`fixed_sequence`](Self::fixed_sequence): whether an absent key has no steps, instead of
    /// being an error. As in TensorFlow, it must be set unless the spec is a feature list's.
    pub fn allow_missing(mut self, allow: bool) -> Self {
        self.allows_missing = allow;
        self
    }

    /// Reads the values from this key, instead of the one that names the column.
    pub fn value_key(mut self, key: impl Into<String>) -> Self {
        self.value_key = Some(key.into());
        self
    }

    /// For [`ragged`](Self::ragged): adds a dimension, inside those added before.
    pub fn partition(mut self, partition: Partition) -> Self {
        self.partitions.push(partition);
        self
    }

    pub(super) fn data_type(&self) -> DataType {
        match self.kind {
            FeatureKind::Bytes => DataType::Bytes,
            FeatureKind::Float => DataType::F32,
            FeatureKind::Int64 => DataType::I64,
        }
    }

    pub(super) fn default_values(&self) -> Option<Values> {
        match self.default.as_ref()? {
            Feature::NoKind => None,
            Feature::Bytes(strings) => Some(Values::Bytes(strings.iter().collect())),
            Feature::Float(floats) => Some(floats.clone().into()),
            Feature::Int64(ints) => Some(ints.clone().into()),
        }
    }
}

/// The features to parse. Other keys are ignored.
///
/// Each feature becomes a column, in the order given, and then each feature list. A list that has
/// the name of a feature becomes the column `NAME/list`.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct ParseSpec {
    pub(super) message: MessageKind,
    pub(super) features: Vec<(String, FeatureSpec)>,
    pub(super) feature_lists: Vec<(String, FeatureSpec)>,
}

impl ParseSpec {
    /// No features yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a feature of an Example, or of a SequenceExample's context.
    pub fn feature(mut self, name: impl Into<String>, spec: FeatureSpec) -> Self {
        self.features.push((name.into(), spec));
        self
    }

    /// Adds a feature list, which makes the records SequenceExamples.
    pub fn feature_list(mut self, name: impl Into<String>, spec: FeatureSpec) -> Self {
        self.feature_lists.push((name.into(), spec));
        self
    }

    /// Asks for the rules of `parse_sequence_example` even without a feature list. There, a fixed
    /// feature that has no kind is an error instead of taking its default.
    pub fn message(mut self, message: MessageKind) -> Self {
        self.message = message;
        self
    }

    /// The specs in the order of their columns, and whether each is a feature list's.
    pub(super) fn columns(&self) -> impl Iterator<Item = (&str, &FeatureSpec, bool)> {
        let features = self.features.iter().map(|(name, spec)| (&**name, spec, false));
        features.chain(self.feature_lists.iter().map(|(name, spec)| (&**name, spec, true)))
    }
}
