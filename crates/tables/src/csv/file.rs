//! One input: its dialect, its names, and its rows in chunks.

use std::collections::HashSet;
use std::io::Read;

use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, Input, Limit, Result};

use super::CsvReadOptions;
use super::cell::{content, shown};
use super::dialect::{
    filled_rows, guess_delimiter, is_padded, quotes_everything, stated_delimiter,
};
use super::grid::{Grid, Row};
use super::header::{Top, Verdict, make_unique, position_name};
use super::rows::quote_error;
use super::syntax::Syntax;

/// The dialect is judged on so many bytes, or so many lines if they are longer.
const HEAD_BYTES: usize = 64 << 10;
const HEAD_LINES: usize = 4;
const LARGEST_HEAD: usize = 16 << 20;

/// Each column of a batch has a cost, so a wide table gets chunks of this many rows, within the
/// two bounds after it.
const LEAST_ROWS: usize = 64;
const MOST_CELLS: usize = 1 << 20;
const MOST_BYTES: usize = 4 << 20;

/// What the start of an input says about the rest.
#[derive(Debug)]
pub(super) struct CsvFile {
    pub(super) syntax: Syntax,
    pub(super) is_padded: bool,
    pub(super) quotes_everything: bool,
    pub(super) is_matrix: bool,
    /// One for each column; none if the input has no rows.
    pub(super) names: Vec<String>,
    has_header: bool,
    lines_above_data: u64,
    /// The usual size of a row.
    row_bytes: usize,
}

impl CsvFile {
    /// Looks at the start of `input`. It may be a later part of the table that `first` starts.
    pub(super) fn examine(
        input: &Input,
        first: Option<&Self>,
        options: &CsvReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let note = |note: String| context.note(format!("{}: {note}", input.name()));
        let mut skipped = options.skip_lines.unwrap_or(0);
        let head = read_head(input, skipped, context)?;
        let stated = stated_delimiter(&head);
        let head = match stated {
            Some(_) => head.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default(),
            None => &head,
        };
        skipped += u64::from(stated.is_some());

        let quotes = !options.literal_quotes;
        let guessed = || match first.map(|first| (first.names.len(), first.syntax.delimiter)) {
            Some((1, delimiter)) => Some(delimiter),
            _ => guess_delimiter(head, quotes).inspect(|&delimiter| {
                if delimiter != first.map_or(b',', |first| first.syntax.delimiter) {
                    note(format!("read with '{}' as the delimiter", delimiter.escape_ascii()));
                }
            }),
        };
        let delimiter = options.delimiter.or(stated).or_else(guessed).unwrap_or(b',');
        let syntax = Syntax { delimiter, quotes };
        let grid = Grid::new(head, syntax);
        let rows: Vec<Row> = filled_rows(&grid).collect();
        let widest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let limit = context.check_limit(Limit::Columns, widest as u64);
        limit.map_err(|error| error.in_file(input.name()))?;

        let mut top = Top { grid: &grid, rows: &rows, missing: &options.missing };
        let may_have_title = options.skip_lines.is_none() && !options.matrix;
        let preamble = if may_have_title { top.preamble() } else { 0 };
        top.rows = &rows[preamble..];
        let mut file = Self {
            syntax,
            is_padded: options.trim.unwrap_or_else(|| is_padded(&grid, top.rows)),
            quotes_everything: quotes && quotes_everything(&grid, top.rows),
            is_matrix: options.matrix,
            names: Vec::new(),
            has_header: false,
            lines_above_data: skipped,
            row_bytes: rows.last().map_or(0, |&row| grid.line(row).len()),
        };
        let Some(&first_row) = top.rows.first() else {
            // Blank lines alone are the zeros of a matrix with one column.
            file.names.extend((options.matrix && !head.is_empty()).then(|| position_name(0)));
            return Ok(file);
        };
        if preamble > 0 {
            file.lines_above_data += u64::from(first_row.line);
            let (lines, title) = (first_row.line, shown(grid.line(rows[0]).trim_ascii()));
            note(format!("lines skipped above the table: {lines}, from {title}; see --skip-lines"));
        }
        file.name_columns(&top, first, options.header, note);
        if file.has_header {
            let breaks = memchr::memchr_iter(b'\n', grid.line(first_row)).count() as u64;
            file.lines_above_data = skipped + u64::from(first_row.line) + breaks + 1;
        }
        if file.is_padded && options.trim.is_none() {
            note("spaces around cells are taken for padding; see --trim".into());
        }
        // An open quote in the header would hide rows, and the header is not read again.
        let header = grid.line(first_row);
        match Grid::new(header, syntax).bad_quote.filter(|_| file.has_header) {
            Some(quote) => Err(quote_error(header, &quote)
                .in_file(input.name())
                .at_line(skipped + u64::from(first_row.line) + 1)),
            None => Ok(file),
        }
    }

