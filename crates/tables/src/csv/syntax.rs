//! Which bytes are structure and which are content.

use std::ops::Range;

use crate::text::marks::Places;

/// So much of the end of some text is searched for a row's end before all of it is.
const TAIL: usize = 4 << 10;

/// What stands between cells, and what protects it within one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Syntax {
    pub(super) delimiter: u8,
    /// Any run of spaces and tabs is one delimiter, and none at an end of a line.
    pub(super) is_aligned: bool,
    pub(super) quote: Option<u8>,
    /// It works between quotes or, if there are none, everywhere.
    pub(super) escape: Option<u8>,
}

/// A cell that starts with a quote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Quoted {
    /// From the opening quote up to the closing one, or to the end of the text if it has none.
    pub(super) span: Range<usize>,
    /// Whether it is closed where its cell ends.
    pub(super) is_sound: bool,
}

impl Syntax {
    /// That of RFC 4180.
    pub(super) const USUAL: Self =
        Self { delimiter: b',', is_aligned: false, quote: Some(b'"'), escape: None };

    #[inline]
    pub(super) fn is_delimiter(self, byte: u8) -> bool {
        (byte == self.delimiter) | (self.is_aligned & (byte == b'\t'))
    }

    /// The escape, if it works outside quotes.
    pub(super) fn bare_escape(self) -> Option<u8> {
        self.escape.filter(|_| self.quote.is_none())
    }

    /// The quoted cells of `text`, which starts at a row. What follows a quote that is not sound is
    /// read as if that were plain text.
    ///
    /// A quote opens only at the start of a cell, so that `5" nail` is plain text.
    #[inline]
    pub(super) fn quoted(self, text: &[u8]) -> impl Iterator<Item = Quoted> {
        self.quoted_from(text, 0)
    }

    /// Those after a place that is not quoted.
    #[inline]
    fn quoted_from(self, text: &[u8], from: usize) -> impl Iterator<Item = Quoted> {
        let first = self.quote.and_then(|quote| memchr::memchr(quote, &text[from..]));
        let quote = self.quote.unwrap_or_default();
        let escape = self.escape.unwrap_or(quote);
        let is_mark = move |byte| (byte == quote) | (byte == escape);
        let mut marks = Places::new(text, first.map_or(text.len(), |at| from + at), is_mark);
        std::iter::from_fn(move || {
            let open = marks.find(|&at| text[at] == quote && self.starts_cell(&text[..at]))?;
            let close = loop {
                let Some(at) = marks.next() else { break text.len() };
                match text.get(at + 1) {
                    Some(&next) if next == quote || text[at] != quote && next == escape => {
                        marks.next();
                    }
                    _ if text[at] == quote => break at,
                    _ => {}
                }
            };
            let is_sound = text.get(close + 1..).is_some_and(|after| self.ends_cell(after));
            if !is_sound {
                marks = Places::new(text, open + 1, is_mark);
            }
            Some(Quoted { span: open..close, is_sound })
        })
    }

    #[inline]
    pub(super) fn starts_cell(self, before: &[u8]) -> bool {
        let is_border = |&byte: &u8| self.is_delimiter(byte) | (byte == b'\n');
        before.last().is_some_and(is_border)
            || before.iter().rfind(|byte| **byte != b' ' || is_border(byte)).is_none_or(is_border)
    }

    /// Whether only padding lies between a closing quote and the end of its cell.
    #[inline]
    pub(super) fn ends_cell(self, after: &[u8]) -> bool {
        let is_border = |&byte: &u8| self.is_delimiter(byte) | (byte == b'\n');
        let is_padding = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r') && !is_border(byte);
        after.iter().find(|byte| !is_padding(byte)).is_none_or(is_border)
    }

    /// The end of the last whole row of `text`, which starts at a row.
    pub(super) fn last_row_end(self, text: &[u8]) -> Option<usize> {
        let mut feeds = memchr::memrchr_iter(b'\n', text);
        let text = &text[..=feeds.find(|&at| !self.is_escaped(&text[..at]))?];
        let Some(quote) = self.quote else { return Some(text.len()) };
        let from = self.unquoted_place(text, quote, text.len().saturating_sub(TAIL));
        self.last_row_end_from(text, from).or_else(|| self.last_row_end_from(text, 0))
    }

