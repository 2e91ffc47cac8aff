//! Every format in a store that is not the file system.

use std::collections::BTreeMap;
use std::path::Path;

use feedline_convert::{DataFiles, ErrorKind, ReadOptions, Result, Target, WriteOptions, verify};
use feedline_io::{Location, MemoryStore};

use crate::{Folder, context};

const TABLE: &str = "a,label\n1.5,0\n0,2\n3,4\n5,0\n";

fn open(name: Location) -> Result<DataFiles> {
    DataFiles::open([name], &ReadOptions::new(), &context())
}

fn convert(from: Location, to: Location, options: &WriteOptions) -> Result<u64> {
    open(from)?.convert(Target::new(to, options, &context())?)
}

fn cat(name: Location) -> String {
    let mut lines = Vec::new();
    open(name).unwrap().cat(None, &mut lines).unwrap();
    String::from_utf8(lines).unwrap()
}

fn faults(name: Location) -> Vec<String> {
    let mut faults = Vec::new();
    let report = |verdict: feedline_convert::Verdict| faults.extend(verdict.outcome.err());
    verify([name], &ReadOptions::new(), &context(), report).unwrap();
    faults.iter().map(ToString::to_string).collect()
}

fn files_in(folder: &Path, prefix: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        match std::fs::read(entry.path()) {
            Ok(bytes) => drop(files.insert(name, bytes)),
            Err(_) => files.extend(files_in(&entry.path(), &format!("{name}/"))),
        }
    }
    files
}

#[test]
fn every_format_gives_the_same_files_and_rows_in_memory_as_on_disk() {
    let (folder, store) = (Folder::new(), MemoryStore::new());
    store.insert("in.csv", TABLE);
    folder.file("in.csv", TABLE);
    let places = |name: &str| [store.at(name), folder.path(name).into()];
    for format in crate::table_formats() {
        // Each replaces the one before: a file, shards or parts, fewer of them, and a file again.
        for shards in [None, Some(3), Some(2), None] {
            let shards = shards.filter(|_| format.name() != "mtx");
            let options = WriteOptions::new().format(format);
            let options = shards.into_iter().fold(options, WriteOptions::shards);
            let name = format!("out-{format}");
            let rows = places(&name).map(|to| {
                assert_eq!(convert(store.at("in.csv"), to.clone(), &options).unwrap(), 4, "{to}");
                let set = shards.filter(|_| !to.is_folder().unwrap());
                let name = set.map_or(to.clone(), |shards| to.with_suffix(&format!("@{shards}")));
                let data = DataFiles::open([name], &ReadOptions::new().format(format), &context());
                let mut lines = Vec::new();
                data.unwrap().cat(None, &mut lines).unwrap();
                lines
            });
            assert!(rows[0] == rows[1] && !rows[0].is_empty(), "{format} in {shards:?}");
        }
    }
    // A `.mtd` tells the time.
    let timeless = |mut files: BTreeMap<String, Vec<u8>>| {
        files
            .iter_mut()
            .filter(|(name, _)| name.ends_with(".mtd"))
            .for_each(|(_, mtd)| mtd.clear());
        files
    };
    assert!(store.files().contains_key("out-binary-block.mtd"));
    assert_eq!(timeless(store.files()), timeless(files_in(&folder.path(""), "")));
}

#[test]
fn indexes_and_descriptions_in_a_store_are_written_checked_and_removed() {
    let store = MemoryStore::new();
    store.insert("in.csv", TABLE);
    store.insert("short.csv", "a,label\n1.5,0\n");
    for (data, index) in [("r/x.pbr", "r/x.idx"), ("t/x.tfrecord", "t/x.tfrecord.idx")] {
        convert(store.at("in.csv"), store.at(data), &WriteOptions::new()).unwrap();
        assert_eq!(open(store.at(data)).unwrap().write_indexes(false).unwrap(), [store.at(index)]);
        assert_eq!(cat(store.at(data).folder()), cat(store.at(data)));
        assert_eq!(faults(store.at(data)), [""; 0]);
        let old_index = store.files().remove(index).unwrap();
        convert(store.at("short.csv"), store.at(data), &WriteOptions::new()).unwrap();
        assert!(!store.files().contains_key(index));
        store.insert(index, old_index);
        assert_eq!(faults(store.at(data)).len(), 1);
    }
    convert(store.at("in.csv"), store.at("m.ijv"), &WriteOptions::new().shards(2)).unwrap();
    store.insert("m.ijv/part-00001", "");
    assert_eq!(faults(store.at("m.ijv")).len(), 1, "only the .mtd shows the loss");
}

