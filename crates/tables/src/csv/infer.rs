//! The type of a column, from what its cells are.

use feedline_columns::DataType;

use super::cell::{Cell, Spelling, fits_float, plain_float, shown};
use super::rows::CsvRows;
use crate::text::digits;

/// A chunk's column is left once it has this many more words than numbers.
const ENOUGH_WORDS: u64 = 16;

/// What has been seen of a column.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    numbers: u64,
    words: u64,
    pub(super) has_fraction: bool,
    oddities: Option<Box<Oddities>>,
}

/// The first cell of each kind that can make a column text, with its place.
#[derive(Clone, Debug, Default)]
struct Oddities {
    word: Option<String>,
    padded: Option<String>,
    code: Option<String>,
    /// An integer that only `int64` holds.
    wide: Option<String>,
    /// An integer that no type holds.
    long: Option<String>,
    /// Whether some word is a number under other marks.
    has_other_marks: bool,
    /// Whether the first word is a number but for a unit or the like.
    is_dressed_up: bool,
}

impl Evidence {
    pub(super) fn of(rows: &CsvRows<'_>, column: usize) -> Self {
        let (mut seen, text, spelling) = (Self::default(), rows.grid.text, &rows.file.spelling);
        for (cell, &row) in rows.column(column).zip(&rows.grid.rows) {
            let plain = if seen.has_fraction {
                plain_float(text, cell.clone(), spelling.marks.point())
            } else {
                digits::integer(text, cell.clone()).map(|integer| integer as f64)
            };
            if plain.is_some_and(|number| !spelling.is_missing_number(number)) {
                seen.numbers += 1;
                continue;
            }
            let content = rows.file.syntax.content(&text[cell]);
            seen.see(content, spelling, || {
                let (line, file) = (rows.line_number(row), rows.chunk.name());
                format!("{} on line {line} of {file}", shown(content))
            });
            if seen.words > seen.numbers + ENOUGH_WORDS {
                break;
            }
        }
        seen
    }

    fn see(&mut self, content: &[u8], spelling: &Spelling, place: impl Fn() -> String) {
        let cell = spelling.read(content);
        self.numbers += u64::from(cell.is_number());
        self.words += u64::from(cell == Cell::Text);
        self.has_fraction |= matches!(cell, Cell::Float(_));
        let first = match cell {
            Cell::Padded(integer) | Cell::Integer(integer) if !fits_float(integer) => {
                let oddities = self.oddities.get_or_insert_default();
                if matches!(cell, Cell::Padded(_)) {
                    oddities.padded.get_or_insert_with(&place);
                }
                &mut oddities.wide
            }
            Cell::Padded(_) => &mut self.oddities.get_or_insert_default().padded,
            Cell::Code(_) => &mut self.oddities.get_or_insert_default().code,
            Cell::Long(_) => &mut self.oddities.get_or_insert_default().long,
            Cell::Text => {
                let oddities = self.oddities.get_or_insert_default();
                oddities.has_other_marks |= Cell::in_any_spelling(content).is_number();
                oddities.is_dressed_up |= oddities.word.is_none() && is_dressed_up(content);
                &mut oddities.word
            }
            _ => return,
        };
        first.get_or_insert_with(place);
    }

    /// Adds what was seen further on.
    pub(super) fn add(&mut self, later: Self) {
        self.numbers += later.numbers;
        self.words += later.words;
        self.has_fraction |= later.has_fraction;
        let Some(later) = later.oddities else { return };
        let own = self.oddities.get_or_insert_default();
        own.is_dressed_up |= own.word.is_none() && later.is_dressed_up;
        own.word = own.word.take().or(later.word);
        own.padded = own.padded.take().or(later.padded);
        own.code = own.code.take().or(later.code);
        own.wide = own.wide.take().or(later.wide);
        own.long = own.long.take().or(later.long);
        own.has_other_marks |= later.has_other_marks;
    }

    /// The narrowest type that changes no value. A column with no value is `float64`.
    pub(super) fn data_type(&self) -> DataType {
        match self.obstacle() {
            Some(_) => DataType::Text,
            None if self.has_fraction || self.numbers == 0 => DataType::F64,
            None => DataType::I64,
        }
    }

    /// The cell that makes the column text, and why.
    fn obstacle(&self) -> Option<(&str, &'static str)> {
        let Oddities { word, padded, code, wide, long, .. } = self.oddities.as_deref()?;
        let obstacles = [
            (word.as_deref(), "is not a number"),
            (long.as_deref(), "has too many digits for a number"),
            (wide.as_deref().filter(|_| self.has_fraction), "has too many digits for float64"),
            (padded.as_deref().filter(|_| !self.has_fraction), "is spelt as a code"),
            (code.as_deref(), "is spelt as a code"),
        ];
        obstacles.into_iter().find_map(|(cell, why)| Some((cell?, why)))
    }

    /// Why the column is text, if one might have expected numbers.
    pub(super) fn surprise(&self) -> Option<String> {
        let (cell, why) = self.obstacle()?;
        let is_numeric = self.numbers >= self.words || self.oddities.as_ref()?.is_dressed_up;
        if self.oddities.as_ref()?.has_other_marks {
            Some(format!("{cell} {why}; see `decimal_comma=true` and `thousands=true`"))
        } else {
            is_numeric.then(|| format!("{cell} {why}; see `na=` and `column_type=`"))
        }
    }
}

/// Whether a word is like `$12`, `50%`, `(3)`, `3-` or `12 kg`.
fn is_dressed_up(content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    let number = match text.rsplit_once(' ') {
        Some((number, unit)) if unit.len() <= 3 => number,
        _ => &text,
    };
    let number = number.trim_matches(|sign| "$€£¥%()- ".contains(sign));
    Cell::in_any_spelling(number.as_bytes()).is_number()
}
