//! Files and records for the tests.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use feedline_io::Decompressor;
use feedline_tfrecord::Writer;
use feedline_variant_merge::{
    Context, Header, Input, InputSet, MergeOptions, Result, Value, Variant, VariantCall, merge,
};
use proptest::test_runner::{Config, RngSeed};

pub(crate) fn vector(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors").join(path)
}

pub(crate) fn context() -> Context {
    Context::new().with_sync(false)
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

pub(crate) fn inputs(name: impl AsRef<Path>) -> InputSet {
    InputSet::resolve(name).unwrap()
}

pub(crate) fn header(path: impl AsRef<Path>) -> Header {
    Header::read(&Input::from_path(path).unwrap(), &context()).unwrap()
}

pub(crate) fn inflated(path: impl AsRef<Path>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Decompressor::new(fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

pub(crate) fn text(path: impl AsRef<Path>) -> String {
    String::from_utf8(inflated(path)).unwrap()
}

pub(crate) fn record_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with('#')).collect()
}

pub(crate) fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn json(variant: &Variant) -> serde_json::Value {
    serde_json::from_str(&variant.to_json()).unwrap()
}

pub(crate) fn file_names(folder: impl AsRef<Path>) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(Result::unwrap).map(name).collect();
    names.sort();
    names
}

pub(crate) fn memory(name: &str, bytes: impl Into<Vec<u8>>) -> Input {
    Input::from_read_at(name, bytes.into()).unwrap()
}

/// A VCF of these lines, in which spaces stand for tabs. The header gets its first and last line.
pub(crate) fn vcf(declarations: &str, samples: &str, lines: &str) -> String {
    let columns = format!(
        "#CHROM POS ID REF ALT QUAL FILTER INFO{}",
        if samples.is_empty() { "" } else { " FORMAT " }
    );
    format!("##fileformat=VCFv4.2\n{declarations}{columns}{samples}\n{lines}").replace(' ', "\t")
}

/// The stored bytes of a merge into a file of this name.
pub(crate) fn merged(
    inputs: impl IntoIterator<Item = Input>,
    name: &str,
    options: &MergeOptions,
) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    merge(InputSet::from_iter(inputs), folder.path().join(name), options, &context())?;
    Ok(fs::read(folder.path().join(name))?)
}

pub(crate) fn merged_text(
    inputs: impl IntoIterator<Item = Input>,
    name: &str,
    options: &MergeOptions,
) -> Result<String> {
    merged(inputs, name, options).map(|bytes| String::from_utf8(bytes).unwrap())
}

pub(crate) fn encoded(variant: &Variant) -> Vec<u8> {
    let mut payload = Vec::new();
    variant.encode(&mut payload);
    payload
}

pub(crate) fn framed<'a>(variants: impl IntoIterator<Item = &'a Variant>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    variants.into_iter().for_each(|variant| writer.write(&encoded(variant)).unwrap());
    writer.into_inner().unwrap()
}

pub(crate) fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A reference block of the sample `S`, on a reference that is all `A`.
pub(crate) fn block(contig: &str, start: i64, end: i64) -> Variant {
    let mut call = VariantCall::default();
    (call.call_set_name, call.genotype) = ("S".into(), vec![0, 0]);
    call.genotype_likelihood = vec![0.0, -1.5, -20.0];
    call.info.insert("GQ".into(), vec![Value::Int((start % 50) as i32)]);
    let mut variant = Variant::default();
    (variant.reference_name, variant.start, variant.end) = (contig.into(), start, end);
    (variant.reference_bases, variant.alternate_bases) = ("A".into(), vec!["<*>".into()]);
    variant.calls.push(call);
    variant
}

pub(crate) fn call(contig: &str, start: i64, end: i64) -> Variant {
    let mut variant = block(contig, start, end);
    variant.reference_bases = "A".repeat((end - start) as usize);
    variant.alternate_bases = vec!["C".into()];
    variant
}
