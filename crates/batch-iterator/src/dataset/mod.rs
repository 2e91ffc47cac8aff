//! Rows that can be had in any order.
//!
//! ```text
//! Source -> prepare -> codec -> store (memory, a temporary file, or the cache) -> rows -> batch
//! ```

mod build;
mod cache;
mod file;
mod options;
mod plain;
mod prepare;
mod rows;
mod store;

use std::fmt;
use std::sync::Arc;

use feedline_columns::{Column, Field, Layout, Source};
use feedline_io::{Context, Error, ErrorKind, Result};

pub use self::options::DatasetOptions;
use self::rows::Rows;
use crate::permutation::{Permutation, Purpose, mix};
use crate::{BatchIterator, BatchOptions, Counts, Encoder, FitOptions, TrainingBatch};

/// The kept rows of a source, ready to be dealt out in any order. Cheap to clone.
///
/// Making one reads and checks the whole source, so the number of batches is known before training
/// starts. Rows are held compactly, with a code for each level instead of one-hot floats. A dataset
/// has no threads of its own, and works in the child of a `fork`.
#[derive(Clone)]
pub struct Dataset {
    rows: Arc<Rows>,
    list: Option<Arc<RowList>>,
    /// The splits that lead here, first to last: an order, and where this part starts in it.
    parts: Vec<(Permutation, u64)>,
    length: u64,
    /// Stands for the rows in their order, so that a state is not restored onto others.
    identity: u64,
}

/// Rows that the caller listed.
struct RowList {
    numbers: Vec<u64>,
    labels: Option<Vec<f32>>,
}

impl Dataset {
    /// Reads `source`, or opens its cache. It is an error if no row is kept.
    pub fn new(
        source: Arc<dyn Source>,
        options: &DatasetOptions,
        context: &Context,
    ) -> Result<Self> {
        build::build(source, None, options, context).map(Self::whole)
    }

    /// Fits an [`encoder`](Self::encoder) and makes the dataset with it. A table that fits in half
    /// the memory budget is read only once, so it may come from a pipe.
    pub fn fit(
        source: Arc<dyn Source>,
        fit: &FitOptions,
        options: &DatasetOptions,
        context: &Context,
    ) -> Result<Self> {
        if options.encoder.is_some() {
            return Err(usage("the options have an encoder already, so there is nothing to fit"));
        }
        let (encoder, held) = build::fit_and_hold(&*source, fit, options, context)?;
        build::build(source, held, &options.clone().encoder(&encoder), context).map(Self::whole)
    }

    fn whole(rows: Rows) -> Self {
        let (length, layout) = (rows.summary.rows(), rows.preparer.feature_field().layout);
        let shape =
            [layout.width().unwrap_or(0) as u64, matches!(layout, Layout::Sparse(_)).into()];
        let identity = digest(rows.summary.digest, shape);
        Self { rows: Arc::new(rows), list: None, parts: Vec::new(), length, identity }
    }

    /// The number of rows in an epoch.
    pub fn rows(&self) -> u64 {
        self.length
    }

    /// The type and shape of a batch's features.
    pub fn features(&self) -> Field {
        self.rows.preparer.feature_field()
    }

    /// The encoder, if there is one.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.rows.encoder.as_ref()
    }

    /// What became of the rows of the whole source.
    pub fn counts(&self) -> Counts {
        self.rows.summary.counts
    }

    /// Starts on the batches. No work is done before the first is asked for.
    pub fn batches(&self, options: &BatchOptions, context: &Context) -> Result<BatchIterator> {
        BatchIterator::new(self, options, context)
    }

    /// Deals the rows into a training part and a validation part, which gets `fraction` of them,
    /// to the nearest row. The same seed gives the same parts in every release. Nothing is copied.
    pub fn split(&self, fraction: f64, seed: u64) -> Result<(Self, Self)> {
        let validation = (self.length as f64 * fraction).round() as u64;
        if !(1..self.length).contains(&validation) {
            let rows = self.length;
            return Err(usage(format!(
                "a fraction of {fraction} of {rows} rows leaves a part empty"
            )));
        }
        let part = |start, length| {
            let mut parts = self.parts.clone();
            parts.push((Permutation::new(self.length, seed, Purpose::Split), start));
            let identity = digest(self.identity, [seed, start, length]);
            Self { parts, length, identity, ..self.clone() }
        };
        Ok((part(validation, self.length - validation), part(0, validation)))
    }

    /// The rows with these ids, in this order and as often as they are listed. An id counts all
    /// rows of the source from 0. Rows that were not kept are left out, and noted.
    ///
    /// `labels`, one for each id, replace the source's. NaN among them is a missing label.
    pub fn select(&self, ids: &[u64], labels: Option<&[f32]>, context: &Context) -> Result<Self> {
        if self.list.is_some() || !self.parts.is_empty() {
            return Err(usage("rows can be selected only from a whole dataset"));
        } else if let Some(labels) = labels.filter(|labels| labels.len() != ids.len()) {
            return Err(usage(format!("there are {} labels for {} rows", labels.len(), ids.len())));
        }
        let mut list = RowList { numbers: Vec::new(), labels: labels.map(|_| Vec::new()) };
        for (at, &id) in ids.iter().enumerate() {
            context.check_cancelled()?;
            let Some(number) = self.rows.number_of(id)? else { continue };
            if labels.is_some_and(|labels| labels[at].is_nan())
                && !self.rows.missing_label.keeps().map_err(|error| error.at_record(at as u64))?
            {
                continue;
            }
            list.numbers.push(number);
            list.labels.iter_mut().zip(labels).for_each(|(kept, all)| kept.push(all[at]));
        }
        match ids.len() - list.numbers.len() {
            0 => {}
            all if all == ids.len() => {
                return Err(Error::new(ErrorKind::Value, "none of the listed rows is kept"));
            }
            some => context.note(format!("listed rows that are not kept: {some}")),
        }
        let labels = list.labels.iter().flatten().map(|label| label.to_bits().into());
        let identity = digest(self.identity, list.numbers.iter().copied().chain(labels));
        let length = list.numbers.len() as u64;
        Ok(Self { list: Some(Arc::new(list)), length, identity, ..self.clone() })
    }

    /// A number that stands for these rows, their values and their order, in every release.
    pub fn digest(&self) -> u64 {
        self.identity
    }

    /// About how many bytes a row takes in a batch.
    pub(crate) fn row_size(&self) -> usize {
        let summary = &self.rows.summary;
        self.rows.preparer.expansion().saturating_add((summary.bytes / summary.rows()) as usize)
    }

    /// The rows at these places, each below [`rows`](Self::rows).
    pub(crate) fn take(&self, mut places: Vec<u64>, context: &Context) -> Result<TrainingBatch> {
        for (order, start) in self.parts.iter().rev() {
            places.iter_mut().for_each(|place| *place += start);
            order.apply(&mut places);
        }
        let Some(list) = &self.list else { return self.rows.take(&places, context) };
        let numbers: Vec<u64> = places.iter().map(|&at| list.numbers[at as usize]).collect();
        let mut batch = self.rows.take(&numbers, context)?;
        if let Some(labels) = &list.labels {
            let labels = Vec::from_iter(places.iter().map(|&at| labels[at as usize]));
            batch.labels = Column::scalars(labels).cast(batch.labels.data_type())?;
        }
        Ok(batch)
    }
}

fn digest(start: u64, words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(mix(start), |digest, word| mix(!digest ^ word))
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features = self.features().describe();
        f.debug_struct("Dataset").field("rows", &self.length).field("features", &features).finish()
    }
}
