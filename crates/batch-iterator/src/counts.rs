//! What became of the rows that were read.

use feedline_columns::Source;
use feedline_io::{Context, Error, ErrorKind, Result};

/// What became of the rows that were read. Values are counted in all rows, kept or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Rows read.
    pub rows: u64,
    /// Rows left out because their weight is 0.
    pub zero_weight_rows: u64,
    /// Further rows left out because a feature is missing, under [`Missing::Skip`](crate::Missing).
    pub incomplete_rows: u64,
    /// Further rows left out because their label is missing.
    pub unlabelled_rows: u64,
    /// Missing features that the encoder met.
    pub missing_values: u64,
    /// Missing labels.
    pub missing_labels: u64,
    /// Features whose level the encoder does not have.
    pub unseen_levels: u64,
    /// Labels whose class the encoder does not have.
    pub unseen_labels: u64,
    /// Numbers that are infinite once they are encoded as `f32`.
    pub infinite_values: u64,
    /// Labels, weights and encoded numbers that were changed to fit `f32`, under `lossy`.
    pub changed_values: u64,
}

impl Counts {
    /// The rows that were not left out.
    pub fn kept_rows(&self) -> u64 {
        let left_out = [self.zero_weight_rows, self.incomplete_rows, self.unlabelled_rows];
        left_out.into_iter().fold(self.rows, u64::saturating_sub)
    }

    /// Each count with its description. A cache file holds them in this order.
    pub(crate) fn entries(&mut self) -> [(&mut u64, &'static str); 10] {
        [
            (&mut self.rows, "rows read"),
            (&mut self.zero_weight_rows, "rows left out for a weight of 0"),
            (&mut self.incomplete_rows, "rows left out for a missing feature"),
            (&mut self.unlabelled_rows, "rows left out for a missing label"),
            (&mut self.missing_values, "missing features"),
            (&mut self.missing_labels, "missing labels"),
            (&mut self.unseen_levels, "features with a level that the encoder does not have"),
            (&mut self.unseen_labels, "labels with a class that the encoder does not have"),
            (&mut self.infinite_values, "numbers that are infinite as float32"),
            (&mut self.changed_values, "numbers changed to fit float32"),
        ]
    }

    pub(crate) fn add(&mut self, mut other: Self) {
        for ((sum, _), (count, _)) in self.entries().into_iter().zip(other.entries()) {
            *sum += *count;
        }
    }

    pub(crate) fn report(mut self, context: &Context) {
        for (count, what) in self.entries().into_iter().skip(1).filter(|(count, _)| **count > 0) {
            context.note(format!("{what}: {count}"));
        }
    }

    /// Fails, with the reasons, if no row of `source` was kept.
    pub(crate) fn require_rows(mut self, source: &dyn Source) -> Result<()> {
        if self.kept_rows() > 0 {
            return Ok(());
        }
        let reasons = self.entries().into_iter().take(4).filter(|(count, _)| **count > 0);
        let reasons: Vec<_> = reasons.map(|(count, what)| format!("{what}: {count}")).collect();
        let message = if reasons.is_empty() {
            "there is no row".into()
        } else {
            format!("no row is kept ({})", reasons.join(", "))
        };
        Err(in_source(Error::new(ErrorKind::Value, message), source))
    }
}

/// Names the file in an error about a whole source, if there is just one.
pub(crate) fn in_source(error: Error, source: &dyn Source) -> Error {
    match source.inputs().map(|inputs| &**inputs) {
        Some([only]) => error.in_file(only.name()),
        _ => error,
    }
}
