//! Where the fuzzer starts: the test vectors, and small files that the library writes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use feedline::convert::{DataFiles, FormatName, ReadOptions, Target, WriteOptions};
use feedline::io::records::{Framing, RecordReader};

use crate::{BORDER, context, file, scratch, tolerate};

pub type Seeds = Vec<Vec<u8>>;

pub const CRATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates");
const LARGEST: usize = 16 << 10;

/// Tables that between them have each layout, and that some format or other takes.
const TABLES: [(FormatName, &str); 5] = [
    (FormatName::CSV, "label,a,b\n1,0.5,3\n0,-2e9,4\n1,0,0\n"),
    (FormatName::CSV, "id,text,x\n1,\"a,\"\"b\"\"\nc\",\n2,größe,NaN\n,,1\n"),
    (FormatName::LIBSVM, "1 1:0.5 7:2\n0\n-1 3:1e-3 40:9\n"),
    (FormatName::LIBSVM, "1:2 qid:3 1:1 2:2\n0:1 qid:4 2:5\n"),
    (
        FormatName::JSONL,
        "{\"v\":[1,2],\"r\":[\"a\"],\"s\":[[1.5],[]],\"o\":{\"k\":true}}\n\
         {\"v\":[3,4],\"r\":[],\"s\":[[2,3]],\"o\":null}\n",
    ),
];

/// Writes each seed under a few choices of options, if `FEEDLINE_FUZZ_CORPUS` names a folder.
pub fn plant(seeds: impl FnOnce() -> Seeds) {
    let Some(corpus) = env::var_os("FEEDLINE_FUZZ_CORPUS").map(PathBuf::from) else { return };
    let mut seeds = seeds();
    seeds.retain(|seed| seed.len() <= LARGEST);
    assert!(!seeds.is_empty(), "the target has no seed");
    for seed in &seeds {
        let mut hasher = DefaultHasher::new();
        for round in 0..(300 / seeds.len()).clamp(4, 40) {
            seed.hash(&mut hasher);
            let choices = if round == 0 { 0 } else { hasher.finish() };
            let path = corpus.join(format!("seed-{:016x}", hasher.finish()));
            fs::write(path, [&choices.to_le_bytes()[..], seed].concat()).unwrap();
        }
    }
}

pub fn vector_path(krate: &str, path: &str) -> PathBuf {
    Path::new(CRATES).join(krate).join("tests/vectors").join(path)
}

pub fn vector(krate: &str, path: &str) -> Vec<u8> {
    fs::read(vector_path(krate, path)).unwrap()
}

/// A crate's vectors whose names end in one of these ways.
pub fn vectors(krate: &str, endings: &[&str]) -> Seeds {
    with_companions(krate, endings, &[])
}

/// As [`vectors`], each followed by the files whose names add these suffixes to its own.
pub fn with_companions(krate: &str, endings: &[&str], suffixes: &[&str]) -> Seeds {
    let (mut seeds, mut paths) = (Vec::new(), vec![vector_path(krate, "")]);
    while let Some(path) = paths.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
        } else if endings.iter().any(|ending| path.to_string_lossy().ends_with(ending)) {
            let read = |suffix| fs::read(path.with_added_extension(suffix)).unwrap_or_default();
            seeds.push([""].iter().chain(suffixes).map(read).collect::<Seeds>().join(BORDER));
        }
    }
    seeds
}

pub fn texts(texts: &[&str]) -> Seeds {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// The small tables that `format` takes, as the library writes them.
pub fn written(format: FormatName) -> Seeds {
    written_with(&WriteOptions::new().format(format))
}

pub fn written_with(options: &WriteOptions) -> Seeds {
    let (path, context) = (scratch("seed"), context());
    let write = |&(format, text): &(FormatName, &str)| {
        let reading = ReadOptions::new().format(format);
        let table = DataFiles::from_inputs(file(text.as_bytes()), &reading, &context).unwrap();
        tolerate(table.convert(Target::new(&path, options, &context).unwrap()))?;
        fs::read(&path).ok()
    };
    TABLES.iter().filter_map(write).collect()
}

/// The first payloads of each file, three to a seed.
pub fn payloads<F: Framing>(files: Seeds) -> Seeds {
    let mut seeds = Vec::new();
    for file in files {
        let mut reader = RecordReader::<F, _>::new(&file[..]);
        let payloads = std::iter::from_fn(|| Some(reader.read().ok()??.to_vec()));
        seeds.extend(Seeds::from_iter(payloads.take(24)).chunks(3).map(|run| run.join(BORDER)));
    }
    seeds
}
