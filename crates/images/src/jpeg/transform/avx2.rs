//! The same transform with AVX2, whose products of 16-bit pairs compilers do not find.

use std::arch::x86_64::*;
use std::array::from_fn;

use bytemuck::cast;

use super::{Block, FIRST_SHIFT, SECOND_SHIFT, ZIGZAG};

/// The rows and columns that are multiplied together, two by two.
const ORDER: [usize; 8] = [0, 4, 2, 6, 1, 3, 5, 7];

/// For each pair of rows and each eight coefficients of the file: the shuffle of bytes that brings
/// them to their places, where the two rows are interleaved.
const SHUFFLES: [[[i8; 32]; 8]; 4] = {
    let (mut shuffles, mut byte) = ([[[-1; 32]; 8]; 4], 0);
    while byte < 128 {
        let (pair, word) = (byte / 32, byte % 32 / 2);
        let source = ZIGZAG[ORDER[2 * pair + word % 2]][ORDER[word / 2]];
        shuffles[pair][source / 8][byte % 32] = (source % 8 * 2 + byte % 2) as i8;
        byte += 1;
    }
    shuffles
};

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn to_samples(block: &Block, quantisers: &[u16; 64]) -> [[u8; 8]; 8] {
    let products: Block = from_fn(|at| block[at].wrapping_mul(quantisers[at] as i16));
    let mut pairs = [_mm256_setzero_si256(); 4];
    for (at, eight) in cast::<_, [__m128i; 8]>(products).into_iter().enumerate() {
        for (pair, shuffles) in pairs.iter_mut().zip(&SHUFFLES) {
            let own = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(eight), cast(shuffles[at]));
            *pair = _mm256_or_si256(*pair, own);
        }
    }
    let [first, second, third, fourth] = pass::<{ FIRST_SHIFT as i32 }>(pairs);

    // From a row in each half of these to a pair of columns in each vector.
    let split = |upper, lower| {
        let (upper, lower) = (_mm256_castsi256_ps(upper), _mm256_castsi256_ps(lower));
        let even = _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(upper, lower));
        (even, _mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(upper, lower)))
    };
    let (top, bottom) = (split(first, second), split(third, fourth));
    let pairs = [
        _mm256_permute2x128_si256::<0x20>(top.0, bottom.0),
        _mm256_permute2x128_si256::<0x20>(top.1, bottom.1),
        _mm256_permute2x128_si256::<0x31>(top.0, bottom.0),
        _mm256_permute2x128_si256::<0x31>(top.1, bottom.1),
    ];
    let [first, second, third, fourth] = pass::<{ SECOND_SHIFT as i32 }>(pairs);

    // From columns of words to rows of bytes.
    let by_rows = cast([[0u8, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]; 2]);
    let bytes = |left, right| {
        let unsigned = _mm256_xor_si256(_mm256_packs_epi16(left, right), _mm256_set1_epi8(-128));
        _mm256_shuffle_epi8(unsigned, by_rows)
    };
    let (left, right) = (bytes(first, second), bytes(third, fourth));
    let [r0, r1, r4, r5]: [[u8; 8]; 4] = cast(_mm256_unpacklo_epi32(left, right));
    let [r2, r3, r6, r7]: [[u8; 8]; 4] = cast(_mm256_unpackhi_epi32(left, right));
    [r0, r1, r2, r3, r4, r5, r6, r7]
}

/// Eight transforms side by side, with the portable one's factors multiplied out. Each vector of
/// the result has two of their outputs, packed to 16 bits.
#[inline]
#[target_feature(enable = "avx2")]
fn pass<const SHIFT: i32>([c04, c26, c13, c57]: [__m256i; 4]) -> [__m256i; 4] {
    let times = |pairs, factors: [i16; 2]| _mm256_madd_epi16(pairs, cast([factors; 8]));
    let add = |left, right| _mm256_add_epi32(left, right);
    let subtract = |left, right| _mm256_sub_epi32(left, right);
    let half = _mm256_set1_epi32(1 << (SHIFT - 1));
    let sum = add(times(c04, [8192, 8192]), half);
    let difference = add(times(c04, [8192, -8192]), half);
    let (outer, inner) = (times(c26, [10703, 4433]), times(c26, [4433, -10704]));
    let mirrored = |even, of_1_3, of_5_7| {
        let odd = add(times(c13, of_1_3), times(c57, of_5_7));
        let shifted = |sum| _mm256_srai_epi32::<SHIFT>(sum);
        (shifted(add(even, odd)), shifted(subtract(even, odd)))
    };
    let (s0, s7) = mirrored(add(sum, outer), [11363, 9633], [6437, 2260]);
    let (s1, s6) = mirrored(add(difference, inner), [9633, -2259], [-11362, -6436]);
    let (s2, s5) = mirrored(subtract(difference, inner), [6437, -11362], [2261, 9633]);
    let (s3, s4) = mirrored(subtract(sum, outer), [2260, -6436], [9633, -11363]);
    let pack = |left, right| _mm256_packs_epi32(left, right);
    [pack(s0, s1), pack(s2, s3), pack(s4, s5), pack(s6, s7)]
}
