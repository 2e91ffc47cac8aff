//! One input of variants: a TFRecord, a VCF or a BCF, told apart by its content.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use feedline_io::records::Framing as _;
use feedline_io::{Border, Decompressor, Position};
use feedline_tfrecord::{Framing, Reader};

use crate::bgzf::EndChecked;
use crate::index::IndexedFile;
use crate::message::{PredictionLists, RawKey};
use crate::vcf::{Fidelity, LineReader};
use crate::{Context, Error, ErrorKind, Header, Input, Regions, Result, Variant, VcfReader, bcf};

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

/// Whether the uncompressed start of a file is BCF.
pub fn sniff_bcf(head: &[u8]) -> bool {
    head.starts_with(&bcf::MAGIC[..4])
}

/// Whether a name ends in this suffix, in any letter case, perhaps before that of a compression.
pub(crate) fn has_suffix(path: &Path, suffix: &str) -> bool {
    let is_compressed = feedline_io::Compression::from_name(path) != feedline_io::Compression::None;
    let name = if is_compressed { path.file_stem().unwrap_or_default().as_ref() } else { path };
    name.extension().is_some_and(|found| found.eq_ignore_ascii_case(suffix))
}

/// How an input holds its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    TfRecord,
    Vcf,
    Bcf,
    /// They are made as they are read, and so have no place.
    Made,
}

impl Form {
    pub(crate) fn of(input: &Input) -> Result<Self> {
        let mut head = Vec::new();
        let stream = Decompressor::detecting(input.preview()?, Framing::compression);
        // Damage is left to the reader, which can say where it is.
        match stream.take(HEAD).read_to_end(&mut head).map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            _ if Framing::default().may_start(&head) => Ok(Self::TfRecord),
            _ if sniff_bcf(&head) => Ok(Self::Bcf),
            _ if sniff_vcf(&head)
                || head.starts_with(b"#")
                || has_suffix(input.name().as_ref(), "vcf") =>
            {
                Ok(Self::Vcf)
            }
            _ => Ok(Self::TfRecord),
        }
    }

    pub(crate) fn is_lines(self) -> bool {
        matches!(self, Self::Vcf | Self::Bcf)
    }

    /// The form to read it in where only lines will do.
    pub(crate) fn of_lines(self) -> Self {
        if self == Self::Bcf { self } else { Self::Vcf }
    }
}

/// What an error needs to say where a record came from.
#[derive(Clone, Debug)]
pub(crate) struct RecordOrigin {
    pub(crate) file: Arc<str>,
    pub(crate) form: Form,
}

impl RecordOrigin {
    #[cold]
    pub(crate) fn locate(&self, place: Border, error: Error) -> Error {
        let error = error.in_file(&self.file);
        match self.form {
            Form::TfRecord => error.at_record(place.record).at_offset(place.offset),
            Form::Vcf => error.at_line(place.record + 1),
            Form::Bcf => error.at_record(place.record),
            Form::Made => error,
        }
    }
}

/// An encoded `Variant`, or a line of a VCF without its end.
pub(crate) struct Record<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) key: RawKey<'a>,
    pub(crate) place: Border,
}

impl Record<'_> {
    /// Whether it overlaps the regions, if there are any.
    #[inline]
    pub(crate) fn is_in(&self, regions: Option<&Regions>) -> bool {
        regions
            .is_none_or(|regions| regions.overlaps(self.key.contig, self.key.start..self.key.end))
    }
}

/// `Variant` records that come from no file.
pub(crate) trait MadeRecords: Send {
    /// Appends the next record. False at the end.
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool>;
}

enum Records {
    /// With lists if the records are predictions.
    Framed(Box<Reader<EndChecked<Bytes>>>, Option<PredictionLists>),
    Lines(Box<LineReader>),
    Parsed(Box<VcfReader>),
    Made(Box<dyn MadeRecords>, Vec<u8>),
}

/// The framing's errors hint at an option that a merge does not have.
#[cold]
pub(crate) fn without_salvage(error: Error) -> Error {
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
    records: Records,
}

impl ShardFile {
    /// Opens inputs that will be read side by side, and merges the headers of those that have one.
    /// An input with an index is read only around the `regions`.
    pub(crate) fn open_all(
        inputs: &[Input],
        regions: Option<&Regions>,
        context: &Context,
    ) -> Result<(Vec<Self>, Option<Header>)> {
        let (mut files, mut merged) = (Vec::new(), None::<Header>);
        for input in inputs {
            let is_reopened = inputs.len() > MOST_OPEN && input.is_local();
            let mut file = Self::open_around(
                input,
                regions,
                is_reopened,
                buffer_share(inputs.len()),
                context,
            )?;
            if let Records::Lines(reader) = &mut file.records {
                let header = reader.header.clone();
                reader.header = header.without_text();
                merged = Some(match merged {
                    Some(merged) => merged.merged(&header).map_err(|e| e.in_file(input.name()))?,
                    None => header,
                });
            }
            files.push(file);
        }
        Ok((files, merged))
    }

