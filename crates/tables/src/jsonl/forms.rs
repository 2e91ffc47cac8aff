//! The ways of writing what JSON has no form for: vectors, bytes, NaN and missing values.
//! Also the words for a value that fits none.

use feedline_columns::Field;
use feedline_io::{Error, ErrorKind};

use super::cursor::{JsonCursor, Scalar};

/// The column of a line that is a list instead of an object.
pub(super) const LIST_COLUMN: &[u8] = b"features";

/// A line without the marks that DOS and RFC 7464 leave, unless it is blank.
#[inline]
pub(super) fn row_text(mut line: &[u8]) -> Option<&[u8]> {
    while let [0x1a | 0x1e | b' ' | b'\t' | b'\r', rest @ ..] = line {
        line = rest;
    }
    let line = line.strip_suffix(b"\x1a").unwrap_or(line);
    (!line.is_empty()).then_some(line)
}

/// The float that protobuf's JSON mapping writes as this string.
pub(super) fn non_finite(string: &[u8]) -> Option<f64> {
    match string {
        b"NaN" => Some(f64::NAN),
        b"Infinity" => Some(f64::INFINITY),
        b"-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Whether a string among numbers stands for a missing one.
pub(super) fn is_usual_missing(string: &[u8]) -> bool {
    string.is_empty() || feedline_io::text::missing_word(string).is_some()
}

/// The nearest `f64` to an integer, and whether it is that integer.
#[inline]
pub(super) fn integer_as_float(integer: i64) -> (f64, bool) {
    let is_exact = integer.unsigned_abs() <= 1 << 53 || integer as f64 as i128 == integer.into();
    (integer as f64, is_exact)
}

/// The same for the digits of an integer of any size.
pub(super) fn digits_as_float(digits: &str) -> (f64, bool) {
    let float = digits.parse().unwrap_or(f64::INFINITY);
    (float, format!("{float:.0}") == digits)
}

/// Passes `null`, or a scalar whose text is among `missing`, if that is next.
#[inline]
pub(super) fn take_null(
    cursor: &mut JsonCursor,
    missing: &[String],
    scratch: &mut Vec<u8>,
) -> bool {
    match cursor.peek() {
        b'n' => cursor.take_word(b"null"),
        _ if missing.is_empty() => false,
        _ => take_spelling(cursor, scratch, |text| missing.iter().any(|m| m.as_bytes() == text)),
    }
}

/// Passes the scalar that is next if its text, without any quotes, is wanted.
pub(super) fn take_spelling(
    cursor: &mut JsonCursor,
    scratch: &mut Vec<u8>,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> bool {
    let mut ahead = *cursor;
    let is_next = match ahead.peek() {
        b'[' | b'{' => false,
        b'"' => matches!(ahead.scalar(scratch), Ok(Scalar::String(text)) if is_wanted(text)),
        _ => ahead.skip(scratch).is_ok_and(is_wanted),
    };
    if is_next {
        *cursor = ahead;
    }
    is_next
}

/// Passes `{"base64": "..."}` if that is next, and gives the place of its string.
pub(super) fn take_bytes<'a>(
    cursor: &mut JsonCursor<'a>,
    scratch: &mut Vec<u8>,
) -> Option<JsonCursor<'a>> {
    let mut ahead = *cursor;
    let has_key = ahead.take(b'{') && ahead.take_word(b"\"base64\"") && ahead.take(b':');
    let string = ahead;
    let is_next =
        has_key && ahead.peek() == b'"' && ahead.skip(scratch).is_ok() && ahead.take(b'}');
    is_next.then(|| {
        *cursor = ahead;
        string
    })
}

/// A vector written as an object: `size` or `shape` with `indices` and `values`, or either kind of
/// Spark's, which have a `type` too.
pub(super) struct Vector<'a> {
    /// Where the indices are, unless it is dense.
    pub(super) indices: Option<JsonCursor<'a>>,
    pub(super) values: JsonCursor<'a>,
}

impl<'a> Vector<'a> {
    /// Passes a vector if one is next, and puts a sparse one's shape in `shape`. Its lists are not
    /// yet checked.
    pub(super) fn take(
        cursor: &mut JsonCursor<'a>,
        shape: &mut Vec<usize>,
        scratch: &mut Vec<u8>,
    ) -> Option<Self> {
        let mut ahead = *cursor;
        let (mut kind, mut has_shape, mut indices, mut values) = (None, false, None, None);
        shape.clear();
        ahead.take(b'{').then_some(())?;
        loop {
            let mut is = |key: &str| ahead.take_word(key.as_bytes());
            let key = ["\"size\"", "\"indices\"", "\"values\"", "\"shape\"", "\"type\""]
                .into_iter()
                .find(|key| is(key))?;
            ahead.take(b':').then_some(())?;
            match key.trim_matches('"') {
                "size" | "indices" if ahead.take_word(b"null") => {}
                "type" if kind.is_none() => kind = Some(size(&mut ahead, scratch)?),
                "size" if !has_shape => {
                    shape.push(size(&mut ahead, scratch)?);
                    has_shape = true;
                }
                "shape" if !has_shape => {
                    let sizes = ahead.items(|item| {
                        shape.push(size(item, scratch).ok_or_else(|| item.unexpected("a size"))?);
                        Ok(())
                    });
                    has_shape = sizes.ok().map(|_| true)?;
                }
                "indices" if indices.replace(ahead).is_none() => ahead.pass_flat_list(scratch)?,
                "values" if values.replace(ahead).is_none() => ahead.pass_flat_list(scratch)?,
                _ => return None,
            }
            if !ahead.take(b',') {
                break;
            }
        }
        let is_vector = matches!(
            (kind, has_shape, indices),
            (None | Some(0), true, Some(_)) | (Some(1), false, None)
        );
        let values = values.filter(|_| is_vector && ahead.take(b'}'))?;
        *cursor = ahead;
        Some(Self { indices, values })
    }
}

fn size(cursor: &mut JsonCursor, scratch: &mut Vec<u8>) -> Option<usize> {
    let Ok(Scalar::Integer(size)) = cursor.scalar(scratch) else { return None };
    size.try_into().ok()
}

/// The error for a value that the schema from the start of the input has no place for.
#[cold]
pub(super) fn schema_changed(message: String) -> Error {
    Error::new(ErrorKind::SchemaChanged, message)
        .with_hint("find the schema from all of the input, with `inference=all`")
}

#[cold]
pub(super) fn misfit(field: &Field, found: &str) -> Error {
    schema_changed(format!("expected {}, found {found}", field.describe()))
}

/// The start of a value's text, for a message.
pub(super) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let start =
        String::from_utf8_lossy(&text[..text.len().min(SHOWN)]).replace(char::is_control, " ");
    format!("`{start}{}`", if text.len() > SHOWN { "..." } else { "" })
}
