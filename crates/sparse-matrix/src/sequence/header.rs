//! The header of a SequenceFile, and the borders of what follows it.

use std::io::Read;

use feedline_io::Input;

use super::cursor::put_sized;
use super::{ByteCursor, Codec, CodecMode, KEY_BYTES, SYNC_BYTES};
use crate::{ErrorKind, Generation, MatrixFormat, Result, malformed, unsupported};

pub(crate) const MAGIC: &[u8] = b"SEQ\x06";

/// Fixed, so that output is repeatable. Any 16 bytes that data is unlikely to hold would do.
const OUR_MARKER: [u8; 16] = 0xfeed_114e_9b3c_57d2_a86f_e041_7dc5_2b96_u128.to_be_bytes();

#[derive(Clone, Copy, Debug)]
pub(crate) struct SequenceHeader {
    pub format: MatrixFormat,
    pub generation: Generation,
    pub codec: Option<(Codec, CodecMode)>,
    marker: [u8; 16],
    /// Where the first record starts.
    pub size: u64,
}

/// What starts at a border between records.
pub(crate) enum Frame {
    /// A sync marker, a record, or a batch of records.
    Known { size: u64, records: u64 },
    /// This many bytes, or more, are needed to tell.
    Needs(u64),
}

fn class(generation: Generation, name: &str) -> String {
    format!("{}.runtime.matrix.data.{name}", generation.package())
}

fn value_class(generation: Generation, format: MatrixFormat) -> String {
    class(generation, if format == MatrixFormat::BinaryCell { "MatrixCell" } else { "MatrixBlock" })
}

fn read_classes(cursor: &mut ByteCursor) -> Result<(Generation, MatrixFormat)> {
    match cursor.array()? {
        [b'S', b'E', b'Q', 6] => {}
        [b'S', b'E', b'Q', version] => {
            return Err(unsupported(format!("expected SequenceFile version 6, found {version}")));
        }
        found => {
            let found = found.escape_ascii();
            return Err(malformed(format!(
                "expected \"SEQ\" for a SequenceFile, found \"{found}\""
            )));
        }
    }
    let (key, value) = (cursor.sized()?, cursor.sized()?);
    let is_key = |generation: &Generation| key == class(*generation, "MatrixIndexes").as_bytes();
    let found = Generation::ALL.into_iter().find(is_key).and_then(|generation| {
        let mut formats = [MatrixFormat::BinaryBlock, MatrixFormat::BinaryCell].into_iter();
        Some((generation, formats.find(|&f| value == value_class(generation, f).as_bytes())?))
    });
    found.ok_or_else(|| {
        let [key, value] = [key, value].map(|name| name[..name.len().min(200)].escape_ascii());
        unsupported(format!("the SequenceFile holds {key} and {value}, not a matrix's classes"))
    })
}

/// The format that the classes in a header name.
pub(crate) fn format_of(head: &[u8]) -> Option<MatrixFormat> {
    read_classes(&mut ByteCursor::new(head, "the header")).ok().map(|(_, format)| format)
}

impl SequenceHeader {
    pub(crate) fn new(
        format: MatrixFormat,
        generation: Generation,
        codec: Option<(Codec, CodecMode)>,
    ) -> Self {
        Self { format, generation, codec, marker: OUR_MARKER, size: 0 }
    }

    pub(crate) fn read(input: &Input) -> Result<Self> {
        const MOST_BYTES: usize = 16 << 20;
        let (mut stream, mut head) = (input.preview()?, Vec::new());
        loop {
            let more = head.len().max(512) as u64;
            let has_ended = (&mut stream).take(more).read_to_end(&mut head)? == 0;
            match Self::parse(&head) {
                Err(e)
                    if e.kind() == ErrorKind::Truncated
                        && !has_ended
                        && head.len() < MOST_BYTES => {}
                header => return header.map_err(|error| error.in_file(input.name()).at_offset(0)),
            }
        }
    }

