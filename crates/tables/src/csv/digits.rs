//! Plainly written numbers, read eight digits at a time with no branch on their length.
//!
//! These give `None` for anything unusual, and [`cell`](super::cell) has the last word.

use std::ops::Range;

use feedline_io::text::parse_f64;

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
    short_float(text, cell.clone(), point).or_else(|| long_float(&text[cell], point))
}

fn long_float(cell: &[u8], point: u8) -> Option<f64> {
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

/// Up to seven digits and eight more after the point: one exact division, so rightly rounded.
#[inline(always)]
fn short_float(text: &[u8], cell: Range<usize>, point: u8) -> Option<f64> {
    let (window, sign, length) = unsigned(text, cell)?;
    let first = word(window, sign);
    let whole = (non_digits(first).trailing_zeros() as usize / 8).min(length);
    let fraction = length.saturating_sub(whole + 1);
    if !(1..8).contains(&whole) || fraction > 8 {
        return None;
    }
    if (window[sign + whole] != point) & (whole < length) {
        return None;
    }
    let digits = value(first, whole)? * u64::from(POWERS[fraction])
        + value(word(window, sign + whole + 1), fraction)?;
    let size = digits as i64 as f64 / f64::from(POWERS[fraction]);
    Some(f64::from_bits(size.to_bits() | (sign as u64) << 63))
}

/// The bytes from the cell on, the length of its minus sign, and its length without that.
#[inline(always)]
fn unsigned(text: &[u8], cell: Range<usize>) -> Option<(&[u8; 24], usize, usize)> {
    let window: &[u8; 24] = text.get(cell.start..)?.first_chunk()?;
    let sign = usize::from(window[0] == b'-');
    Some((window, sign, cell.end.checked_sub(cell.start + sign)?))
}

/// Eight bytes, in which a digit has become its value.
#[inline(always)]
fn word(window: &[u8; 24], at: usize) -> u64 {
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
