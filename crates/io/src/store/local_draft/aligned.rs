//! Writes as Linux takes them fastest. Those that end at round offsets go into larger pages, and on
//! ext4 those into allocated room skip the accounting for each block.

use std::fs::File;
use std::io::{self, IoSlice, Seek, SeekFrom, Write};

use super::system;

const ALIGNMENT: u64 = 64 << 10;
/// A file is given room once it is this large. Less at a time could scatter it over the disk.
const LEAST_ROOM: u64 = 4 << 20;
/// The most that a file holds of the disk beyond its length, until it is complete.
const MOST_ROOM: u64 = 32 << 20;

/// Dropping it writes nothing.
pub(super) struct AlignedFile {
    file: File,
    /// The bytes after the last round offset.
    tail: Vec<u8>,
    /// The offset after those.
    position: u64,
    /// Where the room that was last asked for ends, and whether any may have been given.
    room_end: u64,
    has_room: bool,
}

impl AlignedFile {
    /// The file must be empty.
    pub(super) fn new(file: File) -> Self {
        Self { file, tail: Vec::new(), position: 0, room_end: 0, has_room: false }
    }

    /// The file, with all that was written and no room to spare.
    pub(super) fn completed(&mut self) -> io::Result<&mut File> {
        let had_room = std::mem::take(&mut self.has_room);
        let file = self.flushed()?;
        if had_room {
            file.set_len(file.metadata()?.len())?;
        }
        Ok(file)
    }

    /// Makes room for the bytes from `start` up to the position, and for more of them.
    fn make_room(&mut self, start: u64) {
        if self.position > self.room_end.max(LEAST_ROOM) {
            let start = start.max(self.room_end);
            self.room_end = self.position + (self.position / 4).clamp(LEAST_ROOM, MOST_ROOM);
            self.has_room |= system::allocate(&self.file, start..self.room_end);
        }
    }

    fn flushed(&mut self) -> io::Result<&mut File> {
        self.file.write_all(&std::mem::take(&mut self.tail))?;
        Ok(&mut self.file)
    }
}

impl Write for AlignedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.position - self.tail.len() as u64;
        self.position += bytes.len() as u64;
        self.make_room(start);
        let (now, later) =
            bytes.split_at(bytes.len().saturating_sub((self.position % ALIGNMENT) as usize));
        if !now.is_empty() {
            let mut rest = &mut [IoSlice::new(&self.tail), IoSlice::new(now)][..];
            IoSlice::advance_slices(&mut rest, 0);
            while !rest.is_empty() {
                match self.file.write_vectored(rest) {
                    Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                    Ok(count) => IoSlice::advance_slices(&mut rest, count),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            self.tail.clear();
        }
        self.tail.extend_from_slice(later);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.flushed().map(drop)
    }
}

impl Seek for AlignedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.flushed()?.seek(to)?;
        Ok(self.position)
    }
}
