//! Resizing rows across.
//!
//! `fast_image_resize` takes each pixel's own number of neighbours, which no processor predicts. Here
//! all take equally many, and a pixel's channels are multiplied in one word.

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::ops::Range;

use feedline_io::vectorised;

/// The weights of a pixel add up to 2 to this power.
const WEIGHT_BITS: u32 = 13;
/// The bits for each channel in a word.
const FIELD: u32 = 8 + WEIGHT_BITS;
const ONES: u64 = 1 | 1 << FIELD | 1 << (2 * FIELD);

/// Which source pixels make each pixel of a row, by Pillow's bilinear filter.
pub(crate) struct Across {
    /// The source pixels that are used.
    pub(crate) columns: Range<usize>,
    /// For each pixel, the first of its sources among those.
    starts: Vec<usize>,
    /// Equally many for each pixel.
    weights: Vec<u64>,
}

impl Across {
    /// `width` pixels from the stretch that starts at `left` and is `shown` wide, in a row of `seen`.
    pub(crate) fn new(
        seen: usize,
        [left, shown]: [f64; 2],
        width: usize,
        is_flipped: bool,
    ) -> Self {
        let scale = shown / width as f64;
        let reach = scale.max(1.0);
        let middle = |at: usize| left + (at as f64 + 0.5) * scale;
        let sources = |at: usize| {
            let [start, end] = [-reach, reach].map(|side| (middle(at) + side + 0.5) as usize);
            start.min(seen - 1)..end.min(seen)
        };
        let count = (0..width).map(|at| sources(at).len()).max().unwrap_or(1);
        let start_of = |at: usize| sources(at).start.min(seen - count);
        let columns = start_of(0)..start_of(width - 1) + count;
        let (mut starts, mut weights) = (Vec::new(), Vec::with_capacity(width * count));
        for at in (0..width).map(|at| if is_flipped { width - 1 - at } else { at }) {
            let (start, middle) = (start_of(at), middle(at));
            let share = |source: usize| (reach - (source as f64 + 0.5 - middle).abs()).max(0.0);
            let unit = f64::from(1 << WEIGHT_BITS) / (start..start + count).map(share).sum::<f64>();
            // Rounding the running sum keeps the total exact.
            let (mut sum, mut given) = (0.0, 0);
            for source in start..start + count {
                sum += share(source);
                let rounded = (sum * unit + 0.5) as u64;
                weights.push(rounded - std::mem::replace(&mut given, rounded));
            }
            starts.push(start - columns.start);
        }
        Self { columns, starts, weights }
    }

    /// The number of sources of each pixel.
    fn sources(&self) -> usize {
        self.weights.len() / self.starts.len()
    }

    /// Fills the rows of `out` from those of `rows`, which have just the `columns`, in up to 3 channels.
    #[allow(unsafe_code)]
    pub(crate) fn apply<const CHANNELS: usize>(&self, rows: &[u8], out: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if CHANNELS == 3 && is_x86_feature_detected!("avx2") {
            // SAFETY: the only requirement is the feature that was just detected.
            return unsafe { avx2::apply(self, rows, out) };
        }
        self.portable::<CHANNELS>(rows, out);
    }

    fn portable<const CHANNELS: usize>(&self, rows: &[u8], out: &mut [u8]) {
        vectorised(
            #[inline(always)]
            || match self.sources() {
                2 => self.apply_with::<CHANNELS>(2, rows, out),
                3 => self.apply_with::<CHANNELS>(3, rows, out),
                4 => self.apply_with::<CHANNELS>(4, rows, out),
                count => self.apply_with::<CHANNELS>(count, rows, out),
            },
        );
    }

    /// A `count` that is a constant unrolls the inner loop.
    #[inline(always)]
    fn apply_with<const CHANNELS: usize>(&self, count: usize, rows: &[u8], out: &mut [u8]) {
        let (mut words, mut sums) = (vec![0; self.columns.len()], vec![0; self.starts.len()]);
        let rows = rows.chunks_exact(CHANNELS * words.len());
        for (row, out) in rows.zip(out.chunks_exact_mut(CHANNELS * sums.len())) {
            for (word, pixel) in words.iter_mut().zip(row.chunks_exact(CHANNELS)) {
                *word = pixel.iter().rfold(0, |word, &value| word << FIELD | u64::from(value));
            }
            let taps = self.starts.iter().zip(self.weights.chunks_exact(count));
            for (sum, (&start, weights)) in sums.iter_mut().zip(taps) {
                let products = words[start..start + count].iter().zip(weights).map(|(a, b)| a * b);
                *sum = products.sum::<u64>() + (ONES << (WEIGHT_BITS - 1));
            }
            for (pixel, sum) in out.chunks_exact_mut(CHANNELS).zip(&sums) {
                for (channel, value) in (0..).zip(pixel) {
                    *value = (sum >> (channel * FIELD + WEIGHT_BITS)) as u8;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_instructions_agree_with_their_portable_twin() {
        for seen in [1, 2, 3, 7, 8, 31, 50, 97, 400] {
            for (width, is_flipped) in [1, 5, 8, 9, 24, 33].into_iter().zip([false, true].repeat(3))
            {
                let across = Across::new(seen, [0.0, seen as f64], width, is_flipped);
                let size = 3 * across.columns.len();
                let noise = (0..2 * size).map(|at| (at * at * 7919 % 256) as u8);
                let rows = Vec::from_iter(noise.chain(vec![u8::MAX; size]));
                let [mut found, mut expected] = [0, 1].map(|fill| vec![fill; 3 * 3 * width]);
                across.apply::<3>(&rows, &mut found);
                across.portable::<3>(&rows, &mut expected);
                assert_eq!(found, expected, "from {seen} to {width}");
            }
        }
    }
}
