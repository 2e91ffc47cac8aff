//! The `.tbi` and `.csi` indexes of a BGZF file.
//!
//! Both cut a contig into windows, of 16 kb as a rule, and group those eight to a bin, level upon
//! level. A record belongs to the smallest bin that holds it. A virtual offset is that of a block
//! in the file, above 16 bits for the offset in the block's text.

mod build;
mod query;
mod scan;

pub(crate) use build::{IndexBuilder, IndexedLines};
pub(crate) use query::{IndexedFile, read_chunks};
pub use scan::index;

feedline_io::companions!(".tbi", ".csi");

const WINDOW_BITS: u32 = 14;
const TBI_DEPTH: u32 = 5;

/// The bins in the top `levels` levels.
fn bins_above(levels: u32) -> u64 {
    ((1 << (3 * levels)) - 1) / 7
}
