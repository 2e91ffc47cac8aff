//! A seeded permutation that needs no table.
//!
//! Every release must give the same order for a seed, so nothing here may ever change.

use feedline_ops::random;

const ROUNDS: usize = 8;
/// From this length up, half the rounds leave no pattern that could be measured.
const LARGE: u64 = 1 << 16;
/// A Feistel network over fewer cells than this squared is visibly uneven.
const LEAST_SIDE: u64 = 16;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// Keeps the orders that one seed gives for different ends unrelated.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Epoch(u64),
    Split,
}

/// A Feistel network over a nearly square grid of at least `length` cells. A result past the end
/// is fed through again, which is rare because the grid fits closely.
#[derive(Clone, Debug)]
pub(crate) struct Permutation {
    length: u64,
    height: u64,
    width: u64,
    keys: [u64; ROUNDS],
}

impl Permutation {
    /// A permutation of `0..length`, for a length below 2^63.
    pub(crate) fn new(length: u64, seed: u64, purpose: Purpose) -> Self {
        let stream = match purpose {
            Purpose::Epoch(epoch) => epoch,
            Purpose::Split => u64::MAX,
        };
        let mut state = mix(mix(seed.wrapping_add(GOLDEN_RATIO)) ^ stream);
        let keys = std::array::from_fn(|_| {
            state = state.wrapping_add(GOLDEN_RATIO);
            mix(state)
        });
        let width = length.isqrt().max(LEAST_SIDE);
        Self { length, height: length.div_ceil(width).max(LEAST_SIDE), width, keys }
    }

    /// Replaces each position, which must be below the length, by the item there.
    pub(crate) fn apply(&self, positions: &mut [u64]) {
        // One position's rounds wait on each other, so a few go through side by side.
        let (groups, rest) = positions.as_chunks_mut::<4>();
        groups.iter_mut().for_each(|group| *group = self.scramble(*group));
        rest.iter_mut().for_each(|position| [*position] = self.scramble([*position]));
        for position in positions {
            while *position >= self.length {
                [*position] = self.scramble([*position]);
            }
        }
    }

    #[inline]
    fn scramble<const N: usize>(&self, cells: [u64; N]) -> [u64; N] {
        let mut places = cells.map(|cell| (cell / self.width, cell % self.width));
        let rounds = if self.length < LARGE { ROUNDS } else { ROUNDS / 2 };
        for &[row_key, column_key] in self.keys[..rounds].as_chunks().0 {
            for (row, column) in &mut places {
                *row = shift(*row, *column ^ row_key, self.height);
                *column = shift(*column, *row ^ column_key, self.width);
            }
        }
        places.map(|(row, column)| row * self.width + column)
    }
}

/// `value` plus a hash of `by`, modulo `size`.
#[inline]
fn shift(value: u64, by: u64, size: u64) -> u64 {
    let spread = by.wrapping_mul(MULTIPLIERS[0]);
    let hash = (spread ^ (spread >> 32)).wrapping_mul(MULTIPLIERS[1]) >> 32;
    let sum = value + ((hash * size) >> 32);
    sum.min(sum.wrapping_sub(size))
}

/// A key for these bytes.
pub(crate) fn hash(key: u64, bytes: &[u8]) -> u64 {
    bytes.chunks(8).fold(random(key, bytes.len() as u64), |key, word| {
        random(key, word.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    })
}

/// Shuffles a list that is in memory anyway.
pub(crate) fn shuffle<T>(items: &mut [T], key: u64) {
    for last in (1..items.len()).rev() {
        let other = (u128::from(random(key, last as u64)) * (last as u128 + 1)) >> 64;
        items.swap(last, other as usize);
    }
}

/// The finaliser of SplitMix64.
#[inline]
pub(crate) fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(MULTIPLIERS[0]);
    bits = (bits ^ (bits >> 27)).wrapping_mul(MULTIPLIERS[1]);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn order(length: u64, seed: u64, epoch: u64) -> Vec<u64> {
        let mut order = Vec::from_iter(0..length);
        Permutation::new(length, seed, Purpose::Epoch(epoch)).apply(&mut order);
        order
    }

    #[test]
    fn every_length_is_permuted() {
        for length in (0..300).chain([1023, 1024, 1025, LARGE + 1]) {
            let mut order = order(length, length, 0);
            order.sort_unstable();
            assert!(order.into_iter().eq(0..length), "{length}");
        }
    }

    #[test]
    fn the_orders_of_four_rows_are_equally_likely() {
        let mut seen = HashMap::<_, f64>::new();
        (0..2400).for_each(|epoch| *seen.entry(order(4, 1, epoch)).or_default() += 1.0);
        let chi_squared: f64 = seen.values().map(|count| (count - 100.0).powi(2) / 100.0).sum();
        // The 99.9th percentile with 23 degrees of freedom.
        assert!(seen.len() == 24 && chi_squared < 49.7, "{chi_squared}");
    }

    #[test]
    fn neighbours_land_independently() {
        let mut pairs = [0.0f64; 100];
        for pair in order(100_000, 5, 0).windows(2) {
            pairs[(pair[0] / 10_000 * 10 + pair[1] / 10_000) as usize] += 1.0;
        }
        let chi_squared: f64 = pairs.iter().map(|count| (count - 1e3).powi(2) / 1e3).sum();
        // The 99.9th percentile with 81 degrees of freedom.
        assert!(chi_squared < 126.1, "{chi_squared}");
    }

    #[test]
    fn gaps_between_neighbours_repeat_no_more_than_by_chance() {
        let mut seen = vec![false; LARGE as usize];
        for pair in order(LARGE, 2, 0).windows(2) {
            seen[(pair[0].wrapping_sub(pair[1]) % LARGE) as usize] = true;
        }
        // A random order has 1 - 1/e of all gaps, give or take 0.0012.
        let share = seen.iter().filter(|seen| **seen).count() as f64 / LARGE as f64;
        assert!((share - 0.6321).abs() < 0.005, "{share}");
    }

    #[test]
    fn the_largest_length_does_not_overflow() {
        let length = i64::MAX as u64;
        let mut positions = [0, 1, length / 2, length - 2, length - 1];
        Permutation::new(length, 3, Purpose::Split).apply(&mut positions);
        assert!(positions.iter().all(|&item| item > u32::MAX.into() && item < length));
    }
}
