//! Parsing by a spec, against what TensorFlow gives.

use base64::prelude::{BASE64_STANDARD, Engine};
use feedline_columns::Values;
use feedline_io::Limit;
use feedline_tfrecord::FeatureKind::{Float, Int64};
use feedline_tfrecord::{
    Context, ErrorKind, ExampleReadOptions, Feature, FeatureSpec, MessageKind, ParseSpec, Parser,
    Partition, Result, SequenceExample, Tensor,
};
use serde_json::{Value, json};

use crate::support::{example, framed, ints, json_lines, read_all, records, rounded};

fn flat(json: &Value) -> Vec<&Value> {
    json.as_array().map_or(vec![json], |items| items.iter().flat_map(flat).collect())
}

fn default_of(dtype: &str, json: &Value) -> Feature {
    let values = flat(json).into_iter();
    let int = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok()).unwrap();
    let bytes = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
    match dtype {
        "int64" => Feature::Int64(values.map(int).collect()),
        "float" => Feature::Float(values.map(|value| value.as_f64().unwrap() as f32).collect()),
        _ => Feature::Bytes(values.map(bytes).collect()),
    }
}

fn feature_spec(json: &Value) -> FeatureSpec {
    let text = |key: &str| json[key].as_str().unwrap();
    let size = |json: &Value| json.as_u64().unwrap() as usize;
    let (kind, shape) = (text("dtype").parse().unwrap(), || flat(&json["shape"]).into_iter());
    let mut spec = match text("type") {
        "fixed" => FeatureSpec::fixed(kind, &Vec::from_iter(shape().map(size))),
        "fixed_sequence" => FeatureSpec::fixed_sequence(kind, &Vec::from_iter(shape().map(size)))
            .allow_missing(json["allow_missing"] != false),
        "varlen" => FeatureSpec::var_len(kind),
        "ragged" => FeatureSpec::ragged(kind),
        _ => FeatureSpec::sparse(kind, "", [(text("index_key"), size(&json["size"]))]),
    };
    if let Some(key) = json["value_key"].as_str() {
        spec = spec.value_key(key);
    }
    if let Some(default) = json.get("default") {
        spec = spec.default_value(default_of(text("dtype"), default));
    }
    json["partitions"].as_array().into_iter().flatten().fold(spec, |spec, partition| {
        spec.partition(match partition["row_lengths"].as_str() {
            Some(key) => Partition::RowLengths(key.into()),
            None => Partition::UniformRowLength(size(&partition["uniform_row_length"])),
        })
    })
}

fn members(json: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json.as_object().into_iter().flatten()
}

fn spec_of(case: &Value) -> ParseSpec {
    let message = case.get("sequence_spec").map(|_| MessageKind::SequenceExample);
    let spec = ParseSpec::new().message(message.unwrap_or_default());
    let spec = members(&case["spec"]).fold(spec, |s, (key, f)| s.feature(key, feature_spec(f)));
    members(&case["sequence_spec"]).fold(spec, |s, (key, f)| s.feature_list(key, feature_spec(f)))
}

fn values_json(values: &Values) -> Value {
    match values {
        Values::I64(ints) => ints.iter().map(i64::to_string).collect(),
        Values::F32(floats) => floats.iter().copied().collect(),
        other => other.as_strings().unwrap().iter().map(|s| BASE64_STANDARD.encode(s)).collect(),
    }
}

fn tensor_json(tensor: &Tensor) -> Value {
    match tensor {
        Tensor::Dense { values, shape, .. } => {
            json!({"shape": shape, "values": values_json(values)})
        }
        Tensor::Sparse { values, indices, dense_shape, .. } => {
            let indices = Vec::from_iter(indices.chunks(dense_shape.len()));
            json!({"dense_shape": dense_shape, "indices": indices, "values": values_json(values)})
        }
        Tensor::Ragged { values, row_splits, inner_shape, .. } => {
            let splits = Vec::from_iter(row_splits.iter().map(|splits| &splits[..]));
            let mut json = json!({"row_splits": splits, "values": values_json(values)});
            if !inner_shape.is_empty() {
                json["inner_shape"] = json!(inner_shape);
            }
            json
        }
        other => panic!("{other:?}"),
    }
}

