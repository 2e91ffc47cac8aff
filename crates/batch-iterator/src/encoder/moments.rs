//! The mean, deviation and range of a column, batch by batch.

use feedline_columns::Column;

use super::Transform;
use super::cells::entries_of;
use super::model::Scale;

/// Independent sums, which the compiler turns into vector instructions without reordering any.
const LANES: usize = 4;

/// The statistics of some values. They are taken about the mean, so a large offset costs no
/// precision and a constant column has a deviation of exactly 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    count: f64,
    weight: f64,
    mean: f64,
    squares: f64,
    pub(super) min: f64,
    pub(super) max: f64,
}

impl Moments {
    /// Of the values that are not NaN.
    pub(super) fn of(values: &[f64]) -> Self {
        let Some(&first) = values.iter().find(|value| !value.is_nan()) else {
            return Self::default();
        };
        let sum = |term: fn(f64) -> f64, about: f64| {
            let add =
                |sum, value: f64| sum + if value.is_nan() { 0.0 } else { term(value - about) };
            fold(values, 0.0, add).iter().sum::<f64>()
        };
        let extreme = |is_beyond: fn(f64, f64) -> bool| {
            let pick = |best, value| if is_beyond(value, best) { value } else { best };
            fold(values, first, pick).into_iter().fold(first, pick)
        };
        let count = sum(|_| 1.0, 0.0);
        let mean = first + sum(|gap| gap, first) / count;
        let (min, max) = (extreme(|a, b| a < b), extreme(|a, b| a > b));
        Self { count, weight: count, mean, squares: sum(|gap| gap * gap, mean), min, max }
    }

    /// Of the values that are not NaN and have some weight. The range is left out.
    pub(super) fn weighted(values: &[f64], weights: &[f64]) -> Self {
        let pairs = || values.iter().zip(weights).filter(|(x, w)| !x.is_nan() && **w > 0.0);
        let Some((first, _)) = pairs().next() else { return Self::default() };
        let weight: f64 = pairs().map(|(_, w)| w).sum();
        let mean = first + pairs().map(|(x, w)| w * (x - first)).sum::<f64>() / weight;
        let squares = pairs().map(|(x, w)| w * (x - mean) * (x - mean)).sum();
        Self { count: pairs().count() as f64, weight, mean, squares, ..Self::default() }
    }

    /// Of one value that occurs `count` times, with so much weight in all.
    fn repeated(value: f64, [count, weight]: [f64; 2]) -> Self {
        Self { count, weight, mean: value, squares: 0.0, min: value, max: value }
    }

    /// Adds later values, by the formula of Chan, Golub and LeVeque.
    pub(super) fn merge(&mut self, other: &Self) {
        if self.count == 0.0 {
            *self = *other;
        } else if other.count > 0.0 {
            let (gap, share) =
                (other.mean - self.mean, other.weight / (self.weight + other.weight));
            self.squares += other.squares + gap * gap * self.weight * share;
            self.mean += gap * share;
            self.count += other.count;
            self.weight += other.weight;
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        }
    }

    /// The scale of a column, unless its statistics have left the range of `f64`.
    pub(super) fn scale(&self, weighted: Option<&Self>, transform: Transform) -> Option<Scale> {
        let Self { count, weight, mean, squares, .. } = *weighted.unwrap_or(self);
        let variance = if count > 1.0 { squares / weight * count / (count - 1.0) } else { 0.0 };
        let (subtract, divisor) = match transform {
            Transform::None => (0.0, 1.0),
            Transform::Standardize => (mean, variance.sqrt()),
            Transform::Normalize => (mean, self.max - self.min),
            Transform::Demean => (mean, 1.0),
            Transform::Descale => (0.0, variance.sqrt()),
        };
        let multiply = if divisor == 0.0 { 1.0 } else { 1.0 / divisor };
        Some(Scale { fill: self.mean, subtract, multiply }).filter(Scale::is_valid)
    }
}

/// The statistics of each element of sparse rows, in a time that follows what is stored.
pub(super) struct SparseMoments {
    /// Of each element's stored values, with the number and the weight of the rows that store one.
    stored: Vec<(Moments, [f64; 2])>,
    /// The same for all rows that are not null.
    rows: [f64; 2],
}

impl SparseMoments {
    pub(super) fn new(width: usize) -> Self {
        Self { stored: vec![Default::default(); width], rows: [0.0; 2] }
    }

    /// Adds some of [`Cells::vectors`](super::Cells::vectors).
    pub(super) fn add(&mut self, vectors: &Column, weights: Option<&[f64]>) {
        for row in (0..vectors.rows()).filter(|&row| vectors.is_valid(row)) {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            if weight == 0.0 {
                continue;
            }
            let with_row = |[count, sum]: [f64; 2]| [count + 1.0, sum + weight];
            self.rows = with_row(self.rows);
            for (index, value) in entries_of(vectors, row) {
                let (moments, rows) = &mut self.stored[index];
                *rows = with_row(*rows);
                if !value.is_nan() {
                    moments.merge(&Moments::repeated(value, [1.0, weight]));
                }
            }
        }
    }

    /// Those of each element, with its zeros.
    pub(super) fn finish(self) -> Vec<Moments> {
        let with_zeros = |(mut moments, [count, weight]): (Moments, [f64; 2])| {
            let zeros = [self.rows[0] - count, (self.rows[1] - weight).max(0.0)];
            moments.merge(&Moments::repeated(0.0, zeros));
            moments
        };
        self.stored.into_iter().map(with_zeros).collect()
    }
}

#[inline]
fn fold(values: &[f64], start: f64, step: impl Fn(f64, f64) -> f64) -> [f64; LANES] {
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for group in groups {
        lanes = std::array::from_fn(|lane| step(lanes[lane], group[lane]));
    }
    lanes.iter_mut().zip(rest).for_each(|(lane, &value)| *lane = step(*lane, value));
    lanes
}
