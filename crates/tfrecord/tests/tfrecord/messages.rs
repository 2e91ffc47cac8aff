//! The owned messages, their JSON, and the guess.

use feedline_tfrecord::{
    Context, ErrorKind, Example, Feature, FeatureKind, FeatureSpec, MessageKind, ParseSpec, Parser,
    Result, SequenceExample,
};
use serde_json::Value;

use crate::support::{cases, example, ints, json_lines, records, rounded};

fn as_json(kind: &str, payload: &[u8]) -> Result<Value> {
    let text = match kind {
        "example" => Example::decode(payload)?.to_json(),
        _ => SequenceExample::decode(payload)?.to_json(),
    };
    Ok(rounded(&serde_json::from_str(&text).unwrap()))
}

fn encoded_again(kind: &str, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    match kind {
        "example" => Example::decode(payload).unwrap().encode(&mut out),
        _ => SequenceExample::decode(payload).unwrap().encode(&mut out),
    }
    out
}

fn wire_cases() -> impl Iterator<Item = (Value, Vec<u8>)> {
    json_lines("wire.jsonl").into_iter().zip(records("wire.tfrecord"))
}

#[test]
fn the_messages_of_tensorflow_give_its_json_and_size() {
    for case in cases().iter().filter(|case| case.kind != "raw") {
        for (payload, expected) in records(&case.file).iter().zip(&case.expected) {
            assert_eq!(as_json(&case.kind, payload).unwrap(), rounded(expected), "{}", case.file);
            // The order of the keys may differ, but nothing else.
            let again = encoded_again(&case.kind, payload);
            assert_eq!(again.len(), payload.len());
            assert_eq!(as_json(&case.kind, &again).unwrap(), rounded(expected));
        }
    }
}

#[test]
fn single_features_get_the_bytes_of_tensorflow() {
    for (key, feature, expected) in [
        ("a", ints([1]), "0a0c0a0a0a016112051a030a0101"),
        ("a", Feature::Float(vec![1.0]), "0a0f0a0d0a0161120812060a040000803f"),
        ("a", ints([]), "0a090a070a016112021a00"),
        ("a", Feature::NoKind, "0a070a050a01611200"),
        ("", Feature::NoKind, "0a060a040a001200"),
    ] {
        let hex: String = example([(key, feature)]).iter().map(|b| format!("{b:02x}")).collect();
        assert_eq!(hex, expected);
    }
}

#[test]
fn unusual_encodings_are_read_as_protobuf_reads_them() {
    for (case, payload) in wire_cases() {
        let (name, kind) = (&case["name"], case["kind"].as_str().unwrap());
        let (truth, found) = (&case["protobuf"], as_json(kind, &payload));
        let check = if kind == "example" { Example::check } else { SequenceExample::check };
        assert_eq!(check(&payload).is_ok(), found.is_ok(), "{name}");
        match truth.get("json") {
            _ if truth["unspecified"] == true => {}
            Some(expected) => assert_eq!(found.unwrap(), rounded(expected), "{name}"),
            None => assert_eq!(found.unwrap_err().kind(), ErrorKind::Malformed, "{name}"),
        }
    }
}

#[test]
fn batches_follow_protobuf_on_unusual_encodings_too() {
    for (case, payload) in wire_cases() {
        let (name, kind) = (&case["name"], case["kind"].as_str().unwrap());
        let ragged = FeatureSpec::ragged(case["dtype"].as_str().unwrap().parse().unwrap());
        let spec = match kind {
            "example" => ParseSpec::new().feature("a", ragged),
            _ => ParseSpec::new().feature_list("a", ragged),
        };
        let parser = Parser::new(&spec, &Context::new()).unwrap();
        let found = parser.parse([&payload, &payload]);
        if case["protobuf"].get("json").is_some() {
            let usual = encoded_again(kind, &payload);
            assert_eq!(found.unwrap(), parser.parse([&usual, &usual]).unwrap(), "{name}");
        } else if name != "bad_list_in_unrequested_feature" {
            assert_eq!(found.unwrap_err().position().record, Some(0), "{name}");
        }
    }
}

#[test]
fn a_cut_field_is_not_completed_by_the_next_part_of_its_list() {
    // Two Int64Lists in one Feature: `0a 02 01` lacks a byte, and `08` lacks its value.
    let payload = b"\x0a\x0f\x0a\x0d\x0a\x01a\x12\x08\x1a\x03\x0a\x02\x01\x1a\x01\x08";
    assert_eq!(Example::decode(payload).unwrap_err().kind(), ErrorKind::Malformed);
}

#[test]
fn deep_nesting_is_refused() {
    assert_eq!(Example::check(&[0x2b; 100_000]).unwrap_err().kind(), ErrorKind::Malformed);
}

#[test]
fn the_guess_is_strict() {
    let guess = |file| records(file).iter().map(|p| MessageKind::guess(p).unwrap()).max();
    assert_eq!(guess("example/values.tfrecord"), Some(MessageKind::Example));
    assert_eq!(guess("example/sequence.tfrecord"), Some(MessageKind::SequenceExample));
    let others: [&[u8]; 4] = [
        b"plain text",
        // A Variant: reference and alternate bases, an end, a contig and a start.
        b"\x32\x01A\x3a\x01T\x68\x02\x72\x04chr1\x80\x01\x01",
        // SageMaker Records: one with features, and one with a label alone.
        b"\x0a\x12\x0a\x06values\x12\x08\x12\x06\x0a\x04\x00\x00\x80\x3f",
        b"\x12\x12\x0a\x06values\x12\x08\x12\x06\x0a\x04\x00\x00\x80\x3f",
    ];
    for payload in others {
        assert_eq!(MessageKind::guess(payload), None, "{payload:?}");
    }
    for (case, payload) in wire_cases() {
        let name = case["name"].as_str().unwrap();
        let is_foreign = name.starts_with("unknown") || name == "features_with_varint_type";
        let replaces =
            ["duplicate_key", "same_key", "float_then_int"].iter().any(|it| name.contains(it));
        let is_refused = is_foreign || replaces || case["protobuf"].get("error").is_some();
        assert_eq!(MessageKind::guess(&payload).is_none(), is_refused, "{name}");
    }
}

#[test]
fn kinds_have_names() {
    for kind in [FeatureKind::Bytes, FeatureKind::Float, FeatureKind::Int64] {
        assert_eq!(kind.to_string().parse::<FeatureKind>().unwrap(), kind);
    }
    for name in ["sequence-example", "SequenceExample", "sequence_example"] {
        assert_eq!(name.parse::<MessageKind>().unwrap(), MessageKind::SequenceExample);
    }
    assert!("exampel".parse::<MessageKind>().unwrap_err().to_string().contains("did you mean"));
}
