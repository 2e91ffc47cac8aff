//! Readers, writers, splits and salvage for any format that is a run of framed records.
//!
//! A format supplies a [`Framing`], a parser of slices that does no I/O, and gets the rest.

mod blocks;
mod chunk;
mod file;
mod indexed;
#[cfg(feature = "prost")]
mod messages;
mod numbered;
mod reader;
mod salvage;
mod set;
mod span;
mod writer;

pub use chunk::{Locator, RecordChunk};
pub use reader::RecordReader;
pub use salvage::Dropped;
pub use set::RecordSet;
pub use writer::RecordWriter;
#[doc(hidden)]
pub use {
    file::RecordFile,
    indexed::{IndexedOutput, REBUILD},
    numbered::NumberedRecords,
};

use crate::{Compression, Result};

/// How records are laid out in a stream. A frame is a record with all its headers and padding.
///
/// Members that later releases add will have defaults.
pub trait Framing: Copy + Default + Send + Sync + 'static {
    /// The size of the frame that starts `bytes`, from its headers alone.
    ///
    /// A size above `bytes.len()` means that at least so many bytes are needed: ask again then.
    fn measure(&self, bytes: &[u8]) -> Result<u64>;

    /// Checks a frame that was measured, and gives its payload. One in pieces is joined in
    /// `scratch`.
    fn payload<'a>(&self, frame: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<&'a [u8]>;

    /// Appends a frame around the payload that `payload` appends.
    fn encode(&self, out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()>;

    /// Whether a frame may start here, for salvage. `bytes` has 16 or more, or all that are left.
    fn may_start(&self, bytes: &[u8]) -> bool;

    /// Whether a measured size can be trusted when the frame's payload proves damaged. It must
    /// then follow from the frame's first 16 bytes.
    const CHECKS_LENGTH: bool;

    /// Every frame starts at a multiple of this many bytes.
    const ALIGNMENT: u64 = 1;

    /// The compression of a stream with these first bytes.
    fn compression(head: &[u8]) -> Compression {
        Compression::detect(head)
    }
}

/// Tells a sound payload from one that salvage should drop.
pub type PayloadCheck = fn(&[u8]) -> Result<()>;
