//! BGZF: gzip in members of at most 64 KiB, each of which states its size.

use std::io::{self, Read};

use feedline_io::text::TextReader;
use feedline_io::{Stream, Window};

use crate::{Context, Error, ErrorKind, Input, Result, malformed};

/// The most text in a block, which leaves room for bytes that do not compress.
pub(crate) const MOST_TEXT: usize = 0xff00;
pub(crate) const MOST_STORED: usize = 1 << 16;
pub(crate) const HEADER: usize = 18;
const TRAILER: usize = 8;

/// The empty block that ends a whole file.
pub(crate) const END_BLOCK: [u8; 28] =
    *b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// The stored size of the block that starts `bytes`, if one does.
pub(crate) fn block_size(bytes: &[u8]) -> Option<usize> {
    let header = bytes.first_chunk::<HEADER>()?;
    let size = usize::from(u16::from_le_bytes([header[16], header[17]])) + 1;
    let is_block = header[..4] == END_BLOCK[..4] && header[10..16] == END_BLOCK[10..16];
    (is_block && size >= HEADER + TRAILER).then_some(size)
}

/// Appends `text` as blocks of equal length, and gives the map from its offsets to theirs.
pub(crate) fn deflate(text: &[u8], level: u32, out: &mut Vec<u8>) -> Result<BlockMap> {
    let length = text.len().div_ceil(text.len().div_ceil(MOST_TEXT).max(1)).max(1);
    let mut starts = vec![out.len()];
    let mut deflater = codec::Deflater::new(level);
    for piece in text.chunks(length) {
        let start = out.len();
        out.resize(start + MOST_STORED - TRAILER, 0);
        let (header, room) = out[start..].split_at_mut(HEADER);
        let deflated = deflater.deflate(piece, room).ok_or_else(|| {
            Error::new(ErrorKind::Internal, "a BGZF block grew beyond its 64 KiB")
        })?;
        header[..16].copy_from_slice(&END_BLOCK[..16]);
        header[16..].copy_from_slice(&((HEADER + deflated + TRAILER - 1) as u16).to_le_bytes());
        out.truncate(start + HEADER + deflated);
        out.extend(crc32fast::hash(piece).to_le_bytes());
        out.extend((piece.len() as u32).to_le_bytes());
        starts.push(out.len());
    }
    Ok(BlockMap { length, total: text.len(), starts })
}

/// Where the blocks of some deflated text lie.
pub(crate) struct BlockMap {
    length: usize,
    total: usize,
    starts: Vec<usize>,
}

impl BlockMap {
    /// The block's stored offset above the 16 bits of the offset within it.
    pub(crate) fn virtual_offset(&self, offset: usize) -> u64 {
        let (block, within) = if offset == self.total {
            (self.starts.len() - 1, 0)
        } else {
            (offset / self.length, offset % self.length)
        };
        (self.starts[block] as u64) << 16 | within as u64
    }
}

/// The checked text of the block that starts `stored`.
pub(crate) fn inflate(stored: &[u8]) -> Result<Vec<u8>> {
    let block = block_size(stored).and_then(|size| stored.get(HEADER..size));
    let Some((deflated, &[a, b, c, d, e, f, g, h])) = block.and_then(<[u8]>::split_last_chunk)
    else {
        return Err(malformed("no whole BGZF block starts here"));
    };
    let (checksum, length) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([e, f, g, h]));
    let mut text = vec![0; MOST_STORED.min(length as usize)];
    let is_whole = codec::inflate(deflated, &mut text) == Some(length as usize);
    if !is_whole || crc32fast::hash(&text) != checksum {
        return Err(Error::new(ErrorKind::Checksum, "a BGZF block is damaged"));
    }
    Ok(text)
}

/// The blocks of a stream as they are stored, each with its offset.
pub(crate) struct StoredBlocks<R>(Window<R>);

