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

/// The integer that `text` is, if a double would change it.
#[cold]
pub fn changed_integer(text: &[u8]) -> Option<i128> {
    let integer: i128 = str::from_utf8(text).ok()?.parse().ok()?;
    (integer as f64 as i128 != integer).then_some(integer)
}

/// Numbers below this are printed eight digits at a time, with no branch on their length.
const SHORT: u64 = 100_000_000;

/// The eight decimal digits of a number, each as its value in a byte, the first in the lowest.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

/// Appends the first `count` of such digits.
#[inline(always)]
fn put_digits(out: &mut Vec<u8>, digits: u64, count: u32) {
    let end = out.len() + count as usize;
    out.extend_from_slice(&(digits | u64::from_le_bytes([b'0'; 8])).to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
fn put_sign(out: &mut Vec<u8>, is_negative: bool) {
    out.push(b'-');
    out.truncate(out.len() - usize::from(!is_negative));
}

/// Appends an integer.
#[inline]
pub fn put_i64(out: &mut Vec<u8>, value: i64) {
    put_sign(out, value < 0);
    put_u64(out, value.unsigned_abs());
}

/// Appends an integer.
#[inline]
pub fn put_u64(out: &mut Vec<u8>, value: u64) {
    if value >= SHORT {
        return out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }
    let digits = eight_digits(value);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    put_digits(out, digits >> (8 * zeros), 8 - zeros);
}

/// Appends the shortest text that reads back as `value`, such as `1.0` or `1e-7`.
///
/// The others are `NaN`, `Infinity` and `-Infinity`, which Java, Python and C all read.
#[inline]
pub fn put_f64(out: &mut Vec<u8>, value: f64) {
    // Most data was once typed with few digits. Up to 15 of them that read back are the shortest.
    let scaled = (value.abs() * SHORT as f64 + 0.5) as i64;
    if (10_000..10i64.pow(15)).contains(&scaled) && scaled as f64 / SHORT as f64 == value.abs() {
        put_sign(out, value < 0.0);
        put_u64(out, scaled as u64 / SHORT);
        out.push(b'.');
        let fraction = eight_digits(scaled as u64 % SHORT);
        put_digits(out, fraction, 8 - (fraction | 1).leading_zeros() / 8);
    } else if value.is_finite() {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_numbers_are_printed_as_the_libraries_print_them() {
        let mut random = 1u64;
        for case in 0..50_000 {
            random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            let near_power = 10i64.pow(case % 17) - 1 + i64::from(case % 3);
            let whole = if case < 1000 { near_power } else { random as i64 >> (random >> 20 & 63) };
            let float = whole as f64 / 10f64.powi(case as i32 % 13);
            let mut out = Vec::new();
            put_i64(&mut out, whole);
            put_f64(&mut out, float);
            assert_eq!(out, format!("{whole}{}", zmij::Buffer::new().format(float)).as_bytes());
        }
    }
}
