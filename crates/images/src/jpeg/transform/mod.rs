//! The inverse cosine transform of Loeffler, Ligtenberg and Moschytz, rounded as libjpeg rounds it.

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::array::from_fn;
use std::num::Wrapping;

/// Coefficients in the order of the file.
pub(super) type Block = [i16; 64];

/// Damaged coefficients may overflow.
type Number = Wrapping<i32>;

const FRACTION_BITS: usize = 13;
/// The fraction that the first pass hands to the second.
const KEPT_BITS: usize = 2;
const FIRST_SHIFT: usize = FRACTION_BITS - KEPT_BITS;
const SECOND_SHIFT: usize = FRACTION_BITS + KEPT_BITS + 3;

/// Where the file has the coefficient of each row and column.
const ZIGZAG: [[usize; 8]; 8] = [
    [0, 1, 5, 6, 14, 15, 27, 28],
    [2, 4, 7, 13, 16, 26, 29, 42],
    [3, 8, 12, 17, 25, 30, 41, 43],
    [9, 11, 18, 24, 31, 40, 44, 53],
    [10, 19, 23, 32, 39, 45, 52, 54],
    [20, 22, 33, 38, 46, 51, 55, 60],
    [21, 34, 37, 47, 50, 56, 59, 61],
    [35, 36, 48, 49, 57, 58, 62, 63],
];

/// The rows of samples that a block stands for.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn to_samples(block: &Block, quantisers: &[u16; 64]) -> [[u8; 8]; 8] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the only requirement is the feature that was just detected.
        return unsafe { avx2::to_samples(block, quantisers) };
    }
    portable(block, quantisers)
}

/// Damaged coefficients are held to 16 bits where the vector instructions hold them so.
#[cfg_attr(target_arch = "x86_64", inline(never))]
fn portable(block: &Block, quantisers: &[u16; 64]) -> [[u8; 8]; 8] {
    let coefficient = |at: usize| block[at].wrapping_mul(quantisers[at] as i16);
    let columns: [_; 8] = from_fn(|column| {
        let numbers = from_fn(|row| Wrapping(coefficient(ZIGZAG[row][column]).into()));
        transform(numbers, FIRST_SHIFT).map(|it| it.0.clamp(i16::MIN.into(), i16::MAX.into()))
    });
    from_fn(|row| {
        let numbers = from_fn(|column| Wrapping(columns[column][row]));
        transform(numbers, SECOND_SHIFT).map(|it| (it.0 + 128).clamp(0, 255) as u8)
    })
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
    from_fn(|at| sample(at) >> shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_instructions_agree_with_their_portable_twin() {
        let mut random = 1u64;
        let mut next = |bits: u32| {
            random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (random as i64 >> (64 - bits)) as i16
        };
        for bits in (1..=16).cycle().take(1600) {
            let (block, quantisers) = (from_fn(|_| next(bits)), from_fn(|_| next(4) as u16));
            assert_eq!(to_samples(&block, &quantisers), portable(&block, &quantisers));
        }
    }
}