    pub(crate) fn open_around(
        input: &Input,
        regions: Option<&Regions>,
        is_reopened: bool,
        capacity: usize,
        context: &Context,
    ) -> Result<Self> {
        let form = Form::of(input)?;
        if let Some(regions) = regions.filter(|_| form.is_lines())
            && let Some(file) = IndexedFile::open(input, context)?
        {
            return Self::open(&file.name(), form, file.read(regions, context), capacity, context);
        }
        let stored: Bytes = if is_reopened {
            Box::new(Reopened { input: input.clone(), offset: 0, context: context.clone() })
        } else {
            Box::new(input.open(context)?)
        };
        Self::open(input.name(), form, stored, capacity, context)
    }

    pub(crate) fn open(
        name: &str,
        form: Form,
        stored: Bytes,
        capacity: usize,
        context: &Context,
    ) -> Result<Self> {
        let records = if form.is_lines() {
            Records::Lines(Box::new(LineReader::new(stored, form, name, capacity, context)?))
        } else {
            let reader = Reader::new(EndChecked::new(stored)).with_capacity(capacity);
            Records::Framed(Box::new(reader.with_name(name).with_context(context)), None)
        };
        Ok(Self { origin: RecordOrigin { file: name.into(), form }, records })
    }

    pub(crate) fn made(name: &str, records: impl MadeRecords + 'static) -> Self {
        let origin = RecordOrigin { file: name.into(), form: Form::Made };
        Self { origin, records: Records::Made(Box::new(records), Vec::new()) }
    }

    /// The same input with each line made a `Variant` record.
    pub(crate) fn parsed(
        self,
        fidelity: Fidelity,
        is_lossy: bool,
        regions: Option<Arc<Regions>>,
        context: &Context,
    ) -> Self {
        let Records::Lines(lines) = self.records else { return self };
        let reader = VcfReader::new(*lines, fidelity, regions, context).lossy(is_lossy);
        Self { records: Records::Parsed(Box::new(reader)), ..self }
    }

    /// The same input, whose records are each a `CallVariantsOutput` that stands for its variant.
    pub(crate) fn of_predictions(self) -> Self {
        let Records::Framed(reader, _) = self.records else { return self };
        Self { records: Records::Framed(reader, Some(PredictionLists::default())), ..self }
    }

    pub(crate) fn into_lines(self) -> Result<LineReader> {
        let Records::Lines(reader) = self.records else {
            return Err(
                crate::malformed("it is neither a VCF nor a BCF").in_file(&self.origin.file)
            );
        };
        Ok(*reader)
    }

    /// The header, if the records are lines.
    pub(crate) fn header(&self) -> Option<&Header> {
        if let Records::Lines(reader) = &self.records { Some(&reader.header) } else { None }
    }

    #[inline]
    pub(crate) fn read(&mut self) -> Result<Option<Record<'_>>> {
        let (bytes, place) = match &mut self.records {
            Records::Lines(reader) => return reader.read(),
            Records::Parsed(reader) => return reader.read_record(),
            Records::Framed(reader, lists) => {
                let place = reader.border();
                match (reader.read().map_err(without_salvage)?, lists) {
                    (Some(payload), Some(lists)) => {
                        let (variant, _) =
                            lists.decode(payload).map_err(|e| self.origin.locate(place, e))?;
                        (Some(variant), place)
                    }
                    (payload, _) => (payload, place),
                }
            }
            Records::Made(records, payload) => {
                payload.clear();
                (records.write_next(payload)?.then_some(&payload[..]), Border::default())
            }
        };
        let Some(bytes) = bytes else { return Ok(None) };
        let key = RawKey::parse(bytes).map_err(|error| self.origin.locate(place, error))?;
        Ok(Some(Record { bytes, key, place }))
    }
}

/// The size of a buffer of which each of so many inputs has a few.
pub(crate) fn buffer_share(inputs: usize) -> usize {
    ((4 << 20) / inputs.max(1)).clamp(4 << 10, 128 << 10)
}

/// A file that holds no descriptor between reads, so that there can be any number of them.
struct Reopened {
    input: Input,
    offset: u64,
    context: Context,
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let range = self.offset..self.offset + buffer.len() as u64;
        let count = self.input.open_range(range, &self.context)?.read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
