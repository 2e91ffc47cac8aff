//! The byte layer under every feedline crate. It knows no file format.
//!
//! | Need | Start at |
//! |---|---|
//! | Name inputs: files, folders, globs, `name@N`, pipes | [`InputSet`], [`Input`] |
//! | Read them, compressed or not | [`Decompressor`] |
//! | Write a file that appears whole or not at all | [`Output`], [`Publication`], [`ShardWriter`] |
//! | Keep files in a bucket, or elsewhere than on disk | [`Location::from_url`], [`Store`], [`MemoryStore`] |
//! | Read a remote store ahead of time, or through a cache | [`fetch_ahead`], [`Cache`] |
//! | Use all cores and keep the order | [`Pipeline`], [`Context`] |
//! | Say what went wrong, and where | [`Error`] |
//! | Build a record format | [`records`] |
//!
//! ```
//! use std::io::{Read, Write};
//! use feedline_io::{Compression, Context, Decompressor, Input, Output};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("greeting.gz");
//! let context = Context::new();
//! let mut output = Output::create(&path, &context)?.compressed(Compression::Gzip, None)?;
//! output.write_all(b"hello")?;
//! output.finish()?; // Only now does the file appear.
//!
//! let mut text = String::new();
//! Decompressor::new(Input::from_path(&path)?.open(&context)?).read_to_string(&mut text)?;
//! assert_eq!(text, "hello");
//! # Ok::<(), feedline_io::Error>(())
//! ```

mod cache;
mod companions;
mod compress;
mod compression;
mod decompress;
mod folder_job;
mod impostor;
mod input;
mod input_set;
mod interrupt;
mod listed_folder;
mod location;
mod marker;
mod output;
mod overwrite;
mod per_process;
mod process_owned;
mod publish;
mod read_at;
pub mod records;
mod remote;
mod search;
mod shard_name;
mod shard_writer;
mod split;
mod steps;
mod store;
mod temp_file;
#[cfg(feature = "text")]
pub mod text;
mod traffic;
mod url;
mod window;
#[doc(hidden)]
pub mod wire;
#[doc(hidden)]
pub mod zip;
mod zstd_frames;

pub use cache::Cache;
#[doc(hidden)]
pub use companions::Companions;
pub use compression::Compression;
pub use decompress::Decompressor;
#[cfg(feature = "rayon")]
pub use feedline_core::rayon;
#[doc(hidden)]
pub use feedline_core::{BufferPool, Pooled};
#[doc(hidden)]
pub use feedline_core::{
    CHUNK_BYTES, named, prefer_huge_pages, reserve_expected, reserve_large, return_free_pages,
    vectorised,
};
pub use feedline_core::{
    Context, ContextOptions, Error, ErrorKind, Limit, Ordered, Pipeline, Position, Result, options,
};
pub use folder_job::{FolderJob, Staging};
#[doc(hidden)]
pub use impostor::refuse_impostor;
pub use input::{Input, Stream};
pub use input_set::InputSet;
#[doc(hidden)]
pub use interrupt::cancel_waits_with;
#[doc(hidden)]
pub use inventory::submit as __submit;
pub use listed_folder::ListedFolder;
pub use location::Location;
pub use output::Output;
#[doc(hidden)]
pub use overwrite::Overwrite;
pub use publish::{Publication, Staged};
pub use read_at::ReadAt;
pub use remote::{Fetch, fetch_ahead};
pub use shard_name::ShardSpec;
pub use shard_writer::{EncodedRows, ShardWriter, Sharding};
pub use split::{Border, Span, Split};
pub use store::{Draft, Entry, MemoryStore, Store, Version, discard_unfinished_outputs};
pub use temp_file::temp_file;
pub use traffic::Traffic;
#[doc(hidden)]
pub use window::{Chunk, Window};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
