//! The chunks of one span of an input.
//!
//! Copying from the page cache would be most of the serial part of reading, so two shortcuts move
//! it to the threads. For large frames only the headers are read in turn, and whoever takes a chunk
//! reads its bytes. Small ones are found in blocks that were read ahead. Whatever a shortcut cannot
//! take goes back to the stream, which alone reports faults.

use std::sync::Arc;

use super::blocks::Blocks;
use super::chunk::Frames;
use super::reader::Run;
use super::{Framing, Locator, RecordChunk, RecordReader, RecordSet};
use crate::{CHUNK_BYTES, Compression, Context, Input, Limit, ReadAt, Result, Span};

/// From this size on, a read for each header costs much less than copying the frame.
const LARGE_FRAME: usize = 16 << 10;

pub(super) struct SpanChunks<F> {
    set: RecordSet<F>,
    /// Held open from the first read on, so that a file replaced meanwhile is not mixed in.
    input: Input,
    /// What is left. It is kept up only where a shortcut may be taken.
    rest: Span,
    state: State<F>,
    context: Context,
}

enum State<F> {
    Closed,
    Streaming(Box<RecordReader<F>>),
    Skipping(Arc<dyn ReadAt>),
    InBlocks(Arc<Blocks>),
    Ended,
}

impl<F: Framing> SpanChunks<F> {
    pub(super) fn new(set: RecordSet<F>, span: Span, context: Context) -> Self {
        let input = set.inputs()[span.input].clone();
        Self { set, input, rest: span, state: State::Closed, context }
    }

    fn next_chunk(&mut self) -> Result<Option<RecordChunk<F>>> {
        let state = std::mem::replace(&mut self.state, State::Ended);
        let by_shortcut = match &state {
            State::Skipping(bytes) => self.skip(&**bytes),
            State::InBlocks(blocks) => self.cut_block(blocks),
            _ => None,
        };
        if by_shortcut.is_some() {
            self.state = state;
            return Ok(by_shortcut);
        }
        let mut reader = match state {
            State::Ended => return Ok(None),
            State::Streaming(reader) => reader,
            State::Closed | State::Skipping(_) | State::InBlocks(_) => {
                self.input = self.input.held_open()?;
                self.rest = self.set.exact(&self.input, self.rest)?;
                let reader = self.set.open(&self.input, self.rest, &self.context)?;
                Box::new(reader.with_capacity(self.context.chunk_bytes()))
            }
        };
        let Some(chunk) = reader.read_chunk_of(self.set.chunk_records)? else { return Ok(None) };
        self.state = self.state_after(&chunk, reader)?;
        Ok(Some(chunk))
    }

    /// The way of reading that suits frames like those which the stream just gave.
    fn state_after(
        &mut self,
        chunk: &RecordChunk<F>,
        mut reader: Box<RecordReader<F>>,
    ) -> Result<State<F>> {
        let Some(end) = self.end() else { return Ok(State::Streaming(reader)) };
        if reader.salvage.is_some() || reader.compression()? != Compression::None {
            return Ok(State::Streaming(reader));
        }
        self.rest.start = reader.border();
        // Skipping reads only headers unchecked. Their frames are checked when they are loaded.
        let is_large = chunk.size() >= (chunk.len() * LARGE_FRAME).max(CHUNK_BYTES / 2);
        if F::CHECKS_LENGTH && is_large && self.input.is_local() {
            return Ok(State::Skipping(self.input.open_unchecked()?));
        }
        // Blocks go back and forth a little, which the caller's own reader may pay dearly for.
        let range = self.rest.start.offset..end;
        let suits_blocks = self.input.is_local()
            && !range.is_empty()
            && chunk.len() < self.set.chunk_records
            && chunk.locator.longest() <= Blocks::overlap(&self.context);
        Ok(if suits_blocks {
            State::InBlocks(Blocks::new(self.input.open_at()?, range, &self.context).into())
        } else {
            State::Streaming(reader)
        })
    }

    /// A chunk of the large frames with sound headers that come next, if any does.
    fn skip(&mut self, bytes: &dyn ReadAt) -> Option<RecordChunk<F>> {
        let (start, end) = (self.rest.start.offset, self.end()?);
        let (mut ends, mut size, mut header) = (Vec::new(), 0, [0; 16]);
        while size < CHUNK_BYTES && ends.len() < self.set.chunk_records {
            let offset = start + size as u64;
            let most = end.saturating_sub(offset).min(self.context.limit(Limit::RecordSize));
            let read = bytes.read_exact_at(&mut header, offset).ok();
            match read.and_then(|()| self.set.framing.measure(&header).ok()) {
                Some(frame) if (LARGE_FRAME as u64..=most).contains(&frame) => {
                    size += frame as usize
                }
                _ => break,
            }
            ends.push(size);
        }
        let frames =
            Frames::Stored { file: self.input.clone(), size, context: self.context.clone() };
        (size > 0).then(|| self.give(frames, ends))
    }

    /// A chunk of the frames with sound headers that are whole in the next block, if any is.
    fn cut_block(&mut self, blocks: &Arc<Blocks>) -> Option<RecordChunk<F>> {
        self.context.check_cancelled().ok()?;
        let (offset, mut block) = blocks.take()?;
        let start = self.rest.start.offset.checked_sub(offset)? as usize;
        let run = Run {
            framing: self.set.framing,
            bytes: block.get(start..)?,
            longest: self.context.limit(Limit::RecordSize),
            most: self.set.chunk_records,
        };
        let ends = run.all_ends()?;
        let size = *ends.last()?;
        block.keep(start..start + size);
        self.context.advance(size as u64);
        Some(self.give(Frames::Block(block, Arc::downgrade(blocks)), ends))
    }

    fn give(&mut self, frames: Frames, ends: Vec<usize>) -> RecordChunk<F> {
        let (file, start) = (Some(self.input.name().into()), self.rest.start);
        let locator = Locator { file, start, ends: Arc::new(ends) };
        self.rest.start = locator.border(locator.ends.len());
        RecordChunk { framing: self.set.framing, frames, locator, is_sample: false }
    }

    /// Where the span ends, unless the input is a pipe.
    fn end(&self) -> Option<u64> {
        Some(self.input.size()?.min(self.rest.end.unwrap_or(u64::MAX)))
    }
}

impl<F: Framing> Iterator for SpanChunks<F> {
    type Item = Result<RecordChunk<F>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}
