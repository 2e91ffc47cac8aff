//! Plainly written numbers, read eight digits at a time with no branch on their length.
//!
//! These give `None` for anything unusual, and [`cell`](super::cell) has the last word.

use std::ops::Range;

use feedline_io::text::parse_f64;

/// The bytes that are looked at from the start of a cell.
const WINDOW: usize = 40;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const POWERS: [u32; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Every whole number below this is a `f64`.
pub(super) const EXACT: u64 = 1 << 53;

/// A whole number of up to 15 digits with no leading zero.
#[inline(always)]
pub(super) fn integer(text: &[u8], cell: Range<usize>) -> Option<i64> {
    let (window, sign, length) = unsigned(text, cell)?;
    let first = word(window, sign);
    let size = match length {
        1..=8 => value(first, length)?,
        9..=15 => {
            let rest = length - 8;
            value(first, 8)? * u64::from(POWERS[rest]) + value(word(window, sign + 8), rest)?
        }
        _ => return None,
    } as i64;
    let is_padded = (first as u8 == 0) & (length > 1);
    (!is_padded).then_some(if sign == 1 { -size } else { size })
}

/// A number of a size below [`EXACT`], with `point` before any fraction.
#[inline(always)]
pub(super) fn float(text: &[u8], cell: Range<usize>, point: u8) -> Option<f64> {
    decimal(text, cell.clone(), point).or_else(|| any_float(&text[cell], point))
}

#[inline(never)]
fn any_float(cell: &[u8], point: u8) -> Option<f64> {
    let number = if point == b'.' {
        parse_f64(cell)
    } else {
        let mut copy = [0; 32];
        let copy = copy.get_mut(..cell.len()).filter(|_| !cell.contains(&b'.'))?;
        for (copied, &byte) in copy.iter_mut().zip(cell) {
            *copied = if byte == point { b'.' } else { byte };
        }
        parse_f64(copy)
    };
    number.filter(|number| number.abs() < EXACT as f64)
}

/// Up to seven digits, and after the point as many as a `u64` has room for.
#[inline(always)]
fn decimal(text: &[u8], cell: Range<usize>, point: u8) -> Option<f64> {
    let (window, sign, length) = unsigned(text, cell)?;
    let first = word(window, sign);
    let whole = (non_digits(first).trailing_zeros() as usize / 8).min(length);
    if !(1..8).contains(&whole) || (window[sign + whole] != point) & (whole < length) {
        return None;
    }
    let (at, fraction) = (sign + whole + 1, length.saturating_sub(whole + 1));
    let append = |digits: u64, skipped: usize| {
        let count = fraction.saturating_sub(skipped).min(8);
        digits
            .checked_mul(POWERS[count].into())?
            .checked_add(value(word(window, at + skipped), count)?)
    };
    let digits = append(value(first, whole)?, 0)?;
    let size = match fraction {
        // Both sides are exact, so the quotient is rightly rounded.
        0..=8 => digits as i64 as f64 / f64::from(POWERS[fraction]),
        9..=24 => divide(append(append(digits, 8)?, 16)?, fraction),
        _ => return None,
    };
    Some(f64::from_bits(size.to_bits() | (sign as u64) << 63))
}

/// `digits / 10^places`, rightly rounded: an integer division by `5^places` gives at least 62 bits
/// of the quotient, and one more bit says whether any were cut off.
#[inline]
fn divide(digits: u64, places: usize) -> f64 {
    const FIVES: [u64; 25] = {
        let (mut fives, mut at) = ([1; 25], 1);
        while at < fives.len() {
            fives[at] = fives[at - 1] * 5;
            at += 1;
        }
        fives
    };
    let (up, down) = ((digits | 1).leading_zeros() + 62, FIVES[places].leading_zeros());
    let (dividend, divisor) = (u128::from(digits) << up, u128::from(FIVES[places] << down));
    let quotient = (dividend / divisor) as i64;
    let is_inexact = quotient as u64 as u128 * divisor != dividend;
    let scale = f64::from_bits((1023 + u64::from(down) - u64::from(up) - places as u64) << 52);
    (quotient | i64::from(is_inexact)) as f64 * scale
}

/// The bytes from the cell on, the length of its minus sign, and its length without that.
#[inline(always)]
fn unsigned(text: &[u8], cell: Range<usize>) -> Option<(&[u8; WINDOW], usize, usize)> {
    let window: &[u8; WINDOW] = text.get(cell.start..)?.first_chunk()?;
    let sign = usize::from(window[0] == b'-');
    Some((window, sign, cell.end.checked_sub(cell.start + sign)?))
}

/// Eight bytes, in which a digit has become its value.
#[inline(always)]
fn word(window: &[u8; WINDOW], at: usize) -> u64 {
    window[at..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes)) ^ ZEROS
}

/// A bit in the first byte that is no digit, and perhaps in later ones.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080
}

/// The number in the first `count` bytes of a word, if they are all digits.
#[inline(always)]
fn value(word: u64, count: usize) -> Option<u64> {
    let digits = word.unbounded_shl(64 - 8 * count as u32);
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (non_digits(digits) == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}
