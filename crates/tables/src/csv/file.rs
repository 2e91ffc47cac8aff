//! One input: its dialect, its names, and its rows in chunks.

use std::io::Read;

use feedline_columns::Column;
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{CHUNK_BYTES, Context, Error, ErrorKind, Limit, Position, Result};

use super::CsvReadOptions;
use super::cell::{Marks, Spelling};
use super::dialect::is_prose;
use super::grid::{Grid, Row};
use super::names::is_marked;
use super::sample::Look;
use super::syntax::Syntax;

/// Types are inferred from so much.
pub(super) const SAMPLE_BYTES: usize = 1 << 20;
/// The last chunk of an input has at least so much of it, and so its footer with some rows above.
const FOOTER_BYTES: usize = 8 << 10;

/// Each column of a batch has a cost, so a wide table gets chunks of this many rows, within the
/// two bounds after it.
const LEAST_ROWS: usize = 64;
const MOST_CELLS: usize = 1 << 20;
const MOST_BYTES: usize = 4 << 20;

/// What the start of an input says about the rest.
#[derive(Debug)]
pub(super) struct CsvFile {
    pub(super) syntax: Syntax,
    /// Whether it is a TSV, read with quotes only because nothing spoke against them.
    pub(super) may_have_stray_quotes: bool,
    pub(super) spelling: Spelling,
    /// Whether some number shows the marks of that spelling.
    pub(super) shows_marks: bool,
    pub(super) is_padded: bool,
    pub(super) quotes_everything: bool,
    pub(super) is_matrix: bool,
    pub(super) keep_empty_rows: bool,
    pub(super) keep_formula_guards: bool,
    /// One for each column; none if the input has no rows.
    pub(super) names: Vec<String>,
    /// The cells in the first row. Those beyond the names are empty in every row seen.
    pub(super) cells: usize,
    pub(super) has_header: bool,
    /// Whether it has several rows, from which the names are made.
    pub(super) has_header_rows: bool,
    /// The row of names as it is written.
    pub(super) header_line: Box<[u8]>,
    /// Some of the columns that hold numbers.
    pub(super) number_columns: Vec<usize>,
    pub(super) lines_above_data: u64,
    /// An offset that is not before the first row of data.
    pub(super) head_bytes: u64,
    pub(super) skip_footer: Option<u64>,
    /// The usual size of a row.
    pub(super) row_bytes: usize,
}

/// A run of whole rows.
pub(super) struct CsvChunk {
    pub(super) text: TextChunk,
    /// Where the rows end, before the lines that are skipped below them.
    end: usize,
    /// Whether it ends its input.
    pub(super) is_last: bool,
}

impl CsvChunk {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.text.bytes()[..self.end]
    }
}

impl CsvFile {
    /// A file that has no rows.
    pub(super) fn new(syntax: Syntax, lines_above_data: u64, options: &CsvReadOptions) -> Self {
        let marks = options.stated_marks().unwrap_or(Marks::Plain);
        Self {
            syntax,
            may_have_stray_quotes: syntax == Syntax { delimiter: b'\t', ..Syntax::USUAL }
                && options.quote.is_none(),
            spelling: Spelling::new(&options.na_values, marks),
            shows_marks: false,
            is_padded: false,
            quotes_everything: false,
            is_matrix: options.matrix,
            keep_empty_rows: options.keep_empty_rows,
            keep_formula_guards: options.keep_formula_guards,
            names: Vec::new(),
            cells: 0,
            has_header: false,
            has_header_rows: false,
            header_line: Box::default(),
            number_columns: Vec::new(),
            lines_above_data,
            head_bytes: 0,
            skip_footer: options.skip_footer,
            row_bytes: 0,
        }
    }

    /// Moves a reader at the start of the input to the first row of data.
    pub(super) fn skip_to_data(&self, reader: &mut TextReader<impl Read>) -> Result<()> {
        reader.skip_to_line(self.lines_above_data)
    }

    /// The next run of whole rows. `reads_to_end` says whether the reader ends where the input does.
    pub(super) fn read_chunk(
        &self,
        reader: &mut TextReader<impl Read>,
        reads_to_end: bool,
        context: &Context,
    ) -> Result<Option<CsvChunk>> {
        let rows = (MOST_CELLS / self.names.len().max(1)).min(LEAST_ROWS);
        let least = self.row_bytes.saturating_mul(rows).clamp(CHUNK_BYTES, MOST_BYTES) / 2;
        let least = (least as u64).min(context.limit(Limit::LineLength)) as usize;
        let is_row_by_row = context.chunk_bytes() == 1;
        // What is not cut is the rest of the text.
        let mut is_rest = true;
        let cut = |text: &[u8]| {
            let end = if is_row_by_row {
                self.last_border(text)
            } else if text.len() < least {
                None
            } else if reads_to_end {
                self.last_border(&text[..text.len() - FOOTER_BYTES.min(text.len() / 2)])
            } else {
                self.last_row_end(text)
            };
            is_rest = end.is_none();
            end
        };
        let Some(text) = reader.read_chunk_with(cut).map_err(hint_at_quotes)? else {
            return Ok(None);
        };
        check_size(text.size()).map_err(|error| text.locate(0, error))?;
        let is_last = is_rest && reads_to_end;
        let skipped = self.skip_footer.filter(|_| is_last).unwrap_or(0);
        let end = without_last_lines(text.bytes(), skipped).len();
        Ok(Some(CsvChunk { text, end, is_last }))
    }

