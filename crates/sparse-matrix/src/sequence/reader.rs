//! Reads a SequenceFile from border to border, in chunks that any thread can decode.

use std::ops::Range;

use feedline_io::{CHUNK_BYTES, Chunk, Input, Limit, Span, Stream, Window};

use super::{
    ByteCursor, CodecMode, Frame, KEY_BYTES, PartFile, RECORD_LEAD, RecordKey, SYNC_BYTES,
    SequenceHeader,
};
use crate::{Context, Error, ErrorKind, Result, malformed};

/// Where a record lies. Its number is unknown after a jump to a sync marker.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RecordPlace {
    pub offset: u64,
    pub record: Option<u64>,
}

impl RecordPlace {
    #[cold]
    pub(crate) fn locate(self, error: Error, name: &str) -> Error {
        let error = error.in_file(name).at_offset(self.offset);
        self.record.into_iter().fold(error, Error::at_record)
    }

    pub(crate) fn after(self, size: u64, records: u64) -> Self {
        let record = self.record.map(|record| record.saturating_add(records));
        Self { offset: self.offset + size, record }
    }

    /// Fails unless `size` bytes from here lie before `end`, and within the limit.
    pub(crate) fn check_room(self, size: u64, end: u64, context: &Context) -> Result<()> {
        let left = end.saturating_sub(self.offset);
        if size > left {
            let message =
                format!("the file ends inside a record: expected {size} more bytes, found {left}");
            return Err(Error::new(ErrorKind::Truncated, message)
                .with_hint("`salvage=true` keeps the records that are whole"));
        }
        context.check_limit(Limit::RecordSize, size)
    }
}

/// The offset of the first sync marker that starts in `range`.
pub(crate) fn find_sync(
    input: &Input,
    header: &SequenceHeader,
    range: Range<u64>,
) -> Result<Option<u64>> {
    let (sync, file) = (header.sync(), input.open_at()?);
    let end = input.size().unwrap_or(0).min(range.end.saturating_add(SYNC_BYTES as u64 - 1));
    let (mut start, mut buffer) = (range.start.max(header.size), vec![0; 32 << 10]);
    while start + SYNC_BYTES as u64 <= end {
        let count = (end - start).min(buffer.len() as u64) as usize;
        let read = file.read_exact_at(&mut buffer[..count], start);
        read.map_err(|error| Error::from(error).in_file(input.name()))?;
        if let Some(at) = memchr::memmem::find(&buffer[..count], &sync) {
            return Ok(Some(start + at as u64));
        }
        start += (count - (SYNC_BYTES - 1)) as u64;
    }
    Ok(None)
}

/// The chunks of a span of one file.
pub(crate) struct SequenceChunks {
    part: PartFile,
    header: SequenceHeader,
    window: Window<Stream>,
    next: RecordPlace,
    end: u64,
    salvage: bool,
    context: Context,
}

impl SequenceChunks {
    pub(crate) fn new(
        part: &PartFile,
        header: SequenceHeader,
        span: Span,
        salvage: bool,
        context: &Context,
    ) -> Result<Self> {
        let is_first = span.start.offset <= header.size;
        let offset = span.start.offset.max(header.size);
        let end = span.end.unwrap_or(u64::MAX).min(part.size());
        let window = window(part, offset..end, context)?;
        let next = RecordPlace { offset, record: is_first.then_some(0) };
        Ok(Self {
            part: part.clone(),
            header,
            window,
            next,
            end,
            salvage,
            context: context.clone(),
        })
    }

    /// The size and number of the whole records that start the window, reading until there are any.
    fn whole_records(&mut self) -> Result<(u64, u64)> {
        loop {
            let bytes = self.window.unread();
            let (mut size, mut count) = (0, 0u64);
            let wanted = loop {
                let rest = &bytes[size..];
                match self.header.frame(rest) {
                    Ok(Frame::Known { size: more, records }) if more <= rest.len() as u64 => {
                        (size, count) = (size + more as usize, count.saturating_add(records));
                        // A batch can inflate to far more than it takes here.
                        if self.header.is_batched() {
                            return Ok((size as u64, count));
                        }
                    }
                    // A fault is met again, after the sound records before it.
                    _ if size > 0 => return Ok((size as u64, count)),
                    Ok(Frame::Known { size, .. } | Frame::Needs(size)) => break size,
                    Err(error) => return Err(error),
                }
            };
            self.next.check_room(wanted, self.end, &self.context)?;
            self.window.fill(wanted as usize)?;
        }
    }

