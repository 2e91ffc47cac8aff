//! Read, write, check and convert the record formats of ML and genomics pipelines, and turn them
//! into training batches.
//!
//! This crate only re-exports the others, each behind a feature. Only `rayon` is on by default. A
//! crate can also be used alone, as `feedline-tfrecord` and so on.
//!
//! | Feature | Gives |
//! |---|---|
//! | `recordio` | RecordIO, its index and image records, and SageMaker's Records |
//! | `tfrecord` | TFRecord, its index, Examples and SequenceExamples |
//! | `sparse-matrix` | SystemML and SystemDS matrices, Matrix Market, and cumulative aggregates |
//! | `variant-merge` | DeepVariant's sharded variants, VCF and gVCF |
//! | `batch-iterator` | The encoder, and shuffled, resumable training batches |
//! | `tables` | CSV, LIBSVM, JSON Lines, `.npy` and `.npz` |
//! | `parquet` | Parquet, in `tables` |
//! | `arrow-ipc` | Arrow IPC and Feather, in `tables` |
//! | `containers` | The containers of data sets. Each is a feature too: `webdataset`, `arrayrecord`, `tfds`, `mds`, `hf`, `megatron`, `files` |
//! | `images` | JPEG, PNG and WebP: decoding, crops and resizing |
//! | `convert` | Detection, conversion and inspection, for the formats that are on |
//! | `ops` | Select, filter, sample, shuffle and more, as stages over any source |
//! | `columns` | The batch that all formats share |
//! | `arrow-60` | Its conversion to and from arrow-rs 60 |
//! | `io` | Inputs, outputs, errors and the parallel pipeline |
//! | `prost` | The formats' messages as prost 0.14 generates them, and your own as records |
//! | `object-stores` | URLs of S3, Google Cloud Storage, Azure and web servers, wherever a path goes. Builds C code |
//! | `zstd` | Zstandard around any stream, and in binary matrices. Builds C code |
//! | `libdeflate` | Faster `.vcf.gz`. Builds C code |
//! | `rayon` | Work on many threads. It is on by default |
//! | `full` | All of them |

#[cfg(feature = "batch-iterator")]
pub use feedline_batch_iterator as batch_iterator;
#[cfg(feature = "columns")]
pub use feedline_columns::{self as columns, Batch, Column, Schema, Sink, Source};
#[cfg(any(
    feature = "arrayrecord",
    feature = "files",
    feature = "hf",
    feature = "mds",
    feature = "megatron",
    feature = "tfds",
    feature = "webdataset"
))]
pub use feedline_containers as containers;
#[cfg(feature = "convert")]
pub use feedline_convert as convert;
#[cfg(feature = "images")]
pub use feedline_images as images;
#[cfg(feature = "io")]
pub use feedline_io::{
    self as io, Compression, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result,
};
#[cfg(feature = "ops")]
pub use feedline_ops as ops;
#[cfg(feature = "recordio")]
pub use feedline_recordio as recordio;
#[cfg(feature = "sparse-matrix")]
pub use feedline_sparse_matrix as sparse_matrix;
#[cfg(feature = "tables")]
pub use feedline_tables as tables;
#[cfg(feature = "tfrecord")]
pub use feedline_tfrecord as tfrecord;
#[cfg(feature = "variant-merge")]
pub use feedline_variant_merge as variant_merge;

#[cfg(all(doctest, feature = "convert"))]
#[doc = include_str!("../README.md")]
struct Readme;
