//! The syntax of one line.

use feedline_io::text::{TextReader, parse_f64_prefix};
use feedline_io::{Context, Error, ErrorKind, Result};

/// So that a width, with a label in it, can be counted in 63 bits.
const LARGEST_INDEX: u64 = 1 << 62;

/// Whether `head`, the start of a file, is lines of a label and `index:value` pairs.
pub fn sniff(head: &[u8]) -> bool {
    let Ok(mut reader) = TextReader::new(head, "", &Context::new()) else { return false };
    let (mut has_entries, mut labels) = (false, Vec::new());
    while let Ok(Some(chunk)) = reader.read_line() {
        // The head may stop anywhere, so its last token is no evidence.
        let whole = chunk.bytes().iter().rposition(u8::is_ascii_whitespace);
        let text = &chunk.bytes()[..whole.unwrap_or(0)];
        let Some(mut line) = Line::new(text) else { continue };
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
}

impl<'a> Line<'a> {
    /// The line without its comment, unless that leaves nothing.
    #[inline]
    pub(super) fn new(text: &'a [u8]) -> Option<Self> {
        let rest = &text[..memchr::memchr(b'#', text).unwrap_or(text.len())];
        (!rest.trim_ascii().is_empty()).then_some(Self { rest })
    }

    /// Reads up to the first entry, and appends the labels.
    pub(super) fn start(&mut self, unlabelled: bool, labels: &mut Vec<f64>) -> Result<Start> {
        let mut start = Start::default();
        let is_indented = self.skip_separators();
        // scikit-learn starts a line with a space if its set of labels is empty.
        if !(unlabelled || is_indented && self.is_at_pair()) {
            labels.push(self.number("a label")?);
            while let [b',', rest @ ..] = self.rest
                && rest.first().is_some_and(|&next| !is_separator(next))
                && !(Self { rest }).is_at_pair()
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
        while !self.rest.is_empty() {
            let entry = self.rest;
            let (Some(index), Some(value)) = (self.index(), self.finite_or_spelt()) else {
                return Err(unexpected("index:value", entry));
            };
            if !self.skip_separators() && !self.rest.is_empty() {
                return Err(unexpected("index:value", entry));
            }
            visit(index, value);
        }
        Ok(())
    }

    /// The least and the greatest index, from a quick look that checks nothing.
    #[inline]
    pub(super) fn index_range(mut self) -> Option<(u64, u64)> {
        let (mut least, mut greatest) = (u64::MAX, 0);
        while let Some(index) = self.index() {
            (least, greatest) = (least.min(index), greatest.max(index));
            self.skip_token();
            self.skip_separators();
        }
        (least <= greatest).then_some((least, greatest))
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

    /// A number, unless it is one that would become infinite.
    #[inline(always)]
    fn finite_or_spelt(&mut self) -> Option<f64> {
        let (number, length) = parse_f64_prefix(self.rest)?;
        if number.is_infinite() && self.rest[..length].iter().any(u8::is_ascii_digit) {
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

    /// Goes eight bytes at a time while they can be part of a number, as all above `,` are taken to.
    #[inline(always)]
    fn skip_token(&mut self) {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        while let Some(&bytes) = self.rest.first_chunk() {
            let word = u64::from_le_bytes(bytes);
            let low = word.wrapping_sub(ONES * u64::from(b',' + 1)) & !word & (ONES << 7);
            self.rest = &self.rest[low.trailing_zeros() as usize / 8..];
            if low != 0 {
                break;
            }
        }
        self.rest = &self.rest[token(self.rest).len()..];
    }
}

/// SystemDS parts entries with commas.
#[inline(always)]
fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b',' | b'\r')
}

#[inline(always)]
fn token(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(|&byte| is_separator(byte)).unwrap_or(text.len())]
}

#[cold]
fn unexpected(expected: &str, rest: &[u8]) -> Error {
    const LONGEST: usize = 40;
    let found = match String::from_utf8_lossy(&token(rest)[..token(rest).len().min(LONGEST)]) {
        found if found.is_empty() => "nothing".into(),
        found => format!("{found:?}"),
    };
    Error::new(ErrorKind::Malformed, format!("expected {expected}, found {found}"))
}
