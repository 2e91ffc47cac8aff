//! TFRecord files, `Example`s and `SequenceExample`s, without TensorFlow.
//!
//! ```
//! use feedline_tfrecord::{Example, Feature, Reader, Writer};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("train.tfrecord.gz");
//! let example = Example::from_iter([("label", Feature::Int64(vec![1]))]);
//! let mut writer = Writer::create(&path)?; // The name asks for gzip.
//! writer.write_with(|out| example.encode(out))?;
//! writer.finish()?; // Only now does the file appear.
//!
//! let mut reader = Reader::open(&path)?;
//! while let Some(payload) = reader.read()? {
//!     assert_eq!(Example::decode(payload)?, example);
//! }
//! # Ok::<(), feedline_tfrecord::Error>(())
//! ```
//!
//! | Need | Start at | Feature |
//! |---|---|---|
//! | Records of any content | [`Reader`], [`Writer`], [`RecordSet`] | |
//! | One message at a time | [`Example`], [`SequenceExample`], [`MessageKind`] | |
//! | prost's messages, TensorFlow's or your own | `proto`, `Reader::messages`, `Writer::write_message` | `prost` |
//! | Random access | [`Index`], [`IndexedReader`], [`IndexedWriter`] | `index` |
//! | Files to batches and back, on all cores | [`ExampleSource`], [`ExampleSink`] | `columns` |
//! | What `tf.io.parse_example` does | [`ParseSpec`], [`Parser`] | `columns` |

mod crc;
mod framing;
#[cfg(feature = "index")]
mod index;
#[cfg(feature = "index")]
mod indexed;
#[cfg(feature = "columns")]
mod key_edit;
#[cfg(feature = "columns")]
mod keys;
mod message;
#[cfg(feature = "prost")]
pub mod proto;
#[cfg(feature = "columns")]
mod read;
#[cfg(feature = "arrow-60")]
mod spark;
#[cfg(feature = "columns")]
mod write;

#[cfg(feature = "columns")]
pub use feedline_columns::{self as columns, Batch, Column, Schema, Sink, Source};
pub use feedline_io::{
    self as io, Compression, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result,
    ShardWriter,
};
pub use framing::{Framing, Reader, RecordSet, Writer, sniff};
#[cfg(feature = "columns")]
#[doc(hidden)]
pub use key_edit::KeyEdit;
pub use message::{Example, Feature, FeatureKind, MessageKind, SequenceExample};
#[cfg(feature = "arrow-60")]
pub use spark::{SparkRows, SparkVectors};
#[cfg(feature = "columns")]
#[doc(hidden)]
pub use write::ExampleEncoder;
#[cfg(feature = "index")]
pub use {
    index::Index,
    indexed::{IndexedReader, IndexedWriter},
};
#[cfg(feature = "columns")]
pub use {
    read::{ExampleReadOptions, ExampleSource, FeatureSpec, ParseSpec, Parser, Partition, Tensor},
    write::{ExampleSink, ExampleWriteOptions},
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
