//! One input of variants: a TFRecord or a VCF, told apart by its content.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use feedline_io::records::Framing as _;
use feedline_io::{Decompressor, Position};
use feedline_tfrecord::{Framing, Reader};

use crate::bgzf::EndChecked;
use crate::{Context, Error, ErrorKind, Header, Input, Result, Variant, VcfReader};

/// With more inputs than this, a file is open only during each read.
const MOST_OPEN: usize = 128;
const HEAD: u64 = 256;

/// The stored bytes of an input.
pub(crate) type Bytes = Box<dyn Read + Send>;

/// Whether the uncompressed start of a file is a TFRecord whose first record is a `Variant`.
pub fn sniff(head: &[u8]) -> bool {
    let frame = Framing::default().measure(head).ok().and_then(|size| head.get(..size as usize));
    frame.is_some_and(|frame| {
        Framing::default().payload(frame, &mut Vec::new()).is_ok_and(Variant::sniff)
    })
}

/// Whether the uncompressed start of a file is VCF text.
pub fn sniff_vcf(head: &[u8]) -> bool {
    feedline_io::text::decode_head(head).trim_start().starts_with("##fileformat=VCF")
}

/// Whether a name ends in this suffix, in any letter case, perhaps before that of a compression.
pub(crate) fn has_suffix(path: &Path, suffix: &str) -> bool {
    let is_compressed = feedline_io::Compression::from_name(path) != feedline_io::Compression::None;
    let name = if is_compressed { path.file_stem().unwrap_or_default().as_ref() } else { path };
    name.extension().is_some_and(|found| found.eq_ignore_ascii_case(suffix))
}

/// What an error needs to say where a record came from.
#[derive(Clone, Debug)]
pub(crate) struct RecordOrigin {
    file: Arc<str>,
    pub(crate) is_text: bool,
}

impl RecordOrigin {
    /// `place` is the line in a VCF, or the offset in a TFRecord.
    #[cold]
    pub(crate) fn locate(&self, record: u64, place: u64, error: Error) -> Error {
        let error = error.in_file(&self.file);
        if self.is_text { error.at_line(place) } else { error.at_record(record).at_offset(place) }
    }
}

pub(crate) enum Records {
    Framed(Box<Reader<EndChecked<Bytes>>>),
    Text(Box<VcfReader>),
}

impl Records {
    /// The next payload and its place.
    #[inline]
    pub(crate) fn read(&mut self) -> Result<Option<(&[u8], u64)>> {
        match self {
            Self::Framed(reader) => {
                let offset = reader.border().offset;
                Ok(reader.read().map_err(without_salvage)?.map(|payload| (payload, offset)))
            }
            Self::Text(reader) => reader.read_payload(),
        }
    }
}

/// The framing's errors hint at an option that a merge does not have.
#[cold]
fn without_salvage(error: Error) -> Error {
    if !error.hint().is_some_and(|hint| hint.contains("salvage")) {
        return error;
    }
    let Position { file, record, offset, .. } = error.position();
    let other = Error::new(error.kind(), error.message()).with_hint(
        "make the shard again, or keep its sound records by converting it with `salvage=true`",
    );
    let other = file.iter().fold(other, Error::in_file);
    let other = record.iter().copied().fold(other, Error::at_record);
    offset.iter().copied().fold(other, Error::at_offset)
}

pub(crate) struct ShardFile {
    pub(crate) origin: RecordOrigin,
    pub(crate) records: Records,
}

impl ShardFile {
    /// Opens inputs that will be read side by side. Only the first VCF keeps its whole header.
    pub(crate) fn open_all(inputs: &[Input], context: &Context) -> Result<Vec<Self>> {
        let mut has_header = false;
        let open = |input: &Input| {
            let stored = || -> Result<Bytes> {
                Ok(if inputs.len() > MOST_OPEN && input.location().is_some() {
                    Box::new(Reopened { input: input.clone(), offset: 0, context: context.clone() })
                } else {
                    Box::new(input.open(context)?)
                })
            };
            let mut source = Self::open(input, stored, buffer_share(inputs.len()), context)?;
            if let Records::Text(reader) = &mut source.records
                && std::mem::replace(&mut has_header, true)
            {
                reader.shrink_header();
            }
            Ok(source)
        };
        inputs.iter().map(open).collect()
    }

    /// `stored` is called once the start of the input has been looked at.
    pub(crate) fn open(
        input: &Input,
        stored: impl FnOnce() -> Result<Bytes>,
        capacity: usize,
        context: &Context,
    ) -> Result<Self> {
        let (is_text, name) = (is_vcf(input)?, input.name());
        let records = if is_text {
            Records::Text(Box::new(VcfReader::new(stored()?, name, capacity, context)?))
        } else {
            let reader = Reader::new(EndChecked::new(stored()?)).with_capacity(capacity);
            Records::Framed(Box::new(reader.with_name(name).with_context(context)))
        };
        Ok(Self { origin: RecordOrigin { file: name.into(), is_text }, records })
    }

    /// The header, if this is a VCF.
    pub(crate) fn header(&self) -> Option<&Header> {
        match &self.records {
            Records::Framed(_) => None,
            Records::Text(reader) => Some(reader.header()),
        }
    }
}

/// The size of a buffer of which each of so many inputs has a few.
pub(crate) fn buffer_share(inputs: usize) -> usize {
    ((4 << 20) / inputs.max(1)).clamp(4 << 10, 128 << 10)
}

fn is_vcf(input: &Input) -> Result<bool> {
    let mut head = Vec::new();
    let stream = Decompressor::detecting(input.preview()?, Framing::compression);
    // Damage is left to the reader, which can say where it is.
    match stream.take(HEAD).read_to_end(&mut head).map_err(Error::from) {
        Err(error) if error.kind() == ErrorKind::Io => return Err(error),
        _ if Framing::default().may_start(&head) => return Ok(false),
        _ => {}
    }
    if head.starts_with(b"BCF\x02") {
        return Err(Error::new(ErrorKind::Unsupported, "BCF is not read")
            .in_file(input.name())
            .with_hint("convert it with `bcftools view`"));
    }
    Ok(sniff_vcf(&head) || head.starts_with(b"#") || has_suffix(input.name().as_ref(), "vcf"))
}

/// A file that holds no descriptor between reads, so that there can be any number of them.
struct Reopened {
    input: Input,
    offset: u64,
    context: Context,
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.open_range(self.offset..u64::MAX, &self.context)?.read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