    /// Whether an escape outside quotes protects what follows `before`.
    pub(super) fn is_escaped(self, before: &[u8]) -> bool {
        let run = |escape| before.iter().rev().take_while(|&&byte| byte == escape).count();
        self.bare_escape().is_some_and(|escape| run(escape) % 2 == 1)
    }

    /// A place up to `limit` that is not quoted, found without reading all that is before it.
    ///
    /// A lone quote after a cell's content closes the cell if that is quoted, and is plain text if
    /// it is not.
    fn unquoted_place(self, text: &[u8], quote: u8, limit: usize) -> usize {
        let is_content = |byte| {
            ![quote, b' ', b'\n', self.escape.unwrap_or(quote)].contains(&byte)
                && !self.is_delimiter(byte)
        };
        let mut first = limit;
        for at in memchr::memrchr_iter(quote, &text[..limit]) {
            if at > 0 && is_content(text[at - 1]) && text[at + 1] != quote {
                return at + 1;
            }
            first = at;
        }
        first
    }

    fn last_row_end_from(self, text: &[u8], mut from: usize) -> Option<usize> {
        // More text may yet close a quote that is still open.
        let protects = |quoted: &Quoted| quoted.is_sound || quoted.span.end == text.len();
        let spans = self.quoted_from(text, from).filter(protects).map(|quoted| quoted.span);
        let mut end = None;
        for span in spans.chain(std::iter::once(text.len()..text.len())) {
            end = memchr::memrchr(b'\n', &text[from..span.start]).map(|at| from + at + 1).or(end);
            from = span.end;
            if from == text.len() {
                break;
            }
        }
        end
    }

    /// What lies between the quotes of a cell that has them, still escaped.
    #[inline]
    pub(super) fn between_quotes(self, raw: &[u8]) -> Option<&[u8]> {
        let quote = [self.quote?];
        let padding = raw.iter().take_while(|&&byte| byte == b' ' || self.is_delimiter(byte));
        raw[padding.count()..].strip_prefix(&quote)?.trim_ascii_end().strip_suffix(&quote)
    }

    /// A cell without quotes and padding.
    #[inline]
    pub(super) fn content(self, raw: &[u8]) -> &[u8] {
        self.between_quotes(raw).unwrap_or(raw).trim_ascii()
    }

    /// Appends what lay between quotes, or a cell with bare escapes, as the text that it stands for.
    pub(super) fn unescape(self, mut text: &[u8], out: &mut Vec<u8>) {
        let Some(escape) = self.escape.or(self.quote) else { return out.extend_from_slice(text) };
        let quote = self.quote.unwrap_or(escape);
        let is_protected = |byte: u8| {
            byte == quote
                || byte == escape
                || self.quote.is_none() && (self.is_delimiter(byte) || b"\"\n".contains(&byte))
        };
        while let Some(at) = memchr::memchr2(quote, escape, text) {
            let is_pair = text.get(at + 1).is_some_and(|&next| is_protected(next));
            let kept = at + usize::from(is_pair);
            out.extend_from_slice(&text[..at]);
            out.push(text[kept]);
            text = &text[kept + 1..];
        }
        out.extend_from_slice(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_quoted_is_the_same_from_an_unquoted_place() {
        for (escape, letters) in [(None, b"a\",\n "), (Some(b'\\'), b"a\",\n\\")] {
            let syntax = Syntax { escape, ..Syntax::USUAL };
            for digits in 0..5usize.pow(7) {
                let bytes = (0..7).map(|place| letters[digits / 5usize.pow(place) % 5]);
                let text = Vec::from_iter(bytes.chain(*b"\n"));
                let from = syntax.unquoted_place(&text, b'"', 5);
                let later = syntax.quoted(&text).filter(|quoted| quoted.span.end >= from);
                assert!(syntax.quoted_from(&text, from).eq(later), "{}", text.escape_ascii());
            }
        }
    }
}
