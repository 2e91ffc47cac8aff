//! What one cell means.

use std::borrow::Cow;

use feedline_io::text::{missing_word, parse_f64};

use crate::text::digits::EXACT;

/// In a table NaN is missing too, as it is in pandas.
fn nan_word(text: &[u8]) -> Option<&'static str> {
    ["NaN", "-NaN"].into_iter().find(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

/// A cell, as a numeric column sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    /// Empty, or as the caller said that missing values are spelt.
    Missing,
    /// One of the usual words for that.
    MissingWord(&'static str),
    Integer(i64),
    /// An integer with leading zeros, such as `007`.
    Padded(i64),
    Float(f64),
    /// An integer that neither `int64` nor `float64` holds, and the nearest float.
    Long(f64),
    Text,
}

impl Cell {
    /// A cell as a number if it is one under any [`Marks`].
    pub(super) fn in_any_spelling(raw: &[u8]) -> Self {
        let tried: &[Marks] = if raw.contains(&b',') {
            &[Marks::DecimalComma, Marks::Thousands]
        } else {
            &[Marks::Plain]
        };
        let mut cells = tried.iter().map(|&marks| Spelling::new(&[], marks).read(raw));
        cells.find(|cell| *cell != Self::Text).unwrap_or(Self::Text)
    }

    pub(super) fn is_number(self) -> bool {
        !matches!(self, Self::Missing | Self::MissingWord(_) | Self::Text)
    }
}

/// The marks within a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marks {
    /// `1234.5`
    Plain,
    /// `1,234.5`
    Thousands,
    /// `1234,5` or `1.234,5`
    DecimalComma,
}

/// How numbers and missing values are written.
#[derive(Clone, Debug)]
pub(super) struct Spelling {
    pub(super) marks: Marks,
    missing: Vec<String>,
    /// Those of `missing` that are numbers, so that `-999` also stands for `-999.0`.
    missing_numbers: Vec<f64>,
}

impl Spelling {
    pub(super) fn new(missing: &[String], marks: Marks) -> Self {
        let numbers = missing.iter().filter_map(|text| parse_f64(text.as_bytes()));
        let missing_numbers = numbers.filter(|number| number.abs() < EXACT as f64).collect();
        Self { marks, missing: missing.to_vec(), missing_numbers }
    }

    pub(super) fn point(&self) -> u8 {
        if self.marks == Marks::DecimalComma { b',' } else { b'.' }
    }

    #[inline]
    pub(super) fn is_missing(&self, text: &[u8]) -> bool {
        self.missing.iter().any(|missing| missing.as_bytes() == text)
    }

    pub(super) fn has_missing_numbers(&self) -> bool {
        !self.missing_numbers.is_empty()
    }

    #[inline]
    pub(super) fn is_missing_number(&self, number: f64) -> bool {
        self.has_missing_numbers() && self.missing_numbers.contains(&number)
    }

    /// Reads a cell with its quotes and padding.
    pub(super) fn read(&self, raw: &[u8]) -> Cell {
        let text = content(raw);
        if text.is_empty() || self.is_missing(text) {
            return Cell::Missing;
        }
        match number(&self.plain(text)) {
            Some(Cell::Integer(n) | Cell::Padded(n)) if self.is_missing_number(n as f64) => {
                Cell::Missing
            }
            Some(Cell::Float(number)) if self.is_missing_number(number) => Cell::Missing,
            Some(cell) => cell,
            None => missing_word(text).or(nan_word(text)).map_or(Cell::Text, Cell::MissingWord),
        }
    }

    /// A number as programs write it. Other text stays something that is no number.
    fn plain<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if text.is_ascii() && self.marks == Marks::Plain {
            return text.into();
        }
        let text = String::from_utf8_lossy(text).trim().replace('\u{2212}', "-");
        let (point, between_thousands) = match self.marks {
            Marks::Plain => return text.into_bytes().into(),
            Marks::Thousands => ('.', ','),
            Marks::DecimalComma => (',', '.'),
        };
        let (whole, rest) = text.split_at(text.find(point).unwrap_or(text.len()));
        let groups: Vec<&str> =
            whole.split([between_thousands, ' ', '\u{a0}', '\u{202f}']).collect();
        let first = groups[0].trim_start_matches(['-', '+']);
        let is_group = |group: &&str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && groups[1..].iter().all(is_group);
        if groups.len() == 1 || is_grouped {
            (groups.concat() + &rest.replace(point, ".")).into_bytes().into()
        } else {
            Cow::default()
        }
    }
}

fn number(text: &[u8]) -> Option<Cell> {
    let float = parse_f64(text).filter(|float| !float.is_nan())?;
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    if !digits.iter().all(u8::is_ascii_digit) {
        let overflows = float.is_infinite() && !digits[0].is_ascii_alphabetic();
        return (!overflows).then_some(Cell::Float(float));
    }
    match str::from_utf8(text).ok()?.parse() {
        Ok(integer) if digits.len() > 1 && digits[0] == b'0' => Some(Cell::Padded(integer)),
        Ok(integer) => Some(Cell::Integer(integer)),
        Err(_) if prints_as(float, digits) => Some(Cell::Float(float)),
        Err(_) => float.is_finite().then_some(Cell::Long(float)),
    }
}

/// Whether a `float64` stands for this integer.
pub(super) fn fits_float(integer: i64) -> bool {
    let size = integer.unsigned_abs();
    size <= EXACT || prints_as(size as f64, size.to_string().as_bytes())
}

/// Whether a program may have printed `float` as these digits: exactly, or in its shortest form.
fn prints_as(float: f64, digits: &[u8]) -> bool {
    let size = float.abs();
    [format!("{size:.0}"), size.to_string()].iter().any(|printed| printed.as_bytes() == digits)
}

/// What lies between the quotes of a cell that has them. Doubled quotes are still doubled.
#[inline]
pub(super) fn between_quotes(raw: &[u8]) -> Option<&[u8]> {
    let spaces = raw.iter().take_while(|&&byte| byte == b' ').count();
    raw[spaces..].strip_prefix(b"\"")?.trim_ascii_end().strip_suffix(b"\"")
}

/// A cell without quotes and padding.
pub(super) fn content(raw: &[u8]) -> &[u8] {
    between_quotes(raw).unwrap_or(raw).trim_ascii()
}

/// Appends what lay between quotes, with each doubled quote made single.
pub(super) fn unescape(mut quoted: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'"', quoted) {
        out.extend_from_slice(&quoted[..=at]);
        quoted = quoted.get(at + 2..).unwrap_or_default();
    }
    out.extend_from_slice(quoted);
}

/// The start of a cell or line in quotes, safe to show on a terminal.
pub(super) fn shown(text: &[u8]) -> String {
    const LONGEST: usize = 40;
    let more = if text.len() > LONGEST { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(LONGEST)]))
}
