//! The wire readers and writers against prost, on generated messages.

use std::collections::BTreeMap;

use feedline_columns::{Column, Inference, Values};
use feedline_tfrecord::proto::{self, feature::Kind};
use feedline_tfrecord::{
    Context, Example, ExampleReadOptions, Feature, FeatureKind, FeatureSpec, MessageKind,
    ParseSpec, Parser, Reader, SequenceExample, Writer,
};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use prost::Message;

use crate::support::{framed, read_all, seeded};

/// Around the lengths at which keys are compared differently, and entries stop being short.
const KEYS: [&str; 7] = ["", "a", "seven_7", "eight_88", "eight_89", "größe", LONG_KEY];
const LONG_KEY: &str = "a/key/that/is/so/long/that/an/entry/of/a/few/values/needs/two/bytes/for/\
    its/length/while/an/entry/of/one/does/not";

fn feature_of(wanted: FeatureKind) -> impl Strategy<Value = proto::Feature> {
    let int = (any::<i64>(), 0..64).prop_map(|(bits, shift)| ((bits as u64) >> shift) as i64);
    let lengths = prop_oneof![4 => Just(1..2), 2 => Just(0..4), 1 => Just(20..40)];
    lengths
        .prop_flat_map(move |lengths| match wanted {
            FeatureKind::Int64 => vec(int.clone(), lengths)
                .prop_map(|value| Kind::Int64List(proto::Int64List { value }))
                .boxed(),
            FeatureKind::Float => vec(-1e9f32..1e9, lengths)
                .prop_map(|value| Kind::FloatList(proto::FloatList { value }))
                .boxed(),
            FeatureKind::Bytes => vec(vec(any::<u8>(), 0..12), lengths)
                .prop_map(|value| Kind::BytesList(proto::BytesList { value }))
                .boxed(),
        })
        .prop_flat_map(|kind| prop_oneof![9 => Just(Some(kind)), 1 => Just(None)])
        .prop_map(|kind| proto::Feature { kind })
}

fn any_kind() -> impl Strategy<Value = FeatureKind> {
    prop_oneof![Just(FeatureKind::Bytes), Just(FeatureKind::Float), Just(FeatureKind::Int64)]
}

/// One to three messages end to end, so that keys come in any order and repeat.
fn payload(kind: BoxedStrategy<FeatureKind>) -> impl Strategy<Value = Vec<u8>> {
    let key = || proptest::sample::select(&KEYS[..]).prop_map(String::from);
    let feature = || kind.clone().prop_flat_map(feature_of);
    let steps = vec(feature(), 0..3).prop_map(|feature| proto::FeatureList { feature });
    let context = btree_map(key(), feature(), 0..6).prop_map(|f| proto::Features { feature: f });
    let lists = btree_map(key(), steps, 0..3);
    let lists = lists.prop_map(|feature_list| proto::FeatureLists { feature_list });
    let message = (proptest::option::of(context), proptest::option::of(lists)).prop_map(
        |(context, feature_lists)| {
            proto::SequenceExample { context, feature_lists }.encode_to_vec()
        },
    );
    vec(message, 1..4).prop_map(|messages| messages.concat())
}

type Maps = (BTreeMap<String, Feature>, BTreeMap<String, Vec<Feature>>);

pub(crate) fn by_prost(payload: &[u8]) -> Maps {
    let message = SequenceExample::from(proto::SequenceExample::decode(payload).unwrap());
    (message.context().clone(), message.feature_lists().clone())
}

/// The values of a row, as a feature that has no kind if there are none.
fn row_of(column: &Column, row: usize) -> Feature {
    match column.values().slice(column.row_range(row)) {
        values if values.is_empty() || !column.is_valid(row) => Feature::NoKind,
        Values::I64(ints) => Feature::Int64(ints.to_vec()),
        Values::F32(floats) => Feature::Float(floats.to_vec()),
        values => Feature::Bytes(values.as_strings().unwrap().iter().map(Vec::from).collect()),
    }
}

fn unless_empty(feature: Option<&Feature>) -> Feature {
    match feature {
        Some(Feature::Bytes(values)) if values.is_empty() => Feature::NoKind,
        Some(Feature::Float(values)) if values.is_empty() => Feature::NoKind,
        Some(Feature::Int64(values)) if values.is_empty() => Feature::NoKind,
        other => other.cloned().unwrap_or_default(),
    }
}

fn steps_of(column: &Column, row: usize) -> Vec<Feature> {
    let [rows, steps] = column.offsets() else { panic!("not a list of lists") };
    let steps = Column::ragged(column.values().clone(), steps.clone()).unwrap();
    (rows[row]..rows[row + 1]).map(|step| row_of(&steps, step as usize)).collect()
}

