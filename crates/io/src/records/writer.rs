//! Writing records in order.

use std::io::Write;

use super::Framing;
use crate::{Border, CHUNK_BYTES, Compression, Context, Location, Output, Result};

/// Writes records to a file or any stream. Only `finish` or `into_inner` completes the output.
#[derive(Debug)]
pub struct RecordWriter<F, W = Output> {
    framing: F,
    inner: W,
    buffer: Vec<u8>,
    position: Border,
}

impl<F: Framing> RecordWriter<F> {
    /// Starts a file, compressed if its name ends in `.gz` or `.zz`.
    pub fn create(path: impl Into<Location>) -> Result<Self> {
        let path = path.into();
        let output = Output::create(&path, &Context::new())?;
        Ok(Self::new(output.compressed(Compression::from_name(path.path()), None)?))
    }

    /// Completes the file and makes it appear. Dropping the writer instead discards it.
    pub fn finish(self) -> Result<()> {
        self.into_inner()?.finish()
    }
}

impl<F: Framing, W: Write> RecordWriter<F, W> {
    /// Writes to any stream, which need not be buffered.
    pub fn new(inner: W) -> Self {
        Self { framing: F::default(), inner, buffer: Vec::new(), position: Border::default() }
    }

    /// Sets the format's options.
    #[must_use]
    pub fn with_framing(mut self, framing: F) -> Self {
        self.framing = framing;
        self
    }

    /// The offset and number that the next record will have, as an index needs them.
    pub fn border(&self) -> Border {
        self.position
    }

    /// Writes a record.
    #[inline]
    pub fn write(&mut self, payload: &[u8]) -> Result<()> {
        self.write_with(|out| out.extend_from_slice(payload))
    }

    /// Writes the record that `payload` appends to the buffer, which saves a copy.
    #[inline]
    pub fn write_with(&mut self, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = self.buffer.len();
        if let Err(error) = self.framing.encode(&mut self.buffer, payload) {
            self.buffer.truncate(start);
            return Err(error.at_record(self.position.record).at_offset(self.position.offset));
        }
        self.position.offset += (self.buffer.len() - start) as u64;
        self.position.record += 1;
        if self.buffer.len() >= CHUNK_BYTES { self.drain() } else { Ok(()) }
    }

    /// Passes all records so far to the stream, and flushes it.
    pub fn flush(&mut self) -> Result<()> {
        self.drain()?;
        Ok(self.inner.flush()?)
    }

    /// Flushes, and gives the stream back.
    pub fn into_inner(mut self) -> Result<W> {
        self.flush()?;
        Ok(self.inner)
    }

    fn drain(&mut self) -> Result<()> {
        let written = self.inner.write_all(&self.buffer);
        self.buffer.clear();
        Ok(written?)
    }
}
