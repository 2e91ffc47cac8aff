//! Finding and comparing test data. `conformance.rs` uses some of it too.

use std::fs;
use std::path::{Path, PathBuf};

use feedline_columns::{Batch, Sink, Source};
use feedline_io::{Output, ShardWriter, Split};
use feedline_recordio::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value as Parsed;
use sha2::{Digest, Sha256};

pub(crate) const MAGIC: [u8; 4] = [0x0A, 0x23, 0xD7, 0xCE];

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn vector(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors").join(name)
}

/// The names of the undamaged vectors that end in `suffix`, without it.
pub(crate) fn stems(suffix: &str) -> Vec<String> {
    let names = fs::read_dir(vector("")).unwrap().map(|entry| entry.unwrap().file_name());
    let stem = |name: std::ffi::OsString| Some(name.to_str()?.strip_suffix(suffix)?.to_owned());
    let mut stems: Vec<String> = names.filter_map(stem).collect();
    assert!(!stems.is_empty());
    stems.sort();
    stems
}

pub(crate) fn bytes(name: &str) -> Vec<u8> {
    fs::read(vector(name)).unwrap()
}

pub(crate) fn input(name: &str) -> Input {
    Input::from_path(vector(name)).unwrap()
}

pub(crate) fn in_memory(bytes: impl Into<Vec<u8>>) -> Input {
    Input::from_read_at("memory", bytes.into()).unwrap()
}

pub(crate) fn lines(path: impl AsRef<Path>) -> Vec<Parsed> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub(crate) fn payloads(file: &[u8]) -> Vec<Vec<u8>> {
    Reader::new(file).collect::<Result<_>>().unwrap()
}

pub(crate) fn framed(payloads: &[Vec<u8>], framing: Framing) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).with_framing(framing);
    payloads.iter().for_each(|payload| writer.write(payload).unwrap());
    writer.into_inner().unwrap()
}

pub(crate) fn encoded(record: &Record) -> Vec<u8> {
    let mut payload = Vec::new();
    record.encode(&mut payload);
    payload
}

pub(crate) fn file_of(records: &[Record]) -> Vec<u8> {
    framed(&records.iter().map(encoded).collect::<Vec<_>>(), Framing::new())
}

pub(crate) fn records(file: &[u8]) -> Vec<Record> {
    payloads(file).iter().map(|payload| Record::decode(payload).unwrap()).collect()
}

pub(crate) fn read_with(file: &[u8], options: &RecordReadOptions) -> Result<Batch> {
    let context = Context::new();
    RecordSource::open(in_memory(file), options, &context)?.read_all(&context)
}

pub(crate) fn read(file: &[u8]) -> Result<Batch> {
    read_with(file, &RecordReadOptions::new())
}

pub(crate) fn write_with(
    source: &dyn Source,
    options: &RecordWriteOptions,
    context: &Context,
) -> Result<Vec<u8>> {
    let (folder, context) = (tempfile::tempdir()?, &context.clone().with_sync(false));
    let path = folder.path().join("out.pbr");
    let writer = ShardWriter::single(Output::create(&path, context)?, context);
    let mut sink = RecordSink::new(writer, source.schema(), options, context)?;
    sink.write_all(source.scan(&Split::ALL, context)?, context)?;
    sink.finish()?;
    Ok(fs::read(path)?)
}

/// Compares the JSON that `write` gives with `expected`, floats as floats and doubles as doubles.
pub(crate) fn assert_json(text: &str, expected: &Parsed) {
    fn exact(value: &Parsed, is_double: bool) -> Parsed {
        match value {
            Parsed::Number(n) if is_double => format!("{:?}", n.as_f64().unwrap()).into(),
            Parsed::Number(n) if n.is_f64() => format!("{:?}", n.as_f64().unwrap() as f32).into(),
            Parsed::Array(items) => items.iter().map(|item| exact(item, is_double)).collect(),
            Parsed::Object(members) => (members.iter())
                .map(|(key, value)| (key, exact(value, is_double || key == "float64_tensor")))
                .collect(),
            other => other.clone(),
        }
    }
    assert_eq!(exact(&serde_json::from_str(text).unwrap(), false), exact(expected, false));
}