fn ragged_spec(kind: FeatureKind) -> ParseSpec {
    KEYS.iter().fold(ParseSpec::new(), |spec, key| {
        spec.feature(*key, FeatureSpec::ragged(kind)).feature_list(*key, FeatureSpec::ragged(kind))
    })
}

fn batch_of_one_kind() -> impl Strategy<Value = (FeatureKind, Vec<Vec<u8>>)> {
    any_kind().prop_flat_map(|kind| (Just(kind), vec(payload(Just(kind).boxed()), 0..6)))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn owned_messages_agree(payload in payload(any_kind().boxed())) {
        let (message, expected) = (SequenceExample::decode(&payload)?, by_prost(&payload));
        prop_assert_eq!((message.context(), message.feature_lists()), (&expected.0, &expected.1));
        prop_assert_eq!(Example::decode(&payload)?.features().clone(), expected.0.clone());
        let mut encoded = Vec::new();
        message.encode(&mut encoded);
        prop_assert!(MessageKind::guess(&encoded).is_some());
        prop_assert_eq!(by_prost(&encoded), expected);
    }

    #[test]
    fn conversions_agree_with_decoding(payload in payload(any_kind().boxed())) {
        let (ours, theirs) = (SequenceExample::decode(&payload)?, proto::SequenceExample::decode(&*payload)?);
        prop_assert_eq!((&ours, &theirs), (&theirs.clone().into(), &ours.clone().into()));
        let (ours, theirs) = (Example::decode(&payload)?, proto::Example::decode(&*payload)?);
        prop_assert_eq!((&ours, &theirs), (&theirs.clone().into(), &ours.clone().into()));

        let mut writer = Writer::new(Vec::new());
        writer.write_message(&theirs)?;
        let file = writer.into_inner()?;
        prop_assert_eq!(Reader::new(&file[..]).messages().collect::<Result<Vec<proto::Example>, _>>()?, [theirs]);
    }

    #[test]
    fn parsing_by_spec_agrees((kind, payloads) in batch_of_one_kind()) {
        let batch = Parser::new(&ragged_spec(kind), &Context::new())?.parse(&payloads)?;
        let (features, lists) = batch.columns().split_at(KEYS.len());
        for (row, (context, expected)) in payloads.iter().map(|p| by_prost(p)).enumerate() {
            for (at, key) in KEYS.into_iter().enumerate() {
                prop_assert_eq!(row_of(&features[at], row), unless_empty(context.get(key)));
                let steps = expected.get(key).into_iter().flatten().map(Some).map(unless_empty);
                prop_assert_eq!(steps_of(&lists[at], row), Vec::from_iter(steps));
            }
        }
    }

    #[test]
    fn inference_drops_nothing((_, payloads) in batch_of_one_kind()) {
        let options = ExampleReadOptions::new().inference(Inference::All);
        let batch = read_all(framed(&payloads), &options)?;
        for (row, (context, lists)) in payloads.iter().map(|p| by_prost(p)).enumerate() {
            for (key, feature) in &context {
                let column = batch.column(key)?;
                prop_assert_eq!(column.is_valid(row), *feature != Feature::NoKind);
                prop_assert_eq!(row_of(column, row), unless_empty(Some(feature)));
            }
            for (key, steps) in &lists {
                let column = batch.column(&format!("{key}/list")).or(batch.column(key))?;
                let steps = steps.iter().map(Some).map(unless_empty);
                prop_assert_eq!(steps_of(column, row), Vec::from_iter(steps));
            }
        }
    }

    /// The shortcuts of checking and gathering against the plain walk of decoding.
    #[test]
    fn the_readers_agree_on_altered_messages(
        (kind, mut payloads) in batch_of_one_kind(),
        changes in vec((any::<prop::sample::Index>(), 0..32u8), 20),
    ) {
        let parser = Parser::new(&ragged_spec(kind), &Context::new())?;
        for payload in payloads.iter_mut().filter(|payload| !payload.is_empty()) {
            for (at, byte) in &changes {
                let at = at.index(payload.len());
                let kept = std::mem::replace(&mut payload[at], *byte);
                let decoded = SequenceExample::decode(payload);
                prop_assert_eq!(SequenceExample::check(payload).is_ok(), decoded.is_ok());
                if let (Ok(message), Ok(batch)) = (decoded, parser.parse([&payload])) {
                    for (key, column) in KEYS.into_iter().zip(batch.columns()) {
                        let expected = unless_empty(message.context().get(key));
                        // As text, since a change can make a NaN.
                        let found = row_of(column, 0);
                        prop_assert_eq!(format!("{found:?}"), format!("{expected:?}"));
                    }
                }
                payload[at] = kept;
            }
        }
    }
}
