//! VCF text: its lines as they are, and both ways as Nucleus maps them to the `Variant` message.

mod changes;
mod declaration;
mod edit;
mod fields;
mod file;
mod format;
mod header;
mod header_edits;
mod line;
mod line_reader;
mod losses;
mod number;
mod parse;
mod reader;
mod survey;
mod writer;

pub(crate) use changes::Fidelity;
pub(crate) use declaration::{Count, Declaration, FieldType, Kind, Section};
pub(crate) use edit::{LineEditor, OmittedFields};
pub(crate) use file::{Piece, Undeclared, VcfEncoding, VcfFile};
pub(crate) use format::{Formatter, Lines};
pub use header::Header;
pub(crate) use line::{MISSING, VcfLine, expected, integer, items, split};
pub(crate) use line_reader::{LineChunk, LineReader};
pub(crate) use number::{put_float, put_integer, put_position};
pub(crate) use parse::{Allele, for_each_allele};
pub use reader::VcfReader;
pub(crate) use survey::{GenotypeShape, Look, Survey};
pub use writer::{VcfWriteOptions, VcfWriter};
