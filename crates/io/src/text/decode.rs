//! Bytes as people save them, to UTF-8 with line feeds.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Context, Error, ErrorKind, Result, Window};

/// How many bytes the encoding and the line ends are judged on.
const SAMPLE: usize = 16 << 10;

/// A stream of text as UTF-8, with no byte-order mark, and with LF where lines ended in CR alone.
///
/// Text is UTF-16 if it has that mark or starts with ASCII in that form. Otherwise it is UTF-8,
/// unless its first bytes beyond ASCII are not: then it is Windows-1252. Later bytes that break
/// the encoding are an error, never a replacement character.
pub(super) struct Utf8Stream<R> {
    raw: Window<R>,
    state: State,
    /// Unknown while all is ASCII.
    encoding: Option<&'static Encoding>,
    lone_returns: bool,
    after_return: bool,
    name: String,
    context: Context,
}

enum State {
    /// All bytes so far were ASCII, and went straight through.
    Ascii,
    Decoding(Decoder),
    /// The text before this offset was given out, and the bytes there break the encoding.
    Broken(&'static Encoding, u64),
    Ended,
}

impl<R: Read> Utf8Stream<R> {
    pub(super) fn new(inner: R, offset: u64, name: &str, context: &Context) -> Self {
        Self {
            raw: Window::new(inner).with_capacity(SAMPLE).starting_at(offset),
            state: State::Ascii,
            encoding: None,
            lone_returns: false,
            after_return: false,
            name: name.into(),
            context: context.clone(),
        }
    }

    /// Whether offsets in the text are offsets in the stream, apart from a UTF-8 mark.
    pub(super) fn is_verbatim(&self) -> bool {
        (self.encoding.is_none() || self.is_utf8()) && !self.lone_returns
    }

    /// Whether a mark, or a character beyond ASCII, has shown the text to be UTF-8.
    pub(super) fn is_utf8(&self) -> bool {
        self.encoding == Some(UTF_8)
    }

    /// As [`start`](Self::start), for a part of a file. Only verbatim text is split, so there is
    /// nothing to guess, and a guess from the part's own bytes could differ from the file's.
    pub(super) fn start_part(&mut self) -> Result<usize> {
        let mark = if self.raw.offset() == 0 { self.start()? } else { 0 };
        self.lone_returns = false;
        Ok(mark)
    }

    /// Looks at the first bytes, and gives the length of the byte-order mark.
    pub(super) fn start(&mut self) -> Result<usize> {
        // A fault in the stream comes again, after the text before it.
        match self.raw.fill(SAMPLE) {
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            _ => {}
        }
        let head = &self.raw.unread()[..self.raw.unread().len().min(SAMPLE)];
        let (encoding, mark) = match (Encoding::for_bom(head), head) {
            (Some((encoding, mark)), _) => (Some(encoding), mark),
            (None, [1..0x80, 0, 1..0x80, 0, ..]) => (Some(UTF_16LE), 0),
            (None, [0, 1..0x80, 0, 1..0x80, ..]) => (Some(UTF_16BE), 0),
            (None, _) => (None, 0),
        };
        let count = |byte| memchr::memchr_iter(byte, head).count();
        self.lone_returns = count(b'\r') > 2 * count(b'\n');
        self.raw.consume(mark);
        if let Some(encoding) = encoding {
            self.decode_as(encoding);
        }
        Ok(mark)
    }

    fn decode_as(&mut self, encoding: &'static Encoding) {
        self.encoding = Some(encoding);
        if encoding != UTF_8 {
            self.context.note(format!("{}: read as {}", self.name, encoding.name()));
        }
        self.state = State::Decoding(encoding.new_decoder_without_bom_handling());
    }

    /// Chooses the encoding from the window, which starts with the first byte beyond ASCII.
    fn choose_encoding(&mut self) -> Result<()> {
        self.raw.fill(4)?;
        let head = &self.raw.unread()[..self.raw.unread().len().min(4)];
        let is_utf8 = str::from_utf8(head).map_or_else(|fault| fault.valid_up_to() > 0, |_| true);
        self.decode_as(if is_utf8 { UTF_8 } else { WINDOWS_1252 });
        Ok(())
    }

    fn read_text(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            match &mut self.state {
                State::Ended => return Ok(0),
                State::Broken(encoding, offset) => {
                    let name = encoding.name();
                    let message = format!("the text is {name} until byte {offset}, but not there");
                    return Err(Error::new(ErrorKind::Malformed, message)
                        .at_offset(*offset)
                        .with_hint("save it in one encoding, such as UTF-8"));
                }
                State::Ascii => {
                    let count = self.raw.read(buffer)?;
                    let ascii = Encoding::ascii_valid_up_to(&buffer[..count]);
                    self.raw.put_back(&buffer[ascii..count]);
                    if ascii > 0 || count == 0 {
                        return Ok(ascii);
                    }
                    self.choose_encoding()?;
                }
                State::Decoding(decoder) => {
                    self.raw.grow_capacity(buffer.len());
                    let last = !self.raw.fill(1)?;
                    let (result, read, written) =
                        decoder.decode_to_utf8_without_replacement(self.raw.unread(), buffer, last);
                    self.raw.consume(read);
                    if let DecoderResult::Malformed(length, after) = result {
                        let offset = self.raw.offset().saturating_sub(u64::from(length + after));
                        self.state = State::Broken(decoder.encoding(), offset);
                    } else if last {
                        self.state = State::Ended;
                    }
                    if written > 0 {
                        return Ok(written);
                    }
                }
            }
        }
    }

    /// Turns CR and CRLF into LF, and gives the new length.
    fn unify_line_ends(&mut self, text: &mut [u8]) -> usize {
        let mut kept = 0;
        for index in 0..text.len() {
            let byte = text[index];
            if !(self.after_return && byte == b'\n') {
                text[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.after_return = byte == b'\r';
        }
        kept
    }
}

impl<R: Read> Read for Utf8Stream<R> {
    /// `buffer` must have room for a whole character.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.read_text(buffer)?;
            let kept =
                if self.lone_returns { self.unify_line_ends(&mut buffer[..count]) } else { count };
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
