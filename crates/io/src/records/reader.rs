//! Reading records in order.

use std::io::Read;
use std::sync::Arc;

use super::chunk::{Frames, locate};
use super::salvage::Salvage;
use super::{Dropped, Framing, Locator, PayloadCheck, RecordChunk};
use crate::{
    Border, CHUNK_BYTES, Compression, Context, Decompressor, Error, ErrorKind, Input, Limit,
    Location, Result, Stream, Window,
};

/// Reads the records of one stream, compressed or not.
///
/// [`read`](Self::read) lends each record from a reused buffer; as an `Iterator` it gives owned
/// ones. A fault comes after all the sound records before it, and ends the reader.
#[derive(Debug)]
pub struct RecordReader<F, R = Stream> {
    pub(super) framing: F,
    pub(super) window: Window<Decompressor<R>>,
    pub(super) scratch: Vec<u8>,
    pub(super) name: Option<Arc<str>>,
    pub(super) record: u64,
    pub(super) context: Context,
    pub(super) salvage: Option<Salvage>,
    pub(super) ended: bool,
}

impl<F: Framing> RecordReader<F> {
    /// Opens a file.
    pub fn open(path: impl Into<Location>) -> Result<Self> {
        Self::from_input(&Input::from_path(path)?, &Context::new())
    }

    /// Opens an input under a context's limits.
    pub fn from_input(input: &Input, context: &Context) -> Result<Self> {
        Ok(Self::new(input.open(context)?).with_name(input.name()).with_context(context))
    }
}

