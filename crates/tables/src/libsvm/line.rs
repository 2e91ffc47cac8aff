//! The syntax of one line.

use std::ops::Range;

use feedline_io::text::{self, TextChunk, changed_integer, decode_head, parse_f64_prefix};
use feedline_io::{Error, ErrorKind, Result};

use crate::text::digits;
use crate::text::marks::Places;

/// So that a width, with a label in it, can be counted in 63 bits.
const LARGEST_INDEX: u64 = 1 << 62;

const ENTRY: &str = "index:value";

/// Whether `head`, the start of a file, is lines of a label and `index:value` pairs.
pub fn sniff(head: &[u8]) -> bool {
    let (mut has_entries, mut labels) = (false, Vec::new());
    for text in decode_head(head).as_bytes().split_inclusive(|&byte| byte == b'\n') {
        // The head may stop anywhere, so its last token is no evidence.
        let text = &text[..text.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0)];
        let Some(mut line) = Line::new(text, 0..text.len()) else { continue };
        labels.clear();
        let is_sound = line.start(false, &mut labels).is_ok()
            // A table may have numbers and then a time of day, as in `1,2,12:30`.
            && (labels.len() < 2 || text.contains(&b' '))
            && line.entries(|_, _| has_entries = true).is_ok();
        if !is_sound {
            return false;
        }
    }
    has_entries
}

/// What stands before the entries, beside the labels.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Start {
    pub(super) weight: Option<f64>,
    pub(super) qid: Option<i64>,
}

/// What is left of a line.
#[derive(Clone)]
pub(super) struct Line<'a> {
    rest: &'a [u8],
    /// The text around the line too, so that many bytes can be read at once at its very ends.
    text: &'a [u8],
    /// Where `rest` ends in `text`.
    end: usize,
}

impl<'a> Line<'a> {
    /// The line at `span` without its comment, unless that leaves nothing.
    #[inline]
    pub(super) fn new(text: &'a [u8], span: Range<usize>) -> Option<Self> {
        let end = memchr::memchr(b'#', &text[span.clone()]).map_or(span.end, |at| span.start + at);
        let rest = &text[span.start..end];
        (!rest.trim_ascii().is_empty()).then_some(Self { rest, text, end })
    }

    /// A line of a chunk, likewise.
    #[inline]
    pub(super) fn of(chunk: &'a TextChunk, line: text::Line<'_>) -> Option<Self> {
        Self::new(chunk.bytes(), line.start..line.start + line.text.len())
    }

    /// Reads up to the first entry, and appends the labels.
    pub(super) fn start(&mut self, unlabelled: bool, labels: &mut Vec<f64>) -> Result<Start> {
        let mut start = Start::default();
        let is_indented = self.skip_separators();
        // scikit-learn starts a line with a space if its set of labels is empty.
        if !(unlabelled || is_indented && self.is_at_pair()) {
            labels.push(self.number("a label")?);
            while let [b',', rest @ ..] = self.rest
                && let rest = &rest[rest.iter().take_while(|&&byte| byte == b' ').count()..]
                && rest.first().is_some_and(|&next| !is_separator(next))
                && !(Self { rest, ..*self }).is_at_pair()
            {
                self.rest = rest;
                labels.push(self.number("a label")?);
            }
            if let [b':', rest @ ..] = self.rest {
                self.rest = rest;
                start.weight = Some(self.number("a weight")?);
            }
            if !self.skip_separators() && !self.rest.is_empty() {
                return Err(unexpected("a space after the label", self.rest));
            }
        }
        if self.rest.get(..4).is_some_and(|key| key.eq_ignore_ascii_case(b"qid:")) {
            let qid = token(self.rest);
            let id = str::from_utf8(&qid[4..]).ok().and_then(|id| id.parse().ok());
            start.qid = Some(id.ok_or_else(|| unexpected("an integer as qid", qid))?);
            self.rest = &self.rest[qid.len()..];
            self.skip_separators();
        }
        Ok(start)
    }

    /// Hands each index and value to `visit`.
    #[inline]
    pub(super) fn entries(mut self, mut visit: impl FnMut(u64, f64)) -> Result<()> {
        let text = self.text;
        self.plain_entries(|index, value| {
            digits::float(text, value, b'.').map(|v| visit(index, v))
        });
        while !self.rest.is_empty() {
            let entry = self.rest;
            let (Some(index), Some(value)) = (self.index(), self.finite_or_spelt()) else {
                return Err(unexpected(ENTRY, entry));
            };
            if !self.skip_separators() && !self.rest.is_empty() {
                return Err(unexpected(ENTRY, entry));
            }
            visit(index, value);
        }
        Ok(())
    }

