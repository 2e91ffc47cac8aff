//! Numbers in text.

/// The nearest `f64`, if all of `text` is a decimal number, `nan`, `inf` or `infinity`, in any
/// letter case.
#[inline]
pub fn parse_f64(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok()
}

/// The number that starts `text`, and how many bytes it takes.
#[inline]
pub fn parse_f64_prefix(text: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(text).ok()
}

/// The usual word for a missing number that `text` is, in any letter case. NaN is not among them.
pub fn missing_word(text: &[u8]) -> Option<&'static str> {
    let words = ["NA", "N/A", "null", "None", "nil", "#N/A", "<NA>", "\\N", "n.a.", "?", "-", "."];
    words.into_iter().find(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

/// Appends an integer.
#[inline]
pub fn put_i64(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends an integer.
#[inline]
pub fn put_u64(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends the shortest text that reads back as `value`, such as `1.0` or `1e-7`.
///
/// The others are `NaN`, `Infinity` and `-Infinity`, which Java, Python and C all read.
#[inline]
pub fn put_f64(out: &mut Vec<u8>, value: f64) {
    if value.is_finite() {
        out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else if value.is_nan() {
        out.extend_from_slice(b"NaN");
    } else {
        out.extend_from_slice(if value > 0.0 { b"Infinity" } else { b"-Infinity" });
    }
}

/// As [`put_f64`], with the fewer digits that an `f32` needs.
///
/// An integer below 2^63 keeps its digits: `123456792` would otherwise be `123456790`, which a
/// reader of doubles takes for another integer.
#[inline]
pub fn put_f32(out: &mut Vec<u8>, value: f32) {
    const FIRST_GAP: f32 = (1u64 << f32::MANTISSA_DIGITS) as f32;
    const LAST_COUNT: f32 = (1u64 << 63) as f32;
    if value.abs() <= FIRST_GAP || value.is_finite() && value.abs() > LAST_COUNT {
        out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else {
        put_f64(out, value.into());
    }
}