fn tensors(spec: &ParseSpec, payloads: &[Vec<u8>]) -> Result<Vec<Tensor>> {
    let parser = Parser::new(spec, &Context::new())?;
    let batch = parser.parse(payloads);
    let streamed = read_all(framed(payloads), &ExampleReadOptions::new().spec(spec.clone()));
    assert_eq!(streamed.as_ref().ok(), batch.as_ref().ok());
    if let (Err(streamed), Err(error)) = (&streamed, &batch) {
        let (place, row) = (streamed.position(), error.position().record.unwrap());
        let offset = framed(&payloads[..row as usize]).len() as u64;
        assert_eq!((place.record, place.offset), (Some(row), Some(offset)));
        assert!(place.file.is_some() && place.column.is_some(), "{streamed}");
    }
    parser.tensors(&batch?)
}

fn result_json(case: &Value, tensors: &[Tensor]) -> Value {
    let mut result = json!({"context": {}, "sequence": {}, "lengths": {}});
    let mut tensors = tensors.iter();
    for ((name, _), tensor) in members(&case["spec"]).zip(&mut tensors) {
        result["context"][name] = tensor_json(tensor);
    }
    for ((name, _), tensor) in members(&case["sequence_spec"]).zip(tensors) {
        result["sequence"][name] = tensor_json(tensor);
        if let Tensor::Dense { lengths, .. } = tensor {
            result["lengths"][name] = json!(lengths);
        }
    }
    if case.get("sequence_spec").is_some() { result } else { result["context"].take() }
}

#[test]
fn every_case_gives_the_result_or_the_error_of_tensorflow() {
    for case in json_lines("parse.jsonl") {
        let (name, row) =
            (&case["name"], |end: usize| case["rows"][end].as_u64().unwrap() as usize);
        let payloads = &records(case["file"].as_str().unwrap())[row(0)..row(1)];
        let found = tensors(&spec_of(&case), payloads);
        // TensorFlow lets an index past the size through.
        match case.get("result").filter(|_| name != "sparse_feature_index_past_size") {
            Some(expected) => {
                let found = result_json(&case, &found.unwrap());
                assert_eq!(rounded(&found), rounded(expected), "{name}");
            }
            None => {
                let kind = found.expect_err(name.as_str().unwrap()).kind();
                assert!(matches!(kind, ErrorKind::Schema | ErrorKind::Usage), "{name}");
            }
        }
    }
}

fn one_tensor(spec: FeatureSpec, payloads: &[Vec<u8>]) -> Result<Value> {
    Ok(tensor_json(&tensors(&ParseSpec::new().feature("v", spec), payloads)?[0]))
}

type Keyed = fn(String) -> Partition;

#[test]
fn each_partition_divides_the_values() {
    let cases: [(Keyed, Feature, Feature); 5] = [
        (Partition::RowLengths, ints([1, 0, 2]), ints([4, -1])),
        (Partition::RowSplits, ints([0, 1, 1, 3]), ints([1, 3])),
        (Partition::RowStarts, ints([0, 1, 1]), ints([0, 4])),
        (Partition::RowLimits, ints([1, 1, 3]), ints([1, 2])),
        (Partition::ValueRowIds, ints([0, 2, 2]), ints([1, 0, 1])),
    ];
    for (partition, right, wrong) in cases {
        let spec = FeatureSpec::ragged(Int64).partition(partition("p".into()));
        let record = |divider| example([("v", ints([7, 8, 9])), ("p", divider)]);
        let found = one_tensor(spec.clone(), &[record(right.clone()), vec![], record(right)]);
        assert_eq!(found.unwrap()["row_splits"], json!([[0, 3, 3, 6], [0, 1, 1, 3, 4, 4, 6]]));
        for wrong in [wrong, ints([]), ints([i64::MIN, i64::MAX, i64::MIN])] {
            let error = one_tensor(spec.clone(), &[vec![], record(wrong)]).unwrap_err();
            assert_eq!((error.kind(), error.position().record), (ErrorKind::Schema, Some(1)));
        }
    }
}

