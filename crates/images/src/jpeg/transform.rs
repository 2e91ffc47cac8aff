//! The inverse cosine transform of Loeffler, Ligtenberg and Moschytz, rounded as libjpeg rounds it.

use std::num::Wrapping;

use super::plane::Block;

/// Damaged coefficients may overflow.
type Number = Wrapping<i32>;
type Square = [[Number; 8]; 8];

const FRACTION_BITS: usize = 13;
/// The fraction that the first pass hands to the second.
const KEPT_BITS: usize = 2;

#[inline(always)]
pub(super) fn to_samples(block: &Block, quantisers: &[u16; 64]) -> [[u8; 8]; 8] {
    let mut square = Square::default();
    for (at, number) in square.as_flattened_mut().iter_mut().enumerate() {
        *number = Wrapping(i32::from(block[at]) * i32::from(quantisers[at]));
    }
    let square = pass(&square, FRACTION_BITS - KEPT_BITS);
    let square = pass(&square, FRACTION_BITS + KEPT_BITS + 3);
    let mut samples = [[0; 8]; 8];
    for (sample, number) in samples.as_flattened_mut().iter_mut().zip(square.as_flattened()) {
        *sample = (number.0 + 128).clamp(0, 255) as u8;
    }
    samples
}

/// Transforms each column into a row.
#[inline(always)]
fn pass(square: &Square, shift: usize) -> Square {
    let mut out = Square::default();
    for (column, out) in out.iter_mut().enumerate() {
        *out = transform(std::array::from_fn(|row| square[row][column]), shift);
    }
    out
}

/// The factors are sums of cosines of sixteenths of a half turn, times the root of 2.
#[inline(always)]
fn transform([c0, c1, c2, c3, c4, c5, c6, c7]: [Number; 8], shift: usize) -> [Number; 8] {
    let times = |number: Number, factor: i32| number * Wrapping(factor);
    let half = Wrapping(1 << (shift - 1));
    let (sum, difference) =
        (((c0 + c4) << FRACTION_BITS) + half, ((c0 - c4) << FRACTION_BITS) + half);
    let turned = times(c2 + c6, 4433);
    let (outer, inner) = (turned + times(c2, 6270), turned - times(c6, 15137));
    let even = [sum + outer, difference + inner, difference - inner, sum - outer];

    let all = times(c1 + c3 + c5 + c7, 9633);
    let (of_3_7, of_1_5) = (all - times(c3 + c7, 16069), all - times(c1 + c5, 3196));
    let (of_1_7, of_3_5) = (times(c1 + c7, 7373), times(c3 + c5, 20995));
    let odd = [
        times(c1, 12299) - of_1_7 + of_1_5,
        times(c3, 25172) - of_3_5 + of_3_7,
        times(c5, 16819) - of_3_5 + of_1_5,
        times(c7, 2446) - of_1_7 + of_3_7,
    ];
    let sample = |at: usize| if at < 4 { even[at] + odd[at] } else { even[7 - at] - odd[7 - at] };
    std::array::from_fn(|at| sample(at) >> shift)
}