impl<F: Framing, R: Read> RecordReader<F, R> {
    /// Reads from any stream, which need not be buffered.
    pub fn new(inner: R) -> Self {
        Self {
            framing: F::default(),
            window: Window::new(Decompressor::detecting(inner, F::compression)),
            scratch: Vec::new(),
            name: None,
            record: 0,
            context: Context::new(),
            salvage: None,
            ended: false,
        }
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(mut self, framing: F) -> Self {
        self.framing = framing;
        self
    }

    /// States the compression instead of finding it from the content.
    #[must_use]
    pub fn with_compression(mut self, compression: Compression) -> Self {
        self.window.get_mut().assume(compression);
        self
    }

    /// Names the stream in errors.
    #[must_use]
    pub fn with_name(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Takes the limit on a record's size from `context`, and sends it the notes of salvage.
    #[must_use]
    pub fn with_context(mut self, context: &Context) -> Self {
        self.context = context.clone();
        self
    }

    /// Sets the size of a read. A small one suits many open files.
    #[must_use]
    pub fn with_capacity(mut self, bytes: usize) -> Self {
        self.window = self.window.with_capacity(bytes);
        self
    }

    /// Skips damage instead of failing, and lists it in [`dropped`](Self::dropped).
    ///
    /// Finding the next record is a guess: a payload that itself holds frames can fool it.
    #[must_use]
    pub fn with_salvage(self) -> Self {
        self.salvaging(|_| Ok(()))
    }

    pub(super) fn salvaging(mut self, check: PayloadCheck) -> Self {
        self.salvage = Some(Salvage { check, dropped: Vec::new() });
        self
    }

    /// Says that the stream is uncompressed and starts at this border of its file.
    pub(super) fn starting_at(mut self, border: Border) -> Self {
        self.window = self.window.starting_at(border.offset);
        self.record = border.record;
        self.with_compression(Compression::None)
    }

    /// What salvage has skipped so far.
    pub fn dropped(&self) -> &[Dropped] {
        self.salvage.as_ref().map_or(&[], |salvage| &salvage.dropped)
    }

    /// The offset and number of the next record.
    pub fn border(&self) -> Border {
        Border { offset: self.window.offset(), record: self.record }
    }

    /// The compression of the stream.
    pub fn compression(&mut self) -> Result<Compression> {
        self.window.get_mut().compression()
    }

    /// The next record, valid until the next call, or `None` at the end.
    #[inline]
    pub fn read(&mut self) -> Result<Option<&[u8]>> {
        let longest = self.context.limit(Limit::RecordSize);
        let size = match whole_frame(&self.framing, self.window.unread(), longest) {
            Some(size) if self.salvage.is_none() && !self.ended => size,
            _ => match self.next_frame()? {
                Some(size) => size,
                None => return Ok(None),
            },
        };
        let border = self.border();
        self.record += 1;
        match self.framing.payload(self.window.consume(size), &mut self.scratch) {
            Ok(payload) => Ok(Some(payload)),
            Err(error) => {
                self.ended = true;
                Err(locate(error, self.name.as_deref(), border))
            }
        }
    }

    /// The next buffer's worth of records, for another thread to check and decode.
    pub fn read_chunk(&mut self) -> Result<Option<RecordChunk<F>>> {
        self.read_chunk_of(usize::MAX)
    }

    pub(super) fn read_chunk_of(&mut self, most: usize) -> Result<Option<RecordChunk<F>>> {
        let Some(first) = self.next_frame()? else { return Ok(None) };
        let (framing, bytes) = (self.framing, self.window.unread());
        let run = Run { framing, bytes, longest: self.context.limit(Limit::RecordSize), most };
        let ends = match &self.salvage {
            None => run.ends(first, |_| true),
            Some(Salvage { check, .. }) => run.ends(first, |frame| {
                framing.payload(frame, &mut self.scratch).and_then(check).is_ok()
            }),
        };
        let (start, end) = (self.border(), ends[ends.len() - 1]);
        self.record += ends.len() as u64;
        let locator = Locator { file: self.name.clone(), start, ends: Arc::new(ends) };
        let frames = Frames::Read(self.window.detach(end)?);
        Ok(Some(RecordChunk { framing: self.framing, frames, locator, is_sample: false }))
    }

    /// Brings a whole frame to the front of the window, and gives its size.
    fn next_frame(&mut self) -> Result<Option<usize>> {
        if self.ended {
            return Ok(None);
        }
        let frame =
            if self.salvage.is_some() { self.next_sound_frame() } else { self.fill_frame() };
        self.ended = !matches!(frame, Ok(Some(_)));
        frame.map_err(|error| locate(error, self.name.as_deref(), self.border()))
    }

    pub(super) fn fill_frame(&mut self) -> Result<Option<usize>> {
        let mut reads = 0;
        loop {
            let held = self.window.unread().len();
            let size = self.framing.measure(self.window.unread())?;
            self.context.check_limit(Limit::RecordSize, size)?;
            let size = usize::try_from(size).unwrap_or(usize::MAX);
            if size <= held {
                return Ok(Some(size));
            }
            // A record of many parts is measured again after each read, so those must grow. A
            // fault in the stream comes again, after the records before it.
            reads += 1;
            if reads > 2
                && held >= CHUNK_BYTES
                && let Err(error) = self.window.fill(2 * held)
                && error.kind() == ErrorKind::Io
            {
                return Err(error);
            }
            if !self.window.fill(size)? {
                return match self.window.unread().len() as u64 {
                    0 => Ok(None),
                    found => Err(cut_record(size as u64, found)
                        .with_hint("`salvage=true` reads the sound records")),
                };
            }
        }
    }
}

/// The size of the frame at the start of `bytes`, if it is whole and its headers are sound.
#[inline(always)]
fn whole_frame(framing: &impl Framing, bytes: &[u8], longest: u64) -> Option<usize> {
    let size = framing.measure(bytes).ok()?;
    (size <= longest && size <= bytes.len() as u64).then_some(size as usize)
}

/// The search for borders in one buffer, which is the serial part of reading.
pub(super) struct Run<'a, F> {
    pub(super) framing: F,
    pub(super) bytes: &'a [u8],
    pub(super) longest: u64,
    pub(super) most: usize,
}

impl<F: Framing> Run<'_, F> {
    /// Where each whole frame ends, if the first is one.
    pub(super) fn all_ends(self) -> Option<Vec<usize>> {
        let first = whole_frame(&self.framing, self.bytes, self.longest)?;
        Some(self.ends(first, |_| true))
    }

    /// Where the first frame ends, and each after it that is whole and sound.
    /// Kept apart so that its state stays in registers.
    #[inline(never)]
    fn ends(self, first: usize, mut is_sound: impl FnMut(&[u8]) -> bool) -> Vec<usize> {
        let Self { framing, bytes, longest, most } = self;
        let (mut size, mut rest) = (first, &bytes[first..]);
        let mut ends = Vec::with_capacity((bytes.len() / first + 8).min(CHUNK_BYTES / 64));
        ends.push(first);
        let mut next = whole_frame(&framing, rest, longest);
        loop {
            // In a run of equal frames, the next place does not wait for the header to be loaded.
            while next == Some(size) {
                let (frame, after) = rest.split_at(size);
                if ends.len() >= most || !is_sound(frame) {
                    return ends;
                }
                rest = after;
                ends.push(bytes.len() - rest.len());
                next = whole_frame(&framing, rest, longest);
            }
            let Some(other) = next else { return ends };
            size = other;
        }
    }
}

pub(super) fn cut_record(needed: u64, found: u64) -> Error {
    let message = format!("the data ends inside a record: {needed} bytes needed, {found} found");
    Error::new(ErrorKind::Truncated, message)
}

impl<F: Framing, R: Read> Iterator for RecordReader<F, R> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map(|record| record.map(<[u8]>::to_vec)).transpose()
    }
}
