//! The chunks of one span of an input.
//!
//! Copying from the page cache is the serial part of reading, and for large records nearly all of
//! it. So for those only the headers are read in turn, and whoever takes a chunk reads its bytes.

use std::sync::Arc;

use super::chunk::Frames;
use super::{Framing, Locator, RecordChunk, RecordReader, RecordSet};
use crate::{CHUNK_BYTES, Compression, Context, Input, Limit, ReadAt, Result, Span};

/// From this size on, a read for each header costs much less than copying the frame.
const LARGE_FRAME: usize = 16 << 10;

pub(super) struct SpanChunks<F> {
    set: RecordSet<F>,
    /// What was left when the state last changed, or the last chunk was skipped.
    rest: Span,
    state: State<F>,
    context: Context,
}

enum State<F> {
    Closed,
    Streaming(Box<RecordReader<F>>),
    Skipping(Arc<dyn ReadAt>, Input),
    Ended,
}

impl<F: Framing> SpanChunks<F> {
    pub(super) fn new(set: RecordSet<F>, span: Span, context: Context) -> Self {
        Self { set, rest: span, state: State::Closed, context }
    }

    fn next_chunk(&mut self) -> Result<Option<RecordChunk<F>>> {
        let state = std::mem::replace(&mut self.state, State::Ended);
        if let State::Skipping(bytes, file) = &state
            && let Some(chunk) = self.skip(&**bytes, file)
        {
            self.state = state;
            return Ok(Some(chunk));
        }
        let mut reader = match state {
            State::Ended => return Ok(None),
            State::Streaming(reader) => reader,
            // The stream takes small frames and the end, and reports any fault in its place.
            State::Closed | State::Skipping(..) => {
                let reader = self.set.open(self.rest, &self.context)?;
                Box::new(reader.with_capacity(self.context.chunk_bytes()))
            }
        };
        let Some(chunk) = reader.read_chunk_of(self.set.chunk_records)? else { return Ok(None) };
        let input = &self.set.inputs()[self.rest.input];
        let may_skip = F::CHECKS_LENGTH && reader.salvage.is_none() && input.size().is_some();
        let is_large = chunk.size() >= (chunk.len() * LARGE_FRAME).max(CHUNK_BYTES / 2);
        self.state = if may_skip && is_large && reader.compression()? == Compression::None {
            self.rest.start = reader.border();
            let bytes = input.open_at()?;
            State::Skipping(Arc::clone(&bytes), Input::from_read_at(input.name(), bytes)?)
        } else {
            State::Streaming(reader)
        };
        Ok(Some(chunk))
    }

    /// A chunk of the large frames with sound headers that come next, if any does.
    fn skip(&mut self, bytes: &dyn ReadAt, file: &Input) -> Option<RecordChunk<F>> {
        let (start, framing) = (self.rest.start, self.set.framing);
        let end = self.set.inputs()[self.rest.input].size()?.min(self.rest.end.unwrap_or(u64::MAX));
        let (mut ends, mut size, mut header) = (Vec::new(), 0, [0; 16]);
        while size < CHUNK_BYTES && ends.len() < self.set.chunk_records {
            let offset = start.offset + size as u64;
            let most = end.saturating_sub(offset).min(self.context.limit(Limit::RecordSize));
            let read = bytes.read_exact_at(&mut header, offset).ok();
            match read.and_then(|()| framing.measure(&header).ok()) {
                Some(frame) if (LARGE_FRAME as u64..=most).contains(&frame) => {
                    size += frame as usize
                }
                _ => break,
            }
            ends.push(size);
        }
        let locator = Locator { file: Some(file.name().into()), start, ends: Arc::new(ends) };
        self.rest.start = locator.border(locator.ends.len());
        let frames = Frames::Stored { file: file.clone(), size, context: self.context.clone() };
        (size > 0).then_some(RecordChunk { framing, frames, locator })
    }
}

impl<F: Framing> Iterator for SpanChunks<F> {
    type Item = Result<RecordChunk<F>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}
