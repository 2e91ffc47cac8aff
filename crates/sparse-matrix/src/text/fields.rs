//! Fields and numbers as people and spreadsheets spell them. Clean lines never come here.

use feedline_io::text::parse_f64;

use crate::{Error, ErrorKind, Result, malformed};

pub(super) fn is_blank(letter: char) -> bool {
    letter.is_whitespace() || letter == '\u{1a}'
}

fn is_padding(letter: char) -> bool {
    is_blank(letter) || matches!(letter, '"' | '\'')
}

/// The fields of a line that should have `expected` of them. A comment or an empty row has none.
pub(super) fn split(line: &str, expected: usize) -> Vec<&str> {
    let starts_comment = |&(at, _): &(usize, &str)| {
        let is_missing = line[at..].get(..4).is_some_and(|word| word.eq_ignore_ascii_case("#n/a"));
        !is_missing && line[..at].chars().next_back().is_none_or(is_padding)
    };
    let comment = line.match_indices(['%', '#']).find(starts_comment);
    let has_empty_cell = comment.is_none()
        && line.matches('\t').count() + 1 >= expected
        && line.split_whitespace().count() < expected
        && !line.contains(',');
    let line = line[..comment.map_or(line.len(), |(at, _)| at)]
        .trim_matches(|letter| is_blank(letter) && !(has_empty_cell && letter == '\t'));
    // A comma separates only where nothing else does, since it may be a decimal comma.
    let by_spaces = || line.split(is_blank).filter(|field| !field.is_empty());
    let has_commas = line.contains(',')
        && (by_spaces().count() < expected || by_spaces().any(|f| f.ends_with(',') || f == ","));
    let separator = [';', '|'].into_iter().find(|&separator| line.contains(separator));
    let mut fields: Vec<&str> =
        match separator.or(has_commas.then_some(',')).or(has_empty_cell.then_some('\t')) {
            Some(separator) => split_outside_quotes(line, separator),
            None => by_spaces().collect(),
        };
    fields.iter_mut().for_each(|field| *field = field.trim_matches(is_padding));
    let filled = fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
    fields.truncate(if filled == 0 { 0 } else { filled.max(expected) });
    fields
}

fn split_outside_quotes(line: &str, separator: char) -> Vec<&str> {
    let mut is_quoted = false;
    let is_border = |letter| {
        is_quoted ^= letter == '"';
        letter == separator && !is_quoted
    };
    line.split(is_border).collect()
}

/// An integer, also one written as a float, as NumPy's `savetxt` does.
pub(crate) fn whole_number(field: &str) -> Option<i64> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < EXACT;
    // `1.000` may be a thousand.
    let float = || parse_f64(field.as_bytes()).filter(|_| !is_grouped(field, '.'));
    field.parse().ok().or_else(|| float().filter(is_whole).map(|number| number as i64))
}

/// Whether a number could be one with a single separator of thousands.
fn is_grouped(field: &str, separator: char) -> bool {
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    field.trim_start_matches(['-', '+']).split_once(separator).is_some_and(|(high, low)| {
        let is_high = (1..=3).contains(&high.len()) && !high.starts_with('0');
        is_high && low.len() == 3 && are_digits(high) && are_digits(low)
    })
}

/// Whether a field is a number whose comma can only be a decimal one.
pub(super) fn shows_decimal_comma(field: &str) -> bool {
    field.contains(',') && !is_grouped(field, ',') && spelled_number(field).is_some()
}

/// A number with a decimal comma, a typeset minus or Fortran's exponent, or R's or C's infinity.
fn spelled_number(field: &str) -> Option<f64> {
    let plain = field.replace(',', ".").replace('−', "-").replace(['d', 'D'], "e");
    parse_f64(plain.replace('∞', "inf").as_bytes())
}

pub(super) fn is_missing(field: &str) -> bool {
    field.is_empty() || feedline_io::text::missing_word(field.as_bytes()).is_some()
}

pub(super) fn value(field: &str, decimal_comma: bool) -> Result<f64> {
    if is_grouped(field, ',') && !decimal_comma {
        return Err(malformed(format!("the comma in {field:?} may mark decimals or thousands"))
            .with_hint("pass `decimal_comma=true`, or save the numbers without separators"));
    }
    match spelled_number(field) {
        Some(value) if value.is_infinite() && field.contains(|c: char| c.is_ascii_digit()) => {
            Err(Error::new(ErrorKind::Value, format!("{} is too large for a double", quote(field))))
        }
        Some(value) => Ok(value),
        None => Err(malformed(format!("expected a number, found {}", quote(field)))),
    }
}

/// The start of some text from a file, safe to print.
pub(super) fn quote(text: &str) -> String {
    const MOST_SHOWN: usize = 60;
    match text.char_indices().nth(MOST_SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