    fn name_columns(
        &mut self,
        top: &Top<'_>,
        first: Option<&Self>,
        header: Option<bool>,
        note: impl Fn(String),
    ) {
        let width = self.width(top, first);
        let mut names = top.names(0, width);
        self.has_header = header.unwrap_or_else(|| match (top.verdict(0), first) {
            (Verdict::Names, None) => true,
            (Verdict::Unclear, None) => {
                note(
                    "the first row is taken for the header; if it is data, use --no-header".into(),
                );
                true
            }
            (Verdict::Data, None) => {
                if !self.is_matrix {
                    note(format!(
                        "no header, so the columns are called 1 to {width}; see --header"
                    ));
                }
                false
            }
            (_, Some(first)) if !first.has_header => false,
            (verdict, Some(first)) => verdict == Verdict::Names || first.has_most_of(&names),
        });
        let first = first.filter(|first| first.names.len() == width || !self.has_header);
        // A matrix in parts has its header in the first alone.
        if let Some(first) = first.filter(|_| self.is_matrix) {
            self.has_header &= names == first.names;
        }
        self.names = match first {
            _ if self.has_header => {
                if let Some(at) = make_unique(&mut names) {
                    note(format!("repeated names are numbered, such as {:?}", names[at]));
                }
                names
            }
            Some(first) => first.names.clone(),
            None => (0..width).map(position_name).collect(),
        };
    }

    /// The cells of the first row, less those that only a delimiter at the end of each line makes.
    fn width(&self, top: &Top<'_>, first: Option<&Self>) -> usize {
        let cells = top.rows[0].len();
        let is_empty = |column: usize| {
            let mut rows = top.rows.iter().filter(|row| row.len() > column);
            rows.all(|&row| content(&top.grid.text[top.grid.span(row, column)]).is_empty())
        };
        if self.is_matrix || first.is_some_and(|first| first.names.len() == cells) {
            return cells;
        }
        (1..cells).rfind(|&column| !is_empty(column)).map_or(1, |last| last + 1)
    }

    fn has_most_of(&self, names: &[String]) -> bool {
        let own: HashSet<String> = self.names.iter().map(|name| name.to_lowercase()).collect();
        names.iter().filter(|name| own.contains(&name.to_lowercase())).count() * 2 > names.len()
    }

    /// Moves a reader at the start of the input to the first row of data.
    pub(super) fn skip_to_data(&self, reader: &mut TextReader<impl Read>) -> Result<()> {
        skip_to_line(reader, self.lines_above_data)
    }

    /// The next run of whole rows.
    pub(super) fn read_chunk(
        &self,
        reader: &mut TextReader<impl Read>,
        context: &Context,
    ) -> Result<Option<TextChunk>> {
        let rows = (MOST_CELLS / self.names.len().max(1)).min(LEAST_ROWS);
        let least = (self.row_bytes.saturating_mul(rows).min(MOST_BYTES) as u64 / 2)
            .min(context.limit(Limit::LineLength)) as usize;
        let cut = |text: &[u8]| if text.len() < least { None } else { self.last_row_end(text) };
        let chunk = reader.read_chunk_with(cut).map_err(hint_at_quotes)?;
        chunk.map(|chunk| check_size(chunk.size(), chunk.name()).map(|()| chunk)).transpose()
    }

    /// Where `text` may be cut. In a table of one column that is never after a blank line, so
    /// that only those at the end of the input end a chunk.
    pub(super) fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        if self.names.len() != 1 || self.is_matrix {
            return self.syntax.last_row_end(text);
        }
        let filled = text[..self.syntax.last_row_end(text)?].trim_ascii_end().len();
        memchr::memchr(b'\n', &text[filled..]).filter(|_| filled > 0).map(|at| filled + at + 1)
    }

    /// About how many bytes a chunk of this size takes once it is decoded.
    pub(super) fn weight(&self, bytes: usize) -> usize {
        if self.names.len() > LEAST_ROWS * LEAST_ROWS { bytes * 4 } else { bytes }
    }
}

fn hint_at_quotes(error: Error) -> Error {
    match (error.kind(), error.position()) {
        (ErrorKind::Limit, feedline_io::Position { file: Some(file), line: Some(line), .. }) => {
            let hint =
                format!("look for a quote that is not closed; {}", error.hint().unwrap_or(""));
            Error::new(error.kind(), error.message()).in_file(file).at_line(*line).with_hint(hint)
        }
        _ => error,
    }
}

fn check_size(bytes: usize, name: &str) -> Result<()> {
    match bytes < i32::MAX as usize {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Limit, "a row has 2 GiB or more").in_file(name)),
    }
}

fn skip_to_line(reader: &mut TextReader<impl Read>, lines: u64) -> Result<()> {
    while reader.border().record < lines && reader.read_line()?.is_some() {}
    Ok(())
}

/// Whole lines from the start of an input.
fn read_head(input: &Input, skip_lines: u64, context: &Context) -> Result<Vec<u8>> {
    let mut reader = TextReader::new(input.preview()?, input.name(), context)?;
    skip_to_line(&mut reader, skip_lines)?;
    let (mut head, mut lines) = (Vec::new(), 0);
    while let Some(line) = reader.read_line()? {
        head.extend_from_slice(line.bytes());
        lines += usize::from(!line.bytes().trim_ascii().is_empty());
        if head.len() >= LARGEST_HEAD || head.len() >= HEAD_BYTES && lines >= HEAD_LINES {
            break;
        }
    }
    check_size(head.len(), input.name()).map(|()| head)
}
