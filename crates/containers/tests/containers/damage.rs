//! Every cut and a flip at every byte of each file of each container.

use std::io::Write;
use std::sync::Arc;

use feedline_containers::io::MemoryStore;
use feedline_containers::{ErrorKind, Location, Output};

use crate::{context, inflated, read, vector};

/// Each with its files, the last of which is damaged, and whether all of that file has a checksum.
const CASES: [(&str, &str, &[&str], bool); 10] = [
    ("webdataset", "webdataset/long_pax.tar", &[""], false),
    ("arrayrecord", "arrayrecord/snappy.array_record", &[""], true),
    ("mds", "mds/zstd", &["/index.json", "/shard.00000.mds.zstd"], true),
    ("mds", "mds/zstd", &["/shard.00000.mds.zstd", "/index.json"], false),
    ("mds", "mds/kinds", &["/index.json", "/shard.00000.mds"], false),
    ("megatron", "megatron/i32", &[".bin", ".idx"], false),
    ("megatron", "megatron/i32", &[".idx", ".bin"], false),
    (
        "tfds",
        "tfds/bad_short/1.0.0#train[:3]",
        &["/features.json", "/dataset_info.json", SHARD],
        true,
    ),
    (
        "tfds",
        "tfds/bad_short/1.0.0#train[:3]",
        &["/features.json", SHARD, "/dataset_info.json"],
        false,
    ),
    (
        "tfds",
        "tfds/bad_short/1.0.0#train[:3]",
        &["/dataset_info.json", SHARD, "/features.json"],
        false,
    ),
];
const SHARD: &str = "/bad_short-train.tfrecord-00000-of-00002";

#[test]
fn every_cut_is_an_error_and_so_is_every_change_under_a_checksum() {
    for (format, name, files, has_checksum) in CASES {
        let root = Location::new(Arc::new(MemoryStore::new()), name);
        let key = |suffix: &str| format!("{}{suffix}", name.split('#').next().unwrap());
        let put = |suffix: &str, bytes: &[u8]| {
            let mut output = Output::create(root.with_key(key(suffix)), &context()).unwrap();
            output.write_all(bytes).unwrap();
            output.finish().unwrap();
        };
        let stored = |suffix: &str| match format {
            "arrayrecord" => inflated(vector(&key(".stored"))),
            _ => std::fs::read(vector(&key(suffix))).unwrap(),
        };
        files.iter().for_each(|file| put(file, &stored(file)));
        let (damaged, expected) = (files[files.len() - 1], read(format, &root).unwrap());
        let sound = stored(damaged);
        // Long files and runs of padding are sampled.
        let is_tried = |at: &usize| {
            at.is_multiple_of(1021)
                || sound[*at] != 0 && at.is_multiple_of(1 + sound.len().min(9000) / 1500)
                || sound.len() < 1500
        };
        for at in (0..sound.len()).filter(is_tried) {
            let mut flipped = sound.clone();
            flipped[at] ^= 1 << (at % 8);
            for (bytes, is_noticed) in [(&sound[..at], true), (&flipped[..], has_checksum)] {
                put(damaged, bytes);
                match read(format, &root) {
                    Ok(found) => {
                        assert!(!is_noticed || found == expected, "{name}{damaged} at {at}")
                    }
                    Err(error) => assert!(
                        error.kind() != ErrorKind::Internal && error.position().file.is_some(),
                        "{name}{damaged} at {at}: {error:?}"
                    ),
                }
            }
        }
    }
}
