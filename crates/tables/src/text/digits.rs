//! Plainly written numbers, read sixteen digits at a time with no branch on their length.
//!
//! These give `None` for anything unusual, and a slower parser has the last word.

use std::ops::Range;

use feedline_io::text::parse_f64;

use super::marks::mark_block;
use super::vector;

/// Every whole number below this is a `f64`.
pub(crate) const EXACT: u64 = 1 << 53;

/// The number of up to seven digits that starts `text`, if it has more than that, and its length.
#[cfg(feature = "libsvm")]
#[inline(always)]
pub(crate) fn leading_integer(text: &[u8]) -> Option<(u64, usize)> {
    let first = u64::from_le_bytes(*text.first_chunk()?) ^ u64::from_le_bytes([b'0'; 8]);
    let length = vector::non_digits(first).trailing_zeros() as usize / 8;
    let digits = (1..8).contains(&length).then(|| first << (64 - 8 * length))?;
    Some((vector::eight_digits(digits)?, length))
}

/// A whole number of up to 15 digits with no leading zero.
#[cfg(feature = "csv")]
#[inline(always)]
pub(crate) fn integer(text: &[u8], cell: Range<usize>) -> Option<i64> {
    let (is_negative, length) =
        unsigned(text, cell.clone()).filter(|(_, n)| (1..=15).contains(n))?;
    let size = vector::number(text[..cell.end].last_chunk()?, length, 16)? as i64;
    let is_padded = (text[cell.end - length] == b'0') & (length > 1);
    (!is_padded).then_some(if is_negative { -size } else { size })
}

/// A number of a size below [`EXACT`], with `point` before any fraction.
#[cfg(feature = "libsvm")]
#[inline(always)]
pub(crate) fn float(text: &[u8], cell: Range<usize>, point: u8) -> Option<f64> {
    decimal(text, cell.clone(), point).or_else(|| any_float(&text[cell], point))
}

/// The same in any other form, more slowly.
#[inline(never)]
pub(crate) fn any_float(cell: &[u8], point: u8) -> Option<f64> {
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

/// Digits that a `u64` has room for, with at most one point among them.
#[inline(always)]
pub(crate) fn decimal(text: &[u8], cell: Range<usize>, point: u8) -> Option<f64> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let (is_negative, length) = unsigned(text, cell.clone())?;
    let window: &[u8; 33] = text[..cell.end].last_chunk()?;
    let size = if length < 16 {
        let fraction = after_point::<16>(window.last_chunk()?, point);
        let has_point = fraction < length;
        let count = Some(length - usize::from(has_point)).filter(|&count| count > 0)?;
        let digits = vector::number(window.last_chunk()?, count, fraction)?;
        // Both sides are exact, so the quotient is rightly rounded.
        digits as i64 as f64 / POWERS[if has_point { fraction } else { 0 }]
    } else {
        let fraction = after_point::<32>(window.last_chunk()?, point);
        if length > 32 || !(1..length.min(25)).contains(&fraction) {
            return None;
        }
        let count = length - 1;
        let low = vector::number(window.last_chunk()?, count, fraction)?;
        let (count, rest) = (count.saturating_sub(16), fraction.saturating_sub(16));
        let high = vector::number(window.first_chunk()?, count, rest)?;
        let digits = high.checked_mul(10u64.pow(16))?.checked_add(low)?;
        divide(digits, fraction).filter(|&size| size < EXACT as f64)?
    };
    Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
}

/// How many bytes follow the last point; all of them if there is none.
#[inline(always)]
fn after_point<const N: usize>(text: &[u8; N], point: u8) -> usize {
    N - (mark_block(text, |byte| byte == point) << 1 | 1).ilog2() as usize
}

/// `digits / 10^places`, rightly rounded, unless it is too near the middle of two floats to tell.
///
/// A product with the first 64 bits of `1 / 5^places` is short by less than 2 in its upper half.
#[inline(always)]
fn divide(digits: u64, places: usize) -> Option<f64> {
    /// Each reciprocal, and the power of 2 by which it is too large for `1 / 10^places`.
    const RECIPROCALS: [(u64, u32); 25] = {
        let (mut table, mut places) = ([(0, 0); 25], 1);
        while places < table.len() {
            let fives = 5u128.pow(places as u32);
            let shift = 64 + fives.ilog2();
            table[places] = (((1 << shift) / fives) as u64, shift + places as u32);
            places += 1;
        }
        table
    };
    let ((reciprocal, shift), up) = (RECIPROCALS[places], (digits | 1).leading_zeros());
    let product = ((u128::from(digits << up) * u128::from(reciprocal)) >> 64) as u64;
    // A float keeps 53 of its 63 or 64 bits.
    let middle = 0x200 << (product >> 63);
    let is_clear = (product & (2 * middle - 1)).wrapping_sub(middle - 1) > 2;
    let scale = f64::from_bits(u64::from(1023 + 65 - shift - up) << 52);
    is_clear.then_some((product >> 1) as i64 as f64 * scale)
}

/// Whether the cell has a minus sign, and its length without that.
#[inline(always)]
fn unsigned(text: &[u8], cell: Range<usize>) -> Option<(bool, usize)> {
    let cell = text.get(cell)?;
    let is_negative = *cell.first()? == b'-';
    Some((is_negative, cell.len() - usize::from(is_negative)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The digits of the middle of two floats, and those next to them, are the hardest to round.
    #[test]
    fn quotients_are_rightly_rounded_even_beside_a_tie() {
        let (mut random, mut answered) = (1u64, 0);
        for (places, _) in (1..=24).flat_map(|places| (0..300).map(move |case| (places, case))) {
            random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            let float = (random >> (random >> 20 & 15)) as f64 / 10f64.powi(places as i32);
            let digits_of = |float: f64| format!("{float:.places$}").replace('.', "").parse();
            let (Ok(low), Ok(high)) = (digits_of(float), digits_of(float.next_up())) else {
                continue;
            };
            let middle = u64::midpoint(low, high);
            for digits in [0, 1, low, u64::MAX].into_iter().chain(middle - 3..middle + 4) {
                let Some(found) = divide(digits, places) else { continue };
                assert_eq!(Ok(found), format!("{digits}e-{places}").parse(), "{digits} {places}");
                answered += 1;
            }
        }
        assert!(answered > 60_000, "{answered}");
    }
}
