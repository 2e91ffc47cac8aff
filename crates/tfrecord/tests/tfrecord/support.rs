//! Vectors, and inputs in memory.

use std::fs;
use std::path::{Path, PathBuf};

use feedline_columns::{Batch, Source, Values};
use feedline_io::{Context, Input, Result};
use feedline_tfrecord::{Example, ExampleReadOptions, ExampleSource, Feature, Reader, Writer};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub(crate) fn vector(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors").join(name)
}

pub(crate) fn json_lines(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(vector(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn records(name: &str) -> Vec<Vec<u8>> {
    Reader::open(vector(name)).unwrap().map(Result::unwrap).collect()
}

pub(crate) fn framed(payloads: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    payloads.into_iter().for_each(|payload| writer.write(payload.as_ref()).unwrap());
    writer.into_inner().unwrap()
}

pub(crate) fn input(bytes: impl Into<Vec<u8>>) -> Input {
    Input::from_read_at("memory", bytes.into()).unwrap()
}

pub(crate) fn example<const N: usize>(features: [(&str, Feature); N]) -> Vec<u8> {
    // Joined Examples are one Example, and this keeps the keys in the order given.
    let mut payload = Vec::new();
    features.into_iter().for_each(|feature| Example::from_iter([feature]).encode(&mut payload));
    payload
}

pub(crate) fn ints<const N: usize>(values: [i64; N]) -> Feature {
    Feature::Int64(values.into())
}

pub(crate) fn text(strings: &[&str]) -> Values {
    Values::Text(strings.iter().collect())
}

pub(crate) fn read_all(file: impl Into<Vec<u8>>, options: &ExampleReadOptions) -> Result<Batch> {
    let context = Context::new();
    ExampleSource::open(input(file), options, &context)?.read_all(&context)
}

/// JSON whose floats are the bits of the nearest `f32`, so that they compare as the format's do.
pub(crate) fn rounded(json: &Value) -> Value {
    match json {
        Value::Number(number) if number.is_f64() => {
            format!("{:#x}", (number.as_f64().unwrap() as f32).to_bits()).into()
        }
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(members) => members.iter().map(|(k, v)| (k.clone(), rounded(v))).collect(),
        other => other.clone(),
    }
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A line of `cases.tsv`.
pub(crate) struct Case {
    pub(crate) file: String,
    pub(crate) compression: String,
    pub(crate) kind: String,
    pub(crate) expected: Vec<Value>,
    pub(crate) verdict: String,
    pub(crate) offset: u64,
}

pub(crate) fn cases() -> Vec<Case> {
    let table = fs::read_to_string(vector("cases.tsv")).unwrap();
    let header: Vec<_> = table.lines().next().unwrap().split('\t').collect();
    let case = |line: &str| {
        let cell = |name| line.split('\t').nth(header.iter().position(|h| *h == name)?);
        Some(Case {
            file: cell("file")?.into(),
            compression: cell("compression")?.into(),
            kind: cell("kind")?.into(),
            expected: json_lines(cell("expected")?),
            verdict: cell("verdict")?.into(),
            offset: cell("offset")?.parse().ok()?,
        })
    };
    table.lines().skip(1).map(|line| case(line).unwrap()).collect()
}