    /// Whether the numbers of a later input are written as these are, as far as it shows.
    pub(super) fn has_marks_of(&self, later: &Self) -> bool {
        self.spelling.marks.point() == later.spelling.marks.point() || !later.shows_marks
    }

    /// Whether a row has a cell for each column, and no value beyond them.
    #[inline]
    pub(super) fn fits(&self, grid: &Grid<'_>, row: Row) -> bool {
        let width = self.names.len();
        row.len() == width || row.len() > width && !self.is_matrix && grid.extent(row) <= width
    }

    /// Whether a row is a comment, or the header again as in files that were joined. Neither is
    /// believed of a row that could be data.
    #[inline]
    pub(super) fn is_aside(&self, grid: &Grid<'_>, row: Row) -> bool {
        let line = grid.line(row);
        let is_header =
            line.first() == self.header_line.first() && line.trim_ascii_end() == &*self.header_line;
        is_header && self.has_word_for_number(grid, row)
            || line.starts_with(b"#") && self.is_comment(grid, row)
    }

    #[cold]
    fn is_comment(&self, grid: &Grid<'_>, row: Row) -> bool {
        let is_number = |column| self.look(grid, row, column).number().is_some();
        let is_sentence = grid.syntax.is_aligned || is_prose(grid, row) && !self.is_padded;
        let is_marked = is_marked(grid.line(row));
        if self.fits(grid, row) {
            let is_remark = is_sentence || grid.extent(row) == 1;
            is_marked && is_remark && self.has_word_for_number(grid, row)
        } else {
            // `#3` is an id whose row has lost its other cells.
            let after_mark = grid.line(row)[1..].trim_ascii_end();
            let is_id = !after_mark.is_empty() && after_mark.iter().all(u8::is_ascii_digit);
            !is_id
                && (is_marked && (is_sentence || !(0..row.len()).any(is_number)) || row.len() == 1)
        }
    }

    #[cold]
    fn has_word_for_number(&self, grid: &Grid<'_>, row: Row) -> bool {
        self.number_columns.iter().any(|&column| self.look(grid, row, column) == Look::Word)
    }

    /// What a cell looks like without the sign of a comment.
    fn look(&self, grid: &Grid<'_>, row: Row, column: usize) -> Look {
        let content = grid.content(row, column);
        Look::of(content.strip_prefix(b"# ").unwrap_or(content), self.spelling.missing())
    }

    /// Whether a row of empty cells is one of missing values, unless only such rows follow it.
    pub(super) fn keeps_inner_gaps(&self) -> bool {
        !self.is_matrix && (self.keep_empty_rows || self.names.len() == 1)
    }

    /// Whether an empty row may have this byte.
    pub(super) fn is_filler(&self, byte: u8) -> bool {
        byte == self.syntax.delimiter || byte.is_ascii_whitespace()
    }

    /// Where `text` may be cut so that all the lines to be skipped at the end stay after the cut.
    pub(super) fn last_border(&self, text: &[u8]) -> Option<usize> {
        let lines = &text[..=memchr::memrchr(b'\n', text)?];
        self.last_row_end(without_last_lines(lines, self.skip_footer.unwrap_or(0)))
    }

    /// Where `text` may be cut. If inner gaps are kept, that is never after an empty row, so that
    /// only those at the end of the input end a chunk.
    fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        let end = self.syntax.last_row_end(text)?;
        if !self.keeps_inner_gaps() {
            return Some(end);
        }
        let filled = text[..end].iter().rposition(|&byte| !self.is_filler(byte))?;
        memchr::memchr(b'\n', &text[filled..]).map(|at| filled + at + 1)
    }

    /// What a chunk of this size counts for among the jobs in flight. Short cells and many columns
    /// take far more room as a batch than as text.
    pub(super) fn weight(&self, bytes: usize) -> usize {
        let width = self.names.len();
        let cells = (bytes / (self.row_bytes + 1)).saturating_mul(width).min(bytes);
        bytes.max(cells * 4) + if self.is_matrix { 0 } else { width * size_of::<Column>() }
    }
}

pub(super) fn without_last_lines(text: &[u8], lines: u64) -> &[u8] {
    let Some(before) = (lines as usize).checked_sub(1) else { return text };
    let mut feeds = memchr::memrchr_iter(b'\n', text.strip_suffix(b"\n").unwrap_or(text));
    &text[..feeds.nth(before).map_or(0, |at| at + 1)]
}

fn hint_at_quotes(error: Error) -> Error {
    match (error.kind(), error.position()) {
        (ErrorKind::Limit, Position { file: Some(file), line: Some(line), .. }) => {
            let hint =
                format!("look for a quote that is not closed; {}", error.hint().unwrap_or(""));
            Error::new(error.kind(), error.message()).in_file(file).at_line(*line).with_hint(hint)
        }
        _ => error,
    }
}

/// A grid counts in 32 bits.
pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes < i32::MAX as usize {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Limit, "a row has 2 GiB or more"))
    }
}
