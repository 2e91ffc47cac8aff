//! The frame: one or more parts, each a magic word, a flag with a length, data and padding.

use std::path::Path;

use feedline_io::{Error, ErrorKind, Output, Result, Stream, records};

pub(crate) const MAGIC: [u8; 4] = 0xCED7_230A_u32.to_le_bytes();
pub(crate) const HEADER: usize = 8;
const LENGTH_BITS: u32 = 29;
const LONGEST: usize = (1 << LENGTH_BITS) - 1;

const WHOLE: u32 = 0;
const FIRST: u32 = 1;
const MIDDLE: u32 = 2;
const LAST: u32 = 3;

/// Reads a RecordIO stream, compressed or not, and joins the parts of each record.
pub type Reader<R = Stream> = records::RecordReader<Framing, R>;

/// Writes a RecordIO stream. It does not [escape](Framing::escape) unless its framing says so.
pub type Writer<W = Output> = records::RecordWriter<Framing, W>;

/// The records of many RecordIO files, in parallel or by splits.
pub type RecordSet = records::RecordSet<Framing>;

/// What lies between the parts of a record. The file does not say, and writers disagree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Multipart {
    /// The magic word, unless a part before the last has a length that mxnet never gives it: one
    /// that is no multiple of four.
    #[default]
    Auto,
    /// The magic word, which mxnet cut out there.
    Escaped,
    /// Nothing, as AWS's ML-IO has it.
    Chunked,
}

feedline_io::named!(Multipart, "way to join parts",
    Auto => "auto",
    Escaped => "escaped",
    Chunked => "chunked",
);

/// Whether these first bytes of an uncompressed stream are RecordIO.
pub fn sniff(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
}

/// The RecordIO frame, as a parser of slices, with the options of readers and writers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Framing {
    escape: bool,
    multipart: Multipart,
}

impl Framing {
    /// Writes each record in one part, as SageMaker needs it, and reads any.
    pub fn new() -> Self {
        Self::default()
    }

    /// The framing that the usual readers of a file expect: escaped if its name has `.rec`.
    pub fn for_name(path: impl AsRef<Path>) -> Self {
        let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
        let mut suffixes = name.split(['.', '@']).skip(1);
        Self::new().escape(suffixes.any(|suffix| suffix.eq_ignore_ascii_case("rec")))
    }

    /// Cuts a payload into parts at each aligned magic word, as mxnet does. dmlc needs that to
    /// split a file; SageMaker's tools cannot read such a record.
    pub fn escape(mut self, escape: bool) -> Self {
        self.escape = escape;
        self
    }

    /// Sets how a reader joins the parts of a record.
    pub fn multipart(mut self, multipart: Multipart) -> Self {
        self.multipart = multipart;
        self
    }

    fn join<'a>(&self, frame: &[u8], joined: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if measure_parts(frame)? != frame.len() as u64 {
            return Err(Error::new(ErrorKind::Truncated, "the bytes are not one whole record"));
        }
        let is_escaped = match self.multipart {
            Multipart::Auto => parts(frame).all(|(flag, data)| flag == LAST || data.len() % 4 == 0),
            multipart => multipart == Multipart::Escaped,
        };
        joined.clear();
        for (flag, data) in parts(frame) {
            joined.extend_from_slice(data);
            if is_escaped && flag != LAST {
                joined.extend_from_slice(&MAGIC);
            }
        }
        Ok(joined)
    }
}

/// The header of a part.
#[derive(Clone, Copy)]
pub(crate) struct PartHeader {
    magic: [u8; 4],
    flag: u32,
    pub(crate) length: usize,
}

impl PartHeader {
    #[inline]
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let (magic, rest) = bytes.split_first_chunk()?;
        let word = u32::from_le_bytes(*rest.first_chunk()?);
        Some(Self { magic: *magic, flag: word >> LENGTH_BITS, length: word as usize & LONGEST })
    }

    #[inline]
    fn bytes(flag: u32, length: usize) -> [u8; HEADER] {
        let word = flag << LENGTH_BITS | length as u32;
        (u64::from(word) << 32 | u64::from(u32::from_le_bytes(MAGIC))).to_le_bytes()
    }

    #[inline]
    fn is_whole(self) -> bool {
        self.magic == MAGIC && self.flag == WHOLE
    }

    /// The size of the part with its header and padding.
    #[inline]
    fn size(self) -> usize {
        HEADER + ((self.length + 3) & !3)
    }
}

