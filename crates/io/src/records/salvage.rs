//! Reading on past damage, and accounting for every byte skipped.

use std::fmt;
use std::io::Read;

use super::{Framing, PayloadCheck, RecordReader};
use crate::{Error, ErrorKind, Result};

/// A stretch of a stream that salvage skipped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// Where it starts, in uncompressed bytes.
    pub offset: u64,
    /// Its length, or `None` if the stream cannot be read any further.
    pub bytes: Option<u64>,
    /// The fault at its start.
    pub reason: String,
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { offset, reason, .. } = self;
        match self.bytes {
            Some(bytes) => write!(f, "dropped {bytes} bytes at offset {offset}: {reason}"),
            None => write!(f, "dropped everything from offset {offset} on: {reason}"),
        }
    }
}

#[derive(Debug)]
pub(super) struct Salvage {
    pub(super) check: PayloadCheck,
    pub(super) dropped: Vec<Dropped>,
}

/// A reader's own failure is no damage to skip.
fn is_damage(error: &Error) -> bool {
    !matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled | ErrorKind::Unsupported)
}

impl<F: Framing, R: Read> RecordReader<F, R> {
    /// Skips to the next frame that passes every check.
    pub(super) fn next_sound_frame(&mut self) -> Result<Option<usize>> {
        let offset = self.window.offset();
        let mut reason = None;
        let frame = loop {
            let (fault, skip) = match self.fill_frame() {
                Ok(None) => break None,
                Ok(Some(size)) => match self.check_frame(size) {
                    Ok(()) => break Some(size),
                    Err(fault) => (fault, if F::CHECKS_LENGTH { size } else { 1 }),
                },
                Err(fault) if is_damage(&fault) => (fault, self.window.unread().len().min(1)),
                Err(error) => return Err(error),
            };
            reason.get_or_insert_with(|| fault.message().to_owned());
            self.window.consume(skip);
            if !self.skip_to_candidate()? {
                break None;
            }
        };
        if let Some(reason) = reason {
            let is_readable = !self.window.get_ref().is_broken() || frame.is_some();
            let bytes = is_readable.then(|| self.window.offset() - offset);
            self.report(Dropped { offset, bytes, reason });
        }
        Ok(frame)
    }

    fn check_frame(&mut self, size: usize) -> Result<()> {
        let payload = self.framing.payload(&self.window.unread()[..size], &mut self.scratch)?;
        self.salvage.as_ref().map_or(Ok(()), |salvage| (salvage.check)(payload))
    }

    /// False if no byte is left.
    fn skip_to_candidate(&mut self) -> Result<bool> {
        loop {
            match self.window.fill(16) {
                Err(error) if !is_damage(&error) => return Err(error),
                _ if self.window.unread().is_empty() => return Ok(false),
                _ if self.framing.may_start(self.window.unread()) => return Ok(true),
                _ => self.window.consume(1),
            };
        }
    }

    fn report(&mut self, dropped: Dropped) {
        let name = self.name.as_deref().unwrap_or("input");
        self.context.note(format!("{name}: {dropped}"));
        self.salvage.iter_mut().for_each(|salvage| salvage.dropped.push(dropped.clone()));
    }
}
