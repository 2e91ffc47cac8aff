//! Bytes to UTF-8 with line feeds.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::{Context, Error, ErrorKind, Result, Window};

/// How many bytes the line ends are judged on.
const SAMPLE: usize = 16 << 10;
const LONGEST_CHARACTER: usize = 4;

/// The start of a file as text, to tell its format by. Bytes that are not text become U+FFFD.
pub fn decode_head(head: &[u8]) -> Cow<'_, str> {
    let (text, ..) = UTF_8.decode(head);
    if ends_lines_with_returns(text.as_bytes()) { text.replace('\r', "\n").into() } else { text }
}

/// Whether most lines end in CR alone. Where some end in LF, a CR between quotes is no evidence.
fn ends_lines_with_returns(head: &[u8]) -> bool {
    let count = |byte| memchr::memchr_iter(byte, head).count();
    let mut unquoted = head.split(|&byte| byte == b'"').step_by(2);
    count(b'\r') > 2 * count(b'\n')
        && (count(b'\n') == 0 || unquoted.any(|part| part.contains(&b'\r')))
}

fn stated_encoding(context: &Context) -> Result<Option<&'static Encoding>> {
    let Some(label) = context.encoding() else { return Ok(None) };
    Encoding::for_label_no_replacement(label.as_bytes()).map(Some).ok_or_else(|| {
        Error::new(ErrorKind::Usage, format!("there is no encoding {label:?}")).with_hint(
            "give `encoding=` a name such as windows-1252, latin1, shift_jis, gbk or utf-16le",
        )
    })
}

fn not_in(encoding: &'static Encoding, offset: u64) -> Error {
    Error::new(ErrorKind::Malformed, format!("byte {offset} is not {} text", encoding.name()))
        .at_offset(offset)
        .with_hint("name the file's encoding with `encoding=`, such as windows-1252 or shift_jis")
}

/// A stream of text as UTF-8, with no byte-order mark, and with LF where lines ended in CR alone.
///
/// The encoding is that of the mark, else the context's, else UTF-8. Bytes that break it are an
/// error, after the text before them.
pub(super) struct Utf8Stream<R> {
    raw: Window<R>,
    encoding: &'static Encoding,
    /// None for UTF-8, which is checked where it lies instead of being copied, and at the end.
    decoder: Option<Decoder>,
    broken_at: Option<u64>,
    lone_returns: bool,
    after_return: bool,
}

impl<R: Read> Utf8Stream<R> {
    /// A part of a file, from a place where it was split. Only verbatim text is ever split.
    pub(super) fn verbatim(inner: R, offset: u64) -> Self {
        Self {
            raw: Window::new(inner).with_capacity(SAMPLE).starting_at(offset),
            encoding: UTF_8,
            decoder: None,
            broken_at: None,
            lone_returns: false,
            after_return: false,
        }
    }

    /// The start of a file. Only the `whole` of one can end its lines in CR alone.
    pub(super) fn from_start(inner: R, whole: bool, context: &Context) -> Result<Self> {
        let mut stream = Self::verbatim(inner, 0);
        // A fault in the stream comes again, after the text before it.
        match stream.raw.fill(SAMPLE) {
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            _ => {}
        }
        let head = &stream.raw.unread()[..stream.raw.unread().len().min(SAMPLE)];
        crate::refuse_impostor(head)?;
        let stated = stated_encoding(context)?;
        let (encoding, mark) = Encoding::for_bom(head).unwrap_or((stated.unwrap_or(UTF_8), 0));
        let (text, _) = encoding.decode_without_bom_handling(&head[mark..]);
        // ASCII in a wider encoding is valid UTF-8 too, but with a NUL beside each letter.
        if let Some(at) = text.bytes().take(2).position(|byte| byte == 0)
            && stated.is_none()
        {
            stream.broken_at = Some((mark + at) as u64);
        }
        stream.lone_returns = whole && ends_lines_with_returns(text.as_bytes());
        stream.encoding = encoding;
        stream.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        stream.raw.consume(mark);
        Ok(stream)
    }

    /// The offset in the stream of the next byte to be decoded.
    pub(super) fn offset(&self) -> u64 {
        self.raw.offset()
    }

    /// Whether offsets in the text are offsets in the stream, apart from a UTF-8 mark.
    pub(super) fn is_verbatim(&self) -> bool {
        self.encoding == UTF_8 && !self.lone_returns
    }

    fn read_text(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            if let Some(offset) = self.broken_at {
                return Err(not_in(self.encoding, offset));
            }
            let Some(decoder) = &mut self.decoder else { return self.read_utf8(buffer) };
            self.raw.grow_capacity(buffer.len());
            let last = !self.raw.fill(1)?;
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(self.raw.unread(), buffer, last);
            self.raw.consume(read);
            if let DecoderResult::Malformed(length, after) = result {
                self.broken_at = Some(self.offset().saturating_sub(u64::from(length + after)));
            } else if last && result == DecoderResult::InputEmpty {
                self.decoder = None;
            }
            if written > 0 {
                return Ok(written);
            }
        }
    }

    fn read_utf8(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let count = self.raw.read(buffer)?;
            let valid = Encoding::utf8_valid_up_to(&buffer[..count]);
            self.raw.put_back(&buffer[valid..count]);
            if valid > 0 || count == 0 {
                return Ok(valid);
            }
            // The first character is broken, unless the rest of it is yet to come.
            if count >= LONGEST_CHARACTER || !self.raw.fill(count + 1)? {
                return Err(not_in(UTF_8, self.offset()));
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
