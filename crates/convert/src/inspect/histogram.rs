//! A histogram of values whose range is not known beforehand, in constant memory.

const BINS: usize = 32;

/// Bins whose width is a power of two, and whose edges are multiples of it, so that doubling the
/// width merges whole bins.
#[derive(Debug)]
pub(super) struct Histogram {
    counts: [u64; BINS],
    width: f64,
    /// The first bin's lower edge, in widths.
    first: f64,
}

impl Histogram {
    pub(super) fn new(of_integers: bool) -> Self {
        let width = if of_integers { 1.0 } else { f64::MIN_POSITIVE };
        Self { counts: [0; BINS], width, first: 0.0 }
    }

    /// Adds finite values. `least` and `most` bound them and all earlier ones.
    pub(super) fn add(&mut self, values: impl Iterator<Item = f64>, least: f64, most: f64) {
        self.cover(least, most);
        let per_width = self.width.recip();
        for value in values {
            self.counts[((value * per_width - self.first) as usize).min(BINS - 1)] += 1;
        }
    }

    fn cover(&mut self, least: f64, most: f64) {
        // No narrower than the values are apart, so that an edge in widths is an exact number.
        let narrowest =
            ((most / BINS as f64) - (least / BINS as f64)).max(least.abs() * f64::EPSILON);
        let mut width = self.width.max(narrowest.log2().floor().exp2());
        while (most / width).floor() - (least / width).floor() >= BINS as f64 {
            width *= 2.0;
        }
        let (first, mut counts) = ((least / width).floor(), [0; BINS]);
        for (bin, count) in self.counts.iter().enumerate() {
            let edge = (self.first + bin as f64) * (self.width / width);
            counts[((edge - first) as usize).min(BINS - 1)] += count;
        }
        *self = Self { counts, width, first };
    }

    /// The first bin's lower edge, the width, and the counts up to the last that is not zero.
    pub(super) fn bins(&self) -> (f64, f64, &[u64]) {
        let used = self.counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        (self.first * self.width, self.width, &self.counts[..used])
    }
}

#[cfg(test)]
mod tests {
    use super::Histogram;

    #[test]
    fn widening_keeps_each_value_in_its_bin() {
        let series: [&[f64]; 4] = [
            &[5.0, 5.0, -3.25, 0.001, 700.0, -64.0],
            &[0.0, 1e-300, -1e-300],
            &[1e300, 1e300, f64::MAX, f64::MIN],
            &[0.1, 0.2, 0.15, 0.9],
        ];
        for values in series {
            let mut histogram = Histogram::new(false);
            let (mut least, mut most) = (f64::MAX, f64::MIN);
            for &value in values {
                (least, most) = (least.min(value), most.max(value));
                histogram.add([value].into_iter(), least, most);
            }
            let (_, width, counts) = histogram.bins();
            let mut expected = vec![0; counts.len()];
            let bin = |value: f64| ((value / width).floor() - histogram.first) as usize;
            values.iter().for_each(|&value| expected[bin(value)] += 1);
            assert_eq!(counts, expected, "{values:?}");
            assert!(counts.len() > 8, "{values:?}");
        }
    }
}
