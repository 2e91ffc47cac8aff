//! Records at known offsets of one input.

use std::fmt;
use std::sync::Arc;

use super::reader::cut_record;
use super::{Framing, RecordChunk, RecordSet};
use crate::{
    Border, Compression, Context, Error, ErrorKind, Input, Limit, Pipeline, ReadAt, Result, Split,
};

/// Random access to the records of one uncompressed input. Threads may share it.
#[derive(Clone)]
pub struct RecordFile<F> {
    input: Input,
    bytes: Arc<dyn ReadAt>,
    framing: F,
    context: Context,
}

impl<F: Framing> RecordFile<F> {
    /// Opens an input, which must be neither compressed nor a pipe.
    pub fn open(input: &Input, framing: F, context: &Context) -> Result<Self> {
        let bytes = input.open_unchecked()?;
        match F::compression(&input.head(Compression::HEAD)?) {
            Compression::None => {
                Ok(Self { input: input.clone(), bytes, framing, context: context.clone() })
            }
            other => {
                let message = format!("a {other} file has no index or random access");
                Err(Error::new(ErrorKind::Unsupported, message)
                    .in_file(input.name())
                    .with_hint("convert it to an uncompressed file first"))
            }
        }
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(self, framing: F) -> Self {
        Self { framing, ..self }
    }

    /// Checks every record, and hands `visit` its place and the size of its frame.
    pub fn scan(&self, mut visit: impl FnMut(Border, u64) -> Result<()>) -> Result<()> {
        let set = RecordSet::new(self.input.clone()).with_framing(self.framing);
        let chunks = set.chunks(&Split::ALL, &self.context)?;
        Pipeline::new(chunks, &self.context).weigh(RecordChunk::size).run(
            |chunk| chunk.for_each(|_| Ok(())).map(|()| (chunk.len(), chunk.locator)),
            |(records, locator)| {
                (0..records).try_for_each(|index| {
                    let border = locator.border(index);
                    visit(border, locator.border(index + 1).offset - border.offset)
                })
            },
        )
    }

    /// Checks the record whose frame starts at `offset`, and gives its payload and the size of
    /// that frame. With the right `size_hint` it takes one read.
    pub fn read_at(&self, offset: u64, size_hint: u64) -> Result<(Vec<u8>, u64)> {
        self.checked(self.read_frame(offset, size_hint))
            .map_err(|error| error.in_file(self.input.name()).at_offset(offset))
    }

    /// The outcome of reading frames, unless the file has changed under them.
    pub(super) fn checked<T>(&self, read: Result<T>) -> Result<T> {
        self.bytes.check_unchanged().map_err(|e| Error::from(e).in_file(self.input.name()))?;
        read
    }

    pub(super) fn read_frame(&self, offset: u64, size_hint: u64) -> Result<(Vec<u8>, u64)> {
        let left = self.input.size().unwrap_or(0).saturating_sub(offset);
        let mut wanted = size_hint.min(left).min(self.context.limit(Limit::RecordSize));
        let mut frame = Vec::new();
        loop {
            let held = frame.len();
            frame.resize(wanted as usize, 0);
            self.bytes.read_exact_at(&mut frame[held..], offset + held as u64)?;
            wanted = self.framing.measure(&frame)?;
            if wanted <= frame.len() as u64 {
                let payload =
                    self.framing.payload(&frame[..wanted as usize], &mut Vec::new())?.to_vec();
                return Ok((payload, wanted));
            }
            if wanted > left {
                return Err(cut_record(wanted, left));
            }
            self.context.check_limit(Limit::RecordSize, wanted)?;
            // A record of many parts is measured again after each read.
            wanted = wanted.max(2 * frame.len() as u64).min(left);
        }
    }
}

impl<F> fmt::Debug for RecordFile<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RecordFile").field(&self.input).finish()
    }
}
