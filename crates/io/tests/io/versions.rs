//! Inputs that change after they were listed.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use feedline_io::{Error, Input, InputSet, Output, ShardWriter, Sharding};
use tempfile::tempdir;

use crate::context;

/// Rewrites a file in place, keeping its size and its time of writing.
fn edit_quietly(path: &Path) {
    let version = || Input::from_path(path).unwrap().version().cloned();
    let (before, written) = (version(), path.metadata().unwrap().modified().unwrap());
    // The clock of a file system may tick only every few milliseconds.
    while version() == before {
        let mut file = File::options().write(true).open(path).unwrap();
        file.write_all(b"NEW").and_then(|()| file.set_modified(written)).unwrap();
    }
}

#[track_caller]
fn assert_changed<T>(outcome: Result<T, impl Into<Error>>) {
    let error = outcome.err().expect("it was read").into();
    assert!(error.message().contains("has changed") && error.position().file.is_some(), "{error}");
}

#[cfg(unix)]
#[test]
fn an_edit_is_seen_on_opening_and_by_open_readers() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("x");
    fs::write(&path, "old old").unwrap();
    let input = Input::from_path(&path).unwrap();
    let travelled = input.version().unwrap().to_string().parse().unwrap();
    let elsewhere = Input::from_version(&path, travelled);
    assert_eq!(elsewhere.head(3).unwrap(), b"old");
    let (mut stream, bytes) = (input.open(&context(1)).unwrap(), input.open_at().unwrap());
    stream.read_exact(&mut [0; 2]).unwrap();
    edit_quietly(&path);
    assert_changed(stream.read_to_end(&mut Vec::new()));
    assert_changed(bytes.read_exact_at(&mut [0; 2], 0));
    assert_changed(input.open(&context(1)));
    assert_changed(elsewhere.open_at());
}

#[test]
fn a_set_that_is_replaced_meanwhile_gives_no_new_rows() {
    let folder = tempdir().unwrap();
    let (name, sharding) = (folder.path().join("x@2"), Sharding::Count { shards: 2, rows: 0 });
    let writer = || ShardWriter::sharded(&name, sharding, &context(1)).unwrap();
    writer().with_header(b"old".into()).finish().unwrap();
    let inputs = InputSet::resolve(&name).unwrap();
    let (mut first, mut text) = (inputs[0].open(&context(1)).unwrap(), String::new());
    writer().with_header(b"new".into()).finish().unwrap();
    first.read_to_string(&mut text).unwrap();
    assert_eq!(text, "old");
    assert_changed(inputs[1].open(&context(1)));
}

#[test]
fn an_output_may_be_an_input() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("x");
    fs::write(&path, "same").unwrap();
    let input = Input::from_path(&path).unwrap();
    let mut output = Output::create(&path, &context(1)).unwrap();
    for _ in 0..2 {
        std::io::copy(&mut input.open(&context(1)).unwrap(), &mut output).unwrap();
    }
    output.finish().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"samesame");
}
