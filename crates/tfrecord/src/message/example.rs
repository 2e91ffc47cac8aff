//! The messages as owned values.

use std::collections::BTreeMap;

use feedline_io::{Result, wire};

use super::walk::{Visitor, each_item, walk};
use crate::{Feature, MessageKind};

/// A map that a message may leave out, which protobuf tells apart from an empty one.
pub(crate) type Map<T> = Option<BTreeMap<String, T>>;

/// A `tf.train.Example`: features by key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    pub(crate) features: Map<Feature>,
}

impl Example {
    /// An Example with no features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a payload. Unknown fields are skipped, so a SequenceExample gives its context.
    pub fn decode(payload: &[u8]) -> Result<Self> {
        decode(payload, MessageKind::Example).map(|message| Self { features: message.context })
    }

    /// Fails exactly where [`decode`](Self::decode) would, but builds nothing.
    pub fn check(payload: &[u8]) -> Result<()> {
        MessageKind::Example.check(payload)
    }

    /// Appends the message, with its keys in byte order.
    pub fn encode(&self, out: &mut Vec<u8>) {
        put_map(out, 1, &self.features, |out, feature| feature.encode(out, 2));
    }

    /// The features.
    pub fn features(&self) -> &BTreeMap<String, Feature> {
        self.features.as_ref().unwrap_or(const { &BTreeMap::new() })
    }

    /// The features, to change them.
    pub fn features_mut(&mut self) -> &mut BTreeMap<String, Feature> {
        self.features.get_or_insert_default()
    }
}

impl<K: Into<String>> FromIterator<(K, Feature)> for Example {
    fn from_iter<I: IntoIterator<Item = (K, Feature)>>(features: I) -> Self {
        let features = features.into_iter().map(|(key, feature)| (key.into(), feature));
        Self { features: Some(features.collect()) }
    }
}

/// A `tf.train.SequenceExample`: a context of features, and lists with a feature for each step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SequenceExample {
    pub(crate) context: Map<Feature>,
    pub(crate) feature_lists: Map<Vec<Feature>>,
}

impl SequenceExample {
    /// A SequenceExample with no context and no lists.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a payload. Unknown fields are skipped. An Example is all context.
    pub fn decode(payload: &[u8]) -> Result<Self> {
        decode(payload, MessageKind::SequenceExample)
    }

    /// Fails exactly where [`decode`](Self::decode) would, but builds nothing.
    pub fn check(payload: &[u8]) -> Result<()> {
        MessageKind::SequenceExample.check(payload)
    }

    /// Appends the message, with its keys in byte order.
    pub fn encode(&self, out: &mut Vec<u8>) {
        put_map(out, 1, &self.context, |out, feature| feature.encode(out, 2));
        put_map(out, 2, &self.feature_lists, |out, steps| {
            wire::put_message(out, 2, |out| steps.iter().for_each(|step| step.encode(out, 1)));
        });
    }

    /// The features that hold for the whole sequence.
    pub fn context(&self) -> &BTreeMap<String, Feature> {
        self.context.as_ref().unwrap_or(const { &BTreeMap::new() })
    }

    /// The context, to change it.
    pub fn context_mut(&mut self) -> &mut BTreeMap<String, Feature> {
        self.context.get_or_insert_default()
    }

    /// The steps of each list.
    pub fn feature_lists(&self) -> &BTreeMap<String, Vec<Feature>> {
        self.feature_lists.as_ref().unwrap_or(const { &BTreeMap::new() })
    }

    /// The lists, to change them.
    pub fn feature_lists_mut(&mut self) -> &mut BTreeMap<String, Vec<Feature>> {
        self.feature_lists.get_or_insert_default()
    }
}

struct Building(SequenceExample);

impl Visitor for Building {
    fn feature(&mut self, key: &[u8], feature: &[u8]) -> Result<()> {
        self.0.context_mut().insert(wire::read_str(key)?.into(), Feature::decode(feature)?);
        Ok(())
    }

    fn feature_list(&mut self, key: &[u8], steps: &[u8]) -> Result<()> {
        let mut list = Vec::new();
        each_item(steps, |step| Feature::decode(step).map(|feature| list.push(feature)))?;
        self.0.feature_lists_mut().insert(wire::read_str(key)?.into(), list);
        Ok(())
    }
}

fn decode(payload: &[u8], kind: MessageKind) -> Result<SequenceExample> {
    let mut building = Building(SequenceExample::new());
    let outline = walk(payload, kind, &mut building)?;
    let SequenceExample { context, feature_lists } = building.0;
    Ok(SequenceExample {
        context: outline.has_features.then(|| context.unwrap_or_default()),
        feature_lists: outline.has_feature_lists.then(|| feature_lists.unwrap_or_default()),
    })
}

fn put_map<T>(out: &mut Vec<u8>, number: u32, map: &Map<T>, put_value: impl Fn(&mut Vec<u8>, &T)) {
    let Some(map) = map else { return };
    wire::put_message(out, number, |out| {
        for (key, value) in map {
            wire::put_message(out, 1, |out| {
                wire::put_bytes(out, 1, key.as_bytes());
                put_value(out, value);
            });
        }
    });
}
