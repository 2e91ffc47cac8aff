//! The borders of all cells in a run of rows, found 64 bytes at a time.
//!
//! With the borders known, each column is decoded by a loop of its own, in which no cell waits for
//! the one before it.

use std::ops::Range;

use super::syntax::Syntax;
use crate::text::marks::{self, set_bits};

/// Text of under 4 GiB, cut into rows and cells.
pub(super) struct Grid<'a> {
    pub(super) text: &'a [u8],
    pub(super) syntax: Syntax,
    /// Where each cell starts, and then where one more would.
    starts: Vec<u32>,
    pub(super) rows: Vec<Row>,
    /// The quotes that are not [sound](super::syntax::Quoted::is_sound), and so protect nothing.
    pub(super) bad_quotes: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    first_cell: u32,
    cells: u32,
    /// The line feeds before it.
    pub(super) line: u32,
}

impl Row {
    pub(super) fn len(self) -> usize {
        self.cells as usize
    }
}

impl<'a> Grid<'a> {
    pub(super) fn new(text: &'a [u8], syntax: Syntax) -> Self {
        let mut feeds: Vec<u64> = marks::words(text, |byte| byte == b'\n').collect();
        let (last_word, end_bit) = (text.len() / 64, 1 << (text.len() % 64));
        if text.last().is_some_and(|&last| last != b'\n') {
            feeds[last_word] |= end_bit;
        }
        let mut ends: Vec<u64> = if syntax.is_aligned {
            ends_of_runs(text, &feeds)
        } else {
            let delimiters = marks::words(text, |byte| byte == syntax.delimiter);
            delimiters.zip(&feeds).map(|(a, b)| a | b).collect()
        };
        let mut bad_quotes = Vec::new();
        if let Some(escape) = syntax.bare_escape() {
            let mut next = 0;
            for at in memchr::memchr_iter(escape, text).filter(|at| at + 2 < text.len()) {
                if at >= next {
                    next = at + 2;
                    clear(&mut ends, at + 1..next);
                }
            }
        } else if !clear_paired_quotes(text, syntax, &mut ends) {
            for quoted in syntax.quoted(text) {
                if quoted.is_sound {
                    clear(&mut ends, quoted.span);
                } else {
                    bad_quotes.push(quoted.span);
                }
            }
        }
        let (starts, rows) = index(&ends, &feeds);
        Self { text, syntax, starts, rows, bad_quotes }
    }

    /// Where a cell lies, with its quotes and padding, and the CR if it ends such a line.
    #[inline]
    pub(super) fn span(&self, row: Row, column: usize) -> Range<usize> {
        between(&self.starts[row.first_cell as usize + column..][..2])
    }

    /// The span of a column in each of some rows, without the CR that may follow the last.
    #[inline(always)]
    pub(super) fn column_in(
        &self,
        rows: Range<usize>,
        column: usize,
        is_last: bool,
    ) -> impl Iterator<Item = Range<usize>> {
        let (text, starts) = (self.text, &self.starts[column.min(self.starts.len())..]);
        self.rows[rows].iter().map(move |row| {
            let cell = between(&starts[row.first_cell as usize..][..2]);
            if is_last { without_return(text, cell) } else { cell }
        })
    }

    /// The spans of a row, without the CR that may follow the last.
    #[inline(always)]
    pub(super) fn spans(&self, row: Row) -> impl Iterator<Item = Range<usize>> {
        let borders = self.starts[row.first_cell as usize..][..=row.len()].windows(2);
        borders.enumerate().map(move |(column, borders)| {
            if column + 1 == row.len() {
                without_return(self.text, between(borders))
            } else {
                between(borders)
            }
        })
    }

    /// The cells of a row, as [`span`](Self::span) has them.
    pub(super) fn cells(&self, row: Row) -> impl ExactSizeIterator<Item = &'a [u8]> {
        (0..row.len()).map(move |column| &self.text[self.span(row, column)])
    }

    /// The cells of a row without their quotes and padding.
    pub(super) fn contents(
        &self,
        row: Row,
    ) -> impl DoubleEndedIterator<Item = &'a [u8]> + ExactSizeIterator {
        (0..row.len()).map(move |column| self.content(row, column))
    }

    /// One of those, which is empty if the row is too short for it.
    pub(super) fn content(&self, row: Row, column: usize) -> &'a [u8] {
        if column < row.len() {
            self.syntax.content(&self.text[self.span(row, column)])
        } else {
            &[]
        }
    }

    /// The number of cells in a row, up to the last that is not empty.
    pub(super) fn extent(&self, row: Row) -> usize {
        self.contents(row).rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The first bad quote in a row.
    pub(super) fn bad_quote(&self, row: Row) -> Option<&Range<usize>> {
        let before = self.bad_quotes.partition_point(|quote| quote.start < self.start(row));
        self.bad_quotes.get(before).filter(|quote| quote.start < self.span(row, row.len() - 1).end)
    }

    pub(super) fn start(&self, row: Row) -> usize {
        self.starts[row.first_cell as usize] as usize
    }

    /// A whole row, without its line feed.
    #[inline]
    pub(super) fn line(&self, row: Row) -> &'a [u8] {
        &self.text[self.start(row)..self.span(row, row.len() - 1).end]
    }
}

