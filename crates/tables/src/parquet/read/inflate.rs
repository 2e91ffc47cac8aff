//! Inflating a page to exactly the size that its header declares.

use std::cell::RefCell;
use std::io::{self, Read};

use feedline_io::Result;
use parquet::basic::Compression;

use crate::parquet::fault::malformed;

const LZ4_FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
/// The first seven bits of a Brotli stream whose window may take 1 GiB, which RFC 7932 forbids.
const BROTLI_LARGE_WINDOW: u8 = 0x11;
const DEFLATE_RATIO: u64 = 1040;

thread_local! {
    /// Making one costs as much as inflating a small page.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// Fails if so many stored bytes cannot stand for `size`, before any room is made for those.
pub(super) fn check_size(codec: Compression, stored: u64, size: u64) -> Result<()> {
    let most_ratio = match codec {
        Compression::SNAPPY => 32,
        Compression::LZ4 | Compression::LZ4_RAW => 256,
        Compression::GZIP(_) => DEFLATE_RATIO,
        Compression::ZSTD(_) => 1 << 16,
        _ => u64::MAX,
    };
    if size > stored.saturating_mul(most_ratio) {
        return Err(malformed(format!("a page of {stored} bytes claims to hold {size}")));
    }
    Ok(())
}

/// Fills `room` with what `stream` holds, which must be just so much.
pub(super) fn inflate(codec: Compression, stream: &[u8], room: &mut [u8]) -> Result<()> {
    // A page of nulls may have no stream at all.
    if room.is_empty() {
        return Ok(());
    }
    match fill(codec, stream, room) {
        Ok(size) if size == room.len() => Ok(()),
        Ok(_) => Err(malformed(format!("a page does not inflate to its {} bytes", room.len()))),
        Err(error) => Err(malformed(format!("a page cannot be inflated: {error}"))),
    }
}

fn fill(codec: Compression, stream: &[u8], room: &mut [u8]) -> io::Result<usize> {
    match codec {
        Compression::GZIP(_) => drain(flate2::bufread::MultiGzDecoder::new(stream), room),
        Compression::BROTLI(_) => match stream.first().map(|bits| bits & 0x7f) {
            Some(BROTLI_LARGE_WINDOW) => Err(io::Error::other("its window is too large")),
            _ => drain(brotli::Decompressor::new(stream, 32 << 10), room),
        },
        Compression::SNAPPY => Ok(snap::raw::Decoder::new().decompress(stream, room)?),
        Compression::LZ4_RAW => lz4_block(stream, room),
        // Writers disagreed on what this codec means, which is why it was replaced.
        Compression::LZ4 if stream.starts_with(&LZ4_FRAME_MAGIC) => {
            drain(lz4_flex::frame::FrameDecoder::new(stream), room)
        }
        Compression::LZ4 => lz4_hadoop(stream, room).map_or_else(|| lz4_block(stream, room), Ok),
        Compression::ZSTD(_) => {
            ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(stream, room))
        }
        other => Err(io::Error::other(format!("the codec {other} is not supported"))),
    }
}

fn drain(mut decoder: impl Read, room: &mut [u8]) -> io::Result<usize> {
    decoder.read_exact(room)?;
    Ok(room.len() + decoder.read(&mut [0])?)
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
            let inflated = |size: usize| {
                let mut room = vec![0; size];
                inflate(codec, &stream, &mut room).map(|()| room)
            };
            assert_eq!(inflated(raw.len()).unwrap(), raw, "{codec}");
            assert!(
                inflated(raw.len() - 1).is_err() && inflated(raw.len() + 1).is_err(),
                "{codec}"
            );
        }
    }
}
