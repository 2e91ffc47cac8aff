//! From lines to cells.

use feedline_io::text::changed_integer;
use feedline_io::text::{TextChunk, parse_f64_prefix};

use super::fields::{self, quote};
use super::{Banner, Symmetry};
use crate::cell::Tally;
use crate::read::drop_or_fail;
use crate::{Cell, Context, Error, ErrorKind, Result, malformed};

/// From here on, a double does not hold every integer.
const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Parses the lines of one matrix, a chunk at a time and on any thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EntryParser {
    /// Absent for ijv.
    pub banner: Option<Banner>,
    pub shape: (u64, u64),
    pub decimal_comma: bool,
    pub salvage: bool,
}

impl EntryParser {
    /// The entries in a chunk of an array, whose places follow from their number. Otherwise 0.
    pub(crate) fn count_array_entries(&self, chunk: &TextChunk) -> u64 {
        if !self.banner.is_some_and(|banner| banner.is_array) {
            return 0;
        }
        let is_plain = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E');
        let count = |line: &[u8]| {
            if line.iter().all(is_plain) {
                usize::from(!line.is_empty())
            } else {
                fields::split(&String::from_utf8_lossy(line), 1).len()
            }
        };
        chunk.lines().map(|line| count(line.text) as u64).sum()
    }

    /// Appends the non-zeros of a chunk, which in an array has `entries_before` before it.
    pub(crate) fn parse(
        &self,
        chunk: &TextChunk,
        entries_before: u64,
        out: &mut Vec<Cell>,
        context: &Context,
    ) -> Result<Tally> {
        let symmetry = self.banner.map_or(Symmetry::General, |banner| banner.symmetry);
        let mut found = FoundCells { out, symmetry, tally: Tally::default(), missing: 0 };
        let mut array =
            self.banner.filter(|b| b.is_array).map(|b| ArrayWalk::new(b, entries_before));
        let is_pattern = self.banner.is_some_and(|banner| banner.is_pattern);
        let is_integer = self.keeps_integers();
        // What is not plainly in range takes the careful way.
        let most = if is_integer { EXACT } else { f64::INFINITY };
        let (text, mut at) = (chunk.bytes(), 0);
        while at < text.len() {
            let line = &text[at..];
            let (added, size) = match &mut array {
                None => match clean_entry(line, is_pattern).filter(|e| e.2.abs() < most && e.0 > 0)
                {
                    Some((row, column, value, size)) => {
                        let cell = Cell::stored(row, column, value, self.shape);
                        (cell.and_then(|cell| found.add(cell)), size)
                    }
                    None => with_line(line, |line| self.add_entry(line, &mut found)),
                },
                Some(walk) => match clean_value(line).filter(|(value, _)| value.abs() < most) {
                    Some((value, size)) => {
                        (walk.place(value).and_then(|cell| found.add(cell)), size)
                    }
                    None => with_line(line, |line| self.add_values(line, walk, &mut found)),
                },
            };
            if let Err(error) = added {
                drop_or_fail(chunk.locate(at, error), "the line", self.salvage, context)?;
            }
            at += size;
        }
        if found.missing > 0 {
            context.note(format!("{}: missing values were read as NaN", chunk.name()));
        }
        Ok(found.tally)
    }

    #[cold]
    fn add_entry(&self, line: &str, found: &mut FoundCells) -> Result<()> {
        let is_pattern = self.banner.is_some_and(|banner| banner.is_pattern);
        let (row, column, value) = match fields::split(line, if is_pattern { 2 } else { 3 })[..] {
            [] => return Ok(()),
            [row, column] if is_pattern => (row, column, "1"),
            [row, column, value] if !is_pattern => (row, column, value),
            _ => {
                let wanted = if is_pattern { "row and column" } else { "row, column and value" };
                return Err(malformed(format!("expected {wanted}, found {}", quote(line.trim()))));
            }
        };
        let index = |field| {
            let wrong = || malformed(format!("expected an index, found {}", quote(field)));
            fields::whole_number(field).ok_or_else(wrong)
        };
        match (index(row)?, index(column)?, self.value(value, found)?) {
            // The original's way to say that a matrix has no entry.
            (0, 0, 0.0) => Ok(()),
            (row, column, value) => found.add(Cell::stored(row, column, value, self.shape)?),
        }
    }

    #[cold]
    fn add_values(&self, line: &str, walk: &mut ArrayWalk, found: &mut FoundCells) -> Result<()> {
        let fields = fields::split(line, 1);
        // Every field takes its place, so that a bad one does not move the others.
        let places: Vec<Result<Cell>> = fields.iter().map(|_| walk.place(0.0)).collect();
        if fields.len() > 1 {
            return Err(malformed(format!("expected one value, found {}", quote(line.trim()))));
        }
        fields.into_iter().zip(places).try_for_each(|(field, place)| {
            let cell = Cell { value: self.value(field, found)?, ..place? };
            found.add(cell)
        })
    }

    /// Whether a value written as an integer is one. Under `real` it is only a short way to write.
    fn keeps_integers(&self) -> bool {
        self.banner.is_none_or(|banner| banner.is_integer)
    }

    fn value(&self, field: &str, found: &mut FoundCells) -> Result<f64> {
        if fields::is_missing(field) {
            found.missing += 1;
            return Ok(f64::NAN);
        }
        let value = fields::value(field, self.decimal_comma)?;
        let is_integer = self.keeps_integers();
        if is_integer && value.abs() >= EXACT && changed_integer(field.as_bytes()).is_some() {
            let message = format!("the integer {field} would become {value} as a double");
            let hint = match self.banner {
                Some(_) => "to accept that, change `integer` to `real` in the banner",
                None => "to accept that, end it with .0",
            };
            return Err(Error::new(ErrorKind::Value, message).with_hint(hint));
        }
        Ok(value)
    }
}

