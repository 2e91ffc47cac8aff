//! Hadoop's compression codecs.

use std::io::{Read, Write};

use feedline_io::Limit;

use crate::{Context, Error, Result, malformed, unsupported};

const PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// A compression codec inside a SequenceFile. Each but the first two needs the feature of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// `DefaultCodec` and `DeflateCodec`.
    Zlib,
    /// `GzipCodec`.
    Gzip,
    /// `BZip2Codec`.
    Bzip2,
    /// `SnappyCodec`, which has no checksum.
    Snappy,
    /// `Lz4Codec`, which has no checksum.
    Lz4,
    /// `ZStandardCodec`.
    Zstd,
}

feedline_io::named!(Codec, "codec",
    Zlib => "zlib" | "default" | "deflate",
    Gzip => "gzip",
    Bzip2 => "bzip2",
    Snappy => "snappy",
    Lz4 => "lz4",
    Zstd => "zstd" | "zstandard",
);

/// What a [`Codec`] compresses at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodecMode {
    /// Each value by itself.
    Record,
    /// A batch of records. Hadoop's name for this has nothing to do with a matrix's blocks.
    Block,
}

feedline_io::named!(CodecMode, "codec mode", Record => "record", Block => "block");

impl Codec {
    pub(super) fn of_class(class: &[u8]) -> Result<Self> {
        let name = str::from_utf8(class).ok().and_then(|class| class.strip_prefix(PACKAGE));
        name.and_then(|name| name.strip_suffix("Codec")?.parse().ok()).ok_or_else(|| {
            unsupported(format!("unknown codec {}", class[..class.len().min(200)].escape_ascii()))
        })
    }

    pub(super) fn class(self) -> String {
        let name = match self {
            Self::Zlib => "Default",
            Self::Gzip => "Gzip",
            Self::Bzip2 => "BZip2",
            Self::Snappy => "Snappy",
            Self::Lz4 => "Lz4",
            Self::Zstd => "ZStandard",
        };
        format!("{PACKAGE}{name}Codec")
    }

    /// Fails if this build lacks the codec.
    pub(crate) fn check_built(self) -> Result<()> {
        let is_built = match self {
            Self::Zlib | Self::Gzip => true,
            Self::Bzip2 => cfg!(feature = "bzip2"),
            Self::Snappy => cfg!(feature = "snappy"),
            Self::Lz4 => cfg!(feature = "lz4"),
            Self::Zstd => cfg!(feature = "zstd"),
        };
        if is_built { Ok(()) } else { Err(self.left_out()) }
    }

    fn left_out(self) -> Error {
        unsupported(format!("this build has no {self} codec"))
            .with_hint(format!("enable the `{self}` feature"))
    }

    /// Replaces `out` with what one complete stream holds.
    pub(crate) fn inflate(self, stream: &[u8], out: &mut Vec<u8>, context: &Context) -> Result<()> {
        out.clear();
        match self {
            Self::Zlib => self.drain(flate2::bufread::ZlibDecoder::new(stream), out, context),
            Self::Gzip => self.drain(flate2::bufread::MultiGzDecoder::new(stream), out, context),
            #[cfg(feature = "bzip2")]
            Self::Bzip2 => self.drain(bzip2::bufread::MultiBzDecoder::new(stream), out, context),
            #[cfg(feature = "snappy")]
            Self::Snappy => frames::read(stream, out, context, |chunk, room| {
                snap::raw::Decoder::new().decompress(chunk, room).map_err(|e| self.damaged(e))
            }),
            #[cfg(feature = "lz4")]
            Self::Lz4 => frames::read(stream, out, context, |chunk, room| {
                lz4_flex::decompress_into(chunk, room).map_err(|error| self.damaged(error))
            }),
            #[cfg(feature = "zstd")]
            Self::Zstd => self.drain(zstd::Decoder::with_buffer(stream)?, out, context),
            #[allow(unreachable_patterns)]
            _ => Err(self.left_out()),
        }
    }

    fn drain(self, decoder: impl Read, out: &mut Vec<u8>, context: &Context) -> Result<()> {
        let most = context.limit(Limit::BlockSize).saturating_add(1);
        let size = decoder.take(most).read_to_end(out).map_err(|error| self.damaged(error))?;
        context.check_limit(Limit::BlockSize, size as u64)
    }

    fn damaged(self, cause: impl std::fmt::Display) -> Error {
        malformed(format!("the {self} data is damaged: {cause}"))
    }

    /// Appends `raw` as one complete stream, at Hadoop's usual level.
    pub(super) fn deflate(self, raw: &[u8], out: &mut Vec<u8>) -> Result<()> {
        macro_rules! through {
            ($encoder:expr) => {{
                let mut encoder = $encoder;
                encoder.write_all(raw)?;
                Ok(encoder.finish().map(drop)?)
            }};
        }
        match self {
            Self::Zlib => through!(flate2::write::ZlibEncoder::new(out, Default::default())),
            Self::Gzip => through!(flate2::write::GzEncoder::new(out, Default::default())),
            #[cfg(feature = "bzip2")]
            Self::Bzip2 => through!(bzip2::write::BzEncoder::new(out, bzip2::Compression::best())),
            #[cfg(feature = "snappy")]
            Self::Snappy => frames::write(raw, out, |chunk| {
                snap::raw::Encoder::new().compress_vec(chunk).map_err(|error| self.damaged(error))
            }),
            #[cfg(feature = "lz4")]
            Self::Lz4 => frames::write(raw, out, |chunk| Ok(lz4_flex::compress(chunk))),
            #[cfg(feature = "zstd")]
            Self::Zstd => through!({
                let mut encoder = zstd::Encoder::new(out, 0)?;
                encoder.include_checksum(true)?;
                encoder.set_pledged_src_size(Some(raw.len() as u64))?;
                encoder
            }),
            #[allow(unreachable_patterns)]
            _ => Err(self.left_out()),
        }
    }
}

/// Hadoop's framing of Snappy and LZ4: a raw size, then sized chunks until that much has come out.
#[cfg(any(feature = "snappy", feature = "lz4"))]
mod frames {
    use feedline_io::Limit;

    use crate::sequence::ByteCursor;
    use crate::{Context, Result};

    /// Hadoop inflates a chunk into a buffer of 256 KiB.
    const CHUNK_BYTES: usize = 128 << 10;
    /// Neither codec can expand a byte to more than this.
    const MOST_EXPANSION: usize = 256;

    pub(super) fn read(
        stream: &[u8],
        out: &mut Vec<u8>,
        context: &Context,
        inflate: impl Fn(&[u8], &mut [u8]) -> Result<usize>,
    ) -> Result<()> {
        let (mut cursor, mut filled) = (ByteCursor::new(stream, "a compressed frame"), 0);
        while !cursor.rest.is_empty() {
            let end = filled + cursor.count()? as usize;
            context.check_limit(Limit::BlockSize, end as u64)?;
            while filled < end {
                let size = cursor.count()?;
                let chunk = cursor.take(size)?;
                let backed = end.min(filled + chunk.len().saturating_mul(MOST_EXPANSION));
                out.resize(out.len().max(backed), 0);
                filled += inflate(chunk, &mut out[filled..])?;
            }
        }
        Ok(())
    }

    pub(super) fn write(
        raw: &[u8],
        out: &mut Vec<u8>,
        deflate: impl Fn(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<()> {
        for chunk in raw.chunks(CHUNK_BYTES) {
            let packed = deflate(chunk)?;
            out.extend((chunk.len() as i32).to_be_bytes());
            out.extend((packed.len() as i32).to_be_bytes());
            out.extend(packed);
        }
        Ok(())
    }
}