    /// The least and the greatest index, from a quick look that checks nothing.
    #[inline]
    pub(super) fn index_range(mut self) -> Option<(u64, u64)> {
        let (mut least, mut greatest) = (u64::MAX, 0);
        let mut see = |index: u64| (least, greatest) = (least.min(index), greatest.max(index));
        self.plain_entries(|index, _| {
            see(index);
            Some(())
        });
        while let Some(index) = self.index() {
            see(index);
            self.rest = &self.rest[token(self.rest).len()..];
            self.skip_separators();
        }
        (least <= greatest).then_some((least, greatest))
    }

    /// Takes entries for as long as each has a short index and a colon, and `take` accepts the index
    /// and where its value lies. Their ends are found first, so that none waits for the one before.
    #[inline(always)]
    fn plain_entries(&mut self, mut take: impl FnMut(u64, Range<usize>) -> Option<()>) {
        let (text, mut start) = (self.text, self.end - self.rest.len());
        let mut ends = Places::new(text, start, |byte| is_separator(byte) | (byte == b'\n'));
        while start < self.end {
            let end = ends.next().map_or(self.end, |end| end.min(self.end));
            let is_taken = match digits::leading_integer(&text[start..]) {
                Some((index, length)) if text[start + length] == b':' => {
                    take(index, start + length + 1..end).is_some()
                }
                _ => start == end,
            };
            if !is_taken {
                break;
            }
            start = end + 1;
        }
        self.rest = &text[start.min(self.end)..self.end];
    }

    /// Digits and the colon after them. SystemDS can be told to write `=` instead.
    #[inline(always)]
    fn index(&mut self) -> Option<u64> {
        let mut index = 0u64;
        for (at, &byte) in self.rest.iter().enumerate() {
            match byte {
                b'0'..=b'9' if index < LARGEST_INDEX / 10 => {
                    index = index * 10 + u64::from(byte - b'0')
                }
                b':' | b'=' if at > 0 => {
                    self.rest = &self.rest[at + 1..];
                    return Some(index);
                }
                _ => break,
            }
        }
        None
    }

    /// A number, unless it would become infinite, or is an integer that would change.
    #[inline(always)]
    fn finite_or_spelt(&mut self) -> Option<f64> {
        let (number, length) = parse_f64_prefix(self.rest)?;
        let text = &self.rest[..length];
        if number.abs() >= digits::EXACT as f64
            && (number.is_infinite() && text.iter().any(u8::is_ascii_digit)
                || changed_integer(text).is_some())
        {
            return None;
        }
        self.rest = &self.rest[length..];
        Some(number)
    }

    fn number(&mut self, what: &str) -> Result<f64> {
        self.finite_or_spelt().ok_or_else(|| unexpected(what, self.rest))
    }

    fn is_at_pair(&self) -> bool {
        token(self.rest).iter().any(|byte| b":=".contains(byte))
    }

    /// Says whether there were any.
    #[inline(always)]
    fn skip_separators(&mut self) -> bool {
        let count = self.rest.iter().take_while(|&&byte| is_separator(byte)).count();
        self.rest = &self.rest[count..];
        count > 0
    }
}

/// SystemDS parts entries with commas.
#[inline(always)]
fn is_separator(byte: u8) -> bool {
    (byte == b' ') | (byte == b'\t') | (byte == b',') | (byte == b'\r')
}

#[inline(always)]
fn token(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(|&byte| is_separator(byte)).unwrap_or(text.len())]
}

#[cold]
fn unexpected(expected: &str, rest: &[u8]) -> Error {
    const LONGEST: usize = 40;
    let mut numbers = token(rest).split(|&byte| byte == b':').skip(usize::from(expected == ENTRY));
    if let Some(integer) = numbers.find_map(changed_integer) {
        let message =
            format!("the integer {integer} would become {} as a double", integer as f64 as i128);
        return Error::new(ErrorKind::Value, message).with_hint("to accept that, end it with .0");
    }
    let found = match String::from_utf8_lossy(&token(rest)[..token(rest).len().min(LONGEST)]) {
        found if found.is_empty() => "nothing".into(),
        found => format!("{found:?}"),
    };
    Error::new(ErrorKind::Malformed, format!("expected {expected}, found {found}"))
}
