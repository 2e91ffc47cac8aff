//! Reading a VCF one record at a time.

use std::fmt;
use std::io::Read;

use feedline_io::CHUNK_BYTES;
use feedline_io::Location;
use feedline_io::text::{TextChunk, TextReader};

use super::Header;
use super::losses::Losses;
use super::parse::LineParser;
use crate::bgzf::EndChecked;
use crate::source::Bytes;
use crate::{Context, Error, Input, Result, Variant, VariantView};

/// Reads a VCF, plain or compressed, as the records that Nucleus makes of it.
///
/// [`read`](Self::read) lends each record; as an `Iterator` it gives owned ones. A fault comes
/// after all the sound records before it, and ends the reader.
pub struct VcfReader {
    text: TextReader<EndChecked<Bytes>>,
    name: String,
    header: Header,
    context: Context,
    losses: Losses,
    /// Text that is not all parsed: its chunk, where its next line starts, and that line's number.
    unparsed: Option<(TextChunk, usize, u64)>,
    /// A record can be far larger than its line, so only about this many bytes are made at a time.
    capacity: usize,
    /// Some records, with the end and the line of each.
    payloads: Vec<u8>,
    records: Vec<(usize, u64)>,
    next: usize,
    fault: Option<Error>,
    ended: bool,
}

impl VcfReader {
    /// Opens a file and reads its header.
    pub fn open(path: impl Into<Location>) -> Result<Self> {
        Self::from_input(&Input::from_path(path)?, &Context::new())
    }

    /// Opens an input under a context, which hears of the values that a record cannot hold.
    pub fn from_input(input: &Input, context: &Context) -> Result<Self> {
        Self::new(input.open(context)?, input.name(), CHUNK_BYTES, context)
    }

    pub(crate) fn new(
        stored: impl Read + Send + 'static,
        name: &str,
        capacity: usize,
        context: &Context,
    ) -> Result<Self> {
        let stored = EndChecked::new(Box::new(stored) as Bytes);
        let mut text = TextReader::new(stored, name, context)?.with_capacity(capacity);
        Ok(Self {
            header: Header::take_from(&mut text, name)?,
            text,
            name: name.into(),
            context: context.clone(),
            losses: Losses::default(),
            unparsed: None,
            capacity,
            payloads: Vec::new(),
            records: Vec::new(),
            next: 0,
            fault: None,
            ended: false,
        })
    }

    /// The header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub(crate) fn shrink_header(&mut self) {
        self.header.shrink();
    }

    /// The next record, valid until the next call, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<VariantView<'_>>> {
        let Some((range, line)) = self.advance()? else { return Ok(None) };
        let view = VariantView::new(&self.payloads[range])?;
        if let Err(error) = self.header.contigs().require(view.reference_name.as_bytes(), 0) {
            (self.ended, self.fault, self.next) = (true, None, self.records.len());
            return Err(error.in_file(&self.name).at_line(line));
        }
        Ok(Some(view))
    }

    /// The next record and its line, for a caller that has its own list of contigs.
    pub(crate) fn read_payload(&mut self) -> Result<Option<(&[u8], u64)>> {
        Ok(self.advance()?.map(|(range, line)| (&self.payloads[range], line)))
    }

    fn advance(&mut self) -> Result<Option<(std::ops::Range<usize>, u64)>> {
        while self.next == self.records.len() {
            if self.ended {
                self.losses.report(&self.name, &self.context);
                return self.fault.take().map_or(Ok(None), Err);
            }
            let parsed = self.parse_more();
            self.ended = !matches!(parsed, Ok(true));
            self.fault = parsed.err();
        }
        let start = self.next.checked_sub(1).map_or(0, |before| self.records[before].0);
        let (end, line) = self.records[self.next];
        self.next += 1;
        Ok(Some((start..end, line)))
    }

    /// False at the end of the text.
    fn parse_more(&mut self) -> Result<bool> {
        if self.unparsed.is_none() {
            let line = self.text.border().record + 1;
            self.unparsed = self.text.read_chunk()?.map(|chunk| (chunk, 0, line));
        }
        let Some((chunk, start, line)) = &mut self.unparsed else { return Ok(false) };
        self.payloads.clear();
        self.records.clear();
        self.next = 0;
        let mut parser = LineParser::new(&self.header, &mut self.losses);
        while *start < chunk.size() && self.payloads.len() < self.capacity {
            let rest = &chunk.bytes()[*start..];
            let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            let text = rest[..length].trim_ascii_end();
            if !text.is_empty() {
                parser.parse(text, &mut self.payloads).map_err(|e| chunk.locate(*start, e))?;
                self.records.push((self.payloads.len(), *line));
            }
            (*start, *line) = (*start + length, *line + 1);
        }
        let parsed = self.unparsed.take_if(|(chunk, start, _)| *start == chunk.size());
        if parsed.is_some_and(|(chunk, ..)| !chunk.bytes().ends_with(b"\n")) {
            let name = &self.name;
            self.context.note(format!("{name}: the last line has no line end, and may be cut"));
        }
        Ok(true)
    }
}

impl Iterator for VcfReader {
    type Item = Result<Variant>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose().map(|view| view?.decode())
    }
}

impl fmt::Debug for VcfReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VcfReader").field(&self.name).finish()
    }
}
