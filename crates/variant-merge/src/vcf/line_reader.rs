//! The records of a VCF or a BCF as lines of text.

use std::sync::Arc;

use feedline_io::Border;
use feedline_io::text::{TextChunk, TextReader};

use super::{Header, VcfLine, split};
use crate::bcf::{BcfChunk, BcfReader};
use crate::bgzf::EndChecked;
use crate::source::{Bytes, Form, Record, RecordOrigin};
use crate::{Context, Result};

/// Cuts a file into chunks, which any thread can read, or reads them itself.
pub(crate) struct LineReader {
    file: LineFile,
    pub(crate) header: Header,
    origin: RecordOrigin,
    context: Context,
    chunk: Option<LineChunk>,
    /// Whether the next lines may be those of the header, in a part of a file.
    skips_header: bool,
}

enum LineFile {
    Text(TextReader<EndChecked<Bytes>>),
    Bcf(BcfReader),
}

impl LineReader {
    /// Reads the header.
    pub(crate) fn new(
        stored: Bytes,
        form: Form,
        name: &str,
        capacity: usize,
        context: &Context,
    ) -> Result<Self> {
        let stored = EndChecked::new(stored);
        let (file, header) = if form == Form::Bcf {
            let opened = BcfReader::new(stored, capacity, context);
            let (reader, header) = opened.map_err(|error| error.in_file(name).at_record(0))?;
            (LineFile::Bcf(reader), header)
        } else {
            let mut text = TextReader::new(stored, name, context)?.with_capacity(capacity);
            let header = Header::take_from(&mut text, name)?;
            (LineFile::Text(text), header)
        };
        let origin = RecordOrigin { file: Arc::from(name), form };
        Ok(Self {
            file,
            header,
            origin,
            context: context.clone(),
            chunk: None,
            skips_header: false,
        })
    }

    /// Reads some whole lines of a VCF that has this header.
    pub(crate) fn of_part(
        stored: Bytes,
        header: Header,
        name: &str,
        capacity: usize,
        context: &Context,
    ) -> Result<Self> {
        let file = LineFile::Text(
            TextReader::new(EndChecked::new(stored), name, context)?.with_capacity(capacity),
        );
        let origin = RecordOrigin { file: Arc::from(name), form: Form::Vcf };
        Ok(Self { file, header, origin, context: context.clone(), chunk: None, skips_header: true })
    }

    pub(crate) fn origin(&self) -> &RecordOrigin {
        &self.origin
    }

    pub(crate) fn read_chunk(&mut self) -> Result<Option<LineChunk>> {
        let (stored, next) = match &mut self.file {
            LineFile::Text(text) => {
                let Some(chunk) = text.read_chunk()? else { return Ok(None) };
                if !chunk.bytes().ends_with(b"\n") {
                    let name = &self.origin.file;
                    self.context
                        .note(format!("{name}: the last line has no line end, and may be cut"));
                }
                let next = chunk.start().record;
                (StoredLines::Text(chunk), next)
            }
            LineFile::Bcf(reader) => {
                let next = reader.records_read();
                let chunk = reader
                    .read_chunk()
                    .map_err(|e| e.in_file(&self.origin.file).at_record(next))?;
                let Some(chunk) = chunk else { return Ok(None) };
                (StoredLines::Bcf(chunk), next)
            }
        };
        let (origin, samples) = (self.origin.clone(), self.header.samples().len());
        let mut chunk = LineChunk { stored, start: 0, next, samples, origin, line: Vec::new() };
        self.skips_header = self.skips_header && chunk.skip_header();
        Ok(Some(chunk))
    }

    /// The next line, which has the header's columns.
    #[inline]
    pub(crate) fn read(&mut self) -> Result<Option<Record<'_>>> {
        while !self.chunk.as_mut().is_some_and(LineChunk::has_more) {
            self.chunk = self.read_chunk()?;
            if self.chunk.is_none() {
                return Ok(None);
            }
        }
        self.chunk.as_mut().map_or(Ok(None), LineChunk::read)
    }
}

enum StoredLines {
    Text(TextChunk),
    Bcf(BcfChunk),
}

/// Some whole records.
pub(crate) struct LineChunk {
    stored: StoredLines,
    /// Where the next record starts, and the lines or records before it in the file.
    start: usize,
    next: u64,
    samples: usize,
    pub(crate) origin: RecordOrigin,
    /// The text of a record that is not stored as it is given.
    line: Vec<u8>,
}

impl LineChunk {
    pub(crate) fn size(&self) -> usize {
        match &self.stored {
            StoredLines::Text(text) => text.size(),
            StoredLines::Bcf(records) => records.size(),
        }
    }

    /// Passes over the first lines that are no records. True if all are.
    fn skip_header(&mut self) -> bool {
        let StoredLines::Text(text) = &self.stored else { return false };
        let is_record = |line: &[u8]| !matches!(line.trim_ascii_start(), [] | [b'#', ..]);
        let first = text.lines().enumerate().find(|(_, line)| is_record(line.text));
        self.start = first.map_or(text.size(), |(_, line)| line.start);
        self.next += first.map_or(0, |(skipped, _)| skipped as u64);
        first.is_none()
    }

    /// Passes over blank lines.
    #[inline]
    fn has_more(&mut self) -> bool {
        let text = match &self.stored {
            StoredLines::Text(text) => text.bytes(),
            StoredLines::Bcf(records) => return self.start < records.size(),
        };
        let rest = &text[self.start..];
        let blank = &rest[..rest.len() - rest.trim_ascii_start().len()];
        if blank.len() == rest.len() {
            return false;
        }
        for (place, _) in blank.iter().enumerate().filter(|(_, byte)| **byte == b'\n') {
            self.start = text.len() - rest.len() + place + 1;
            self.next += 1;
        }
        true
    }

    #[inline]
    pub(crate) fn read(&mut self) -> Result<Option<Record<'_>>> {
        if !self.has_more() {
            return Ok(None);
        }
        let place = Border { offset: 0, record: self.next };
        let locate = |error| self.origin.locate(place, error);
        self.next += 1;
        let bytes = match &self.stored {
            StoredLines::Text(text) => {
                let rest = &text.bytes()[self.start..];
                let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
                self.start += length;
                without_padding(rest[..length].trim_ascii_end(), &mut self.line)
            }
            StoredLines::Bcf(records) => {
                self.line.clear();
                self.start =
                    records.write_line(self.start, self.samples, &mut self.line).map_err(locate)?;
                &self.line
            }
        };
        let key = VcfLine::checked_key(bytes, self.samples).map_err(locate)?;
        Ok(Some(Record { bytes, key, place }))
    }
}

/// The line, or a copy of it without the spaces around its cells.
#[inline]
fn without_padding<'a>(line: &'a [u8], copy: &'a mut Vec<u8>) -> &'a [u8] {
    let is_padding =
        |at: usize| at == 0 || line[at - 1] == b'\t' || line.get(at + 1) == Some(&b'\t');
    if !memchr::memchr_iter(b' ', line).any(is_padding) {
        return line;
    }
    copy.clear();
    split(line, b'\t').for_each(|cell| copy.extend(cell.trim_ascii().iter().chain(b"\t")));
    &copy[..copy.len() - 1]
}