struct FoundCells<'a> {
    out: &'a mut Vec<Cell>,
    symmetry: Symmetry,
    tally: Tally,
    missing: u64,
}

impl FoundCells<'_> {
    #[inline(always)]
    fn add(&mut self, cell: Cell) -> Result<()> {
        if !self.tally.count(&cell) {
            return Ok(());
        }
        let mirrored = |value| Cell { row: cell.column, column: cell.row, value };
        match (self.symmetry, cell.row == cell.column) {
            (Symmetry::General, _) | (Symmetry::Symmetric, true) => self.out.push(cell),
            (Symmetry::Symmetric, false) => self.out.extend([cell, mirrored(cell.value)]),
            (Symmetry::Skew, false) => self.out.extend([cell, mirrored(-cell.value)]),
            (Symmetry::Skew, true) => {
                return Err(malformed("a skew-symmetric matrix has only zeros on its diagonal"));
            }
        }
        Ok(())
    }
}

/// The places of an array's values: down each column, from the diagonal on if it is symmetric.
struct ArrayWalk {
    banner: Banner,
    row: u64,
    column: u64,
}

impl ArrayWalk {
    fn new(banner: Banner, mut skipped: u64) -> Self {
        let (rows, columns) = banner.shape;
        let mut walk = Self { banner, row: 0, column: 0 };
        if skipped >= banner.entries {
            walk.column = columns;
        } else if banner.symmetry == Symmetry::General {
            (walk.row, walk.column) = (skipped % rows, skipped / rows);
        } else {
            while skipped >= rows - walk.first_row() {
                skipped -= rows - walk.first_row();
                walk.column += 1;
            }
            walk.row = walk.first_row() + skipped;
        }
        walk
    }

    fn first_row(&self) -> u64 {
        match self.banner.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => self.column,
            Symmetry::Skew => self.column + 1,
        }
    }

    #[inline]
    fn place(&mut self, value: f64) -> Result<Cell> {
        let (cell, (rows, columns)) =
            (Cell { row: self.row, column: self.column, value }, self.banner.shape);
        if cell.row >= rows || cell.column >= columns {
            let entries = self.banner.entries;
            return Err(malformed(format!("there are more than the {entries} values declared")));
        }
        self.row += 1;
        if self.row == rows {
            self.column += 1;
            self.row = self.first_row();
        }
        Ok(cell)
    }
}

/// Hands the first line of `text` to `parse`, and also gives its size.
#[cold]
fn with_line(text: &[u8], parse: impl FnOnce(&str) -> Result<()>) -> (Result<()>, usize) {
    let size = memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1);
    (parse(&String::from_utf8_lossy(&text[..size])), size)
}

/// The row, column, value and size of a first line that is written as programs write it.
#[inline(always)]
fn clean_entry(text: &[u8], is_pattern: bool) -> Option<(i64, i64, f64, usize)> {
    let (row, at) = clean_index(text, 0)?;
    let (column, at) = clean_index(text, after_separator(text, at)?)?;
    if is_pattern {
        return Some((row, column, 1.0, after_line_end(text, at)?));
    }
    let at = after_separator(text, at)?;
    clean_value(&text[at..]).map(|(value, size)| (row, column, value, at + size))
}

#[inline(always)]
fn clean_value(text: &[u8]) -> Option<(f64, usize)> {
    let at = after_spaces(text, 0);
    // The parser would branch on the sign, which no processor can predict.
    let is_negative = *text.get(at)? == b'-';
    let at = at + usize::from(is_negative);
    let digits =
        Some(&text[at..]).filter(|text| matches!(text.first(), Some(b'0'..=b'9' | b'.')))?;
    let (size, length) = parse_f64_prefix(digits)?;
    let value = f64::from_bits(size.to_bits() | u64::from(is_negative) << 63);
    Some((value, after_line_end(text, at + length)?))
}

#[inline(always)]
fn clean_index(text: &[u8], at: usize) -> Option<(i64, usize)> {
    const MOST_DIGITS: usize = 18;
    let start = after_spaces(text, at);
    let (mut index, digits) = text[start..].first_chunk().map_or((0, 0), leading_digits);
    let mut end = start + digits;
    while let Some(digit @ b'0'..=b'9') = text.get(end) {
        index = index.wrapping_mul(10).wrapping_add((digit - b'0').into());
        end += 1;
    }
    (1..=MOST_DIGITS).contains(&(end - start)).then_some((index, end))
}

/// The number that starts eight bytes, and its digits, with no branch on how many those are.
#[inline(always)]
fn leading_digits(bytes: &[u8; 8]) -> (i64, usize) {
    const ONES: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(*bytes) ^ (ONES * u64::from(b'0'));
    let above_nine = (values | values.wrapping_add(ONES * 0x76)) & (ONES * 0x80);
    let count = above_nine.trailing_zeros() / 8;
    // Each step joins neighbours: digits into pairs, pairs into fours, and fours into the number.
    let digits = values.checked_shl(64 - 8 * count).unwrap_or(0);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff) as i64, count as usize)
}

#[inline(always)]
fn after_separator(text: &[u8], at: usize) -> Option<usize> {
    matches!(text.get(at)?, b' ' | b'\t').then_some(at + 1)
}

#[inline(always)]
fn after_spaces(text: &[u8], mut at: usize) -> usize {
    while text.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

#[inline(always)]
fn after_line_end(text: &[u8], at: usize) -> Option<usize> {
    let at = after_spaces(text, at);
    match text[at..] {
        [b'\n', ..] => Some(at + 1),
        [b'\r', b'\n', ..] => Some(at + 2),
        _ => None,
    }
}