#[test]
fn only_the_last_uniform_partitions_are_the_inner_shape() {
    let spec = FeatureSpec::ragged(Int64)
        .partition(Partition::UniformRowLength(2))
        .partition(Partition::RowLengths("p".into()))
        .partition(Partition::UniformRowLength(1))
        .partition(Partition::UniformRowLength(2));
    let record = example([("v", ints([1, 2, 3, 4, 5, 6])), ("p", ints([1, 2]))]);
    let found = one_tensor(spec, &[record]).unwrap();
    assert_eq!(found["row_splits"], json!([[0, 1], [0, 2], [0, 1, 3]]));
    assert_eq!(found["inner_shape"], json!([1, 2]));
}

#[test]
fn the_steps_of_a_list_can_be_partitioned() {
    let record = |lengths| {
        let (mut message, mut payload) = (SequenceExample::new(), Vec::new());
        message.feature_lists_mut().insert("v".into(), vec![ints([1, 2, 3]), ints([4])]);
        message.feature_lists_mut().insert("p".into(), lengths);
        message.encode(&mut payload);
        payload
    };
    let ragged = FeatureSpec::ragged(Int64).partition(Partition::RowLengths("p".into()));
    let spec = ParseSpec::new().feature_list("v", ragged);
    let found = tensors(&spec, &[record(vec![ints([2, 1]), ints([1])])]).unwrap();
    assert_eq!(tensor_json(&found[0])["row_splits"], json!([[0, 2], [0, 2, 3], [0, 2, 3, 4]]));
    assert!(tensors(&spec, &[record(vec![ints([2, 1])])]).is_err());
}

#[test]
fn a_sparse_feature_has_any_number_of_dimensions() {
    let spec = FeatureSpec::sparse(Int64, "w", [("i", 2), ("j", 3)]);
    let record = |j| example([("w", ints([5, 6])), ("i", ints([1, 0])), ("j", j)]);
    let expected = json!({
        "dense_shape": [2, 2, 3], "indices": [[1, 0, 2], [1, 1, 0]], "values": ["6", "5"],
    });
    assert_eq!(one_tensor(spec.clone(), &[vec![], record(ints([0, 2]))]).unwrap(), expected);
    for wrong in [ints([0, 3]), ints([-1, 0]), ints([0])] {
        assert_eq!(
            one_tensor(spec.clone(), &[record(wrong)]).unwrap_err().kind(),
            ErrorKind::Schema
        );
    }
}

#[test]
fn a_spec_that_makes_no_sense_is_refused() {
    let one = |spec| ParseSpec::new().feature("v", spec);
    for spec in [
        one(FeatureSpec::fixed(Float, &[]).default_value(ints([1]))),
        one(FeatureSpec::fixed(Int64, &[usize::MAX, 2])),
        one(FeatureSpec::var_len(Int64).default_value(ints([1]))),
        one(FeatureSpec::var_len(Int64).partition(Partition::UniformRowLength(1))),
        one(FeatureSpec::ragged(Int64).partition(Partition::UniformRowLength(0))),
        one(FeatureSpec::ragged(Int64)).feature("w", FeatureSpec::ragged(Float).value_key("v")),
        ParseSpec::new().feature_list("v", FeatureSpec::fixed(Int64, &[])),
    ] {
        assert_eq!(Parser::new(&spec, &Context::new()).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn memory_that_no_record_backs_is_limited() {
    let spec = FeatureSpec::ragged(Int64).partition(Partition::ValueRowIds("p".into()));
    let record = example([("v", ints([1])), ("p", ints([1 << 62]))]);
    assert_eq!(one_tensor(spec, &[record]).unwrap_err().kind(), ErrorKind::Limit);

    let padded = FeatureSpec::fixed_sequence(Int64, &[]).allow_missing(true);
    let context = Context::new().with_limit(Limit::Cells, 5);
    let parser = Parser::new(&ParseSpec::new().feature("v", padded), &context).unwrap();
    let batch = parser.parse([example([("v", ints([1, 2, 3]))]), vec![]]).unwrap();
    assert_eq!(parser.tensors(&batch).unwrap_err().kind(), ErrorKind::Limit);
}
