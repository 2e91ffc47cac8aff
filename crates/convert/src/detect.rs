//! Telling the format: from the content, then a `.mtd`, then the name.

use std::io::Read;

use feedline_io::{Compression, Context, Decompressor, Error, ErrorKind, Input, InputSet, Result};

use crate::Format;
use crate::formats::Evidence;
#[cfg(feature = "sparse-matrix")]
pub(crate) use crate::formats::matrix::declared_format;

const HEAD: usize = 64 << 10;
/// The length of the longest magic number of a compressed stream. A part of it can pass for text.
const ZSTD_MAGIC: usize = 4;

/// The format, unless it is `stated`, and the compression of the first input that is not empty.
pub(crate) fn detect(
    inputs: &InputSet,
    stated: Option<Format>,
    context: &Context,
) -> Result<(Format, Compression)> {
    let first = inputs.first().ok_or_else(|| Error::new(ErrorKind::Usage, "there is no input"))?;
    let mut filled = inputs.iter().map(|input| Ok((input, Head::read(input)?)));
    let filled =
        filled.find(|found: &Result<_>| !found.as_ref().is_ok_and(|(_, head)| head.is_empty()));
    let Some((leader, head)) = filled.transpose()? else {
        let format = stated.or_else(|| suggestion(first)).unwrap_or_else(|| {
            context.note(format!("{}: empty, so read as a TFRecord of no records", first.name()));
            Format::TfRecord
        });
        return Ok((format, Head::read(first)?.compression));
    };
    let compression = head.compression;
    if let Some(format) = stated {
        return Ok((format, compression));
    }
    let format = head.format(leader)?;
    // One text format can be misread as another with no error, so names that differ get a look.
    let named = Format::from_name(leader.name());
    for input in inputs.iter().filter(|input| Format::from_name(input.name()) != named) {
        let head = Head::read(input)?;
        let other = if head.is_empty() { format } else { head.format(input)? };
        let is_recordio = |format| matches!(format, Format::RecordIo | Format::SageMaker);
        if other != format && !(is_recordio(other) && is_recordio(format)) {
            let message = format!("expected {format}, as {} is, but found {other}", leader.name());
            return Err(Error::new(ErrorKind::Schema, message).in_file(input.name()));
        }
    }
    Ok((format, compression))
}

fn suggestion(input: &Input) -> Option<Format> {
    declared_format(input).or_else(|| Format::from_name(input.name()))
}

#[cfg(not(feature = "sparse-matrix"))]
pub(crate) fn declared_format(_: &Input) -> Option<Format> {
    None
}

/// The start of an input, inflated.
struct Head {
    bytes: Vec<u8>,
    compression: Compression,
    /// Why no more could be inflated.
    fault: Option<Error>,
}

impl Head {
    fn read(input: &Input) -> Result<Self> {
        let stored = input.head(HEAD)?;
        let compression = Compression::detect(&stored);
        // A TFRecord starts with a length, which can look like the start of gzip or zlib.
        if compression == Compression::None || evidence(Format::TfRecord, &stored) > Evidence::None
        {
            return Ok(Self { bytes: stored, compression: Compression::None, fault: None });
        }
        let mut bytes = Vec::new();
        let read = Decompressor::new(input.preview()?).take(HEAD as u64).read_to_end(&mut bytes);
        Ok(Self { bytes, compression, fault: read.err().map(Error::from) })
    }

    fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.fault.is_none()
    }

    fn format(self, input: &Input) -> Result<Format> {
        let suggested = suggestion(input);
        let is_text = !self.bytes.is_empty() && is_text(&self.bytes);
        let found = |least| {
            let mut candidates = suggested.iter().chain(Format::ALL).copied();
            candidates.find(|&format| evidence(format, &self.bytes) >= least)
        };
        let is_text_format = |format: &Format| format.handler().is_ok_and(|h| h.is_text());
        if let Some(format) = found(Evidence::Signature) {
            return Ok(format);
        }
        // Any bytes decode as some text, so a name cannot make text of what is plainly none.
        if suggested.as_ref().is_some_and(is_text_format) {
            self.check_text(input).map_err(|error| error.in_file(input.name()))?;
        }
        (suggested.filter(is_text_format))
            .or_else(|| found(Evidence::Plausible))
            .or(suggested)
            .or(is_text.then_some(Format::Csv))
            .ok_or_else(|| self.fault.unwrap_or_else(unknown).in_file(input.name()).at_offset(0))
    }

    fn check_text(&self, input: &Input) -> Result<()> {
        let (bytes, named) = (&self.bytes, Compression::from_name(input.name()));
        let is_garbled = !is_text(bytes) || (1..ZSTD_MAGIC).contains(&bytes.len());
        if self.compression == Compression::None && named != Compression::None && is_garbled {
            let message = format!("it is neither {named}, as its name says, nor plain text");
            return Err(Error::new(ErrorKind::Malformed, message).at_offset(0));
        }
        match bytes.iter().take(512).position(|&byte| byte == 0).filter(|_| !is_utf16(bytes)) {
            Some(at) => Err(Error::new(ErrorKind::Malformed, "text does not have NUL bytes")
                .at_offset(at as u64)
                .with_hint("if it is text all the same, name its format with --from")),
            None => Ok(()),
        }
    }
}

fn unknown() -> Error {
    Error::new(ErrorKind::Malformed, "neither its first bytes nor its name tell the format")
        .with_hint("name it with --from")
}

fn evidence(format: Format, head: &[u8]) -> Evidence {
    format.handler().map_or(Evidence::None, |handler| handler.evidence(head))
}

fn is_utf16(head: &[u8]) -> bool {
    matches!(
        head,
        [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..128, 0, 1..128, 0, ..]
            | [0, 1..128, 0, 1..128, ..]
    )
}

/// Whether there is no control character but white space.
fn is_text(head: &[u8]) -> bool {
    is_utf16(head) || head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
