//! Java's big-endian numbers and Hadoop's variable-length ones.

use super::RecordKey;
use crate::{Error, ErrorKind, Result, malformed};

/// The unread rest of some bytes. Running out is [`ErrorKind::Truncated`].
#[derive(Clone, Copy)]
pub(crate) struct ByteCursor<'a> {
    pub rest: &'a [u8],
    what: &'static str,
}

impl<'a> ByteCursor<'a> {
    /// `what` names the bytes in errors.
    pub(crate) fn new(rest: &'a [u8], what: &'static str) -> Self {
        Self { rest, what }
    }

    #[inline]
    pub(crate) fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count));
        taken.ok_or_else(|| self.too_short(count))
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) =
            self.rest.split_first_chunk().ok_or_else(|| self.too_short(N as u64))?;
        self.rest = rest;
        Ok(*first)
    }

    /// An `int` that may not be negative.
    #[inline]
    pub(crate) fn count(&mut self) -> Result<u64> {
        let count = i32::from_be_bytes(self.array()?);
        self.not_negative(count.into())
    }

    pub(crate) fn long_count(&mut self) -> Result<u64> {
        let count = i64::from_be_bytes(self.array()?);
        self.not_negative(count)
    }

    #[inline]
    pub(crate) fn key(&mut self) -> Result<RecordKey> {
        Ok((i64::from_be_bytes(self.array()?), i64::from_be_bytes(self.array()?)))
    }

    /// A `vint` that may not be negative.
    #[inline]
    pub(crate) fn vint(&mut self) -> Result<u64> {
        let count = match i8::from_be_bytes(self.array()?) {
            small @ -112.. => small.into(),
            first @ -120.. => {
                let bytes = self.take((-112 - first) as u64)?;
                bytes.iter().fold(0, |count, &byte| count << 8 | i64::from(byte))
            }
            _ => -1,
        };
        self.not_negative(count)
    }

    /// A `vint` and that many bytes.
    pub(crate) fn sized(&mut self) -> Result<&'a [u8]> {
        let size = self.vint()?;
        self.take(size)
    }

    pub(crate) fn finish(self) -> Result<()> {
        match self.rest.len() {
            0 => Ok(()),
            left => Err(malformed(format!("{left} bytes are left over after {}", self.what))),
        }
    }

    #[inline]
    fn not_negative(&self, count: i64) -> Result<u64> {
        count.try_into().map_err(|_| malformed(format!("a negative count in {}", self.what)))
    }

    #[cold]
    fn too_short(&self, wanted: u64) -> Error {
        let (what, left) = (self.what, self.rest.len());
        let message = format!("{what} ends too early: expected {wanted} more bytes, found {left}");
        Error::new(ErrorKind::Truncated, message)
    }
}

pub(super) fn put_vint(out: &mut Vec<u8>, count: usize) {
    let count = count as u64;
    if count < 128 {
        return out.push(count as u8);
    }
    let bytes = &count.to_be_bytes()[count.leading_zeros() as usize / 8..];
    out.push((-112 - bytes.len() as i8) as u8);
    out.extend_from_slice(bytes);
}

pub(super) fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_vint(out, bytes.len());
    out.extend_from_slice(bytes);
}
