//! Every format from a reader that trickles or fails, and from a file that shrinks.

use std::io::{self, Read};

use feedline::convert::{DataFiles, ReadOptions};
use feedline::{Context, ErrorKind, Input, Result};

use super::with_inputs;

const NAMES: [&str; 14] = [
    "x.tfrecord",
    "x.tfrecord.gz",
    "x.pbr",
    "x.pbr.zst",
    "x.csv",
    "x.csv.gz",
    "x.libsvm",
    "x.jsonl",
    "x.npy",
    "x.npz",
    "x.parquet",
    "x.mtx",
    "x.ijv",
    "x.bin",
];

/// Gives one byte at a time, is interrupted before each, and fails once so many are left.
struct Faulty {
    bytes: std::vec::IntoIter<u8>,
    fails_with_left: Option<usize>,
    is_interrupted: bool,
}

impl Read for Faulty {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_interrupted = !self.is_interrupted;
        if self.is_interrupted {
            return Err(io::ErrorKind::Interrupted.into());
        }
        // It fails only once, so a caller that drops the error would see a gap or a clean end.
        if self.fails_with_left.take_if(|left| *left == self.bytes.len()).is_some() {
            self.bytes = Default::default();
            return Err(io::Error::other("the cable was pulled"));
        }
        Ok(buffer.iter_mut().take(1).zip(&mut self.bytes).map(|(to, byte)| *to = byte).count())
    }
}

fn open(input: Input) -> Result<DataFiles> {
    DataFiles::from_inputs(input, &ReadOptions::new(), &Context::new())
}

fn rows(data: DataFiles) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    data.cat(None, &mut lines).map(|()| lines)
}

#[test]
fn a_trickle_gives_the_same_rows_and_a_failure_anywhere_is_reported() {
    let folder = with_inputs(12);
    for name in NAMES {
        folder.ok(&format!("convert large.csv {name}"));
        let bytes = folder.read(name);
        let read = |fails_with_left| {
            let bytes = bytes.clone().into_iter();
            rows(open(Input::from_reader(
                name,
                Faulty { bytes, fails_with_left, is_interrupted: false },
            ))?)
        };
        let whole = open(Input::from_reader(name, io::Cursor::new(bytes.clone()))).and_then(rows);
        assert_eq!(read(None).expect(name), whole.expect(name), "{name}");
        for left in (0..bytes.len()).step_by(bytes.len() / 16).chain([1, bytes.len()]) {
            let error = read(Some(left)).expect_err(name);
            let is_reported = error.kind() == ErrorKind::Io && error.message().contains("cable");
            assert!(is_reported && error.position().file.is_some(), "{name} {left}: {error:?}");
        }
    }
}

#[test]
fn a_file_that_shrinks_after_it_is_opened_is_an_error() {
    let folder = with_inputs(12);
    for name in NAMES {
        folder.ok(&format!("convert large.csv {name}"));
        let bytes = folder.read(name);
        let last_line = bytes[..bytes.len() - 1].iter().rposition(|&byte| byte == b'\n');
        for length in [0, last_line.map_or(1, |end| end + 1), bytes.len() - 1] {
            folder.write(name, &bytes);
            let data = open(Input::from_path(folder.0.path().join(name)).unwrap()).unwrap();
            folder.write(name, &bytes[..length]);
            let error = rows(data).expect_err(name);
            assert!(error.position().file.is_some(), "{name} {length}: {error:?}");
        }
    }
}
