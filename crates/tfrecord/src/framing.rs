//! The frame: a length, its checksum, the payload and its checksum.

use feedline_io::{Compression, Error, ErrorKind, Output, Result, Stream, records};

use crate::crc::{masked, masked_length};

const HEADER: usize = 12;
pub(crate) const OVERHEAD: usize = HEADER + 4;

/// Reads a TFRecord stream, plain, gzip or zlib, and checks both checksums of every record.
pub type Reader<R = Stream> = records::RecordReader<Framing, R>;

/// Writes a TFRecord stream.
pub type Writer<W = Output> = records::RecordWriter<Framing, W>;

/// The records of many TFRecord files, in parallel or by splits.
pub type RecordSet = records::RecordSet<Framing>;

/// The TFRecord frame, as a parser of slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Framing;

/// Whether uncompressed bytes start as a TFRecord file does: with a length and its checksum.
pub fn sniff(head: &[u8]) -> bool {
    header(head).is_some_and(|(_, stored, computed)| stored == computed)
}

/// The length, its stored checksum and its true one.
#[inline(always)]
fn header(bytes: &[u8]) -> Option<(u64, u32, u32)> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = u64::from_le_bytes(*length);
    Some((length, u32::from_le_bytes(*rest.first_chunk()?), masked_length(length)))
}

#[cold]
fn mismatch(part: &str, stored: u32, computed: u32) -> Error {
    let message = format!(
        "the checksum of the {part} is wrong: {stored:08x} stored, {computed:08x} computed"
    );
    Error::new(ErrorKind::Checksum, message).with_hint("`salvage=true` reads the sound records")
}

impl records::Framing for Framing {
    const CHECKS_LENGTH: bool = true;

    #[inline(always)]
    fn measure(&self, bytes: &[u8]) -> Result<u64> {
        match header(bytes) {
            None => Ok(OVERHEAD as u64),
            Some((length, stored, computed)) if stored == computed => {
                Ok(length.saturating_add(OVERHEAD as u64))
            }
            Some((_, stored, computed)) => Err(mismatch("length", stored, computed)),
        }
    }

    #[inline]
    fn payload<'a>(&self, frame: &'a [u8], _: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let Some((payload, stored)) = frame.get(HEADER..).and_then(<[u8]>::split_last_chunk) else {
            return Err(Error::new(ErrorKind::Truncated, "a frame is shorter than 16 bytes"));
        };
        match (u32::from_le_bytes(*stored), masked(payload)) {
            (stored, computed) if stored == computed => Ok(payload),
            (stored, computed) => Err(mismatch("data", stored, computed)),
        }
    }

    #[inline]
    fn encode(&self, out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER]);
        payload(out);
        let (header, payload) = out[start..].split_at_mut(HEADER);
        let length = payload.len() as u64;
        header[..8].copy_from_slice(&length.to_le_bytes());
        header[8..].copy_from_slice(&masked_length(length).to_le_bytes());
        let checksum = masked(payload);
        out.extend_from_slice(&checksum.to_le_bytes());
        Ok(())
    }

    fn may_start(&self, bytes: &[u8]) -> bool {
        sniff(bytes)
    }

    /// A plain file starts with a length, which can look like the start of gzip or zlib.
    fn compression(head: &[u8]) -> Compression {
        if sniff(head) { Compression::None } else { Compression::detect(head) }
    }
}
