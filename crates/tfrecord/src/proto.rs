//! TensorFlow's messages as prost generates them. [`Example`], [`SequenceExample`] and [`Feature`]
//! convert to and from ours of the same names with `into`, which moves the values.

use std::collections::BTreeMap;

use self::feature::Kind;
pub use self::generated::*;

#[allow(missing_docs, clippy::enum_variant_names)]
mod generated {
    include!("generated/tensorflow.rs");
}

impl From<crate::Example> for Example {
    fn from(example: crate::Example) -> Self {
        Self { features: example.features.map(|map| Features { feature: each(map, Into::into) }) }
    }
}

impl From<Example> for crate::Example {
    fn from(example: Example) -> Self {
        Self { features: example.features.map(|map| each(map.feature, Into::into)) }
    }
}

impl From<crate::SequenceExample> for SequenceExample {
    fn from(crate::SequenceExample { context, feature_lists }: crate::SequenceExample) -> Self {
        let list =
            |steps: Vec<_>| FeatureList { feature: steps.into_iter().map(Into::into).collect() };
        Self {
            context: context.map(|map| Features { feature: each(map, Into::into) }),
            feature_lists: feature_lists.map(|map| FeatureLists { feature_list: each(map, list) }),
        }
    }
}

impl From<SequenceExample> for crate::SequenceExample {
    fn from(SequenceExample { context, feature_lists }: SequenceExample) -> Self {
        let steps = |list: FeatureList| list.feature.into_iter().map(Into::into).collect();
        Self {
            context: context.map(|map| each(map.feature, Into::into)),
            feature_lists: feature_lists.map(|map| each(map.feature_list, steps)),
        }
    }
}

impl From<crate::Feature> for Feature {
    fn from(feature: crate::Feature) -> Self {
        let kind = match feature {
            crate::Feature::NoKind => None,
            crate::Feature::Bytes(value) => Some(Kind::BytesList(BytesList { value })),
            crate::Feature::Float(value) => Some(Kind::FloatList(FloatList { value })),
            crate::Feature::Int64(value) => Some(Kind::Int64List(Int64List { value })),
        };
        Self { kind }
    }
}

impl From<Feature> for crate::Feature {
    fn from(feature: Feature) -> Self {
        match feature.kind {
            None => Self::NoKind,
            Some(Kind::BytesList(list)) => Self::Bytes(list.value),
            Some(Kind::FloatList(list)) => Self::Float(list.value),
            Some(Kind::Int64List(list)) => Self::Int64(list.value),
        }
    }
}

fn each<A, B>(map: BTreeMap<String, A>, convert: impl Fn(A) -> B) -> BTreeMap<String, B> {
    map.into_iter().map(|(key, value)| (key, convert(value))).collect()
}
