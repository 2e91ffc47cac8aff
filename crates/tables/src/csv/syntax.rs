//! Which bytes are structure and which are content.

use std::ops::Range;

use crate::text::marks::Places;

/// So much of the end of some text is searched for a row's end before all of it is.
const TAIL: usize = 4 << 10;

/// The delimiter, and whether quotes protect it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub(super) delimiter: u8,
    pub(super) quotes: bool,
}

impl Syntax {
    /// The quoted parts of `text`, which starts at a row: each from its opening quote up to its
    /// closing one, or to the end of the text if it has none.
    ///
    /// A quote opens only at the start of a cell, so that `5" nail` is plain text.
    #[inline]
    pub(super) fn quoted(self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.quoted_from(text, 0)
    }

    /// Those after a place that is not quoted.
    #[inline]
    fn quoted_from(self, text: &[u8], from: usize) -> impl Iterator<Item = Range<usize>> {
        let first = memchr::memchr(b'"', &text[from..]).filter(|_| self.quotes);
        let mut quotes = Places::new(text, first.map_or(text.len(), |at| from + at), |b| b == b'"');
        std::iter::from_fn(move || {
            let open = quotes.find(|&at| self.starts_cell(&text[..at]))?;
            loop {
                match quotes.next() {
                    Some(at) if text.get(at + 1) == Some(&b'"') => quotes.next(),
                    close => return Some(open..close.unwrap_or(text.len())),
                };
            }
        })
    }

    #[inline]
    fn starts_cell(self, before: &[u8]) -> bool {
        let is_border = |&byte: &u8| (byte == self.delimiter) | (byte == b'\n');
        before.last().is_some_and(is_border)
            || before.iter().rfind(|byte| **byte != b' ' || is_border(byte)).is_none_or(is_border)
    }

    /// The end of the last whole row of `text`, which starts at a row.
    pub(super) fn last_row_end(self, text: &[u8]) -> Option<usize> {
        let text = &text[..=memchr::memrchr(b'\n', text)?];
        if !self.quotes {
            return Some(text.len());
        }
        let from = self.unquoted_place(text, text.len().saturating_sub(TAIL));
        self.last_row_end_from(text, from).or_else(|| self.last_row_end_from(text, 0))
    }

    /// A place up to `limit` that is not quoted, found without reading all that is before it.
    ///
    /// A lone quote after a cell's content closes the cell if that is quoted, and is plain text if
    /// it is not.
    fn unquoted_place(self, text: &[u8], limit: usize) -> usize {
        let is_content = |byte| ![b'"', b' ', b'\n', self.delimiter].contains(&byte);
        let mut first = limit;
        for at in memchr::memrchr_iter(b'"', &text[..limit]) {
            if at > 0 && is_content(text[at - 1]) && text[at + 1] != b'"' {
                return at + 1;
            }
            first = at;
        }
        first
    }

    fn last_row_end_from(self, text: &[u8], mut from: usize) -> Option<usize> {
        let mut end = None;
        let after_all = std::iter::once(text.len()..text.len());
        for quoted in self.quoted_from(text, from).chain(after_all) {
            end = memchr::memrchr(b'\n', &text[from..quoted.start]).map(|at| from + at + 1).or(end);
            from = quoted.end;
        }
        end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_quoted_is_the_same_from_an_unquoted_place() {
        let syntax = Syntax { delimiter: b',', quotes: true };
        for digits in 0..5usize.pow(7) {
            let bytes = (0..7).map(|place| b"a\",\n "[digits / 5usize.pow(place) % 5]);
            let text = Vec::from_iter(bytes.chain(*b"\n"));
            let from = syntax.unquoted_place(&text, 5);
            let later = syntax.quoted(&text).filter(|quoted| quoted.end >= from);
            assert!(syntax.quoted_from(&text, from).eq(later), "{}", text.escape_ascii());
        }
    }
}
