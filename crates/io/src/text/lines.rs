//! Text cut into runs of whole lines.

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use super::decode::Utf8Stream;
use crate::{
    Border, CHUNK_BYTES, Chunk, Compression, Context, Decompressor, Error, Input, Limit, Result,
    Span, Stream, Window,
};

/// Reads text, compressed or not, as UTF-8 in chunks of whole lines.
///
/// The text is UTF-8, unless a byte-order mark or [`Context::with_encoding`] says otherwise. Lines
/// may end in LF, CRLF or CR.
///
/// Offsets count bytes of the decoded text, which for UTF-8 are those of the uncompressed file.
pub struct TextReader<R = Stream> {
    window: Window<Utf8Stream<Decompressor<R>>>,
    name: Arc<str>,
    lines_before: u64,
    capacity: usize,
    is_compressed: bool,
    context: Context,
}

impl TextReader {
    /// Opens an input.
    pub fn open(input: &Input, context: &Context) -> Result<Self> {
        Self::new(input.open(context)?, input.name(), context)
    }

    /// Whether an input can be read by [rough](Span::rough) spans.
    pub fn can_cut(input: &Input, context: &Context) -> Result<bool> {
        Ok(TextReader::new(input.preview()?, input.name(), context)?.is_splittable())
    }

    /// Opens the part of `input` that a span names. Its `record` counts lines, and a rough one is
    /// cut after line feeds.
    pub fn open_span(input: &Input, span: Span, context: &Context) -> Result<Self> {
        let span = span.exact(input, 0, |_, before, _| before == b'\n')?;
        if span.is_whole() {
            return Self::open(input, context);
        }
        let range = span.start.offset..span.end.unwrap_or(u64::MAX);
        let plain =
            Decompressor::detecting(input.open_range(range, context)?, |_| Compression::None);
        Self::from_stream(plain, input.name(), Some(span.start), context)
    }
}

impl<R: Read> TextReader<R> {
    /// Reads any stream, such as [`Input::preview`].
    pub fn new(inner: R, name: &str, context: &Context) -> Result<Self> {
        Self::from_stream(Decompressor::new(inner), name, None, context)
    }

    fn from_stream(
        mut stream: Decompressor<R>,
        name: &str,
        part: Option<Border>,
        context: &Context,
    ) -> Result<Self> {
        let is_compressed = stream.compression().map_err(|e| e.in_file(name))? != Compression::None;
        let start = part.unwrap_or_default();
        let text = if start.offset == 0 {
            Utf8Stream::from_start(stream, part.is_none(), context).map_err(|e| e.in_file(name))?
        } else {
            Utf8Stream::verbatim(stream, start.offset)
        };
        let offset = text.offset();
        Ok(Self {
            window: Window::new(text).starting_at(offset),
            name: name.into(),
            lines_before: start.record,
            capacity: CHUNK_BYTES,
            is_compressed,
            context: context.clone(),
        })
    }

    /// Sets the size of a read, and so of a chunk. A small one suits many open files.
    #[must_use]
    pub fn with_capacity(self, bytes: usize) -> Self {
        Self { window: self.window.with_capacity(bytes), capacity: bytes.max(1), ..self }
    }

    /// The offset of the next line, and the number of lines before it.
    pub fn border(&self) -> Border {
        Border { offset: self.window.offset(), record: self.lines_before }
    }

    /// Whether the offsets so far are offsets in the stored file, so that it can be split there.
    pub(crate) fn is_splittable(&self) -> bool {
        !self.is_compressed && self.window.get_ref().is_verbatim()
    }

    /// The next run of whole lines, or `None` at the end. The last line may lack its line feed.
    pub fn read_chunk(&mut self) -> Result<Option<TextChunk>> {
        self.read_chunk_with(|text| memchr::memrchr(b'\n', text).map(|end| end + 1))
    }

    /// The next line alone, as for a header.
    pub fn read_line(&mut self) -> Result<Option<TextChunk>> {
        self.read_cut(1, |text| memchr::memchr(b'\n', text).map(|end| end + 1))
    }

    /// Passes over what is left of the first `lines` lines of the input.
    pub fn skip_to_line(&mut self, lines: u64) -> Result<()> {
        while self.lines_before < lines && self.read_line()?.is_some() {}
        Ok(())
    }

