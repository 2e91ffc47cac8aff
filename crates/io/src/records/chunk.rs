//! A run of records, cut out serially to be checked and decoded on any thread.

use std::sync::{Arc, Weak};

use super::Framing;
use super::blocks::Blocks;
use super::reader::cut_record;
use crate::{Border, CHUNK_BYTES, Chunk, Context, Error, Input, Result, Stream, Window};

/// Whole frames from one input, measured but not yet checked.
#[derive(Debug)]
pub struct RecordChunk<F> {
    pub(super) framing: F,
    pub(super) frames: Frames,
    pub(super) locator: Locator,
    /// Whether records that fail their check are passed over.
    pub(super) is_sample: bool,
}

#[derive(Debug)]
pub(super) enum Frames {
    Read(Chunk),
    /// Part of one of these blocks. Whoever has been through it reads another ahead.
    Block(Chunk, Weak<Blocks>),
    /// Still in a file that is open, from the locator's start on.
    Stored {
        file: Input,
        size: usize,
        context: Context,
    },
}

/// Says where each record of a chunk came from, without keeping its bytes.
#[derive(Clone, Debug)]
pub struct Locator {
    pub(super) file: Option<Arc<str>>,
    pub(super) start: Border,
    pub(super) ends: Arc<Vec<usize>>,
}

impl Locator {
    /// The place of the chunk's `index`-th record in its input.
    pub fn border(&self, index: usize) -> Border {
        let before = index.checked_sub(1).and_then(|before| self.ends.get(before));
        let offset = self.start.offset + before.map_or(0, |&end| end as u64);
        Border { offset, record: self.start.record + index as u64 }
    }

    /// The size of the longest frame.
    pub(super) fn longest(&self) -> usize {
        let starts = std::iter::once(&0).chain(&*self.ends);
        self.ends.iter().zip(starts).map(|(end, start)| end - start).max().unwrap_or(0)
    }

    /// Adds the position of the chunk's `index`-th record to an error.
    #[cold]
    pub fn locate(&self, index: usize, error: Error) -> Error {
        locate(error, self.file.as_deref(), self.border(index))
    }
}

#[cold]
pub(super) fn locate(error: Error, file: Option<&str>, border: Border) -> Error {
    let error = error.at_record(border.record).at_offset(border.offset);
    match file {
        Some(file) => error.in_file(file),
        None => error,
    }
}

fn load(file: &Input, offset: u64, size: usize, context: &Context) -> Result<Window<Stream>> {
    let stream = file.open_range(offset..offset + size as u64, context)?;
    // Buffers of few sizes are reused without being zeroed again.
    let capacity = size.next_multiple_of(CHUNK_BYTES);
    let mut window = Window::new(stream).starting_at(offset).with_capacity(capacity);
    if window.fill(size)? {
        Ok(window)
    } else {
        Err(cut_record(size as u64, window.unread().len() as u64))
    }
}

impl<F: Framing> RecordChunk<F> {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.locator.ends.len()
    }

    /// Whether there is no record.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the frames in bytes.
    pub fn size(&self) -> usize {
        match &self.frames {
            Frames::Read(frames) | Frames::Block(frames, _) => frames.len(),
            Frames::Stored { size, .. } => *size,
        }
    }

    /// Where the records came from.
    pub fn locator(&self) -> &Locator {
        &self.locator
    }

    /// Keeps the first `records` records.
    pub fn truncate(&mut self, records: usize) {
        Arc::make_mut(&mut self.locator.ends).truncate(records);
    }

    /// Checks each record and hands its payload to `visit`. Any error gets the record's position.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let window;
        let frames = match &self.frames {
            Frames::Read(frames) | Frames::Block(frames, _) => &**frames,
            Frames::Stored { file, size, context } => {
                window = load(file, self.locator.start.offset, *size, context)
                    .map_err(|error| self.locator.locate(0, error))?;
                window.unread()
            }
        };
        let (mut scratch, mut start) = (Vec::new(), 0);
        for (index, &end) in self.locator.ends.iter().enumerate() {
            match self.framing.payload(&frames[start..end], &mut scratch) {
                Err(_) if self.is_sample => {}
                payload => payload
                    .and_then(&mut visit)
                    .map_err(|error| self.locator.locate(index, error))?,
            }
            start = end;
        }
        if let Frames::Block(_, blocks) = &self.frames
            && let Some(blocks) = blocks.upgrade()
        {
            blocks.read_ahead();
        }
        Ok(())
    }
}
