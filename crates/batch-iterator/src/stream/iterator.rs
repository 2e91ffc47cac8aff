//! The batches of a stream.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use feedline_columns::Batch;
use feedline_io::{Context, Error, InputSet, Ordered, Pipeline, Result, Traffic};

use super::dealer::{Dealer, End, Outcome};
use super::plan::{Plan, lanes_of};
use super::state::Standing;
use super::stats::{Clock, StreamStats};
use super::{Stream, StreamBatchOptions, StreamState, usage};
use crate::LastBatch;
use crate::iterator::Ranks;

/// What a batch is taken to weigh until one has been made.
const LARGE_BATCH: usize = 16 << 20;
/// The windows of less data are not worth a walk over the whole heap.
const LARGE_DATA: u64 = 16 << 20;
/// How many share a batch whose stages are parallel. Its other steps take too long for more.
const THREADS_FOR_A_BATCH: usize = 4;

/// The batches of a [`Stream`], made ahead on other threads while the caller works.
///
/// Threads, prefetching and the store never change a batch. After an error it gives nothing more, and
/// its state is that of the batch that failed. Dropping it stops its threads.
pub struct StreamBatches {
    stream: Stream,
    options: StreamBatchOptions,
    context: Context,
    ranks: Ranks,
    end: End,
    plan: Arc<Plan>,
    standing: Standing,
    running: Option<Running>,
    has_failed: bool,
    clock: Arc<Clock>,
    traffic_before: Traffic,
    batches: u64,
    rows: u64,
}

struct Running {
    steps: Ordered<(Batch, Outcome)>,
    /// Dropped after the windows, so that the next epoch's or stream's do not come on top of them.
    _pages: Option<ReturnsPages>,
}

struct ReturnsPages;

impl Drop for ReturnsPages {
    fn drop(&mut self) {
        feedline_io::return_free_pages();
    }
}

impl StreamBatches {
    pub(super) fn new(
        stream: &Stream,
        options: &StreamBatchOptions,
        context: &Context,
    ) -> Result<Self> {
        let StreamBatchOptions { batch_size, epochs, steps, first_epoch, last_batch, .. } =
            *options;
        let StreamBatchOptions { rank, world_size, max_tokens, .. } = *options;
        let ranks = Ranks::new(batch_size, rank, world_size, last_batch)?;
        // A group of rows is one item, and each rank takes one in a step.
        let ranks =
            max_tokens.map_or(Ok(ranks), |_| Ranks::new(1, rank, world_size, last_batch))?;
        let is_endless = steps.is_some() || stream.is_endless();
        if steps.is_some() && epochs.is_some() {
            return Err(usage("give `steps=` or `epochs=`, and not both"));
        } else if is_endless && epochs.is_some() {
            return Err(usage("a mix has no epochs").with_hint("give `steps=`"));
        } else if max_tokens == Some(0) {
            return Err(usage("`max_tokens=` cannot be 0"));
        } else if first_epoch >= 1 << 53 {
            return Err(usage(format!("epoch {first_epoch} is too far to count")));
        } else if max_tokens.is_some() && matches!(last_batch, LastBatch::Pad | LastBatch::Slide) {
            return Err(usage(format!(
                "batches under `max_tokens=` have no size to {last_batch} to"
            )));
        }
        let epoch =
            if is_endless { u64::MAX } else { first_epoch.saturating_add(epochs.unwrap_or(1)) };
        let context = for_batches(context, options);
        let clock = Arc::default();
        let plan = Plan::new(stream, options, lanes_of(stream, world_size), &clock, &context)?;
        Ok(Self {
            stream: stream.clone(),
            options: options.clone(),
            context,
            ranks,
            end: End { epoch, step: steps.unwrap_or(u64::MAX) },
            standing: Standing::at_start(&plan, first_epoch, 0),
            traffic_before: traffic(stream),
            plan: plan.into(),
            running: None,
            has_failed: false,
            clock,
            batches: 0,
            rows: 0,
        })
    }

    /// The position after the last batch that was given out, however many were made ahead.
    pub fn state(&self) -> Result<StreamState> {
        StreamState::new(&self.plan, &self.standing)
    }

    /// Goes to where one rank's state, or all ranks' states, were saved.
    ///
    /// With the same global batch, any world size goes on with the same rows in each. With another,
    /// no row is lost or repeated. A mix may have other weights and more streams. Other data, and
    /// any other change to the recipe, are refused.
    pub fn restore(&mut self, states: &[StreamState]) -> Result<()> {
        let state = StreamState::join(states)?;
        let plan =
            Plan::new(&self.stream, &self.options, state.lanes(), &self.clock, &self.context)?;
        let standing = state.standing(&plan)?;
        if !plan.is_endless && !(self.options.first_epoch..=self.end.epoch).contains(&state.epoch())
        {
            let message = format!("epoch {} is outside the iterator's epochs", state.epoch());
            return Err(usage(message).with_hint("see `epochs=` and `first_epoch=`"));
        }
        (self.plan, self.standing, self.running, self.has_failed) =
            (plan.into(), standing, None, false);
        Ok(())
    }

