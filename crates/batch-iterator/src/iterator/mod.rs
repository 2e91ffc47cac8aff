//! The batches of a dataset.

mod batch;
mod options;
mod ranks;
mod schedule;
mod state;

use feedline_io::{Context, Ordered, Pipeline, Result};

pub use self::batch::TrainingBatch;
pub use self::options::{BatchOptions, LastBatch};
pub(crate) use self::ranks::Ranks;
use self::schedule::Schedule;
pub use self::state::State;
use crate::Dataset;

/// The batches of a [`Dataset`], made ahead on the context's threads while the caller works.
///
/// Threads, prefetching and the platform never change a batch. After an error the iterator gives
/// nothing more, and its state is that of the batch that failed. Dropping it stops its threads.
///
/// ```
/// # use std::sync::Arc;
/// # use feedline_batch_iterator::{Batch, BatchOptions, Column, Context, Dataset, DatasetOptions};
/// # use feedline_batch_iterator::State;
/// # let table = Batch::from_columns([("x", Column::scalars(vec![0.5; 100]))])?;
/// # let context = Context::new();
/// # let dataset = Dataset::new(Arc::new(table), &DatasetOptions::new(), &context)?;
/// let options = BatchOptions::new(8).seed(1).epochs(2.0);
/// let mut batches = dataset.batches(&options, &context)?;
/// batches.next();
/// let checkpoint = batches.state().to_json();
///
/// let mut resumed = dataset.batches(&options, &context)?;
/// resumed.restore(&State::from_json(checkpoint)?)?;
/// assert_eq!(resumed.next().transpose()?, batches.next().transpose()?);
/// # Ok::<(), feedline_columns::Error>(())
/// ```
#[derive(Debug)]
pub struct BatchIterator {
    dataset: Dataset,
    schedule: Schedule,
    context: Context,
    /// The step that starts the next round, in which each worker takes one.
    step: u64,
    running: Option<Ordered<TrainingBatch>>,
}

impl BatchIterator {
    pub(crate) fn new(
        dataset: &Dataset,
        options: &BatchOptions,
        context: &Context,
    ) -> Result<Self> {
        let schedule = Schedule::new(dataset.rows(), options)?;
        let threads = if options.prefetch == Some(0) { 1 } else { context.threads() };
        let (dataset, context) = (dataset.clone(), context.clone().with_threads(threads));
        Ok(Self { dataset, step: schedule.steps.start, schedule, context, running: None })
    }

    /// How many batches each rank gets in an epoch, over all its workers.
    pub fn batches_per_epoch(&self) -> u64 {
        self.schedule.steps_per_epoch
    }

    /// How many batches are still to come. Workers aside, it is the same on every rank.
    pub fn remaining(&self) -> u64 {
        let BatchOptions { worker, workers, .. } = self.schedule.options;
        self.schedule.steps.end.saturating_sub(self.step + worker).div_ceil(workers)
    }

    /// The position after the last batch that was given out, however many were made ahead.
    ///
    /// A worker's state is for that same worker. For one that suits any number of workers,
    /// [`advance`](Self::advance) an iterator without workers by the batches consumed.
    pub fn state(&self) -> State {
        State::new(&self.dataset, &self.schedule, self.step)
    }

    /// Goes to a saved position, at a cost that does not depend on it.
    ///
    /// The world size and the number of epochs may differ from before. Other rows, or another
    /// global batch size, seed, shuffle or rule for the last batch, are refused.
    pub fn restore(&mut self, state: &State) -> Result<()> {
        self.step = state.step(&self.dataset, &self.schedule)?;
        self.running = None;
        Ok(())
    }

    /// Counts so many batches as consumed, or all that remain, without making them.
    pub fn advance(&mut self, batches: u64) {
        self.step += batches.min(self.remaining()) * self.schedule.options.workers;
        self.running = None;
    }

    fn start(&self) -> Ordered<TrainingBatch> {
        let (dataset, schedule) = (self.dataset.clone(), self.schedule.clone());
        let (BatchOptions { batch_size, worker, workers, prefetch, .. }, context) =
            (self.schedule.options.clone(), self.context.clone());
        let size = batch_size.saturating_mul(dataset.row_size());
        let steps = (self.step + worker..schedule.steps.end).step_by(workers as usize);
        let pipeline = Pipeline::new(steps.map(move |step| Ok((step, size))), &context);
        let pipeline = match prefetch {
            Some(batches) => pipeline.depth(batches.min(u16::MAX.into())),
            None => pipeline.weigh(|&(_, size)| size),
        };
        pipeline.spawn(move |(step, _)| {
            let (places, real) = schedule.places(step)?;
            let mut batch = dataset.take(places, &context)?;
            batch.epoch = schedule.locate(step).0;
            if schedule.options.last_batch == LastBatch::Pad {
                batch.mask_after(real)?;
            }
            Ok(batch)
        })
    }
}

impl Iterator for BatchIterator {
    type Item = Result<TrainingBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.running.is_none() {
            self.running = Some(self.start());
        }
        let batch = self.running.as_mut()?.next()?;
        if batch.is_ok() {
            self.step += self.schedule.options.workers;
        }
        Some(batch)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        // An error can end it at any time.
        (0, usize::try_from(self.remaining()).ok())
    }
}
