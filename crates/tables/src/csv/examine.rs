//! Learning an input's dialect and names from its start.

use std::collections::HashSet;

use feedline_columns::Inference;
use feedline_io::text::TextReader;
use feedline_io::{Context, Input, Limit, Result};

use super::CsvReadOptions;
use super::cell::{content, shown};
use super::dialect::{
    filled_rows, guess_delimiter, is_padded, quotes_everything, stated_delimiter,
};
use super::file::{CsvFile, check_size};
use super::grid::{Grid, Row};
use super::header::{Top, Verdict, make_unique, position_name};
use super::rows::quote_error;
use super::syntax::Syntax;

/// The dialect is judged on so many bytes, or so many lines if they are longer.
const HEAD_BYTES: usize = 64 << 10;
const HEAD_LINES: usize = 4;
const LARGEST_HEAD: usize = 16 << 20;

/// An input about to be read.
pub(super) struct Examiner<'a> {
    pub(super) input: &'a Input,
    /// The start of the table, if this input is a later part of it.
    pub(super) first: Option<&'a CsvFile>,
    pub(super) options: &'a CsvReadOptions,
    pub(super) context: &'a Context,
}

impl Examiner<'_> {
    pub(super) fn examine(&self) -> Result<CsvFile> {
        self.describe().map_err(|error| error.in_file(self.input.name()))
    }

    fn describe(&self) -> Result<CsvFile> {
        let (options, head) = (self.options, self.read_head()?);
        let stated = stated_delimiter(&head);
        let head = match stated {
            Some(_) => head.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default(),
            None => &head,
        };
        let delimiter = options.delimiter.or(stated).unwrap_or_else(|| self.guess_delimiter(head));
        let syntax = Syntax { delimiter, quotes: !options.literal_quotes };
        let grid = Grid::new(head, syntax);
        let rows: Vec<Row> = filled_rows(&grid).collect();
        let widest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        self.context.check_limit(Limit::Columns, widest as u64)?;

        let mut top = Top { grid: &grid, rows: &rows, options };
        let title_lines = self.skip_title(&mut top);
        let lines_above_head = options.skip_lines.unwrap_or(0) + u64::from(stated.is_some());
        let mut file = CsvFile {
            syntax,
            is_padded: options.trim.unwrap_or_else(|| is_padded(&grid, top.rows)),
            quotes_everything: syntax.quotes && quotes_everything(&grid, top.rows),
            is_matrix: options.matrix,
            keep_empty_rows: options.keep_empty_rows,
            keep_formula_guards: options.keep_formula_guards,
            names: Vec::new(),
            cells: top.rows.first().map_or(0, |row| row.len()),
            has_header: false,
            lines_above_data: lines_above_head + title_lines,
            row_bytes: rows.last().map_or(0, |&row| grid.line(row).len()),
        };
        if file.is_padded && options.trim.is_none() {
            self.note("spaces around cells are taken for padding; see `trim=true`");
        }
        if top.rows.is_empty() {
            // Blank lines alone are the zeros of a matrix with one column.
            file.names.extend((options.matrix && !head.is_empty()).then(|| position_name(0)));
            return Ok(file);
        }
        let names = top.names(0, self.width(&file, &top)?);
        file.has_header = self.has_header(&top, &names);
        if file.has_header {
            file.lines_above_data = end_of_header(&top, syntax, lines_above_head)?;
        }
        file.names = self.column_names(names, file.has_header);
        Ok(file)
    }

    fn note(&self, note: impl AsRef<str>) {
        self.context.note(format!("{}: {}", self.input.name(), note.as_ref()));
    }

    fn preview(&self, lines_skipped: u64) -> Result<TextReader> {
        let mut reader = TextReader::new(self.input.preview()?, self.input.name(), self.context)?;
        reader.skip_to_line(lines_skipped).map(|()| reader)
    }

    /// Whole lines from the start of the input.
    fn read_head(&self) -> Result<Vec<u8>> {
        let mut reader = self.preview(self.options.skip_lines.unwrap_or(0))?;
        let (mut head, mut lines) = (Vec::new(), 0);
        while let Some(line) = reader.read_line()? {
            head.extend_from_slice(line.bytes());
            lines += usize::from(!line.bytes().trim_ascii().is_empty());
            if head.len() >= LARGEST_HEAD || head.len() >= HEAD_BYTES && lines >= HEAD_LINES {
                break;
            }
        }
        check_size(head.len()).map(|()| head)
    }

    fn guess_delimiter(&self, head: &[u8]) -> u8 {
        let expected = self.first.map_or(b',', |first| first.syntax.delimiter);
        if self.first.is_some_and(|first| first.cells == 1) {
            return expected;
        }
        let delimiter = guess_delimiter(head, !self.options.literal_quotes).unwrap_or(expected);
        if delimiter != expected {
            self.note(format!("read with '{}' as the delimiter", delimiter.escape_ascii()));
        }
        delimiter
    }

    /// Takes what stands above the table off `top`, and gives its number of lines.
    fn skip_title(&self, top: &mut Top<'_>) -> u64 {
        let may_have_one = self.options.skip_lines.is_none() && !self.options.matrix;
        let (title, table) = top.rows.split_at(if may_have_one { top.preamble() } else { 0 });
        let (Some(&title), Some(first)) = (title.first(), table.first()) else { return 0 };
        let (lines, title) = (first.line, shown(top.grid.line(title).trim_ascii()));
        self.note(format!(
            "lines skipped above the table: {lines}, from {title}; see `skip_lines=`"
        ));
        top.rows = table;
        lines.into()
    }

    /// The cells of the first row, less those that only delimiters at the end of each line make.
    fn width(&self, file: &CsvFile, top: &Top<'_>) -> Result<usize> {
        if file.is_matrix || self.first.is_some_and(|first| first.names.len() == file.cells) {
            return Ok(file.cells);
        }
        let widen = |width: usize, grid: &Grid<'_>| {
            grid.rows.iter().fold(width, |width, &row| {
                let is_filled = |&at: &usize| !content(&grid.text[grid.span(row, at)]).is_empty();
                (width..row.len().min(file.cells)).rfind(is_filled).map_or(width, |at| at + 1)
            })
        };
        let mut width = widen(1, top.grid);
        if width < file.cells && self.options.inference != Inference::Sample {
            let mut reader = self.preview(file.lines_above_data)?;
            while let Some(chunk) = file.read_chunk(&mut reader, self.context)? {
                self.context.check_cancelled()?;
                width = widen(width, &Grid::new(chunk.bytes(), file.syntax));
            }
        }
        if width < file.cells {
            self.note("empty cells at the end of every row are not taken for a column");
        }
        Ok(width)
    }

    fn has_header(&self, top: &Top<'_>, names: &[String]) -> bool {
        match (self.options.header, self.first) {
            // A matrix in parts may have its header in the first alone.
            (_, Some(first)) if first.is_matrix => first.has_header && first.names == names,
            (Some(header), _) => header,
            (None, Some(first)) => {
                let is_header =
                    || share_most(&first.names, names) || top.verdict(0) == Verdict::Names;
                first.has_header && is_header()
            }
            (None, None) => {
                let verdict = top.verdict(0);
                match verdict {
                    Verdict::Data if self.options.matrix => {}
                    Verdict::Data => self.note(format!(
                        "no header, so the columns are called 1 to {}; see `header=true`",
                        names.len()
                    )),
                    Verdict::Names => {}
                    _ => self.note("the first row is taken for the header; see `header=false`"),
                }
                verdict != Verdict::Data
            }
        }
    }

    fn column_names(&self, mut first_row: Vec<String>, is_header: bool) -> Vec<String> {
        match self.first {
            _ if is_header => {}
            Some(first) => return first.names.clone(),
            None => return (0..first_row.len()).map(position_name).collect(),
        }
        for (column, name) in first_row.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
            *name = position_name(column);
            self.note("a column with no name is called by its position, from 1");
        }
        if let Some(at) = make_unique(&mut first_row) {
            self.note(format!("repeated names are numbered, such as {:?}", first_row[at]));
        }
        first_row
    }
}

/// The lines up to the end of the header. It is not read again, so its quotes are checked here.
fn end_of_header(top: &Top<'_>, syntax: Syntax, lines_above_head: u64) -> Result<u64> {
    let (header, line) =
        (top.grid.line(top.rows[0]), lines_above_head + u64::from(top.rows[0].line) + 1);
    match Grid::new(header, syntax).bad_quote {
        Some(quote) => Err(quote_error(header, &quote).at_line(line)),
        None => Ok(line + memchr::memchr_iter(b'\n', header).count() as u64),
    }
}

/// Whether most of `names` are among `known`, in any letter case.
fn share_most(known: &[String], names: &[String]) -> bool {
    let known: HashSet<String> = known.iter().map(|name| name.to_lowercase()).collect();
    names.iter().filter(|name| known.contains(&name.to_lowercase())).count() * 2 > names.len()
}
