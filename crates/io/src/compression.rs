//! The kinds of whole-stream compression, and how to tell them.

use std::path::Path;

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
}

impl From<Compression> for String {
    fn from(compression: Compression) -> Self {
        compression.to_string()
    }
}

impl Compression {
    /// How many leading bytes [`detect`](Self::detect) wants.
    pub const HEAD: usize = 12;

    /// Tells the compression from the first bytes of a stream.
    pub fn detect(head: &[u8]) -> Self {
        // "HK" and "x^" are valid zlib headers, and text may start with them.
        let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        match *head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // A frame, or a skippable one as `pzstd` puts first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [method, flags, ..]
                if method & 0x8f == 8
                    && flags & 0x20 == 0
                    && u16::from_be_bytes([method, flags]) % 31 == 0
                    && !head.iter().take(Self::HEAD).all(is_text) =>
            {
                Self::Zlib
            }
            _ => Self::None,
        }
    }

    /// The compression that a file name asks for: `.gz`, `.zz` or `.zst`, in any letter case,
    /// perhaps before a shard number.
    pub fn from_name(path: impl AsRef<Path>) -> Self {
        let suffix = path.as_ref().extension().unwrap_or_default().to_string_lossy();
        match suffix.split(['@', '-']).next().unwrap_or_default().to_lowercase().as_str() {
            "gz" | "gzip" | "bgz" => Self::Gzip,
            "zz" | "zlib" | "deflate" => Self::Zlib,
            "zst" | "zstd" => Self::Zstd,
            _ => Self::None,
        }
    }
}

#[cfg(not(feature = "zstd"))]
pub(crate) fn zstd_left_out() -> crate::Error {
    crate::Error::new(crate::ErrorKind::Unsupported, "this build has no Zstandard")
        .with_hint("enable the `zstd` feature")
}

crate::named!(Compression, "compression",
    None => "none",
    Gzip => "gzip" | "gz",
    Zlib => "zlib",
    Zstd => "zstd",
);
