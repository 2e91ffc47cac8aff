//! Detection, conversion and inspection, with every format on.
#![cfg(all(feature = "default", feature = "parquet", feature = "zstd"))]

mod archives;
mod detection;
mod inspection;
mod new_format;
mod pairs;
mod rows;
mod stores;
mod verbatim;

use std::path::{Path, PathBuf};

use feedline_columns::Batch;
use feedline_convert::{Context, DataFiles, FormatName, ReadOptions, Result, Target, WriteOptions};
use tempfile::TempDir;

fn context() -> Context {
    Context::new().with_sync(false)
}

/// The formats that take any table as it is. The others have rows of a fixed kind or names of their
/// own, and tests of their own.
fn table_formats() -> impl Iterator<Item = FormatName> {
    const OTHERS: &str = "lines vcf bcf webdataset arrayrecord tfds mds hf megatron files";
    FormatName::ALL
        .iter()
        .copied()
        .filter(|format| !OTHERS.split(' ').any(|it| it == format.name()))
}

fn open(path: impl AsRef<Path>) -> Result<DataFiles> {
    DataFiles::open([path], &ReadOptions::new(), &context())
}

fn read(path: impl AsRef<Path>) -> Result<Batch> {
    open(path)?.read(|source| source.read_all(&context()))
}

fn write(batch: &Batch, path: impl AsRef<Path>, options: &WriteOptions) -> Result<u64> {
    Target::new(path, options, &context())?.write(batch)
}

fn convert(from: impl AsRef<Path>, to: impl AsRef<Path>, options: &WriteOptions) -> Result<u64> {
    open(from)?.convert(Target::new(to, options, &context())?)
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}
