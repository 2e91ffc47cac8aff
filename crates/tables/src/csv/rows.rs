//! Which rows of a chunk are data.

use std::ops::Range;

use feedline_io::text::TextChunk;
use feedline_io::{Context, Error, ErrorKind, Result};

use super::cell::{content, shown};
use super::file::CsvFile;
use super::grid::{Grid, Row};
use crate::text;

/// The rows of data in a chunk. Each has a cell for every column of its file.
pub(super) struct CsvRows<'a> {
    pub(super) grid: Grid<'a>,
    pub(super) chunk: &'a TextChunk,
    pub(super) file: &'a CsvFile,
    skipped: Skipped,
}

/// What was left out.
#[derive(Default)]
struct Skipped {
    blank_rows: bool,
    /// Blank rows with a cell for each column, which may have been meant as missing values.
    empty_rows: bool,
    comments: bool,
}

impl<'a> CsvRows<'a> {
    /// Finds the rows. One with the wrong number of cells is left out, if `misfit` takes its error.
    pub(super) fn new(
        chunk: &'a TextChunk,
        file: &'a CsvFile,
        mut misfit: impl FnMut(Error) -> Result<()>,
    ) -> Result<Self> {
        let mut grid = Grid::new(chunk.bytes(), file.syntax);
        let (mut rows, width) = (std::mem::take(&mut grid.rows), file.names.len());
        let bad_quote = grid.bad_quote.clone();
        if let Some(quote) = &bad_quote {
            rows.truncate(rows.partition_point(|&row| grid.start(row) <= quote.start) - 1);
        }
        let is_blank_line = |row: Row| grid.line(row).trim_ascii().is_empty();
        let mut skipped = Skipped::default();
        let is_bare = |row: &mut Row| grid.line(*row).iter().all(|&byte| file.is_filler(byte));
        while file.keeps_inner_gaps() && rows.pop_if(is_bare).is_some() {
            skipped.blank_rows = true;
        }
        let is_filler = |&byte: &u8| file.is_filler(byte) || byte == b'"' && file.quotes_everything;
        let is_empty = |raw: &[u8]| content(raw).is_empty();
        let keeps_empty_rows = file.is_matrix || file.keeps_inner_gaps();
        let mut kept = 0;
        for index in 0..rows.len() {
            let (row, line) = (rows[index], grid.line(rows[index]));
            let fits = row.len() == width
                || row.len() > width
                    && !file.is_matrix
                    && grid.cells(row).skip(width).all(is_empty);
            let is_blank = line.iter().all(is_filler)
                && (!file.quotes_everything || grid.cells(row).all(is_empty));
            if fits && (keeps_empty_rows || !is_blank) {
                rows[kept] = row;
                kept += 1;
            } else if is_blank && (!file.is_matrix || is_blank_line(row)) {
                *(if fits { &mut skipped.empty_rows } else { &mut skipped.blank_rows }) = true;
            } else if line.starts_with(b"#") && (row.len() == 1 || line.starts_with(b"# ")) {
                skipped.comments = true;
            } else {
                misfit(chunk.locate(grid.start(row), width_error(line, row.len(), file)))?;
            }
        }
        if let Some(quote) = bad_quote {
            return Err(chunk.locate(quote.start, quote_error(chunk.bytes(), &quote)));
        }
        rows.truncate(kept);
        grid.rows = rows;
        Ok(Self { grid, chunk, file, skipped })
    }

    pub(super) fn len(&self) -> usize {
        self.grid.rows.len()
    }

    /// Where each cell of a column lies, with its quotes and padding.
    #[inline(always)]
    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = Range<usize>> {
        self.grid.column(column, column + 1 == self.file.names.len())
    }

    /// The line of a row in its input.
    pub(super) fn line_number(&self, row: Row) -> u64 {
        self.chunk.start().record + u64::from(row.line) + 1
    }

    /// What [`Batch::with_origin`](feedline_columns::Batch::with_origin) needs, without the text.
    pub(super) fn origin(&self) -> impl Fn(usize, Error) -> Error + Send + Sync + use<> {
        let place = |&row: &Row| (row.line, self.grid.start(row) as u32);
        text::origin(self.chunk, self.grid.rows.iter().map(place).collect())
    }

    /// Notes what was left out, and a last row that perhaps should have been.
    pub(super) fn report(&self, context: &Context) {
        let name = self.chunk.name();
        if self.skipped.empty_rows {
            context.note(format!(
                "{name}: blank rows are skipped; to keep those with delimiters, use `keep_empty_rows=true`"
            ));
        }
        if self.skipped.blank_rows {
            context.note(format!("{name}: blank rows are skipped"));
        }
        if self.skipped.comments {
            context.note(format!("{name}: comment lines are skipped"));
        }
        let is_blank = |&row: &Row| self.grid.line(row).trim_ascii().is_empty();
        if self.file.names.len() == 1 && !self.file.is_matrix && self.grid.rows.iter().any(is_blank)
        {
            context.note(format!("{name}: with one column, a blank line is a missing value"));
        }
        if let Some(&last) = self.grid.rows.last() {
            let first_cell = content(&self.grid.text[self.grid.span(last, 0)]);
            let words = [&b"total"[..], b"totals", b"grand total"];
            if words.iter().any(|word| word.eq_ignore_ascii_case(first_cell)) {
                let line = self.line_number(last);
                context.note(format!("{name}: line {line} looks like totals, but is read as data"));
            }
        }
    }
}

fn width_error(line: &[u8], found: usize, file: &CsvFile) -> Error {
    if found > file.names.len() && found <= file.cells {
        let message = "there is a value in the last cells, which are empty in the first rows";
        return Error::new(ErrorKind::SchemaChanged, message).with_hint("use `inference=all`");
    }
    let (width, delimiter) = (file.names.len(), file.syntax.delimiter.escape_ascii());
    let line = shown(line.trim_ascii_end());
    let message =
        format!("expected {width} cells parted by '{delimiter}', found {found} in {line}");
    Error::new(ErrorKind::Malformed, message)
}

pub(super) fn quote_error(text: &[u8], quote: &Range<usize>) -> Error {
    let (kind, fault) = if quote.end == text.len() {
        (ErrorKind::Truncated, "is never closed")
    } else {
        (ErrorKind::Malformed, "is closed before its cell ends")
    };
    let cell = shown(&text[quote.start + 1..text.len().min(quote.end + 8)]);
    Error::new(kind, format!("the quote before {cell} {fault}"))
        .with_hint("double each quote inside a quoted cell, or use `literal_quotes=true`")
}
