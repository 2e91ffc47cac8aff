//! The test files of AWS's ML-IO, the reader inside SageMaker's containers.

#[allow(dead_code)]
#[path = "suite/common.rs"]
mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::*;
use feedline_recordio::*;

fn public(name: &str) -> PathBuf {
    let folder = std::env::var_os("FEEDLINE_PUBLIC_DATA").expect("FEEDLINE_PUBLIC_DATA is unset");
    Path::new(&folder).join("ml-io").join(name)
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn records_are_read_whole_or_in_chunks() {
    for (name, whole) in [
        ("complete_records.pr", "complete_records.pr"),
        ("split_records.pr", "complete_records.pr"),
        ("test.pbr", "test.pbr"),
    ] {
        let (file, expected) =
            (fs::read(public(name)).unwrap(), lines(public(name).with_extension("jsonl")));
        assert_eq!(records(&file).len(), expected.len());
        assert!(Record::sniff(&payloads(&file)[0]));
        for (record, expected) in records(&file).iter().zip(&expected) {
            assert_json(&record.to_json(), expected);
        }
        let options = RecordWriteOptions::new().extras(true);
        let written = write_with(&read(&file).unwrap(), &options, &Context::new()).unwrap();
        assert_eq!(written, fs::read(public(whole)).unwrap(), "{name}");
    }
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn a_part_out_of_order_comes_after_the_sound_records() {
    let mut reader = Reader::open(public("corrupted_split_records.pr")).unwrap();
    for expected in lines(public("corrupted_split_records.jsonl")) {
        let record = Record::decode(reader.read().unwrap().unwrap()).unwrap();
        assert_json(&record.to_json(), &expected);
    }
    assert_eq!(reader.read().unwrap_err().position().offset, Some(264));
}

#[test]
#[ignore = "needs FEEDLINE_PUBLIC_DATA"]
fn an_image_is_unpacked() {
    let file = fs::read(public("test_image_0.rec")).unwrap();
    let [payload] = &payloads(&file)[..] else { panic!("expected one record") };
    assert!(ImageRecord::sniff(payload));
    assert_eq!(lines(public("test_image_0.raw.jsonl"))[0]["sha256"], sha256(payload));
    let expected = &lines(public("test_image_0.images.jsonl"))[0];
    assert_json(&ImageRecord::decode(payload).unwrap().to_json(), expected);
}