    pub(crate) fn parse(head: &[u8]) -> Result<Self> {
        let mut cursor = ByteCursor::new(head, "the SequenceFile's header");
        let (generation, format) = read_classes(&mut cursor)?;
        let codec = match cursor.array()? {
            [0, 0] => None,
            [1, 0] => Some((Codec::of_class(cursor.sized()?)?, CodecMode::Record)),
            [1, 1] => Some((Codec::of_class(cursor.sized()?)?, CodecMode::Block)),
            flags => return Err(malformed(format!("{flags:?} are not valid compression flags"))),
        };
        for _ in 0..2 * cursor.count()? {
            cursor.sized()?;
        }
        let marker = cursor.array()?;
        Ok(Self {
            format,
            generation,
            codec,
            marker,
            size: (head.len() - cursor.rest.len()) as u64,
        })
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        put_sized(&mut out, class(self.generation, "MatrixIndexes").as_bytes());
        put_sized(&mut out, value_class(self.generation, self.format).as_bytes());
        out.extend([u8::from(self.codec.is_some()), u8::from(self.is_batched())]);
        if let Some((codec, _)) = self.codec {
            put_sized(&mut out, codec.class().as_bytes());
        }
        out.extend(0i32.to_be_bytes());
        out.extend(self.marker);
        out
    }

    pub(crate) fn is_batched(&self) -> bool {
        matches!(self.codec, Some((_, CodecMode::Block)))
    }

    pub(crate) fn sync(&self) -> [u8; SYNC_BYTES] {
        let mut sync = [0xff; SYNC_BYTES];
        sync[4..].copy_from_slice(&self.marker);
        sync
    }

    /// Measures what starts `bytes`.
    #[inline]
    pub(crate) fn frame(&self, bytes: &[u8]) -> Result<Frame> {
        let Some(lengths) = bytes.first_chunk() else { return Ok(Frame::Needs(8)) };
        let lengths = i64::from_be_bytes(*lengths);
        let (size, key_size) = (lengths >> 32, lengths as i32);
        if size >= KEY_BYTES as i64 && key_size == KEY_BYTES as i32 && !self.is_batched() {
            return Ok(Frame::Known { size: 8 + size as u64, records: 1 });
        }
        self.frame_with_sync(bytes, size, key_size)
    }

    fn frame_with_sync(&self, bytes: &[u8], size: i64, key_size: i32) -> Result<Frame> {
        match (size, bytes.split_first_chunk()) {
            (-1, None) => Ok(Frame::Needs(SYNC_BYTES as u64)),
            (-1, Some((sync, _))) if *sync != self.sync() => {
                Err(malformed("a sync marker differs from the one in the header"))
            }
            (-1, Some(_)) if self.is_batched() => batch_frame(bytes),
            (-1, Some(_)) => Ok(Frame::Known { size: SYNC_BYTES as u64, records: 0 }),
            _ if self.is_batched() => {
                Err(malformed("expected the sync marker that starts a batch"))
            }
            _ => Err(malformed(format!(
                "expected a record with a key of {KEY_BYTES} bytes, found the lengths {size} and \
                 {key_size}"
            ))),
        }
    }
}

/// A batch is a sync, a count of records, and four buffers with their sizes.
fn batch_frame(bytes: &[u8]) -> Result<Frame> {
    let (mut size, mut records) = (SYNC_BYTES as u64, None);
    for _ in 0..5 {
        let rest = usize::try_from(size).ok().and_then(|at| bytes.get(at..)).unwrap_or_default();
        let mut cursor = ByteCursor::new(rest, "a batch");
        let number = match cursor.vint() {
            Err(error) if error.kind() == ErrorKind::Truncated => {
                return Ok(Frame::Needs(size.max(bytes.len() as u64).saturating_add(1)));
            }
            number => number?,
        };
        size += (rest.len() - cursor.rest.len()) as u64;
        match records {
            None => records = Some(number),
            Some(_) => size = size.saturating_add(number),
        }
    }
    Ok(Frame::Known { size, records: records.unwrap_or(0) })
}
