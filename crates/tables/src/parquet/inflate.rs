//! Inflating a page to exactly the size that its header declares.
//!
//! The parquet crate inflates gzip, Brotli and framed LZ4 without a bound, and fills up a Snappy page
//! that is too short with zeros. So it is given the pages as if they were not compressed.

use std::io::{self, Read};

use feedline_io::Result;
use parquet::basic::Compression;
use parquet::column::page::Page;

use super::fault::malformed;

const LZ4_FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
/// The first seven bits of a Brotli stream whose window may take 1 GiB, which RFC 7932 forbids.
const BROTLI_LARGE_WINDOW: u8 = 0x11;
const DEFLATE_RATIO: u64 = 1040;

/// Inflates the pages of one column chunk.
pub(super) struct Inflater {
    codec: Compression,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Inflater {
    pub(super) fn new(codec: Compression) -> Self {
        Self { codec, zstd: None }
    }

    /// Replaces the stored data of a page with the `size` bytes that it stands for.
    pub(super) fn inflate(&mut self, page: &mut Page, size: u64) -> Result<()> {
        let (data, levels) = match page {
            _ if self.codec == Compression::UNCOMPRESSED => return Ok(()),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
            Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => {
                (buf, u64::from(*rep_levels_byte_len) + u64::from(*def_levels_byte_len))
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        };
        let stored = data.len() as u64;
        if levels > stored.min(size) || size > stored.saturating_mul(self.most_ratio()) {
            return Err(malformed(format!("a page of {stored} bytes claims to hold {size}")));
        }
        let mut out = Vec::with_capacity(size.min(stored * DEFLATE_RATIO) as usize);
        let (levels, values) = data.split_at(levels as usize);
        out.extend_from_slice(levels);
        // A page of nulls may have no stream at all.
        if (out.len() as u64) < size {
            let appended = self.append(values, &mut out, size as usize);
            appended.map_err(|error| malformed(format!("a page cannot be inflated: {error}")))?;
        }
        if out.len() as u64 != size {
            return Err(malformed(format!("a page does not inflate to its {size} bytes")));
        }
        *data = out.into();
        Ok(())
    }

    /// More than the bytes that one compressed byte can stand for.
    fn most_ratio(&self) -> u64 {
        match self.codec {
            Compression::SNAPPY => 32,
            Compression::LZ4 | Compression::LZ4_RAW => 256,
            Compression::GZIP(_) => DEFLATE_RATIO,
            Compression::ZSTD(_) => 1 << 16,
            _ => u64::MAX,
        }
    }

    /// Appends what `stream` holds, but stops once `out` is longer than `size`.
    fn append(&mut self, stream: &[u8], out: &mut Vec<u8>, size: usize) -> io::Result<()> {
        match self.codec {
            Compression::GZIP(_) => drain(flate2::bufread::MultiGzDecoder::new(stream), out, size),
            Compression::BROTLI(_) => match stream.first().map(|bits| bits & 0x7f) {
                Some(BROTLI_LARGE_WINDOW) => Err(io::Error::other("its window is too large")),
                _ => drain(brotli::Decompressor::new(stream, 32 << 10), out, size),
            },
            Compression::SNAPPY => {
                fill(out, size, |room| Ok(snap::raw::Decoder::new().decompress(stream, room)?))
            }
            Compression::LZ4_RAW => fill(out, size, |room| lz4_block(stream, room)),
            // Writers disagreed on what this codec means, which is why it was replaced.
            Compression::LZ4 if stream.starts_with(&LZ4_FRAME_MAGIC) => {
                drain(lz4_flex::frame::FrameDecoder::new(stream), out, size)
            }
            Compression::LZ4 => fill(out, size, |room| {
                lz4_hadoop(stream, room).map_or_else(|| lz4_block(stream, room), Ok)
            }),
            Compression::ZSTD(_) => {
                let start = out.len();
                out.reserve_exact(size - start);
                let mut room = io::Cursor::new(out);
                room.set_position(start as u64);
                self.zstd.get_or_insert_default().decompress_to_buffer(stream, &mut room).map(drop)
            }
            other => Err(io::Error::other(format!("the codec {other} is not supported"))),
        }
    }
}

fn drain(decoder: impl Read, out: &mut Vec<u8>, size: usize) -> io::Result<()> {
    decoder.take((size - out.len()) as u64 + 1).read_to_end(out).map(drop)
}

fn fill(
    out: &mut Vec<u8>,
    size: usize,
    decode: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<()> {
    let start = out.len();
    out.resize(size, 0);
    let count = decode(&mut out[start..])?;
    out.truncate(start + count);
    Ok(())
}

fn lz4_block(block: &[u8], room: &mut [u8]) -> io::Result<usize> {
    lz4_flex::decompress_into(block, room).map_err(io::Error::other)
}

/// Hadoop's framing: a raw size, then sized blocks until that much has come out.
fn lz4_hadoop(mut stream: &[u8], room: &mut [u8]) -> Option<usize> {
    let next_size = |stream: &mut &[u8]| {
        Some(u32::from_be_bytes(stream.split_off(..4)?.try_into().ok()?) as usize)
    };
    let mut filled = 0;
    while !stream.is_empty() {
        let end = next_size(&mut stream)?.checked_add(filled)?;
        while filled < end {
            let size = next_size(&mut stream)?;
            filled += lz4_block(stream.split_off(..size)?, room.get_mut(filled..end)?).ok()?;
        }
    }
    Some(filled)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use parquet::basic::Encoding;

    use super::*;

    fn streams(raw: &[u8]) -> [(Compression, Vec<u8>); 8] {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        let mut brotli = brotli::CompressorWriter::new(Vec::new(), 0, 1, 22);
        let mut frame = lz4_flex::frame::FrameEncoder::new(Vec::new());
        for encoder in [&mut gzip as &mut dyn Write, &mut brotli, &mut frame] {
            encoder.write_all(raw).unwrap();
        }
        let mut hadoop = (raw.len() as u32).to_be_bytes().to_vec();
        for block in raw.chunks(raw.len() / 2).map(lz4_flex::compress) {
            hadoop.extend([&(block.len() as u32).to_be_bytes()[..], &block].concat());
        }
        [
            (Compression::GZIP(Default::default()), gzip.finish().unwrap()),
            (Compression::BROTLI(Default::default()), brotli.into_inner()),
            (Compression::SNAPPY, snap::raw::Encoder::new().compress_vec(raw).unwrap()),
            (Compression::ZSTD(Default::default()), zstd::bulk::compress(raw, 1).unwrap()),
            (Compression::LZ4_RAW, lz4_flex::compress(raw)),
            (Compression::LZ4, lz4_flex::compress(raw)),
            (Compression::LZ4, frame.finish().unwrap()),
            (Compression::LZ4, hadoop),
        ]
    }

    #[test]
    fn a_page_has_exactly_its_declared_size() {
        let raw = b"some bytes that repeat ".repeat(20);
        for (codec, stream) in streams(&raw) {
            let inflate = |size: usize| {
                let (buf, encoding) = (stream.clone().into(), Encoding::PLAIN);
                let mut page =
                    Page::DictionaryPage { buf, num_values: 1, encoding, is_sorted: false };
                Inflater::new(codec).inflate(&mut page, size as u64).map(|()| page)
            };
            assert_eq!(inflate(raw.len()).unwrap().buffer(), &raw, "{codec}");
            assert!(inflate(raw.len() - 1).is_err() && inflate(raw.len() + 1).is_err(), "{codec}");
        }
    }

    #[test]
    fn inflating_stops_at_the_declared_size() {
        for (codec, stream) in streams(&[0; 1 << 18]) {
            let mut out = Vec::new();
            let outcome = Inflater::new(codec).append(&stream, &mut out, 100);
            assert!(outcome.is_err() || out.len() == 101, "{codec}");
            assert!(out.capacity() < 1000, "{codec}");
        }
    }
}
