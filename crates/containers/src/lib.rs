//! Read and write the containers that data sets ship in. Each format is a feature and a module.
//!
//! | Module | Format | Written |
//! |---|---|---|
//! | `webdataset` | Tar files whose members are grouped into samples | Yes |
//! | `arrayrecord` | Google's ArrayRecord, as Grain reads it | Yes |
//! | `tfds` | A folder of TensorFlow Datasets | No |
//! | `mds` | MosaicML Streaming's shards | Yes |
//! | `hf` | The files of a folder that Hugging Face's `save_to_disk` wrote | No |
//! | `megatron` | Megatron's `.bin` and `.idx` of tokens | Yes |
//! | `files` | A folder of pictures by class, or an im2rec list | Yes |
//!
//! Each gives a [`Source`], which reads from any [store](io::Store), and most a [`Sink`]. A cut or
//! damaged container is an error, also where its original reads it without one.

// What the formats share goes unused when some are left out.
#![cfg_attr(
    not(all(
        feature = "arrayrecord",
        feature = "files",
        feature = "mds",
        feature = "megatron",
        feature = "tfds",
        feature = "webdataset"
    )),
    allow(unused)
)]

#[cfg(feature = "arrayrecord")]
pub mod arrayrecord;
mod cells;
#[cfg(any(feature = "arrayrecord", feature = "mds"))]
mod codec;
#[cfg(feature = "examples")]
mod examples;
#[cfg(feature = "files")]
pub mod files;
mod folder;
#[cfg(feature = "hf")]
pub mod hf;
#[cfg(feature = "mds")]
pub mod mds;
#[cfg(feature = "megatron")]
pub mod megatron;
mod outputs;
mod pieces;
mod shards;
#[cfg(feature = "tfds")]
pub mod tfds;
#[cfg(feature = "webdataset")]
pub mod webdataset;

#[cfg(any(feature = "arrayrecord", feature = "mds"))]
pub use codec::Codec;
pub use feedline_columns::{self as columns, Batch, Column, Schema, Sink, Source};
pub use feedline_io::{
    self as io, Context, Error, ErrorKind, Input, InputSet, Location, Output, Result, ShardWriter,
};
pub use folder::Folder;

/// The split of a data set that has several.
#[cfg(any(feature = "hf", feature = "tfds"))]
const SPLIT: io::options::Declaration = io::options::usual("NAME").with_help(
    "The split of a data set, such as train, train+test or all. TFDS also takes train[:10%].",
);

#[cold]
fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

#[cold]
fn cut(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Truncated, message)
}

/// An error for data that does not fit what the first rows suggested.
#[cold]
fn schema_changed(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::SchemaChanged, format!("unlike the first rows: {message}"))
        .with_hint("`inference=all` reads all rows for the schema")
}

/// The indexes of the columns that are named, or of all. A name such as `a.b` chooses all of `a`.
fn chosen(schema: &Schema, names: Option<&[String]>) -> Result<Vec<usize>> {
    let Some(names) = names else { return Ok((0..schema.len()).collect()) };
    let mut indexes = Vec::new();
    for name in names {
        let index = schema.find_path(name)?.root();
        indexes.extend((!indexes.contains(&index)).then_some(index));
    }
    Ok(indexes)
}

#[cfg(all(doctest, feature = "webdataset"))]
#[doc = include_str!("../README.md")]
struct Readme;
