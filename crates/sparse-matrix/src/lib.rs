//! Reads and writes the matrices of SystemML and SystemDS, and Matrix Market, with no JVM, and
//! computes cumulative aggregates of them.
//!
//! ```
//! use feedline_sparse_matrix::{Aggregate, Cumulative, MatrixReadOptions, MatrixSource};
//! use feedline_sparse_matrix::{Context, InputSet, MatrixWriteOptions, ndarray::array, write_dense};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("m.bin");
//! let context = Context::new();
//! write_dense(array![[1.0, 0.0], [2.0, 5.0]].view(), &path, &MatrixWriteOptions::new(), &context)?;
//!
//! let source = MatrixSource::open(InputSet::resolve(&path)?, &MatrixReadOptions::new(), &context)?;
//! let matrix = source.read_dense(&context)?;
//! let sums = Cumulative::new(Aggregate::Sum).of_array(matrix.view(), &context)?;
//! assert_eq!(sums, array![[1.0, 0.0], [3.0, 5.0]]);
//! # Ok::<(), feedline_sparse_matrix::Error>(())
//! ```
//!
//! | Need | Start at |
//! |---|---|
//! | Read arrays, batches, blocks or cells | [`MatrixSource`] |
//! | Write them | [`write_dense`], [`write_sparse`], [`MatrixSink`], [`PartWriter`] |
//! | Change the format, generation, codec or block size | [`write_matrix`] |
//! | Check or describe a matrix | [`verify`], [`MatrixSource::summary`], [`Metadata`] |
//! | Cumulative aggregates | [`Cumulative`]; on a cluster, [`BlockedPlan`] |
//!
//! Rows, columns and blocks count from 0 in this API. Files count them from 1, and so do messages.

mod band;
mod block;
mod cell;
mod cumulative;
mod format;
mod memory;
mod metadata;
mod read;
mod sequence;
#[cfg(feature = "arrow-60")]
pub mod spark;
mod text;
mod write;

pub use block::{Block, BlockGrid, BlockIndex, BlockKind};
pub use cell::Cell;
pub use cumulative::{Aggregate, BlockedPlan, Cumulative, CumulativeSource};
pub use feedline_columns::Duplicates;
pub use feedline_columns::{self as columns, Batch, Column, Schema, Sink, Source};
pub use feedline_columns::{ndarray, sprs};
pub use feedline_io::{
    self as io, Compression, Context, Error, ErrorKind, Input, InputSet, Limit, Output, Result,
};
pub use format::{Generation, MatrixFormat, sniff};
pub use metadata::{DeclaredFormat, Metadata};
pub use read::{MatrixReadOptions, MatrixSource, MatrixSummary, Storage, verify};
pub use sequence::{Codec, CodecMode};
pub use write::{
    MatrixSink, MatrixWriteOptions, PartWriter, write_dense, write_matrix, write_sparse,
};

#[cold]
fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}

#[cold]
fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

#[cold]
fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

/// An iterator that can be moved to a pipeline.
type Results<'a, T> = Box<dyn Iterator<Item = Result<T>> + Send + 'a>;

/// The items, or else the error as the only item.
fn items_or_error<'a, T: Send + 'a>(items: Result<Results<'a, T>>) -> Results<'a, T> {
    items.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

/// The pieces of each item, and each error in its place.
fn flat_map_ok<T, P: IntoIterator>(
    items: impl Iterator<Item = Result<T>>,
    mut pieces: impl FnMut(T) -> P,
) -> impl Iterator<Item = Result<P::Item>> {
    items.flat_map(move |item| {
        let (pieces, error) = match item {
            Ok(item) => (Some(pieces(item)), None),
            Err(error) => (None, Some(Err(error))),
        };
        pieces.into_iter().flatten().map(Ok).chain(error)
    })
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
