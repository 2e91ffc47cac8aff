//! Arrow IPC, as a file (which is Feather, version 2) or as a stream.
//!
//! ```
//! use feedline_tables::arrow_ipc::*;
//! use feedline_tables::{Batch, Column, Context, Input, Output, ShardWriter, Sink, Source};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("train.arrow");
//! let context = Context::new();
//! let batch = Batch::from_columns([("label", Column::scalars(vec![0i64, 1]))])?;
//! let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
//! let mut sink = ArrowIpcSink::new(writer, batch.schema(), &ArrowIpcWriteOptions::new(), &context)?;
//! sink.write(&batch)?;
//! sink.finish()?;
//!
//! let source = ArrowIpcSource::open(Input::from_path(&path)?, &ArrowIpcReadOptions::new(), &context)?;
//! assert_eq!(source.read_all(&context)?, batch);
//! # Ok::<(), feedline_tables::Error>(())
//! ```
//!
//! Types map to columns by the rules of [`feedline_columns::arrow_60`].

mod decode;
mod index;
mod piped;
mod sink;
mod source;

use feedline_columns::Inference;
use feedline_columns::shared_options::{COLUMNS, INFERENCE};
use feedline_io::{Error, ErrorKind};
pub use piped::as_input;
pub use sink::ArrowIpcSink;
pub use source::ArrowIpcSource;

const FILE_MAGIC: &[u8] = b"ARROW1";
const FEATHER_1_MAGIC: &[u8] = b"FEA1";
/// What stands before the length of each message.
const MARKER: [u8; 4] = [0xff; 4];

feedline_io::options! {
    /// How an [`ArrowIpcSource`] reads.
    pub struct ArrowIpcReadOptions {
        /// Decodes only these columns, in this order. A struct's field is named as in `user.id`.
        columns: Option<Vec<String>> => COLUMNS,
        /// How many rows decide whether lists have one length and whether vectors are sparse.
        inference: Inference => INFERENCE,
        /// For rows that are only passed on: lists stay lists, and Spark's vectors stay structs.
        as_stored: bool,
    }
}

/// How the buffers of record batches are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArrowIpcCodec {
    /// Not at all, so that other programs can map the file.
    #[default]
    None,
    /// LZ4 frames.
    Lz4,
    /// Zstandard.
    Zstd,
}

feedline_io::named!(ArrowIpcCodec, "Arrow codec", None => "none", Lz4 => "lz4", Zstd => "zstd");

feedline_io::options! {
    /// How an [`ArrowIpcSink`] writes.
    pub struct ArrowIpcWriteOptions {
        /// Writes the stream form, which has no footer.
        stream: bool,
        /// The compression of buffers.
        codec: ArrowIpcCodec,
        /// The level, for Zstandard.
        level: Option<u32>,
    }
}

/// Whether a file that starts with `head` is in the file form.
pub fn sniff(head: &[u8]) -> bool {
    // Text may start with the same letters, but not with the zeros that pad them.
    [b"ARROW1\0\0", b"FEA1\0\0\0\0"].iter().any(|magic| head.starts_with(*magic))
}

/// Whether a file that starts with `head` is in the stream form.
pub fn sniff_stream(head: &[u8]) -> bool {
    let Some((length, rest)) = head.strip_prefix(&MARKER).and_then(<[u8]>::split_first_chunk)
    else {
        return false;
    };
    match rest.get(..u32::from_le_bytes(*length) as usize) {
        Some(schema) => {
            arrow_ipc::root_as_message(schema).is_ok_and(|m| m.header_as_schema().is_some())
        }
        // The schema of a wide table goes on, but it starts with a short way to its root.
        None => matches!(rest, [4..=64, 0, 0, 0, ..]) && length[0].is_multiple_of(8),
    }
}

fn malformed(message: impl ToString) -> Error {
    Error::new(ErrorKind::Malformed, message.to_string())
}
