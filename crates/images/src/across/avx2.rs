//! The same sums for RGB with AVX2: two sources of two pixels in each product.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice};

use super::{Across, WEIGHT_BITS};

/// The pixels that are made together. A vector has one from each half of them.
const GROUP: usize = 8;
const HALF: usize = GROUP / 2;
/// The bytes of two pixels, and of the load that brings them.
const PAIR: usize = 6;
const LOAD: usize = 16;

/// Two pixels as words of 16 bits: both reds, both greens, both blues.
const BY_CHANNEL: [i8; 16] = [0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1];
/// Four pixels without their fourth bytes.
const PACKED: [i8; 16] = [0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1];

#[target_feature(enable = "avx2")]
pub(super) fn apply(across: &Across, rows: &[u8], out: &mut [u8]) {
    match across.sources().div_ceil(2) {
        1 => apply_with::<1>(across, rows, out),
        2 => apply_with::<2>(across, rows, out),
        3 => apply_with::<3>(across, rows, out),
        _ => apply_with::<0>(across, rows, out),
    }
}

/// `PAIRS` is the pairs of sources of a pixel, which unrolls the inner loop, or 0 for any number.
#[target_feature(enable = "avx2")]
fn apply_with<const PAIRS: usize>(across: &Across, rows: &[u8], out: &mut [u8]) {
    let pairs = if PAIRS == 0 { across.sources().div_ceil(2) } else { PAIRS };
    let (starts, weights) = arrange(across, pairs);
    let (size, reach) = (3 * across.columns.len(), PAIR * (pairs - 1) + LOAD);
    let (mut line, mut made) = (vec![0u8; size + reach], vec![[0; 3 * GROUP]; starts.len()]);
    for (row, out) in rows.chunks_exact(size).zip(out.chunks_exact_mut(3 * across.starts.len())) {
        line[..size].copy_from_slice(row);
        let groups = starts.iter().zip(weights.chunks_exact(HALF * pairs));
        for (made, (starts, weights)) in made.iter_mut().zip(groups) {
            let mut sums = [_mm256_set1_epi32(1 << (WEIGHT_BITS - 1)); HALF];
            for (at, sum) in sums.iter_mut().enumerate() {
                let (low, high) = (starts[at], starts[HALF + at]);
                let (low, high) = (&line[low..low + reach], &line[high..high + reach]);
                for pair in 0..pairs {
                    let both = _mm256_set_m128i(load(high, pair), load(low, pair));
                    let words = _mm256_shuffle_epi8(both, cast([BY_CHANNEL; 2]));
                    let products = _mm256_madd_epi16(words, weights[at * pairs + pair]);
                    *sum = _mm256_add_epi32(*sum, products);
                }
                *sum = _mm256_srli_epi32::<{ WEIGHT_BITS as i32 }>(*sum);
            }
            *made = to_bytes(sums);
        }
        out.copy_from_slice(&made.as_flattened()[..out.len()]);
    }
}

#[inline(always)]
fn load(sources: &[u8], pair: usize) -> __m128i {
    bytemuck::pod_read_unaligned(&sources[PAIR * pair..][..LOAD])
}

/// The first byte of each pixel's sources, and the weights as the products take them. Pixels and
/// sources that only fill a vector weigh nothing.
fn arrange(across: &Across, pairs: usize) -> (Vec<[usize; GROUP]>, Vec<__m256i>) {
    let groups = across.starts.len().div_ceil(GROUP);
    let mut starts = vec![[0; GROUP]; groups];
    let mut vectors = vec![[[[0i16; 2]; 4]; 2]; groups * HALF * pairs];
    let pixels = across.starts.iter().zip(across.weights.chunks_exact(across.sources()));
    for (pixel, (start, weights)) in pixels.enumerate() {
        let (group, at) = (pixel / GROUP, pixel % GROUP);
        starts[group][at] = 3 * start;
        for (vector, two) in
            vectors[(group * HALF + at % HALF) * pairs..].iter_mut().zip(weights.chunks(2))
        {
            vector[at / HALF] = [[two[0] as i16, two.get(1).map_or(0, |&it| it as i16)]; 4];
        }
    }
    (starts, vectors.into_iter().map(cast).collect())
}

#[inline]
#[target_feature(enable = "avx2")]
fn to_bytes([first, second, third, fourth]: [__m256i; HALF]) -> [u8; 3 * GROUP] {
    let bytes =
        _mm256_packus_epi16(_mm256_packus_epi32(first, second), _mm256_packus_epi32(third, fourth));
    let halves = _mm256_shuffle_epi8(bytes, cast([PACKED; 2]));
    let joined = _mm256_permutevar8x32_epi32(halves, cast([0, 1, 2, 4, 5, 6, 3, 7]));
    cast_slice(&[joined]).as_chunks().0[0]
}
