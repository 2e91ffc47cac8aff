//! The kinds of whole-stream compression, and how to tell them.

use std::path::Path;

use flate2::{Decompress, FlushDecompress, Status};

use crate::{Error, ErrorKind};

/// How a whole stream is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// RFC 1952, in any number of members. BGZF is one kind.
    Gzip,
    /// RFC 1950.
    Zlib,
    /// Zstandard, which needs the `zstd` feature.
    Zstd,
    /// bzip2, in any number of streams. It needs the `bzip2` feature.
    Bzip2,
    /// xz, in any number of streams. It needs the `xz` feature.
    Xz,
    /// A ZIP archive of one deflated file. It is written as a stream, but read by its directory,
    /// so [`detect`](Self::detect) never gives it.
    Zip,
}

impl From<Compression> for String {
    fn from(compression: Compression) -> Self {
        compression.to_string()
    }
}

impl Compression {
    /// How many leading bytes [`detect`](Self::detect) wants.
    pub const HEAD: usize = 256;

    /// Tells the compression from the first bytes of a stream.
    pub fn detect(head: &[u8]) -> Self {
        match *head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // A frame, or a skippable one as `pzstd` puts first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // The mark of a block, or of the end.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => {
                Self::Bzip2
            }
            _ if has_zlib_header(head) && !is_text(&head[..head.len().min(Self::HEAD)]) => {
                Self::Zlib
            }
            _ => Self::None,
        }
    }

    /// The compression that a file name asks for: `.gz`, `.zz`, `.zst`, `.bz2`, `.xz` or `.zip`, in
    /// any letter case, perhaps before a shard number.
    pub fn from_name(path: impl AsRef<Path>) -> Self {
        let suffix = path.as_ref().extension().unwrap_or_default().to_string_lossy();
        match suffix.split(['@', '-']).next().unwrap_or_default().to_lowercase().as_str() {
            "gz" | "gzip" | "bgz" => Self::Gzip,
            "zz" | "zlib" | "deflate" => Self::Zlib,
            "zst" | "zstd" => Self::Zstd,
            "bz2" | "bzip2" => Self::Bzip2,
            "xz" => Self::Xz,
            "zip" => Self::Zip,
            _ => Self::None,
        }
    }

    /// What the name of such a file ends in, as Hadoop spells it: `.gz`, or nothing.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zlib => ".deflate",
            Self::Zstd => ".zst",
            Self::Bzip2 => ".bz2",
            Self::Xz => ".xz",
            Self::Zip => ".zip",
        }
    }

    /// The error for a compression that has no decoder or encoder here.
    pub(crate) fn left_out(self) -> Error {
        if self == Self::Zip {
            return Error::new(ErrorKind::Unsupported, "a ZIP archive cannot be read as a stream");
        }
        Error::new(ErrorKind::Unsupported, format!("this build has no {self}"))
            .with_hint(format!("enable the `{self}` feature"))
    }
}

pub(crate) fn has_zlib_header(head: &[u8]) -> bool {
    matches!(*head, [method, flags, ..]
        if method & 0x8f == 8 && flags & 0x20 == 0 && u16::from_be_bytes([method, flags]) % 31 == 0)
}

/// Whether bytes that have a zlib header are text, as `HK` and `x^` may be. A deflate stream of any
/// length has control characters, and a short one is tried.
fn is_text(head: &[u8]) -> bool {
    if head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return false;
    }
    let is_utf8 = !str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
    let mut inflated = vec![0; head.len() * 1032];
    match Decompress::new(true).decompress(head, &mut inflated, FlushDecompress::None) {
        Ok(Status::StreamEnd) => false,
        // Nearly every writer has the largest window, and so starts with `x`.
        Ok(_) => is_utf8 || head[0] != b'x',
        Err(_) => true,
    }
}

crate::named!(Compression, "compression",
    None => "none",
    Gzip => "gzip" | "gz",
    Zlib => "zlib",
    Zstd => "zstd",
    Bzip2 => "bzip2" | "bz2",
    Xz => "xz",
    Zip => "zip",
);
