//! What the fuzz targets share.
//!
//! A target may meet any error but [`ErrorKind::Internal`], which stands for a panic. It also fails
//! by holding too much memory, by running too long, or where two ways to read the same bytes differ.

pub mod checksums;
pub mod encoding;
pub mod folders;
pub mod framing;
mod memory;
pub mod mutate;
pub mod seeds;
pub mod table;
pub mod variants;
pub mod wire;

use std::cell::Cell;
use std::fmt::Debug;
use std::path::PathBuf;
use std::{env, fs, io, iter};

use feedline::io::{Context, ErrorKind, Input, Limit, Result};

/// Declares a target: its seeds, and what to do with a [`Case`].
#[macro_export]
macro_rules! target {
    ($seeds:expr, $run:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::seeds::plant(|| $seeds), |data: &[u8]| {
            $crate::Case::run(data, $run)
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate::mutate(data, size, most, seed)
        });
    };
}

/// Lies between the files or the payloads of a case that has several.
pub const BORDER: &[u8] = b"\xff><\xff";

const CHOICES: usize = size_of::<u64>();

/// One input of the fuzzer: eight bytes that choose options, and then the data.
pub struct Case<'a> {
    choices: Cell<u64>,
    pub data: &'a [u8],
    pub context: Context,
}

impl Case<'_> {
    pub fn run(input: &[u8], run: fn(&Case) -> Result<()>) {
        if let Some((choices, data)) = input.split_first_chunk::<CHOICES>() {
            let choices = Cell::new(u64::from_le_bytes(*choices));
            tolerate(run(&Case { choices, data, context: context() }));
        }
    }

    /// A number below `count`. Zeros choose the defaults.
    pub fn below(&self, count: usize) -> usize {
        (self.choices.replace(self.choices.get() / count as u64) % count as u64) as usize
    }

    pub fn one_in(&self, count: usize) -> bool {
        self.below(count) == 1
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// The data, cut at each [`BORDER`].
    pub fn parts(&self) -> Vec<&[u8]> {
        split(self.data)
    }

    /// The first parts, of which those that are absent are empty.
    pub fn first_parts<const N: usize>(&self) -> [&[u8]; N] {
        let mut parts = self.parts().into_iter().chain(iter::repeat(&[][..]));
        [(); N].map(|()| parts.next().unwrap())
    }

    /// `bytes` as a file, or now and then as a pipe.
    pub fn input(&self, bytes: &[u8]) -> Input {
        if self.one_in(6) {
            Input::from_reader("pipe", io::Cursor::new(bytes.to_vec()))
        } else {
            file(bytes)
        }
    }
}

fn split(data: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let ends = memchr::memmem::find_iter(data, BORDER).chain([data.len()]);
    ends.map(|end| &data[std::mem::replace(&mut start, end + BORDER.len())..end]).collect()
}

/// One thread, and limits so small that whatever obeys them is quick.
pub fn context() -> Context {
    (Context::new().with_threads(1).with_sync(false).with_memory(4 << 20))
        .with_limit(Limit::RecordSize, 1 << 20)
        .with_limit(Limit::LineLength, 1 << 16)
        .with_limit(Limit::Columns, 1 << 12)
        .with_limit(Limit::Cells, 1 << 18)
        .with_limit(Limit::BlockSize, 1 << 20)
}

pub fn file(bytes: &[u8]) -> Input {
    Input::from_read_at("file", bytes.to_vec()).unwrap()
}

/// A path in this process's own folder, for the readers that look beside a file.
pub fn scratch(name: &str) -> PathBuf {
    let folder = env::temp_dir().join(format!("feedline-fuzz-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

/// Writes a [`scratch`] file, or removes it if there are no bytes.
pub fn put(name: &str, bytes: &[u8]) -> PathBuf {
    let path = scratch(name);
    let _ = fs::remove_file(&path);
    if !bytes.is_empty() {
        fs::write(&path, bytes).unwrap();
    }
    path
}

/// Lets an error pass, unless it stands for a panic.
#[track_caller]
pub fn tolerate<T>(result: Result<T>) -> Option<T> {
    if let Err(error) = &result {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    }
    result.ok()
}

/// As `assert_eq!`, but NaN equals NaN.
#[track_caller]
pub fn assert_same<T: Debug + PartialEq>(left: &T, right: &T) {
    if left != right {
        assert_eq!(format!("{left:?}"), format!("{right:?}"));
    }
}
