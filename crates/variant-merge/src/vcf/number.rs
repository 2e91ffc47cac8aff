//! Numbers as htslib prints them.

use feedline_io::text::put_i64;

const POWERS: [f64; 9] = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0, 10_000.0, 100_000.0];

/// Appends an integer. Most in a VCF have up to four digits, in no pattern that a branch predicts.
#[inline]
pub(super) fn put_integer(out: &mut Vec<u8>, value: i32) {
    let Ok(value @ ..10_000) = u32::try_from(value) else {
        // The least integer is BCF's mark for a missing one.
        return if value == i32::MIN { out.push(b'.') } else { put_i64(out, value.into()) };
    };
    let digits = (value / 1000) | (value / 100 % 10) << 8 | (value / 10 % 10) << 16;
    let digits = digits | (value % 10) << 24;
    let zeros = (digits | 1 << 24).trailing_zeros() / 8;
    out.extend_from_slice(&((digits | 0x3030_3030) >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros as usize);
}

/// Appends the nearest `f32` in six digits: C's `%g`, except that ties round up where it has no
/// exponent.
#[inline]
pub(super) fn put_float(out: &mut Vec<u8>, value: f64) {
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
        for value in (-10..11_000).chain([i32::MAX]) {
            let mut text = b"x".to_vec();
            super::put_integer(&mut text, value);
            assert_eq!(text, format!("x{value}").as_bytes());
        }
    }
}
