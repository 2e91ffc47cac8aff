//! Which lane each row of an epoch comes from.
//!
//! The lanes are halved again and again, and halves take turns. When one runs out, its turns go to
//! the other. So a rank, which reads neighbouring lanes, stays with those for as long as it can.

use std::ops::Range;

/// The rows of a lane that has no end, or none that is known yet.
pub(super) const UNBOUNDED: u64 = 1 << 62;

/// The rows in the lanes before each, and in all.
pub(super) struct Turns(Vec<u128>);

impl Turns {
    pub(super) fn new(totals: &[Option<u64>]) -> Self {
        let mut before = vec![0];
        for (lane, total) in totals.iter().enumerate() {
            before.push(before[lane] + u128::from(total.unwrap_or(UNBOUNDED)));
        }
        Self(before)
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows_in(0..self.0.len() - 1)
    }

    fn rows_in(&self, lanes: Range<usize>) -> u64 {
        (self.0[lanes.end] - self.0[lanes.start]).min(UNBOUNDED.into()) as u64
    }

    /// How many of the first `rows` rows each lane gives.
    pub(super) fn taken(&self, rows: u64) -> Vec<u64> {
        let mut taken = vec![0; self.0.len() - 1];
        self.divide(0..taken.len(), rows.min(self.rows()), &mut taken);
        taken
    }

    fn divide(&self, lanes: Range<usize>, rows: u64, taken: &mut [u64]) {
        if lanes.len() == 1 {
            taken[lanes.start] = rows;
            return;
        }
        let middle = lanes.start + lanes.len().div_ceil(2);
        let (left, right) = (lanes.start..middle, middle..lanes.end);
        let fair = (u128::from(rows) * left.len() as u128).div_ceil(lanes.len() as u128) as u64;
        let least = rows.saturating_sub(self.rows_in(right.clone()));
        let from_left = fair.max(least).min(self.rows_in(left.clone()));
        self.divide(left, from_left, taken);
        self.divide(right, rows - from_left, taken);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_further_row_comes_from_one_lane_that_still_has_rows() {
        for totals in [&[3, 0, 9][..], &[5; 8], &[1, 7, 2, 0, 0, 11], &[4]] {
            let turns = Turns::new(&Vec::from_iter(totals.iter().copied().map(Some)));
            for rows in 0..turns.rows() {
                let (before, after) = (turns.taken(rows), turns.taken(rows + 1));
                assert!(before.iter().zip(&after).all(|(before, after)| before <= after));
                assert_eq!(after.iter().sum::<u64>(), rows + 1);
            }
            assert_eq!(turns.taken(turns.rows()), totals);
        }
    }
}
