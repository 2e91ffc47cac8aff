//! Which of several sources gives each row of a mix.
//!
//! The order of mixed streams follows from this, so it must stay as it is.

use feedline_io::{Error, ErrorKind, Result};

/// What whole weights add up to, about.
const WHOLE: f64 = (1u64 << 32) as f64;

/// A sequence of sources, in which each has its share of every stretch, to within a row or two.
///
/// The sources are halved again and again, and each row goes to one half or the other as a line is
/// drawn in pixels. So any row's source is known without those before it.
///
/// ```
/// use feedline_ops::Proportions;
///
/// let proportions = Proportions::new(&Proportions::whole(&[0.75, 0.25])?, 0);
/// assert_eq!((40..48).filter(|&row| proportions.source(row) == 1).count(), 2);
/// # Ok::<(), feedline_ops::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Proportions {
    /// The sources that have any weight.
    sources: Vec<usize>,
    /// The weight of those before each, and of all.
    before: Vec<u64>,
    /// For each border between sources, how far into its period the line starts, in 2^-32.
    phases: Vec<u32>,
}

impl Proportions {
    /// Weights as whole numbers in the same proportion. One above 0 stays above 0.
    pub fn whole(weights: &[f64]) -> Result<Vec<u64>> {
        let usage = |message: String| Err(Error::new(ErrorKind::Usage, message));
        let sum: f64 = weights.iter().sum();
        if let Some(weight) = weights.iter().find(|weight| !(0.0..=1e300).contains(*weight)) {
            return usage(format!("expected weights from 0 up, found {weight}"));
        } else if sum == 0.0 {
            return usage("a mix needs a weight above 0".into());
        }
        let whole =
            |&weight: &f64| ((weight / sum * WHOLE).round() as u64).max((weight > 0.0).into());
        Ok(weights.iter().map(whole).collect())
    }

    /// The sequence for these [whole](Self::whole) weights. The seed only shifts it.
    ///
    /// # Panics
    /// If all weights are 0.
    pub fn new(weights: &[u64], seed: u64) -> Self {
        let sources = Vec::from_iter((0..weights.len()).filter(|&source| weights[source] > 0));
        assert!(!sources.is_empty(), "a mix needs a weight above 0");
        let mut before = vec![0u64];
        for &source in &sources {
            before.push(before[before.len() - 1].saturating_add(weights[source]));
        }
        let phases = (0..sources.len() as u64).map(|border| crate::random(seed, border) as u32);
        Self { sources, before, phases: phases.collect() }
    }

    /// The same for one of several lanes that give their rows in turn. Lanes are shifted evenly
    /// against each other, so that one row from each is in proportion too.
    #[must_use]
    pub fn in_lane(mut self, lane: u64, lanes: u64) -> Self {
        // Steps of the golden ratio keep neighbouring lanes, and every n-th lane, far apart.
        let is_coprime = |step: &u64| {
            (2..=*step).all(|by| !step.is_multiple_of(by) || !lanes.is_multiple_of(by))
        };
        let step = ((lanes * 618 / 1000).max(1)..).find(is_coprime).unwrap_or(1);
        // The rows of a half come from the lanes in the order of their shifts, so it shifts anew.
        let mut halves = vec![(0, self.sources.len(), lane)];
        while let Some((first, end, lane)) = halves.pop() {
            if end - first > 1 {
                let (middle, slot) = (first.midpoint(end), lane * step % lanes);
                self.phases[middle] =
                    self.phases[middle].wrapping_add(((slot << 32) / lanes) as u32);
                halves.extend([(first, middle, slot), (middle, end, slot)]);
            }
        }
        self
    }

    /// The source of a row, as its position among the weights.
    pub fn source(&self, mut row: u64) -> usize {
        let (mut first, mut end) = (0, self.sources.len());
        while end - first > 1 {
            let middle = first.midpoint(end);
            let [left, all] =
                [middle, end].map(|to| u128::from(self.before[to] - self.before[first]));
            let drawn = u128::from(row) * left + ((u128::from(self.phases[middle]) * all) >> 32);
            let went_left = (drawn / all) as u64;
            if drawn % all + left >= all {
                (row, end) = (went_left, middle);
            } else {
                (row, first) = (row - went_left, middle);
            }
        }
        self.sources[first]
    }
}