    /// Goes on at the next sync marker, the first place after damage that is surely a border.
    fn skip_damage(&mut self, error: &Error) -> Result<()> {
        let start = self.next.offset;
        let offset = find_sync(&self.part.input, &self.header, start + 1..self.end)?;
        let offset = offset.unwrap_or(self.end);
        let (name, cause) = (self.part.name(), error.message());
        self.context.note(format!("{name}: dropped bytes {start} to {offset}: {cause}"));
        self.window = window(&self.part, offset..self.end, &self.context)?;
        self.next = RecordPlace { offset, record: None };
        Ok(())
    }

    fn read_chunk(&mut self) -> Result<Option<SequenceChunk>> {
        while self.next.offset < self.end {
            match self.whole_records() {
                Ok((size, records)) => {
                    let (start, bytes) = (self.next, self.window.detach(size as usize)?);
                    self.next = start.after(size, records);
                    let (input, header) = (self.part.input.clone(), self.header);
                    return Ok(Some(SequenceChunk {
                        bytes,
                        start,
                        input,
                        header,
                        salvage: self.salvage,
                    }));
                }
                Err(error) if self.salvage && crate::read::is_damage(&error) => {
                    self.skip_damage(&error)?;
                }
                Err(error) => return Err(self.next.locate(error, self.part.name())),
            }
        }
        Ok(None)
    }
}

fn window(part: &PartFile, range: Range<u64>, context: &Context) -> Result<Window<Stream>> {
    let capacity = range.end.saturating_sub(range.start).min(CHUNK_BYTES as u64) as usize;
    let stream = part.checked()?.open_range(range.clone(), context)?;
    Ok(Window::new(stream).with_capacity(capacity).starting_at(range.start))
}

impl Iterator for SequenceChunks {
    type Item = Result<SequenceChunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_chunk().transpose()
    }
}

/// Whole records, or one batch, as stored.
pub(crate) struct SequenceChunk {
    bytes: Chunk,
    start: RecordPlace,
    input: Input,
    header: SequenceHeader,
    salvage: bool,
}

impl SequenceChunk {
    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Visits each record, inflated. An error gets its place, or under salvage drops the record.
    #[inline]
    pub(crate) fn for_each(
        &self,
        context: &Context,
        mut visit: impl FnMut(RecordKey, &[u8], RecordPlace) -> Result<()>,
    ) -> Result<()> {
        if let Some((codec, CodecMode::Block)) = self.header.codec {
            let read = self.for_each_in_batch(codec, context, &mut visit);
            return read.or_else(|error| self.fail(self.start, "the batch", error, context));
        }
        let (mut rest, mut place, mut inflated) = (&self.bytes[..], self.start, Vec::new());
        while let Frame::Known { size, records } = self.header.frame(rest)? {
            let frame;
            (frame, rest) = rest.split_at(size as usize);
            if records > 0 {
                let key = ByteCursor::new(&frame[8..], "a key").key()?;
                let visited = match self.header.codec {
                    None => visit(key, &frame[RECORD_LEAD..], place),
                    Some((codec, _)) => codec
                        .inflate(&frame[RECORD_LEAD..], &mut inflated, context)
                        .and_then(|()| visit(key, &inflated, place)),
                };
                visited.or_else(|error| self.fail(place, "the record", error, context))?;
            }
            place = place.after(size, records);
        }
        Ok(())
    }

    fn for_each_in_batch(
        &self,
        codec: super::Codec,
        context: &Context,
        mut visit: impl FnMut(RecordKey, &[u8], RecordPlace) -> Result<()>,
    ) -> Result<()> {
        let mut batch = ByteCursor::new(&self.bytes[SYNC_BYTES..], "a batch");
        let count = batch.vint()?;
        let mut buffers = [const { Vec::new() }; 4];
        for buffer in &mut buffers {
            codec.inflate(batch.sized()?, buffer, context)?;
        }
        let mut cursors = buffers.each_ref().map(|buffer| ByteCursor::new(buffer, "a batch"));
        let [key_sizes, keys, value_sizes, values] = &mut cursors;
        for record in 0..count {
            if key_sizes.vint()? != KEY_BYTES as u64 {
                return Err(malformed(format!("a key of the batch is not {KEY_BYTES} bytes long")));
            }
            let place = self.start.after(0, record);
            visit(keys.key()?, values.take(value_sizes.vint()?)?, place)
                .or_else(|error| self.fail(place, "the record", error, context))?;
        }
        cursors.into_iter().try_for_each(ByteCursor::finish)
    }

    #[cold]
    fn fail(&self, place: RecordPlace, what: &str, error: Error, context: &Context) -> Result<()> {
        crate::read::drop_or_fail(
            place.locate(error, self.input.name()),
            what,
            self.salvage,
            context,
        )
    }
}
