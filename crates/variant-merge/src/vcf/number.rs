//! Numbers as htslib prints them.

use feedline_io::text::put_i64;

use crate::short::put_word;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const POWERS: [f64; 9] = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10_000.0, 100_000.0];

/// Appends an integer. Most in a VCF have up to four digits, in no pattern that a branch predicts.
#[inline(always)]
pub(crate) fn put_integer(out: &mut Vec<u8>, value: i32) {
    match value {
        0..10_000 => put_digits(out, digits_of_quads(value as u64), 4),
        // The least integer is BCF's mark for a missing one.
        i32::MIN => out.push(b'.'),
        _ => put_position(out, value.into()),
    }
}

/// Appends an integer of any size.
pub(crate) fn put_position(out: &mut Vec<u8>, value: i64) {
    const EIGHT_DIGITS: u64 = 100_000_000;
    let digits = |value: u64| digits_of_quads((value / 10_000) | (value % 10_000) << 32);
    match value as u64 {
        value @ ..EIGHT_DIGITS => put_digits(out, digits(value), 8),
        value @ ..1_000_000_000 => {
            out.push(b'0' + (value / EIGHT_DIGITS) as u8);
            put_word(out, digits(value % EIGHT_DIGITS) | ZEROS, 8);
        }
        _ => put_i64(out, value),
    }
}

/// From a number under 10,000 in each half of a word to a digit in each byte, the highest first.
#[inline(always)]
fn digits_of_quads(quads: u64) -> u64 {
    let hundreds = ((quads * 5243) >> 19) & 0x7f_0000_007f;
    let pairs = hundreds | (quads - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

/// Appends `count` digits without their leading zeros.
#[inline(always)]
fn put_digits(out: &mut Vec<u8>, digits: u64, count: u32) {
    let zeros = (digits | 1 << (8 * count - 8)).trailing_zeros() / 8;
    put_word(out, (digits | ZEROS) >> (8 * zeros), (count - zeros) as usize);
}

/// Appends the nearest `f32` in six digits: C's `%g`, except that ties round up where it has no
/// exponent.
#[inline]
pub(crate) fn put_float(out: &mut Vec<u8>, value: f64) {
    if value.is_sign_negative() {
        out.push(b'-');
    }
    match f64::from(value.abs() as f32) {
        0.0 => out.push(b'0'),
        value @ 0.0001..=999_999.0 => put_fixed(out, value),
        f64::INFINITY => out.extend_from_slice(b"inf"),
        value if value.is_nan() => out.extend_from_slice(b"nan"),
        value => put_general(out, value),
    }
}

/// Appends a QUAL, which DeepVariant rounds to one decimal.
#[inline]
pub(super) fn put_quality(out: &mut Vec<u8>, quality: f64, is_rounded: bool) {
    match quality {
        0.0 if is_rounded => out.push(b'0'),
        _ if is_rounded => put_float(out, (quality * 10.0 + 0.5).floor() / 10.0),
        _ => put_float(out, quality),
    }
}

fn put_fixed(out: &mut Vec<u8>, value: f64) {
    const ONE: u64 = 10_000_000_000;
    let reached = POWERS.iter().filter(|&&power| value >= power).count() as u32;
    let scaled = (value * ONE as f64) as u64 + 5 * 10u64.pow(reached);
    let scaled = scaled - scaled % 10u64.pow(scaled.ilog10() - 5);
    put_integer(out, (scaled / ONE) as i32);
    let mut fraction = scaled % ONE;
    out.extend((fraction > 0).then_some(b'.'));
    while fraction > 0 {
        out.push(b'0' + (fraction * 10 / ONE) as u8);
        fraction = fraction * 10 % ONE;
    }
}

#[cold]
fn put_general(out: &mut Vec<u8>, value: f64) {
    let text = format!("{value:.5e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let digits = digits.trim_end_matches('0').trim_end_matches('.');
    // Only the two ends of the plain range can be reached from outside it, by rounding.
    match exponent.parse::<i32>().unwrap_or_default() {
        -4 => out.extend_from_slice(b"0.0001"),
        5 => out.extend_from_slice(b"999999"),
        exponent => out.extend_from_slice(format!("{digits}e{exponent:+03}").as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn integers_are_printed_as_usual() {
        let borders = (1..10).flat_map(|power| [-1, 0, 1].map(|step| 10i32.pow(power) + step));
        let large = borders.chain((0..i32::MAX).step_by(99_991));
        for value in (-10..11_000).chain(large).chain([i32::MAX]) {
            let mut text = b"x".to_vec();
            super::put_integer(&mut text, value);
            assert_eq!(text, format!("x{value}").as_bytes());
        }
    }
}
