//! The compression of one block in memory.

use std::io::{self, Read, Write};

use feedline_io::{Context, Error, ErrorKind, Limit, Result, reserve_large};

use crate::malformed;

/// How ArrayRecord compresses a chunk, or MDS a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all.
    None,
    /// Zstandard.
    Zstd,
    /// Brotli.
    Brotli,
    /// Raw Snappy.
    Snappy,
    /// gzip, only in MDS.
    Gzip,
    /// bzip2, only in MDS.
    Bzip2,
}

feedline_io::named!(Codec, "compression",
    None => "none" | "uncompressed",
    Zstd => "zstd",
    Brotli => "brotli" | "br",
    Snappy => "snappy",
    Gzip => "gzip" | "gz",
    Bzip2 => "bzip2" | "bz2",
);

impl Codec {
    /// The level to use, if the codec has the one that is `given`.
    pub(crate) fn level(self, given: Option<u32>) -> Result<u32> {
        let (usual, levels) = match self {
            Self::Zstd => (3, 1..23),
            Self::Brotli => (6, 0..12),
            Self::Gzip => (6, 0..10),
            Self::Bzip2 => (9, 1..10),
            Self::None | Self::Snappy => (0, 0..0),
        };
        match given {
            Some(level) if !levels.contains(&level) => {
                Err(Error::new(ErrorKind::Usage, format!("{self} has no level {level}")))
            }
            _ => Ok(given.unwrap_or(usual)),
        }
    }
}

/// Inflates one block after another.
#[derive(Default)]
pub(crate) struct Inflater(Option<zstd::bulk::Decompressor<'static>>);

impl Inflater {
    /// The `size` bytes that `stored` stands for. Those of a codec are put in `plain`.
    pub(crate) fn inflate<'a>(
        &mut self,
        codec: Codec,
        stored: &'a [u8],
        size: u64,
        plain: &'a mut Vec<u8>,
        context: &Context,
    ) -> Result<&'a [u8]> {
        let inflated = if codec == Codec::None {
            stored
        } else {
            context.check_limit(Limit::BlockSize, size)?;
            plain.clear();
            // Pages that no data fills are never touched.
            reserve_large(plain, size as usize)?;
            let outcome = self.fill(codec, stored, size, plain);
            outcome.map_err(|error| malformed(format!("damaged {codec}: {error}")))?;
            plain
        };
        if inflated.len() as u64 != size {
            return Err(malformed(format!("expected {size} bytes, found {}", inflated.len())));
        }
        Ok(inflated)
    }

    fn fill(
        &mut self,
        codec: Codec,
        stored: &[u8],
        size: u64,
        plain: &mut Vec<u8>,
    ) -> io::Result<()> {
        const MOST_SNAPPY_RATIO: u64 = 32;
        let mut read = |reader: &mut dyn Read| reader.take(size + 1).read_to_end(plain).map(drop);
        match codec {
            Codec::Zstd => {
                let zstd = match &mut self.0 {
                    Some(zstd) => zstd,
                    none => none.insert(zstd::bulk::Decompressor::new()?),
                };
                zstd.decompress_to_buffer(stored, plain).map(drop)
            }
            Codec::Snappy => {
                plain.resize(size.min(MOST_SNAPPY_RATIO * stored.len() as u64) as usize, 0);
                let size = snap::raw::Decoder::new().decompress(stored, plain)?;
                plain.truncate(size);
                Ok(())
            }
            Codec::Brotli => read(&mut brotli::Decompressor::new(stored, 4096)),
            #[cfg(feature = "mds")]
            Codec::Gzip => read(&mut flate2::bufread::MultiGzDecoder::new(stored)),
            #[cfg(feature = "mds")]
            Codec::Bzip2 => read(&mut bzip2::bufread::MultiBzDecoder::new(stored)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

/// Compresses one block after another.
pub(crate) struct Deflater {
    codec: Codec,
    level: u32,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Deflater {
    pub(crate) fn new(codec: Codec, level: u32) -> Result<Self> {
        let zstd = (codec == Codec::Zstd).then(|| zstd::bulk::Compressor::new(level as i32));
        Ok(Self { codec, level, zstd: zstd.transpose()? })
    }

    /// Appends the stored form of `plain`.
    pub(crate) fn deflate(&mut self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        match (self.codec, &mut self.zstd) {
            (_, Some(zstd)) => {
                out.reserve(zstd::zstd_safe::compress_bound(plain.len()));
                let mut end = io::Cursor::new(out);
                end.set_position(start as u64);
                zstd.compress_to_buffer(plain, &mut end).map(drop)
            }
            (Codec::Snappy, _) => {
                out.resize(start + snap::raw::max_compress_len(plain.len()), 0);
                let size = snap::raw::Encoder::new().compress(plain, &mut out[start..])?;
                out.truncate(start + size);
                Ok(())
            }
            // Dropping the writer ends the stream, which a vector cannot refuse.
            (Codec::Brotli, _) => {
                brotli::CompressorWriter::new(out, 4096, self.level, 22).write_all(plain)
            }
            #[cfg(feature = "mds")]
            (Codec::Gzip, _) => {
                let level = flate2::Compression::new(self.level);
                flate2::bufread::GzEncoder::new(plain, level).read_to_end(out).map(drop)
            }
            #[cfg(feature = "mds")]
            (Codec::Bzip2, _) => {
                let level = bzip2::Compression::new(self.level);
                bzip2::bufread::BzEncoder::new(plain, level).read_to_end(out).map(drop)
            }
            _ => out.write_all(plain),
        }
    }
}
