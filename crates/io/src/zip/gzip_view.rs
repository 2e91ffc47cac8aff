//! A member of an archive, seen as a gzip file. The two have the same deflate stream and CRC, so
//! every reader takes it, and checks it, as it does any gzip.

use std::io::{self, Read};
use std::sync::Arc;

use super::MemberSizes;
use crate::ReadAt;
use crate::compress::GZIP_HEADER;

/// A member that is not deflated is cut into deflate's stored blocks, of this many bytes.
const BLOCK: u64 = 0xffff;
const BLOCK_HEADER: u64 = 5;

pub(super) struct GzipView {
    archive: Arc<dyn ReadAt>,
    start: u64,
    sizes: MemberSizes,
    is_deflated: bool,
}

impl GzipView {
    pub(super) fn new(
        archive: Arc<dyn ReadAt>,
        start: u64,
        sizes: MemberSizes,
        is_deflated: bool,
    ) -> Self {
        Self { archive, start, sizes, is_deflated }
    }

    /// The length of the deflate stream. Its last stored block is the one that is not full.
    fn body_size(&self) -> u64 {
        let stored = self.sizes.stored;
        let blocks = if self.is_deflated { 0 } else { stored / BLOCK + 1 };
        stored.saturating_add(blocks * BLOCK_HEADER)
    }

    fn read_body(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if self.is_deflated {
            return self.read_stored(buffer, offset, self.sizes.stored);
        }
        let first = offset / (BLOCK_HEADER + BLOCK) * BLOCK;
        let length = BLOCK.min(self.sizes.stored - first);
        match offset % (BLOCK_HEADER + BLOCK) {
            within @ ..BLOCK_HEADER => {
                let [low, high] = (length as u16).to_le_bytes();
                read_slice(&[u8::from(length < BLOCK), low, high, !low, !high], buffer, within)
            }
            within => self.read_stored(buffer, first + within - BLOCK_HEADER, first + length),
        }
    }

    fn read_stored(&self, buffer: &mut [u8], offset: u64, end: u64) -> io::Result<usize> {
        let count = (end - offset).min(buffer.len() as u64) as usize;
        self.archive.read_at(&mut buffer[..count], self.start + offset)
    }
}

impl ReadAt for GzipView {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Some(offset) = offset.checked_sub(GZIP_HEADER.len() as u64) else {
            return read_slice(GZIP_HEADER, buffer, offset);
        };
        let Some(offset) = offset.checked_sub(self.body_size()) else {
            return self.read_body(buffer, offset);
        };
        let trailer = [self.sizes.crc, self.sizes.inflated as u32].map(u32::to_le_bytes);
        read_slice(trailer.as_flattened(), buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.body_size().saturating_add(GZIP_HEADER.len() as u64 + 8))
    }
}

fn read_slice(bytes: &[u8], buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    (&bytes[offset.min(bytes.len() as u64) as usize..]).read(buffer)
}
