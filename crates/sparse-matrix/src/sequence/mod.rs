//! Hadoop's SequenceFile, version 6, as far as matrices use it: each key is two 64-bit indexes.

mod codec;
mod cursor;
mod header;
mod part;
mod reader;
mod writer;

pub use codec::{Codec, CodecMode};
pub(crate) use cursor::ByteCursor;
pub(crate) use header::{Frame, MAGIC, SequenceHeader, format_of};
pub(crate) use part::PartFile;
pub(crate) use reader::{RecordPlace, SequenceChunk, SequenceChunks, find_sync};
pub(crate) use writer::{SequenceEncoder, frame_large_record};

/// The row and column of a cell or block, from 1.
pub(crate) type RecordKey = (i64, i64);

pub(crate) const KEY_BYTES: usize = 16;
/// What comes before a value outside a batch: two lengths and the key.
pub(crate) const RECORD_LEAD: usize = 8 + KEY_BYTES;
/// A length of -1, and the file's marker.
const SYNC_BYTES: usize = 20;