/// The flag and data of each part of a frame that was measured.
fn parts(mut frame: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let header = PartHeader::read(frame)?;
        Some((header.flag, &frame.split_off(..header.size())?[HEADER..][..header.length]))
    })
}

fn measure_parts(bytes: &[u8]) -> Result<u64> {
    let mut size = 0;
    while let Some(header) = bytes.get(size..).and_then(PartHeader::read) {
        let is_in_order = matches!((size, header.flag), (0, WHOLE | FIRST) | (1.., MIDDLE | LAST));
        if header.magic != MAGIC || !is_in_order {
            return Err(bad_header(header, size));
        }
        size += header.size();
        if matches!(header.flag, WHOLE | LAST) {
            return Ok(size as u64);
        }
    }
    Ok((size + HEADER) as u64)
}

#[cold]
fn bad_header(PartHeader { magic, flag, .. }: PartHeader, within: usize) -> Error {
    let [expected, found] = [MAGIC, magic].map(u32::from_le_bytes);
    let mut message = match within {
        _ if magic != MAGIC => format!("expected the magic word {expected:08x}, found {found:08x}"),
        0 => format!("expected the start of a record (flag 0 or 1), found flag {flag}"),
        _ => format!("expected a further part (flag 2 or 3), found flag {flag}"),
    };
    if within > 0 {
        message += &format!(", {within} bytes into the record");
    }
    Error::new(ErrorKind::Malformed, message).with_hint("`salvage=true` reads the sound records")
}

#[cold]
fn too_long(length: usize) -> Error {
    let message = format!("a record has {length} bytes, but RecordIO holds at most {LONGEST}");
    Error::new(ErrorKind::Limit, message)
}

#[inline]
fn pad(out: &mut Vec<u8>, length: usize) {
    // A write of fixed size is no call.
    out.extend_from_slice(&[0; 4]);
    out.truncate(out.len() - 4 + length.wrapping_neg() % 4);
}

/// With no early exit, so that the loop is vectorised.
#[inline]
fn holds_magic(payload: &[u8]) -> bool {
    payload.as_chunks().0.iter().fold(false, |found, word| found | (*word == MAGIC))
}

#[cold]
fn put_escaped(out: &mut Vec<u8>, payload: &[u8]) {
    let words = payload.as_chunks().0.iter().enumerate();
    let cuts = words.filter(|(_, word)| **word == MAGIC).map(|(index, _)| 4 * index);
    let mut start = 0;
    for cut in cuts {
        out.extend(PartHeader::bytes(if start == 0 { FIRST } else { MIDDLE }, cut - start));
        out.extend_from_slice(&payload[start..cut]);
        start = cut + MAGIC.len();
    }
    out.extend(PartHeader::bytes(LAST, payload.len() - start));
    out.extend_from_slice(&payload[start..]);
}

impl records::Framing for Framing {
    const CHECKS_LENGTH: bool = false;
    const ALIGNMENT: u64 = 4;

    #[inline]
    fn measure(&self, bytes: &[u8]) -> Result<u64> {
        match PartHeader::read(bytes) {
            Some(header) if header.is_whole() => Ok(header.size() as u64),
            _ => measure_parts(bytes),
        }
    }

    #[inline]
    fn payload<'a>(&self, frame: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let whole = PartHeader::read(frame).filter(|header| header.flag == WHOLE);
        match whole.and_then(|header| frame[HEADER..].get(..header.length)) {
            Some(payload) => Ok(payload),
            None => self.join(frame, scratch),
        }
    }

    #[inline]
    fn encode(&self, out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER]);
        payload(out);
        let (header, payload) = out[start..].split_at_mut(HEADER);
        let length = payload.len();
        if length > LONGEST {
            out.truncate(start);
            return Err(too_long(length));
        }
        if self.escape && holds_magic(payload) {
            let unescaped = out.split_off(start);
            put_escaped(out, &unescaped[HEADER..]);
        } else {
            header.copy_from_slice(&PartHeader::bytes(WHOLE, length));
        }
        pad(out, length);
        Ok(())
    }

    fn may_start(&self, bytes: &[u8]) -> bool {
        PartHeader::read(bytes).is_some_and(|header| header.magic == MAGIC && header.flag <= FIRST)
    }
}