#[test]
fn a_compressed_shard_of_no_bytes_is_an_error_in_every_format() {
    let store = MemoryStore::new();
    store.insert("in.csv", TABLE);
    for suffix in ["csv.gz", "jsonl.zst", "libsvm.gz", "tfrecord.gz", "pbr.zz", "npy.gz"] {
        for shard in 0..2 {
            let set = store.at(&format!("x@2.{suffix}"));
            convert(store.at("in.csv"), set.clone(), &WriteOptions::new()).unwrap();
            let empty = format!("x-0000{shard}-of-00002.{suffix}");
            store.insert(&empty, "");
            let faults = faults(set.clone());
            assert!(faults.len() == 1 && faults[0].contains(&empty), "{empty}: {faults:?}");
            let read = open(set.clone()).and_then(|data| data.cat(None, std::io::sink()));
            let counted = open(set.clone()).and_then(|data| data.count_rows());
            assert!(read.is_err() && counted.is_err(), "{empty}");
            if suffix == "tfrecord.gz" {
                assert_eq!(read.unwrap_err().kind(), ErrorKind::Truncated);
                let salvaged =
                    DataFiles::open([set], &ReadOptions::new().salvage(true), &context());
                assert_eq!(salvaged.unwrap().count_rows().unwrap(), 2);
            }
        }
    }
}

#[test]
fn verify_says_when_a_zstandard_frame_has_no_checksum() {
    let store = MemoryStore::new();
    store.insert("in.csv", format!("a\n{}", "1\n".repeat(200_000)));
    convert(store.at("in.csv"), store.at("x.csv.zst"), &WriteOptions::new()).unwrap();
    let ours = store.files().remove("x.csv.zst").unwrap();
    let (skippable, bare) =
        (b"\x50\x2a\x4d\x18\x01\0\0\0!", b"\x28\xb5\x2f\xfd\x20\x02\x11\0\x002\n");
    for (frames, is_noted) in [(vec![&ours[..]], false), (vec![skippable, &ours, bare], true)] {
        store.insert("x.csv.zst", frames.concat());
        let context = context();
        let sound = |verdict: feedline_convert::Verdict| assert!(verdict.outcome.is_ok());
        verify([store.at("x.csv.zst")], &ReadOptions::new(), &context, sound).unwrap();
        assert_eq!(context.take_notes().iter().any(|note| note.contains("no checksum")), is_noted);
    }
}

#[test]
fn a_file_that_is_rewritten_during_a_read_is_an_error() {
    let (folder, store) = (Folder::new(), MemoryStore::new());
    let rows = (0..40_000).map(|row| format!("{row}.5,1\n"));
    store.insert("in.csv", "a,label\n".to_owned() + &String::from_iter(rows));
    let context = context().with_threads(1).with_chunk_bytes(16 << 10);
    for suffix in ["csv", "jsonl", "libsvm", "tfrecord", "pbr", "npy", "parquet"] {
        let path = folder.path(&format!("x.{suffix}"));
        convert(store.at("in.csv"), (&path).into(), &WriteOptions::new()).unwrap();
        let data = DataFiles::open([&path], &ReadOptions::new(), &context).unwrap();
        let source = data.source().unwrap();
        let mut tasks = source.scan(&feedline_io::Split::ALL, &context).unwrap();
        let first = tasks.next().unwrap().unwrap();
        let file = std::fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        let read =
            std::iter::once(Ok(first)).chain(tasks).try_for_each(|task| task?.run().map(drop));
        assert!(read.is_err_and(|error| error.message().contains("has changed")), "{suffix}");
    }
}
