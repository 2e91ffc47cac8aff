//! VCF text, both ways, as Nucleus maps it to the `Variant` message.

mod fields;
mod file;
mod format;
mod header;
mod losses;
mod number;
mod parse;
mod reader;
mod writer;

pub(crate) use file::{Piece, VcfEncoding, VcfFile};
pub use header::Header;
pub use reader::VcfReader;
pub use writer::{VcfWriteOptions, VcfWriter};
