//! ZIP archives: of NumPy's arrays, or of data files.

mod directory;
#[cfg(feature = "zip")]
mod gzip_view;
#[cfg(feature = "zip")]
mod reader;
mod writer;

pub(crate) use directory::{Directory, MemberSizes};
#[cfg(feature = "zip")]
pub use reader::{ZipMember, first_name, is_empty_archive, members};
pub use writer::{Content, ZipWriter};

/// What a member's header starts with, and so an archive that has any.
pub const LOCAL: &[u8] = b"PK\x03\x04";
const END: &[u8] = b"PK\x05\x06";
