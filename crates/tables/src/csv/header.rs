//! Where the table starts, and whether its first row holds names.

use std::collections::{HashMap, HashSet};

use super::CsvReadOptions;
use super::cell::{Cell, between_quotes, content, unescape};
use super::dialect::usual_width;
use super::grid::{Grid, Row};
use super::guard::is_guarded;

/// The rows below a possible header that it is compared with.
const ROWS_COMPARED: usize = 20;

/// What a row is, to judge by the rows below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Words above numbers.
    Names,
    /// Numbers that look like names, perhaps among words.
    NumberedNames,
    /// Words above words, or above nothing.
    Unclear,
    Data,
}

/// The first rows of a file, blank lines apart.
pub(super) struct Top<'a> {
    pub(super) grid: &'a Grid<'a>,
    pub(super) rows: &'a [Row],
    pub(super) options: &'a CsvReadOptions,
}

impl Top<'_> {
    /// How many rows are titles, comments and the like.
    pub(super) fn preamble(&self) -> usize {
        let width = usual_width(self.rows.iter().copied().filter(|&row| !self.is_comment(row)));
        let width = width.map_or(0, |(width, _)| width);
        let is_noise = |&&row: &&Row| {
            let is_comment = self.is_comment(row) && row.len() < width;
            is_comment
                || self.grid.line(row).starts_with(b"##")
                || self.filled(row) == 0 && width > 1
        };
        let noise = self.rows.iter().take_while(is_noise).count();
        let is_full =
            |row: Row| row.len() >= width && self.filled(row) * 2 > width && !self.is_comment(row);
        for at in noise + 1..self.rows.len().min(noise + ROWS_COMPARED) {
            let (above, row) = (self.rows[at - 1], self.rows[at]);
            let has_gaps = self.filled(above) < width || self.is_comment(above);
            if !has_gaps || is_full(above) && self.verdict(at - 1) != Verdict::Unclear {
                break;
            }
            if is_full(row) && self.starts_table(at, width) {
                return at;
            }
        }
        noise
    }

    /// Whether the rows above `at` are no part of the table. The less this one looks like a
    /// header, the more they must look like a title, since they could be damaged data.
    fn starts_table(&self, at: usize, width: usize) -> bool {
        let (above, row) = (self.rows[at - 1], self.rows[at]);
        let stands_apart = self.filled(above) == 0 || row.line > above.line + 1;
        let is_lone_text = |&row: &Row| {
            self.filled(row) <= 1 && !self.grid.cells(row).any(|raw| self.read(raw).is_number())
        };
        let is_title = width > 1 && self.rows[..at].iter().all(is_lone_text);
        match self.verdict(at) {
            Verdict::Names => self.filled(row) > self.filled(above) || self.is_comment(above),
            Verdict::NumberedNames => is_title,
            Verdict::Unclear => {
                self.filled(row) >= width
                    && (is_title && (stands_apart || width > 2) || self.has_group_names(at))
            }
            Verdict::Data => is_title && stands_apart,
        }
    }

    /// Whether a row of words holds names, and the one above it those of groups of columns. A
    /// spreadsheet leaves the cells after a group's name empty, but so is the cell of a column
    /// with no name: one gap is believed only if the rows below repeat their words, unlike this one.
    fn has_group_names(&self, at: usize) -> bool {
        let cells = |at: usize| self.grid.cells(self.rows[at]).map(content);
        let gaps = cells(at - 1).skip_while(|cell| cell.is_empty()).filter(|cell| cell.is_empty());
        let below = |column| self.cells_below(at, column).map(content);
        let recurs = |(column, name)| below(column).any(|cell| cell == name);
        let repeats = |column| {
            let distinct = below(column).collect::<HashSet<_>>().len();
            distinct > 0 && below(column).count() >= 3 * distinct
        };
        let is_believed = match gaps.count() {
            0 => false,
            1 => (0..self.rows[at].len()).any(repeats),
            _ => true,
        };
        is_believed && at + 1 < self.rows.len() && !cells(at).enumerate().any(recurs)
    }

    pub(super) fn verdict(&self, at: usize) -> Verdict {
        let cells: Vec<Cell> = self.grid.cells(self.rows[at]).map(|raw| self.read(raw)).collect();
        let mut words = (0..cells.len()).filter(|&column| cells[column] == Cell::Text).peekable();
        let has_words = words.peek().is_some();
        let mut titles = words.filter(|&column| self.has_numbers_below(at, column));
        let numbers: Vec<_> =
            (0..).zip(cells.iter().copied()).filter(|(_, c)| c.is_number()).collect();
        let Some(&(_, first)) = numbers.first() else {
            return match titles.next() {
                Some(_) => Verdict::Names,
                None if has_words => Verdict::Unclear,
                None => Verdict::Data,
            };
        };
        // Numbers serve as names if they are years, or the 0, 1, 2 that pandas gives an array.
        let is_year = |cell| matches!(cell, Cell::Integer(1900..=2100));
        let are_years = numbers.iter().all(|&(column, cell)| {
            is_year(cell)
                && self.has_numbers_below(at, column)
                && !self.below(at, column).any(is_year)
        });
        let start = i64::from(first == Cell::Integer(1));
        let count_up =
            numbers.len() > 1 && (start..).zip(&numbers).all(|(n, (_, c))| *c == Cell::Integer(n));
        let are_above_fractions = || {
            numbers.iter().all(|&(column, _)| {
                self.has_numbers_below(at, column)
                    && self.below(at, column).all(|c| matches!(c, Cell::Float(_)))
            })
        };
        let is_from_pandas = count_up
            && start == 0
            && numbers.len() > 2
            && (cells[0] == Cell::Missing || are_above_fractions());
        // One stray word in a row of numbers does not make it a header.
        let titles_needed = if count_up { 1 } else { numbers.len() };
        if titles.nth(titles_needed - 1).is_some() || are_years && has_words || is_from_pandas {
            Verdict::NumberedNames
        } else {
            Verdict::Data
        }
    }

    fn has_numbers_below(&self, at: usize, column: usize) -> bool {
        self.below(at, column).next().is_some() && self.below(at, column).all(Cell::is_number)
    }

    /// The first values of a column below a row.
    fn below(&self, at: usize, column: usize) -> impl Iterator<Item = Cell> {
        let cells = self.cells_below(at, column).map(|raw| self.read(raw));
        cells.filter(|cell| !matches!(cell, Cell::Missing | Cell::MissingWord(_)))
    }

    fn cells_below(&self, at: usize, column: usize) -> impl Iterator<Item = &[u8]> {
        let rows = self.rows[at + 1..].iter().take(ROWS_COMPARED);
        let rows = rows.filter(move |row| row.len() > column);
        rows.map(move |&row| &self.grid.text[self.grid.span(row, column)])
    }

    fn read(&self, raw: &[u8]) -> Cell {
        let is_missing =
            self.options.na_values.iter().any(|missing| missing.as_bytes() == content(raw));
        if is_missing { Cell::Missing } else { Cell::in_any_spelling(raw) }
    }

    fn is_comment(&self, row: Row) -> bool {
        self.grid.line(row).starts_with(b"#")
    }

    fn filled(&self, row: Row) -> usize {
        self.grid.cells(row).filter(|raw| !content(raw).is_empty()).count()
    }

    /// The names in a row.
    pub(super) fn names(&self, at: usize, width: usize) -> Vec<String> {
        let name = |(column, raw): (usize, &[u8])| {
            let mut name = Vec::new();
            match between_quotes(raw) {
                Some(quoted) => unescape(quoted, &mut name),
                // NumPy writes its header as a comment.
                None => name.extend(raw.strip_prefix(b"# ").filter(|_| column == 0).unwrap_or(raw)),
            }
            let guard = usize::from(!self.options.keep_formula_guards && is_guarded(&name));
            String::from_utf8_lossy(&name[guard..]).trim().to_owned()
        };
        self.grid.cells(self.rows[at]).take(width).enumerate().map(name).collect()
    }
}

pub(super) fn position_name(column: usize) -> String {
    (column + 1).to_string()
}

/// Turns repeats of `a` into `a_2`, `a_3` and so on, and gives the index of the first so renamed.
pub(super) fn make_unique(names: &mut [String]) -> Option<usize> {
    let mut uses: HashMap<String, usize> = names.iter().map(|name| (name.clone(), 0)).collect();
    if uses.len() == names.len() {
        return None;
    }
    let mut first = None;
    for (index, name) in names.iter_mut().enumerate() {
        let mut count = uses[name] + 1;
        while count > 1 && uses.contains_key(&format!("{name}_{count}")) {
            count += 1;
        }
        uses.insert(name.clone(), count);
        if count > 1 {
            *name = format!("{name}_{count}");
            first.get_or_insert(index);
        }
    }
    first
}