impl<R: Read> StoredBlocks<R> {
    /// The stream starts at this offset of its file.
    pub(crate) fn new(stored: R, offset: u64) -> Self {
        Self(Window::new(stored).starting_at(offset))
    }

    /// That of the next block.
    pub(crate) fn offset(&self) -> u64 {
        self.0.offset()
    }

    fn read(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        let offset = self.offset();
        if !self.0.fill(HEADER)? && self.0.unread().is_empty() {
            return Ok(None);
        }
        match block_size(self.0.unread()) {
            Some(size) if self.0.fill(size)? => Ok(Some((offset, self.0.consume(size).into()))),
            _ => Err(malformed(format!("no whole BGZF block starts at stored byte {offset}"))),
        }
    }
}

impl<R: Read> Iterator for StoredBlocks<R> {
    type Item = Result<(u64, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

#[cfg(feature = "libdeflate")]
mod codec {
    use libdeflater::{CompressionLvl, Compressor, Decompressor};

    pub(super) struct Deflater(Compressor);

    impl Deflater {
        pub(super) fn new(level: u32) -> Self {
            Self(Compressor::new(CompressionLvl::new(level as i32).unwrap_or_default()))
        }

        pub(super) fn deflate(&mut self, text: &[u8], out: &mut [u8]) -> Option<usize> {
            self.0.deflate_compress(text, out).ok()
        }
    }

    pub(super) fn inflate(deflated: &[u8], out: &mut [u8]) -> Option<usize> {
        Decompressor::new().deflate_decompress(deflated, out).ok()
    }
}

#[cfg(not(feature = "libdeflate"))]
mod codec {
    use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

    pub(super) struct Deflater(Compress);

    impl Deflater {
        pub(super) fn new(level: u32) -> Self {
            Self(Compress::new(Compression::new(level), false))
        }

        pub(super) fn deflate(&mut self, text: &[u8], out: &mut [u8]) -> Option<usize> {
            // Level 1 never falls back on stored blocks, so it can grow text by an eighth.
            attempt(&mut self.0, text, out).or_else(|| attempt(&mut Self::new(0).0, text, out))
        }
    }

    fn attempt(encoder: &mut Compress, text: &[u8], out: &mut [u8]) -> Option<usize> {
        encoder.reset();
        let status = encoder.compress(text, out, FlushCompress::Finish).ok()?;
        (status == Status::StreamEnd).then(|| encoder.total_out() as usize)
    }

    pub(super) fn inflate(deflated: &[u8], out: &mut [u8]) -> Option<usize> {
        let mut decoder = Decompress::new(false);
        let status = decoder.decompress(deflated, out, FlushDecompress::Finish).ok()?;
        (status == Status::StreamEnd).then(|| decoder.total_out() as usize)
    }
}

/// Stored bytes which, if they are BGZF, must close with the end block. A file that is cut between
/// two blocks is sound gzip, so nothing else would notice.
pub(crate) struct EndChecked<R = Stream> {
    inner: R,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl<R: Read> EndChecked<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { inner, head: Vec::new(), tail: Vec::new() }
    }
}

impl<R: Read> Read for EndChecked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let bytes = &buffer[..count];
        self.head.extend(bytes.iter().take(HEADER - self.head.len()));
        self.tail.extend(&bytes[count.saturating_sub(END_BLOCK.len())..]);
        self.tail.drain(..self.tail.len().saturating_sub(END_BLOCK.len()));
        let has_ended = count == 0 && !buffer.is_empty();
        if has_ended && block_size(&self.head).is_some() && self.tail != END_BLOCK {
            return Err(missing_end().into());
        }
        Ok(count)
    }
}

pub(crate) fn missing_end() -> Error {
    Error::new(ErrorKind::Truncated, "the BGZF file is cut: it lacks its end block")
}

/// Opens text that may be BGZF.
pub(crate) fn open_text(input: &Input, context: &Context) -> Result<TextReader<EndChecked>> {
    TextReader::new(EndChecked::new(input.open(context)?), input.name(), context)
}
