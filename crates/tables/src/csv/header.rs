//! Where the table starts, and whether its first row holds names.

use std::collections::HashMap;

use super::cell::{Cell, Spelling, between_quotes, content, unescape};
use super::dialect::usual_width;
use super::grid::{Grid, Row};

/// The rows below a possible header that it is compared with.
const ROWS_COMPARED: usize = 20;

/// What a row is, to judge by the rows below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Words above numbers, or the like.
    Names,
    /// Words above words, or above nothing.
    Unclear,
    Data,
}

/// The first rows of a file, blank lines apart.
pub(super) struct Top<'a> {
    pub(super) grid: &'a Grid<'a>,
    pub(super) rows: &'a [Row],
    pub(super) missing: &'a [String],
}

impl Top<'_> {
    /// How many rows are titles, comments and the like.
    pub(super) fn preamble(&self) -> usize {
        let is_comment = |row: &Row| self.grid.line(*row).starts_with(b"#");
        let width = usual_width(self.rows.iter().copied().filter(|row| !is_comment(row)));
        let width = width.map_or(0, |(width, _)| width);
        let filled = |row: Row| self.grid.cells(row).filter(|raw| !content(raw).is_empty()).count();
        let is_noise = |row: &&Row| {
            filled(**row) == 0 && width > 1
                || is_comment(row)
                    && (row.len() < width || self.grid.line(**row).starts_with(b"##"))
        };
        let noise = self.rows.iter().take_while(is_noise).count();
        // A title is believed only above a header, since it could be a damaged row of data.
        let is_full = |row: Row| row.len() >= width && filled(row) * 2 > width && !is_comment(&row);
        let has_gaps = |row: Row| filled(row) < width || is_comment(&row);
        for at in noise + 1..self.rows.len().min(noise + ROWS_COMPARED) {
            let (above, row) = (self.rows[at - 1], self.rows[at]);
            if !has_gaps(above) || is_full(above) && self.verdict(at - 1) != Verdict::Unclear {
                break;
            }
            let stands_apart = filled(above) == 0 || row.line > above.line + 1;
            let is_title = filled(above) <= 1 && (stands_apart || width > 2) && !is_full(above);
            match self.verdict(at) {
                _ if !is_full(row) => {}
                Verdict::Names if filled(row) > filled(above) || is_comment(&above) => return at,
                Verdict::Unclear if is_title && filled(row) >= width => return at,
                _ => {}
            }
        }
        noise
    }

    pub(super) fn verdict(&self, at: usize) -> Verdict {
        let spellings = [false, true].map(|comma| Spelling::new(self.missing, comma));
        let read = |raw: &[u8]| match spellings[0].read(raw) {
            Cell::Text if raw.contains(&b',') => spellings[1].read(raw),
            cell => cell,
        };
        let row = self.rows[at];
        let below = |column: usize| {
            let rows = self.rows[at + 1..].iter().take(ROWS_COMPARED);
            let rows = rows.filter(move |below| below.len() >= row.len());
            let cells = rows.map(move |&row| read(&self.grid.text[self.grid.span(row, column)]));
            cells.filter(|cell| !matches!(cell, Cell::Missing | Cell::MissingWord(_)))
        };
        let cells: Vec<Cell> = self.grid.cells(row).map(read).collect();
        let is_numeric =
            |column| below(column).next().is_some() && below(column).all(Cell::is_number);
        if (0..cells.len()).any(|column| cells[column] == Cell::Text && is_numeric(column)) {
            return Verdict::Names;
        }
        let numbers = || (0..).zip(cells.iter().copied()).filter(|(_, cell)| cell.is_number());
        if numbers().next().is_none() {
            return if cells.contains(&Cell::Text) { Verdict::Unclear } else { Verdict::Data };
        }
        // Two kinds of numbers serve as names: years, and the 0, 1, 2 that pandas gives an array.
        let is_year = |cell| matches!(cell, Cell::Integer(1900..=2100));
        let are_years = cells.contains(&Cell::Text)
            && numbers()
                .all(|(at, cell)| is_year(cell) && is_numeric(at) && !below(at).any(is_year));
        let has_index = cells[0] == Cell::Missing;
        let are_positions = cells.len() > 2
            && (0..).zip(&cells[usize::from(has_index)..]).all(|(n, &c)| c == Cell::Integer(n))
            && numbers().all(|(at, _)| {
                is_numeric(at) && below(at).all(|cell| has_index || matches!(cell, Cell::Float(_)))
            });
        if are_years || are_positions { Verdict::Names } else { Verdict::Data }
    }

    /// The names in a row. An empty one is the column's position.
    pub(super) fn names(&self, at: usize, width: usize) -> Vec<String> {
        let name = |(column, raw): (usize, &[u8])| {
            let mut name = Vec::new();
            match between_quotes(raw) {
                Some(quoted) => unescape(quoted, &mut name),
                // NumPy writes its header as a comment.
                None => name.extend(raw.strip_prefix(b"# ").filter(|_| column == 0).unwrap_or(raw)),
            }
            match String::from_utf8_lossy(&name).trim() {
                "" => position_name(column),
                name => name.into(),
            }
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
