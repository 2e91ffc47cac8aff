//! The type of a column, from what its cells are.

use feedline_columns::DataType;

use super::cell::{Cell, Spelling, content, fits_float, shown};
use super::digits;
use super::rows::Rows;

/// A chunk's column is left once it has this many more words than numbers.
const ENOUGH_WORDS: u64 = 16;

/// What has been seen of a column.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    numbers: u64,
    words: u64,
    has_fraction: bool,
    oddities: Option<Box<Oddities>>,
}

/// The first cell of each kind that can make a column text, with its place.
#[derive(Clone, Debug, Default)]
struct Oddities {
    word: Option<String>,
    padded: Option<String>,
    /// An integer that only `int64` holds.
    wide: Option<String>,
    /// An integer that no type holds.
    long: Option<String>,
    /// A word that is a number if commas are decimal.
    comma: Option<String>,
    /// Whether one of those cannot be a number with a comma between thousands.
    has_sure_comma: bool,
}

impl Evidence {
    pub(super) fn of(rows: &Rows<'_>, column: usize, spelling: &Spelling) -> Self {
        let (mut seen, text) = (Self::default(), rows.grid.text);
        for (cell, &row) in rows.column(column).zip(&rows.grid.rows) {
            let plain = match seen.has_fraction {
                true => digits::float(text, cell.clone(), spelling.point()),
                false => digits::integer(text, cell.clone()).map(|integer| integer as f64),
            };
            if plain.is_some_and(|number| !spelling.is_missing_number(number)) {
                seen.numbers += 1;
                continue;
            }
            seen.see(&text[cell.clone()], spelling, || {
                let (line, file) = (rows.line_number(row), rows.chunk.name());
                format!("{} on line {line} of {file}", shown(content(&text[cell.clone()])))
            });
            if seen.words > seen.numbers + ENOUGH_WORDS {
                break;
            }
        }
        seen
    }

    fn see(&mut self, raw: &[u8], spelling: &Spelling, place: impl Fn() -> String) {
        let cell = spelling.read(raw);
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
            Cell::Long(_) => &mut self.oddities.get_or_insert_default().long,
            Cell::Text => {
                let oddities = self.oddities.get_or_insert_default();
                if raw.contains(&b',') && Spelling::new(&[], true).read(raw).is_number() {
                    oddities.comma.get_or_insert_with(&place);
                    oddities.has_sure_comma |= !may_group_thousands(content(raw));
                }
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
        own.word = own.word.take().or(later.word);
        own.padded = own.padded.take().or(later.padded);
        own.wide = own.wide.take().or(later.wide);
        own.long = own.long.take().or(later.long);
        own.comma = own.comma.take().or(later.comma);
        own.has_sure_comma |= later.has_sure_comma;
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
        let Oddities { word, padded, wide, long, .. } = self.oddities.as_deref()?;
        let obstacles = [
            (word.as_deref(), "is not a number"),
            (long.as_deref(), "has too many digits for a number"),
            (wide.as_deref().filter(|_| self.has_fraction), "has too many digits for float64"),
            (padded.as_deref().filter(|_| !self.has_fraction), "has leading zeros"),
        ];
        obstacles.into_iter().find_map(|(cell, why)| Some((cell?, why)))
    }

    /// Why the column is text, if one might have expected numbers.
    pub(super) fn surprise(&self) -> Option<String> {
        let (cell, why) = self.obstacle()?;
        match &self.oddities.as_ref()?.comma {
            Some(comma) if comma == cell => {
                Some(format!("{cell} has a comma; if that is decimal, use --decimal-comma"))
            }
            _ if self.numbers >= self.words => {
                Some(format!("{cell} {why}; see --na and --column-type"))
            }
            _ => None,
        }
    }

    /// Whether some cell is a number if commas are decimal, and `surely` not otherwise.
    pub(super) fn has_decimal_comma(&self, surely: bool) -> bool {
        let oddities = self.oddities.as_deref();
        oddities.is_some_and(|seen| if surely { seen.has_sure_comma } else { seen.comma.is_some() })
    }
}

/// Whether a number with one comma is like `12,345`.
fn may_group_thousands(number: &[u8]) -> bool {
    let digits = number.strip_prefix(b"-").unwrap_or(number);
    (5..=7).contains(&digits.len()) && digits[0] != b'0' && digits[digits.len() - 4] == b','
}
