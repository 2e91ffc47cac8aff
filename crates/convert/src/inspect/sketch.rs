//! Quantiles and distinct counts in constant memory, both from the values with the lowest hashes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use feedline_ops::random;

use super::facts::Quantiles;

/// The items with the lowest keys, one for each key.
struct Lowest<T> {
    items: Vec<(u64, T)>,
    capacity: usize,
    /// The least key that has been dropped.
    cut: Option<u64>,
    offered: u64,
}

impl<T> Lowest<T> {
    fn new(capacity: usize) -> Self {
        Self { items: Vec::new(), capacity, cut: None, offered: 0 }
    }

    #[inline]
    fn add(&mut self, key: u64, item: T) {
        self.offered += 1;
        if self.cut.is_none_or(|cut| key < cut) {
            self.items.push((key, item));
            if self.items.len() == 2 * self.capacity {
                self.trim();
            }
        }
    }

    fn trim(&mut self) {
        self.items.sort_by_key(|(key, _)| *key);
        self.items.dedup_by_key(|(key, _)| *key);
        self.cut = self.items.get(self.capacity).map(|(key, _)| *key).or(self.cut);
        self.items.truncate(self.capacity);
    }
}

/// A uniform sample, which holds all the values if there are few.
pub(super) struct Sample(Lowest<f64>);

impl Sample {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Lowest::new(capacity))
    }

    #[inline]
    pub(super) fn add(&mut self, value: f64) {
        self.0.add(random(0, self.0.offered), value);
    }

    /// Each lies between its two neighbours, as NumPy's do.
    pub(super) fn quantiles(self) -> Option<Quantiles> {
        let mut values = Vec::from_iter(self.0.items.into_iter().map(|(_, value)| value));
        values.sort_unstable_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let [p1, p25, p50, p75, p99] = [0.01, 0.25, 0.5, 0.75, 0.99].map(|share| {
            let place = share * last as f64;
            let (below, above) = (values[place as usize], values[place.ceil() as usize]);
            if below == above {
                below
            } else {
                below * (1.0 - place.fract()) + above * place.fract()
            }
        });
        Some(Quantiles { p1, p25, p50, p75, p99, exact: self.0.cut.is_none() })
    }
}

/// Counts distinct values: exactly up to its capacity, and beyond that by how close together their
/// lowest hashes lie.
pub(super) struct Distinct(Lowest<()>);

impl Distinct {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Lowest::new(capacity))
    }

    #[inline]
    pub(super) fn add_bits(&mut self, bits: u64) {
        self.0.add(random(0, bits), ());
    }

    pub(super) fn add_bytes(&mut self, bytes: &[u8]) {
        self.0.add(BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes), ());
    }

    /// The count, and whether it is exact.
    pub(super) fn count(mut self) -> (u64, bool) {
        self.0.trim();
        let kept = self.0.items.len() as u64;
        let estimate = |cut: u64| (kept as f64 * (u64::MAX as f64 / cut as f64)).round() as u64;
        (self.0.cut.map_or(kept, estimate).min(self.0.offered), self.0.cut.is_none())
    }
}