#[inline(always)]
fn between(borders: &[u32]) -> Range<usize> {
    borders[0] as usize..borders[1] as usize - 1
}

#[inline(always)]
fn without_return(text: &[u8], cell: Range<usize>) -> Range<usize> {
    cell.start..cell.end - usize::from(text[cell].last() == Some(&b'\r'))
}

/// The ends of cells in aligned text: line feeds, and the last blank between two cells.
fn ends_of_runs(text: &[u8], feeds: &[u64]) -> Vec<u64> {
    let blanks = marks::words(text, |byte| (byte == b' ') | (byte == b'\t'));
    let contents = Vec::from_iter(marks::words(text, |byte| byte > b' '));
    let mut starts_line = true;
    let ends = blanks.zip(feeds).enumerate().map(|(word, (blanks, &feeds))| {
        // Adding its lowest bit clears a run, here that at the start of a line.
        let (sum, goes_on) = blanks.overflowing_add((feeds << 1 | u64::from(starts_line)) & blanks);
        starts_line = goes_on || feeds >> 63 == 1;
        let before_content =
            contents[word] >> 1 | contents.get(word + 1).map_or(0, |next| next << 63);
        blanks & sum & before_content | feeds
    });
    ends.collect()
}

/// Clears the cell ends between quotes, a word at a time, if every quote is where RFC 4180 wants
/// it. Otherwise it changes nothing, and they must be taken one by one.
fn clear_paired_quotes(text: &[u8], syntax: Syntax, ends: &mut Vec<u64>) -> bool {
    let occurs = |byte: &u8| memchr::memchr(*byte, text).is_some();
    let Some(quote) = syntax.quote.filter(occurs) else { return true };
    if syntax.escape.as_ref().is_some_and(occurs) {
        return false;
    }
    let mut cleared = Vec::with_capacity(ends.len());
    // Of each of these, only the top bit matters: it stands for the byte before the word.
    let (mut inside, mut borders, mut closing) = (0u64, u64::MAX, 0u64);
    for (word, (quotes, &ends)) in
        marks::words(text, |byte| byte == quote).zip(ends.iter()).enumerate()
    {
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        inside = parity ^ (inside >> 63).wrapping_neg();
        let after_border = (ends | quotes) << 1 | borders >> 63;
        let after_closing = (quotes & !inside) << 1 | closing >> 63;
        (borders, closing) = (ends | quotes, quotes & !inside);
        let ends_cell = |bit| syntax.ends_cell(&text[word * 64 + bit..]);
        if quotes & inside & !after_border != 0
            || !set_bits(after_closing & !borders).all(ends_cell)
        {
            return false;
        }
        cleared.push(ends & !inside);
    }
    if inside >> 63 == 0 {
        *ends = cleared;
    }
    inside >> 63 == 0
}

#[inline]
fn clear(words: &mut [u64], bits: Range<usize>) {
    let (first, last) = (bits.start / 64, bits.end / 64);
    let (from_start, from_end) = (u64::MAX << (bits.start % 64), u64::MAX << (bits.end % 64));
    if first == last {
        words[first] &= !from_start | from_end;
    } else {
        words[first] &= !from_start;
        words[first + 1..last].fill(0);
        words[last] &= from_end;
    }
}

/// Turns the bits of cell ends and of line feeds, quoted ones included, into cells and rows.
fn index(ends: &[u64], feeds: &[u64]) -> (Vec<u32>, Vec<Row>) {
    const GROUP: usize = 8;
    let count = |words: &[u64]| words.iter().map(|word| word.count_ones() as usize).sum::<usize>();
    let mut starts = vec![0; 1 + count(ends) + GROUP];
    let mut rows = Vec::with_capacity(count(feeds));
    let (mut cells, mut lines) = (0, 0);
    let mut row = Row { first_cell: 0, cells: 0, line: 0 };
    for (word, (&ends, &feeds)) in ends.iter().zip(feeds).enumerate() {
        for bit in set_bits(feeds) {
            lines += 1;
            if ends >> bit & 1 == 1 {
                let next = cells as u32 + (ends << (63 - bit)).count_ones();
                rows.push(Row { cells: next - row.first_cell, ..row });
                row = Row { first_cell: next, cells: 0, line: lines };
            }
        }
        // Whole groups spare a branch for each cell. The next word overwrites the surplus.
        let (mut bits, mut at) = (ends, cells + 1);
        while bits != 0 {
            for start in &mut starts[at..at + GROUP] {
                *start = (word as u32 * 64 + 1).wrapping_add(bits.trailing_zeros());
                bits &= bits.wrapping_sub(1);
            }
            at += GROUP;
        }
        cells += ends.count_ones() as usize;
    }
    starts.truncate(cells + 1);
    (starts, rows)
}
