//! Tables and arrays in everyday formats, each a source and a sink of batches.

#[cfg(feature = "arrow-ipc")]
pub mod arrow_ipc;
#[cfg(any(feature = "arrow-ipc", feature = "parquet"))]
mod class_names;
#[cfg(feature = "csv")]
pub mod csv;
#[cfg(any(feature = "arrow-ipc", feature = "parquet"))]
mod footed_sink;
#[cfg(feature = "jsonl")]
pub mod jsonl;
#[cfg(feature = "libsvm")]
pub mod libsvm;
#[cfg(feature = "lines")]
pub mod lines;
#[cfg(any(feature = "arrow-ipc", feature = "parquet"))]
mod list_lengths;
#[cfg(feature = "numpy")]
pub mod numpy;
#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(any(feature = "arrow-ipc", feature = "parquet"))]
mod row_groups;
#[cfg(any(feature = "arrow-ipc", feature = "parquet"))]
mod table_metadata;
#[cfg(any(feature = "csv", feature = "jsonl", feature = "libsvm", feature = "lines"))]
mod text;

pub use feedline_columns::{self as columns, Batch, Column, Schema, Sink, Source};
pub use feedline_io::{
    self as io, Compression, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result,
    ShardWriter,
};
#[cfg(any(feature = "arrow-ipc", feature = "parquet"))]
#[doc(hidden)]
pub use table_metadata::check_shuffle;

// SystemDS describes its CSV and LIBSVM files.
feedline_io::companions!(".mtd");

#[cfg(all(doctest, feature = "csv"))]
#[doc = include_str!("../README.md")]
struct Readme;
