//! The steps of the aggregates, and their loops over rows.

use std::ops::Range;

use feedline_io::vectorised;

use super::Aggregate;

/// A running value, and for a sum its correction.
type RunningValue = (f64, f64);

trait Accumulator {
    fn step(state: RunningValue, value: f64) -> RunningValue;
}

struct Sum;
struct Product;
struct Min;
struct Max;

impl Accumulator for Sum {
    /// Kahan's step, which is left out once anything is not finite: it would make infinity NaN.
    #[inline(always)]
    fn step((sum, correction): RunningValue, value: f64) -> RunningValue {
        let is_finite = (sum.abs() < f64::INFINITY) & (value.abs() < f64::INFINITY);
        let keep =
            |number: f64| f64::from_bits(number.to_bits() & u64::from(is_finite).wrapping_neg());
        let corrected = value + keep(correction);
        let next = sum + corrected;
        (next, keep(corrected - (next - sum)))
    }
}

impl Accumulator for Product {
    #[inline(always)]
    fn step((product, _): RunningValue, value: f64) -> RunningValue {
        (product * value, 0.0)
    }
}

impl Accumulator for Min {
    /// As in Java, NaN sticks and -0.0 is below 0.0.
    #[inline(always)]
    fn step((least, _): RunningValue, value: f64) -> RunningValue {
        let lower = if (value < least) | value.is_nan() { value } else { least };
        (
            if value == least { f64::from_bits(value.to_bits() | least.to_bits()) } else { lower },
            0.0,
        )
    }
}

impl Accumulator for Max {
    #[inline(always)]
    fn step((most, _): RunningValue, value: f64) -> RunningValue {
        (-Min::step((-most, 0.0), -value).0, 0.0)
    }
}

/// Calls a function that is generic over the step of an aggregate other than `sumprod`.
macro_rules! with_step {
    ($aggregate:expr, $function:ident($($argument:expr),*)) => {
        vectorised(#[inline(always)] || match $aggregate {
            Aggregate::Sum | Aggregate::SumProduct => $function::<Sum>($($argument),*),
            Aggregate::Product => $function::<Product>($($argument),*),
            Aggregate::Min => $function::<Min>($($argument),*),
            Aggregate::Max => $function::<Max>($($argument),*),
        })
    };
}

/// The state of a scan down columns, which goes on from one run of rows to the next.
#[derive(Clone, Debug)]
pub(super) struct ColumnScan {
    aggregate: Aggregate,
    /// One for each column of the result.
    pub values: Vec<f64>,
    corrections: Vec<f64>,
}

impl ColumnScan {
    /// A scan that gives `width` columns.
    pub(super) fn new(aggregate: Aggregate, width: usize) -> Self {
        Self::resume(aggregate, vec![aggregate.start(); width])
    }

    pub(super) fn resume(aggregate: Aggregate, values: Vec<f64>) -> Self {
        Self { aggregate, corrections: vec![0.0; values.len()], values }
    }

    /// Scans whole rows, laid end to end.
    pub(super) fn scan(&mut self, input: &[f64], output: &mut [f64]) {
        let Self { aggregate, values, corrections } = self;
        if *aggregate != Aggregate::SumProduct {
            return with_step!(*aggregate, down(values, corrections, input, output));
        }
        for (out, [addend, factor]) in output.iter_mut().zip(input.as_chunks().0) {
            values[0] = addend + factor * values[0];
            *out = values[0];
        }
    }

    /// Scans the next rows of some columns in place. Not for `sumprod`.
    pub(super) fn scan_tile(&mut self, columns: Range<u64>, tile: &mut [f64]) {
        let columns = columns.start as usize..columns.end as usize;
        let (values, corrections) =
            (&mut self.values[columns.clone()], &mut self.corrections[columns]);
        with_step!(self.aggregate, down_in_place(values, corrections, tile));
    }
}

