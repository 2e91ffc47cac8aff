//! Telling the format: from the content, then a file beside it, then the name.

use std::io::Read;
use std::sync::Arc;

use feedline_io::text::decode_head;
use feedline_io::{Compression, Context, Decompressor, Error, ErrorKind, Input, InputSet, Result};

use crate::{Evidence, Format, FormatName, Formats};

const HEAD: usize = 64 << 10;
/// The length of the longest magic number of a compressed stream. A part of it can pass for text.
const ZSTD_MAGIC: usize = 4;
/// The sizes that a Git LFS pointer has.
const LFS_SIZES: std::ops::Range<u64> = 126..146;

/// The format, unless it is `stated`, and the compression of the first input that is not empty.
pub(crate) fn detect(
    inputs: &InputSet,
    stated: Option<FormatName>,
    formats: &Formats,
    context: &Context,
) -> Result<(FormatName, Compression)> {
    let first = inputs.first().ok_or_else(|| Error::new(ErrorKind::Usage, "there is no input"))?;
    // Git may have fetched some files of a set, and left pointers for the others.
    for input in
        inputs.iter().skip(1).filter(|it| it.size().is_some_and(|size| LFS_SIZES.contains(&size)))
    {
        Head::read(input, formats)?;
    }
    let mut filled = inputs.iter().map(|input| Ok((input, Head::read(input, formats)?)));
    let filled =
        filled.find(|found: &Result<_>| !found.as_ref().is_ok_and(|(_, head)| head.is_empty()));
    let Some((leader, head)) = filled.transpose()? else {
        let head @ Head { compression, .. } = Head::read(first, formats)?;
        if let Some(format) = stated.or_else(|| suggestion(first, formats)) {
            return Ok((format, compression));
        }
        let format = head.format(first, formats, context)?;
        context.note(format!("{}: empty, so read as {format} with no records", first.name()));
        return Ok((format, compression));
    };
    let compression = head.compression;
    if let Some(format) = stated {
        return Ok((format, compression));
    }
    let format = head.format(leader, formats, context)?;
    // One text format can be misread as another with no error, so names that differ get a look.
    let named = formats.for_path(leader.name());
    for input in inputs.iter().filter(|input| formats.for_path(input.name()) != named) {
        let head = Head::read(input, formats)?;
        if head.is_empty() || formats.get(format)?.evidence(&head.bytes) == Evidence::Signature {
            continue;
        }
        let other = head.format(input, formats, context)?;
        if other != format {
            let message = format!("expected {format}, as {} is, but found {other}", leader.name());
            return Err(Error::new(ErrorKind::Schema, message).in_file(input.name()));
        }
    }
    Ok((format, compression))
}

fn suggestion(input: &Input, formats: &Formats) -> Option<FormatName> {
    formats.declared_for(input).or_else(|| formats.for_path(input.name()))
}

/// The start of an input, inflated.
struct Head {
    bytes: Vec<u8>,
    compression: Compression,
    /// Why no more could be inflated.
    fault: Option<Error>,
}

impl Head {
    fn read(input: &Input, formats: &Formats) -> Result<Self> {
        let head = Self::inflate(input, formats)?;
        feedline_io::refuse_impostor(&head.bytes).map_err(|error| error.in_file(input.name()))?;
        Ok(head)
    }

    fn inflate(input: &Input, formats: &Formats) -> Result<Self> {
        let stored = input.head(HEAD)?;
        let compression = Compression::detect(&stored);
        // A TFRecord starts with a length, which can look like the start of gzip or zlib.
        let is_signed = |format: &Arc<dyn Format>| {
            !format.is_text() && format.evidence(&stored) == Evidence::Signature
        };
        if compression == Compression::None || formats.iter().any(is_signed) {
            return Ok(Self { bytes: stored, compression: Compression::None, fault: None });
        }
        let mut bytes = Vec::new();
        let read = Decompressor::new(input.preview()?).take(HEAD as u64).read_to_end(&mut bytes);
        Ok(Self { bytes, compression, fault: read.err().map(Error::from) })
    }

    fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.fault.is_none()
    }

    fn format(self, input: &Input, formats: &Formats, context: &Context) -> Result<FormatName> {
        // In a bucket, looking for a file beside it takes several requests.
        let mut signed =
            formats.iter().filter(|it| it.evidence(&self.bytes) == Evidence::Signature);
        if let (Some(only), None) = (signed.next(), signed.next()) {
            return Ok(only.name());
        }
        let suggested = suggestion(input, formats);
        let favourite = suggested.and_then(|name| formats.get(name).ok());
        let found = |least| {
            let mut candidates = favourite.into_iter().chain(formats.iter());
            candidates.find(|format| format.evidence(&self.bytes) >= least).map(|it| it.name())
        };
        if let Some(format) = found(Evidence::Signature) {
            return Ok(format);
        }
        if let Some(format) = favourite.filter(|format| format.is_text()) {
            // A name cannot make text of what is plainly none, but a stated encoding can.
            if context.encoding().is_none() {
                self.check_text(input).map_err(|error| error.in_file(input.name()))?;
            }
            return Ok(format.name());
        }
        // A built-in format would have shown its signature. Any other may have only its suffix.
        let lacks_signature = favourite.is_some_and(|it| FormatName::ALL.contains(&it.name()));
        let is_unreadable = self.bytes.is_empty() && self.fault.is_some();
        (suggested.filter(|_| !lacks_signature))
            .or_else(|| found(Evidence::Plausible))
            .or(suggested)
            .or_else(|| found(Evidence::Possible).filter(|_| !is_unreadable))
            .ok_or_else(|| self.fault.unwrap_or_else(unknown).in_file(input.name()).at_offset(0))
    }

    fn check_text(&self, input: &Input) -> Result<()> {
        let (bytes, named) = (&self.bytes, Compression::from_name(input.name()));
        let is_garbled = !is_text(bytes) || (1..ZSTD_MAGIC).contains(&bytes.len());
        if self.compression == Compression::None && named != Compression::None && is_garbled {
            let message = format!("it is neither {named}, as its name says, nor plain text");
            return Err(Error::new(ErrorKind::Malformed, message).at_offset(0));
        }
        match decode_head(bytes).bytes().take(512).position(|byte| byte == 0) {
            Some(at) => Err(Error::new(ErrorKind::Malformed, "text does not have NUL bytes")
                .at_offset(at as u64)
                .with_hint("if it is text, name its `encoding=`, such as utf-16le, or its format with `from=`")),
            None => Ok(()),
        }
    }
}

fn unknown() -> Error {
    Error::new(ErrorKind::Malformed, "neither its first bytes nor its name tell the format")
        .with_hint("name it with `from=`")
}

/// Whether there is no control character but white space.
pub(crate) fn is_text(head: &[u8]) -> bool {
    decode_head(head).bytes().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