    /// The next run of rows, for a format whose rows may span lines.
    ///
    /// `cut` sees text that starts at a row, and gives the end of the last whole row in it, just
    /// after a line feed, or `None` to see more. At the end of the text, all the rest is a chunk.
    /// Chunks depend on the text alone, not on how the stream delivers it.
    #[doc(hidden)]
    pub fn read_chunk_with(
        &mut self,
        mut cut: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Result<Option<TextChunk>> {
        if self.context.chunk_bytes() == 1 {
            let first_row =
                |text: &[u8]| memchr::memchr_iter(b'\n', text).find_map(|at| cut(&text[..=at]));
            return self.read_cut(1, first_row);
        }
        self.read_cut(self.capacity - self.capacity / 64, cut)
    }

    /// The last row border up to each of these rising offsets, for [`Split::plan`](crate::Split::plan).
    /// There are fewer if the text ends first or cannot be split. `cut` is that of
    /// [`read_chunk_with`](Self::read_chunk_with).
    #[doc(hidden)]
    pub fn find_borders(
        &mut self,
        offsets: &[u64],
        cut: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Vec<Border>> {
        let mut borders = Vec::new();
        while borders.len() < offsets.len()
            && let Some(chunk) = self.read_chunk_with(&cut)?
            && self.is_splittable()
        {
            self.context.check_cancelled()?;
            let (mut border, mut rest) = (chunk.start(), chunk.bytes());
            for &offset in
                offsets[borders.len()..].iter().take_while(|&&at| at < self.window.offset())
            {
                let passed;
                let end = cut(&rest[..offset.saturating_sub(border.offset) as usize]);
                (passed, rest) = rest.split_at(end.unwrap_or(0));
                border.offset += passed.len() as u64;
                border.record += memchr::memchr_iter(b'\n', passed).count() as u64;
                borders.push(border);
            }
        }
        Ok(borders)
    }

    fn read_cut(
        &mut self,
        mut wanted: usize,
        mut cut: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Result<Option<TextChunk>> {
        let first = self.border();
        let end = loop {
            let filled = self.window.fill(wanted);
            let text = self.window.unread();
            let text = &text[..text.len().min(wanted)];
            let end = match (filled, cut(text)) {
                (Err(error), _) => {
                    let lines = memchr::memchr_iter(b'\n', text).count() as u64;
                    return Err(error.in_file(&self.name).at_line(first.record + lines + 1));
                }
                (Ok(_), Some(end)) if end > 0 => end,
                (Ok(false), _) => text.len(),
                (Ok(true), _) => {
                    let longest = self.context.check_limit(Limit::LineLength, text.len() as u64);
                    longest.map_err(|error| locate(error, &self.name, first))?;
                    let limit = self.context.limit(Limit::LineLength).saturating_add(1);
                    wanted = (wanted as u64 * 2).max(256).min(limit) as usize;
                    continue;
                }
            };
            break end;
        };
        if end == 0 {
            return Ok(None);
        }
        let text = self.window.detach(end)?;
        self.lines_before += memchr::memchr_iter(b'\n', &text).count() as u64;
        Ok(Some(TextChunk { text, name: Arc::clone(&self.name), start: first }))
    }

    /// Hands each remaining line to `visit`. Any error gets the line's position.
    pub fn for_each_line(&mut self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        while let Some(chunk) = self.read_chunk()? {
            for line in chunk.lines() {
                visit(&String::from_utf8_lossy(line.text))
                    .map_err(|e| chunk.locate(line.start, e))?;
            }
        }
        Ok(())
    }
}

impl<R: Read> Iterator for TextReader<R> {
    type Item = Result<TextChunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_chunk().transpose()
    }
}

impl<R> fmt::Debug for TextReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TextReader").field(&self.name).finish()
    }
}

#[cold]
fn locate(error: Error, name: &str, line: Border) -> Error {
    error.in_file(name).at_line(line.record + 1).at_offset(line.offset)
}

/// Whole lines of valid UTF-8 from one input.
#[derive(Debug)]
pub struct TextChunk {
    text: Chunk,
    name: Arc<str>,
    start: Border,
}

/// A line of a [`TextChunk`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Its bytes, without the LF or CRLF.
    pub text: &'a [u8],
    /// Where it starts in the chunk.
    pub start: usize,
}

impl TextChunk {
    /// The text, line ends included.
    pub fn bytes(&self) -> &[u8] {
        &self.text
    }

    /// The size of the text in bytes.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// The name of the input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The offset of the chunk, and the number of lines before it.
    pub fn start(&self) -> Border {
        self.start
    }

    /// The lines, blank ones included.
    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (text, mut start) = (self.bytes(), 0);
        let unended = (!text.ends_with(b"\n")).then_some(text.len());
        memchr::memchr_iter(b'\n', text).chain(unended).map(move |end| {
            let line = &text[start..end];
            let text = line.strip_suffix(b"\r").unwrap_or(line);
            Line { text, start: std::mem::replace(&mut start, end + 1) }
        })
    }

    /// Adds the file, line and offset of the byte at `index` of the chunk to an error.
    #[cold]
    pub fn locate(&self, index: usize, error: Error) -> Error {
        let before = &self.text[..index.min(self.text.len())];
        let record = self.start.record + memchr::memchr_iter(b'\n', before).count() as u64;
        locate(error, &self.name, Border { offset: self.start.offset + index as u64, record })
    }
}