#[inline(always)]
fn down<S: Accumulator>(
    values: &mut [f64],
    corrections: &mut [f64],
    input: &[f64],
    output: &mut [f64],
) {
    if let ([value], [correction]) = (&mut *values, &mut *corrections) {
        (*value, *correction) = along::<S>((*value, *correction), input, output);
        return;
    }
    let width = values.len().max(1);
    for (row, out) in input.chunks_exact(width).zip(output.chunks_exact_mut(width)) {
        let states = values.iter_mut().zip(corrections.iter_mut());
        for ((value, correction), (&next, out)) in states.zip(row.iter().zip(out)) {
            (*value, *correction) = S::step((*value, *correction), next);
            *out = *value;
        }
    }
}

#[inline(always)]
fn down_in_place<S: Accumulator>(values: &mut [f64], corrections: &mut [f64], tile: &mut [f64]) {
    for row in tile.chunks_exact_mut(values.len().max(1)) {
        for ((value, correction), next) in values.iter_mut().zip(corrections.iter_mut()).zip(row) {
            (*value, *correction) = S::step((*value, *correction), *next);
            *next = *value;
        }
    }
}

#[inline(always)]
fn along<S: Accumulator>(
    mut state: RunningValue,
    input: &[f64],
    output: &mut [f64],
) -> RunningValue {
    for (&value, out) in input.iter().zip(output) {
        state = S::step(state, value);
        *out = state.0;
    }
    state
}

/// Scans along each of some rows of `width` values. Not for `sumprod`.
pub(super) fn scan_rows(aggregate: Aggregate, width: usize, input: &[f64], output: &mut [f64]) {
    with_step!(aggregate, along_rows(aggregate.start(), width.max(1), input, output));
}

#[inline(always)]
fn along_rows<S: Accumulator>(start: f64, width: usize, input: &[f64], output: &mut [f64]) {
    // Each step waits for the one before, so several rows are scanned side by side.
    const LANES: usize = 8;
    let together = input.len() - input.len() % (LANES * width);
    let ((input, last_input), (output, last_output)) =
        (input.split_at(together), output.split_at_mut(together));
    for (rows, outs) in
        input.chunks_exact(LANES * width).zip(output.chunks_exact_mut(LANES * width))
    {
        let (mut values, mut corrections) = ([start; LANES], [0.0; LANES]);
        for column in 0..width {
            let next: [f64; LANES] = std::array::from_fn(|lane| rows[lane * width + column]);
            for lane in 0..LANES {
                (values[lane], corrections[lane]) =
                    S::step((values[lane], corrections[lane]), next[lane]);
            }
            (0..LANES).for_each(|lane| outs[lane * width + column] = values[lane]);
        }
    }
    for (row, out) in last_input.chunks_exact(width).zip(last_output.chunks_exact_mut(width)) {
        along::<S>((start, 0.0), row, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_and_portable_loops_agree() {
        let special = [f64::INFINITY, -0.0, f64::NEG_INFINITY, 1e308, f64::NAN, 1e16, 0.0];
        let value = |at: usize| *special.get(at * 7 % 101).unwrap_or(&(at as f64).sin());
        let input: Vec<f64> = (0..37 * 9).map(value).collect();
        type Loop = fn(&mut [f64], &mut [f64], &[f64], &mut [f64]);
        let portable: [(Aggregate, Loop); 4] = [
            (Aggregate::Sum, down::<Sum>),
            (Aggregate::Product, down::<Product>),
            (Aggregate::Min, down::<Min>),
            (Aggregate::Max, down::<Max>),
        ];
        for (aggregate, portable) in portable {
            let (mut expected, mut found) = (input.clone(), input.clone());
            portable(&mut [aggregate.start(); 37], &mut [0.0; 37], &input, &mut expected);
            ColumnScan::new(aggregate, 37).scan(&input, &mut found);
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{aggregate}");
            found.clone_from(&input);
            ColumnScan::new(aggregate, 40).scan_tile(3..40, &mut found);
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{aggregate} in place");
        }
    }
}
