//! ArrayRecord: a Riegeli file with a footer, so that any record is one read away.
//!
//! A row is one record, in the column `payload`. With the feature `examples`, records that are
//! TensorFlow's Examples can become columns.

mod chunk;
mod index;
mod sink;
mod source;

pub use sink::{ArrayRecordSink, ArrayRecordWriteOptions};
pub(crate) use source::ArrayRecordShards;
pub use source::ArrayRecordSource;

/// Whether a file starts as Riegeli's do.
pub fn sniff(head: &[u8]) -> bool {
    head.starts_with(&[0x83, 0xaf, 0x70, 0xd1, 0x0d, 0x88, 0x4a, 0x3f])
}
