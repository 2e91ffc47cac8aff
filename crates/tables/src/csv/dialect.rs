//! How a file is written, judged on its first rows.

use std::collections::BTreeMap;

use feedline_io::text::decode_head;

use super::cell::{Cell, between_quotes, content};
use super::grid::{Grid, Row};
use super::syntax::Syntax;

/// The first wins a tie.
pub(super) const DELIMITERS: [u8; 4] = *b",\t;|";
const ROWS_JUDGED: usize = 200;
/// Of a wide row, the first cells say enough.
const CELLS_JUDGED: usize = 64;

/// Whether `head`, the start of a file, is text whose rows agree on a number of cells above one.
///
/// Try formats with a stricter syntax first: lines of JSON have commas too.
pub fn sniff(head: &[u8]) -> bool {
    let text = decode_head(head);
    let head = text.as_bytes();
    let is_control = |byte: &u8| *byte < b' ' && !b"\t\r\n".contains(byte);
    let start = head.trim_ascii_start();
    let is_other_format =
        [&b"{"[..], b"[", b"<", b"%%", b"##"].iter().any(|s| start.starts_with(s));
    if is_other_format || head.iter().filter(|byte| is_control(byte)).count() > head.len() / 200 {
        return false;
    }
    let whole_lines = memchr::memrchr(b'\n', head).map_or(head, |end| &head[..=end]);
    let is_convincing = |fit: Fit| {
        fit.agreeing * 3 >= fit.rows * 2 && fit.agreeing >= 2
            || fit.agreeing == fit.rows && fit.width > CELLS_JUDGED
    };
    stated_delimiter(head).is_some()
        || DELIMITERS.iter().any(|&delimiter| {
            Fit::of(whole_lines, Syntax { delimiter, quotes: true }).is_some_and(is_convincing)
        })
}

/// The delimiter that a first line such as `sep=;` gives.
pub(super) fn stated_delimiter(text: &[u8]) -> Option<u8> {
    let text = text.strip_prefix(b"\"").unwrap_or(text);
    let (key, [delimiter, rest @ ..]) = text.split_at_checked(4)? else { return None };
    let mut rest = rest.iter().take_while(|&&byte| byte != b'\n');
    let is_alone = rest.all(|byte| byte == delimiter || b"\" \r".contains(byte));
    let is_usable = super::options::check_delimiter(*delimiter).is_ok();
    (key.eq_ignore_ascii_case(b"sep=") && is_alone && is_usable).then_some(*delimiter)
}

/// The delimiter on which most rows agree, if there is more than one column.
pub(super) fn guess_delimiter(text: &[u8], quotes: bool) -> Option<u8> {
    let fit = |delimiter| Some((Fit::of(text, Syntax { delimiter, quotes })?, delimiter));
    let fits = DELIMITERS.into_iter().rev().filter_map(fit);
    let best = fits
        .max_by_key(|(fit, _)| (fit.agreeing * 1000 / fit.rows, fit.numbers_per_mille, fit.width));
    // Spaces are in too much text to be believed unless they part numbers.
    let spaced = || {
        fit(b' ')
            .filter(|(fit, _)| fit.numbers_per_mille == 1000 && fit.agreeing * 3 >= fit.rows * 2)
    };
    best.or_else(spaced).map(|(_, delimiter)| delimiter)
}

/// How well a delimiter explains some text.
struct Fit {
    rows: usize,
    width: usize,
    /// The rows that have `width` cells.
    agreeing: usize,
    numbers_per_mille: usize,
}

impl Fit {
    fn of(text: &[u8], syntax: Syntax) -> Option<Self> {
        memchr::memchr(syntax.delimiter, text)?;
        let grid = Grid::new(text, syntax);
        let is_comment = |row: &Row| grid.line(*row).starts_with(b"#") && row.len() == 1;
        let rows: Vec<Row> = filled_rows(&grid).filter(|row| !is_comment(row)).collect();
        let (width, agreeing) = usual_width(rows.iter().copied().filter(|row| row.len() > 1))?;
        if rows[0].len() == 1 && agreeing * 2 < rows.len() {
            return None;
        }
        let last_cells = || grid.cells(rows[rows.len() - 1]).take(CELLS_JUDGED);
        let numbers = last_cells().filter(|raw| Cell::in_any_spelling(raw).is_number());
        let numbers_per_mille = numbers.count() * 1000 / last_cells().count();
        Some(Self { rows: rows.len(), width, agreeing, numbers_per_mille })
    }
}

/// The first rows that are not blank lines.
pub(super) fn filled_rows(grid: &Grid<'_>) -> impl Iterator<Item = Row> {
    let is_filled = |row: &Row| row.len() > 1 || !grid.line(*row).trim_ascii().is_empty();
    grid.rows.iter().copied().filter(is_filled).take(ROWS_JUDGED)
}

/// The commonest number of cells, the larger of a tie, and how many rows have it.
pub(super) fn usual_width(rows: impl Iterator<Item = Row>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    rows.for_each(|row| *counts.entry(row.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// Whether most cells have spaces beside their delimiter.
pub(super) fn is_padded(grid: &Grid<'_>, rows: &[Row]) -> bool {
    let (mut gaps, mut padded) = (0, 0);
    for &row in rows {
        let pairs = grid.cells(row).zip(grid.cells(row).skip(1)).take(CELLS_JUDGED);
        for (before, after) in pairs.filter(|(_, after)| !content(after).is_empty()) {
            gaps += 1;
            padded += usize::from(before.ends_with(b" ") || after.starts_with(b" "));
        }
    }
    padded * 2 > gaps
}

/// Whether even numbers and empty cells are quoted, so that `""` cannot stand out as empty text.
pub(super) fn quotes_everything(grid: &Grid<'_>, rows: &[Row]) -> bool {
    let mut cells = rows.iter().flat_map(|&row| grid.cells(row).take(CELLS_JUDGED));
    !rows.is_empty() && cells.all(|raw| between_quotes(raw).is_some())
}