    /// The epoch of the last batch, as [`StreamState::epoch`] gives it.
    pub fn epoch(&self) -> u64 {
        self.standing.epoch()
    }

    /// What this iterator has done so far.
    pub fn stats(&self) -> StreamStats {
        let traffic = traffic(&self.stream) - self.traffic_before;
        StreamStats { batches: self.batches, rows: self.rows, traffic, times: self.clock.times() }
    }

    /// Whether a batch may have to wait for a pass over the data, or for a remote store.
    #[doc(hidden)]
    pub fn may_stall(&self) -> bool {
        let inputs = self.plan.leaves.values().filter_map(|leaf| leaf.table.source.inputs());
        Dealer::needs_counts(&self.plan, self.ranks)
            || inputs.flat_map(|all| all.first()).any(|it| !it.is_local())
    }

    /// The same iterator without its threads and what they have made ahead.
    #[doc(hidden)]
    #[must_use]
    pub fn paused(&self) -> Self {
        Self {
            stream: self.stream.clone(),
            options: self.options.clone(),
            context: self.context.clone(),
            plan: Arc::clone(&self.plan),
            standing: self.standing.clone(),
            running: None,
            has_failed: false,
            clock: Arc::clone(&self.clock),
            ..*self
        }
    }

    /// The same iterator in another context, as after a fork or once its own was cancelled.
    #[doc(hidden)]
    pub fn moved_to(&self, context: &Context) -> Result<Self> {
        let (context, clock) = (for_batches(context, &self.options), Arc::default());
        let plan =
            Plan::new(&self.stream, &self.options, self.plan.shared.lanes, &clock, &context)?;
        Ok(Self { plan: plan.into(), context, clock, ..self.paused() })
    }

    fn start(&self) -> Ordered<(Batch, Outcome)> {
        let Standing { progress, marks, phases, .. } = &self.standing;
        let dealer = Dealer::new(&self.plan, self.ranks, self.end, phases, progress, marks);
        let (plan, last_size) = (Arc::clone(&self.plan), Arc::new(AtomicUsize::new(LARGE_BATCH)));
        let (pipeline, guess) = (Pipeline::new(dealer, &self.context), Arc::clone(&last_size));
        let pipeline = match self.options.prefetch {
            Some(batches) => pipeline.depth(batches.min(u16::MAX.into())),
            None if plan.gatherer.is_parallel() => {
                pipeline.depth(self.context.threads().div_ceil(THREADS_FOR_A_BATCH))
            }
            None => pipeline.weigh(move |_| guess.load(Relaxed)),
        };
        pipeline.spawn(move |(share, outcome)| {
            let batch = plan.gatherer.gather(&share)?;
            last_size.store(batch.size(), Relaxed);
            Ok((batch, outcome))
        })
    }

    fn numbered(&self, error: Error) -> Error {
        let tables = self.plan.leaves.values().map(|leaf| &leaf.table);
        tables.fold(error, |error, table| table.numbered(error, &self.context))
    }
}

fn for_batches(context: &Context, options: &StreamBatchOptions) -> Context {
    if options.prefetch == Some(0) { context.clone().with_threads(1) } else { context.clone() }
}

fn traffic(stream: &Stream) -> Traffic {
    let mut tables = Vec::from_iter(stream.tables().into_iter().map(|(table, _)| table));
    tables.sort_by_key(|table| std::ptr::from_ref(*table));
    tables.dedup_by(|a, b| std::ptr::eq(*a, *b));
    tables.into_iter().filter_map(|table| table.source.inputs()).map(InputSet::traffic).sum()
}

impl Iterator for StreamBatches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        if self.running.is_none() {
            let is_large = self.plan.leaves.values().any(|leaf| leaf.table.size > LARGE_DATA);
            self.running =
                Some(Running { steps: self.start(), _pages: is_large.then(|| ReturnsPages) });
        }
        let timer = self.clock.time("wait");
        let next = self.running.as_mut()?.steps.next();
        drop(timer);
        let (batch, Outcome { progress, marks }) = match next {
            Some(Ok(step)) => step,
            Some(Err(error)) => {
                (self.running, self.has_failed) = (None, true);
                return Some(Err(self.numbered(error)));
            }
            None if self.plan.is_endless => return None,
            None => {
                self.standing =
                    Standing::at_start(&self.plan, self.end.epoch, self.standing.progress.steps);
                return None;
            }
        };
        if progress.epoch != self.standing.progress.epoch {
            self.standing.marks.fill(None);
        }
        self.standing.progress = progress;
        marks.into_iter().for_each(|(lane, mark)| self.standing.marks[lane] = Some(mark));
        (self.batches, self.rows) = (self.batches + 1, self.rows + batch.rows() as u64);
        Some(Ok(batch))
    }
}

impl fmt::Debug for StreamBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamBatches")
            .field("progress", &self.standing.progress)
            .finish_non_exhaustive()
    }
}
