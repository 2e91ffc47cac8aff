//! How many bytes the heaviest stretches of rows hold.

/// Stretches of up to 2^19 rows, which no slice exceeds.
const LEVELS: usize = 20;

/// For each power of two, the most bytes in so many rows that start at a multiple of it.
#[derive(Default)]
pub(super) struct Peaks {
    highest: [u64; LEVELS],
    total: u64,
}

impl Peaks {
    /// The bytes of all rows.
    pub(super) fn total(&self) -> u64 {
        self.total
    }

    /// At least half the bytes of any stretch of so many rows, and all those of a single row.
    pub(super) fn of(&self, rows: u64) -> u64 {
        let level = rows.next_power_of_two().ilog2() as usize;
        self.highest.get(level).copied().unwrap_or(self.total)
    }

    /// Adds another column, as if its peaks were in the same rows.
    pub(super) fn add(&mut self, other: &Self) {
        self.total = self.total.saturating_add(other.total);
        for (ours, theirs) in self.highest.iter_mut().zip(other.highest) {
            *ours = ours.saturating_add(theirs);
        }
    }
}

/// Finds the [`Peaks`] of one column from its rows in turn.
#[derive(Default)]
pub(super) struct Tally {
    highest: [u64; LEVELS],
    /// The total at which the open stretch of each level started.
    starts: [u128; LEVELS],
    total: u128,
    rows: u64,
}

impl Tally {
    /// Adds `rows` rows of `each` bytes.
    #[inline]
    pub(super) fn push(&mut self, mut rows: u64, each: u64) {
        while rows > 0 {
            // The longest stretch that starts here and is filled.
            let level = self.rows.trailing_zeros().min(rows.ilog2());
            for (highest, below) in self.highest.iter_mut().zip(0..=level) {
                *highest = each.saturating_mul(1 << below).max(*highest);
            }
            self.total += u128::from(each) << level;
            self.rows += 1 << level;
            rows -= 1 << level;
            self.close(level as usize + 1, self.rows.trailing_zeros() as usize + 1);
        }
    }

    /// Starts anew the stretches of levels under `end`, counting those from `first` up.
    #[inline]
    fn close(&mut self, first: usize, end: usize) {
        for level in 0..end.min(LEVELS) {
            let start = std::mem::replace(&mut self.starts[level], self.total);
            if level >= first {
                self.highest[level] = self.highest[level].max(narrowed(self.total - start));
            }
        }
    }

    pub(super) fn finish(mut self) -> Peaks {
        self.close(0, LEVELS);
        Peaks { highest: self.highest, total: narrowed(self.total) }
    }
}

fn narrowed(bytes: u128) -> u64 {
    bytes.try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    #[test]
    fn peaks_are_those_of_the_rows_one_by_one() {
        let runs = (1..300u64).map(|run| (run * run % 71, run * 7919 % 1000));
        let (mut tally, mut rows) = (super::Tally::default(), Vec::new());
        for (count, each) in runs {
            tally.push(count, each);
            rows.extend((0..count).map(|_| each));
        }
        let peaks = tally.finish();
        for size in (0..22).map(|level| 1 << level) {
            let highest = rows.chunks(size).map(|stretch| stretch.iter().sum()).max();
            assert_eq!(Some(peaks.of(size as u64)), highest, "{size}");
        }
    }
}
