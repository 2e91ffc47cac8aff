//! The read buffer under every streaming reader.

use std::fmt;
use std::io::{self, Read};
use std::ops::{Deref, DerefMut, Range};

use crate::{ReadAt, Result, reserve_large};
use feedline_core::{BufferPool, CHUNK_BYTES};

/// Some processors copy ten times slower between addresses that differ by a few bytes within their
/// pages, so each byte is kept at an address equal to its stream offset modulo this.
const ALIGNMENT: usize = 64;

/// A decoder under the window can always be given room for a whole character.
const LEAST_READ: usize = 8;

static SPARES: BufferPool<u8> = BufferPool::for_chunks();

/// Bytes taken from a [`Window`] without a copy. The buffer is reused once this is dropped.
#[derive(Default)]
pub struct Chunk {
    storage: Vec<u8>,
    range: Range<usize>,
}

impl Chunk {
    /// The first index at which the byte of this stream offset may lie.
    fn place_of(&self, offset: u64) -> usize {
        (offset as usize).wrapping_sub(self.storage.as_ptr().addr()) % ALIGNMENT
    }

    /// How many bytes the buffer takes. It must not depend on the buffer's address, since it
    /// decides where a job ends.
    fn room(&self) -> usize {
        self.storage.len().saturating_sub(ALIGNMENT)
    }

    /// A copy of `bytes`, which start at this stream offset, in a buffer of `room` bytes or more.
    fn with_room(bytes: &[u8], offset: u64, room: usize) -> Result<Self> {
        let size = room.max(bytes.len()) + ALIGNMENT;
        let mut storage = if room >= CHUNK_BYTES { SPARES.take() } else { Vec::new() };
        if storage.capacity() < size && size <= 2 * CHUNK_BYTES {
            // Zeroed pages cost nothing until they are touched, and a small file touches few.
            storage = vec![0; size];
        } else if storage.capacity() < size {
            storage = Vec::new();
            reserve_large(&mut storage, size)?;
        }
        storage.resize(size, 0);
        let mut chunk = Self { storage, range: 0..0 };
        let start = chunk.place_of(offset);
        chunk.range = start..start + bytes.len();
        chunk.copy_from_slice(bytes);
        Ok(chunk)
    }

    pub(crate) fn read_at(bytes: &dyn ReadAt, range: Range<u64>) -> Result<Self> {
        let size = (range.end - range.start) as usize;
        let mut chunk = Self::with_room(&[], range.start, size)?;
        chunk.range.end += size;
        bytes.read_exact_at(&mut chunk, range.start)?;
        Ok(chunk)
    }

    /// Narrows the chunk to a part of itself.
    pub(crate) fn keep(&mut self, part: Range<usize>) {
        self.range = self.range.start + part.start..self.range.start + part.end;
    }
}

impl From<Vec<u8>> for Chunk {
    fn from(storage: Vec<u8>) -> Self {
        Self { range: 0..storage.len(), storage }
    }
}

impl Deref for Chunk {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.storage[self.range.clone()]
    }
}

impl DerefMut for Chunk {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.range.clone()]
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        SPARES.give(std::mem::take(&mut self.storage));
    }
}

impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chunk({} bytes)", self.len())
    }
}

/// The unread bytes of a stream, as one slice that can be made as long as a record needs.
///
/// The buffer grows only as bytes arrive, so a false length in a file allocates nothing.
#[derive(Debug)]
pub struct Window<R> {
    inner: R,
    unread: Chunk,
    offset: u64,
    capacity: usize,
}

impl<R: Read> Window<R> {
    /// A window that reads [`CHUNK_BYTES`] at a time.
    pub fn new(inner: R) -> Self {
        Self { inner, unread: Chunk::default(), offset: 0, capacity: CHUNK_BYTES }
    }

    /// Sets the size of a read. A small one suits many open files.
    #[must_use]
    pub fn with_capacity(mut self, bytes: usize) -> Self {
        self.capacity = bytes.max(ALIGNMENT);
        self
    }

    pub(crate) fn grow_capacity(&mut self, bytes: usize) {
        self.capacity = self.capacity.max(bytes);
    }

    /// Says that the stream starts at this offset of its file.
    #[must_use]
    pub fn starting_at(mut self, offset: u64) -> Self {
        self.offset = offset;
        self
    }

    /// The bytes read and not yet consumed.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.unread
    }

    /// The stream offset of the first unconsumed byte.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The stream.
    pub fn get_ref(&self) -> &R {
        &self.inner
    }

    /// The stream. Bytes read from it directly bypass the window.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.inner
    }

    /// Consumes `count` bytes, and lends them.
    ///
    /// # Panics
    /// If the window holds fewer.
    #[inline]
    pub fn consume(&mut self, count: usize) -> &[u8] {
        let Chunk { storage, range } = &mut self.unread;
        let consumed = &storage[range.clone()][..count];
        range.start += count;
        self.offset += count as u64;
        consumed
    }

    /// Consumes `count` bytes and hands over their buffer. Only the rest is copied.
    ///
    /// # Panics
    /// If the window holds fewer.
    pub fn detach(&mut self, count: usize) -> Result<Chunk> {
        let rest = &self.unread[count..];
        self.offset += count as u64;
        if rest.len() > count {
            let taken = Chunk::from(self.unread[..count].to_vec());
            self.unread.range.start += count;
            return Ok(taken);
        }
        let rest = Chunk::with_room(rest, self.offset, self.capacity)?;
        let mut taken = std::mem::replace(&mut self.unread, rest);
        taken.range.end = taken.range.start + count;
        Ok(taken)
    }

    /// Reads until the window holds `wanted` bytes. False if the stream ends first.
    ///
    /// What was read before an error stays in the window.
    #[inline]
    pub fn fill(&mut self, wanted: usize) -> Result<bool> {
        while self.unread.range.len() < wanted {
            if self.read_more(wanted)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the end of what was just read, to be read again.
    #[cfg(feature = "text")]
    pub(crate) fn put_back(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.unread = Chunk::from([bytes, self.unread()].concat());
            self.offset -= bytes.len() as u64;
        }
    }

    fn read_more(&mut self, wanted: usize) -> Result<usize> {
        self.make_room(wanted)?;
        let end = self.unread.range.start + self.unread.room();
        let Chunk { storage, range } = &mut self.unread;
        loop {
            match self.inner.read(&mut storage[range.end..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
                Ok(count) => {
                    range.end += count;
                    return Ok(count);
                }
            }
        }
    }

    fn make_room(&mut self, wanted: usize) -> Result<()> {
        let unread = &mut self.unread;
        let held = unread.range.len();
        if unread.range.start >= ALIGNMENT {
            let start = unread.place_of(self.offset);
            unread.storage.copy_within(unread.range.clone(), start);
            unread.range = start..start + held;
        }
        if unread.room() < self.capacity.max(held + LEAST_READ) {
            // Growth is backed by bytes that have arrived, and stays geometric for a caller that
            // asks for one more byte at a time.
            let room = wanted.clamp(held + held / 2, held.saturating_mul(4)).max(self.capacity);
            *unread = Chunk::with_room(unread, self.offset, room.max(held + LEAST_READ))?;
        }
        Ok(())
    }
}

impl<R: Read> Read for Window<R> {
    /// Gives the unconsumed bytes first, then reads straight into `buffer`.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            return self.inner.read(buffer).inspect(|&count| self.offset += count as u64);
        }
        let count = self.unread().read(buffer)?;
        Ok(self.consume(count).len())
    }
}
