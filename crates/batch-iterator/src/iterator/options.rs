//! The options of the iterator.

/// What becomes of the rows that do not fill a last batch on every rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LastBatch {
    /// They are shared evenly among the ranks. If there are fewer of them than ranks, some ranks
    /// get a batch of no rows, so that all get as many batches.
    #[default]
    Short,
    /// They are left out. Fewer rows than one batch on every rank is an error.
    Drop,
    /// As `Short`, and each batch is filled up with other rows of the dataset, whose
    /// [`mask`](super::TrainingBatch::mask) is false and whose weight is 0.
    Pad,
    /// The batch starts earlier and repeats rows of the one before, as H2O's does. Fewer rows than
    /// one batch on every rank is an error.
    Slide,
}

feedline_io::named!(LastBatch, "rule for the last batch",
    Short => "short",
    Drop => "drop",
    Pad => "pad",
    Slide => "slide",
);

/// The size and order of batches, and which of them an iterator gives.
#[derive(Clone, Debug)]
#[must_use]
pub struct BatchOptions {
    pub(super) batch_size: usize,
    pub(super) shuffle: bool,
    pub(super) seed: u64,
    pub(super) epochs: f64,
    pub(super) first_epoch: u64,
    pub(super) last_batch: LastBatch,
    pub(super) rank: Share,
    pub(super) worker: Share,
    pub(super) prefetch: Option<usize>,
}

/// One of several.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub(super) index: u64,
    pub(super) count: u64,
}

impl BatchOptions {
    /// One epoch, shuffled with seed 0, in batches of so many rows on each rank.
    pub fn new(batch_size: usize) -> Self {
        let alone = Share { index: 0, count: 1 };
        Self {
            batch_size,
            shuffle: true,
            seed: 0,
            epochs: 1.0,
            first_epoch: 0,
            last_batch: LastBatch::Short,
            rank: alone,
            worker: alone,
            prefetch: None,
        }
    }

    /// Sets whether each epoch has an order of its own, or all have the dataset's.
    pub fn shuffle(mut self, shuffle: bool) -> Self {
        self.shuffle = shuffle;
        self
    }

    /// Sets the seed, which must be the same on every rank. With the epoch and the number of rows
    /// it decides the order, on every platform and in every release.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets the number of epochs, which may be infinite. A fraction is the first batches of one
    /// more epoch, rounded up.
    pub fn epochs(mut self, epochs: f64) -> Self {
        self.epochs = epochs;
        self
    }

    /// Starts at this epoch, counted from 0, for a loop that makes an iterator for each.
    pub fn first_epoch(mut self, epoch: u64) -> Self {
        self.first_epoch = epoch;
        self
    }

    /// Sets what becomes of the rows that do not fill a last batch.
    pub fn last_batch(mut self, rule: LastBatch) -> Self {
        self.last_batch = rule;
        self
    }

    /// Gives this rank's share of each global batch, which has `batch_size * world_size` rows.
    pub fn rank(mut self, rank: usize, world_size: usize) -> Self {
        self.rank = Share { index: rank as u64, count: world_size as u64 };
        self
    }

    /// Gives only every `workers`-th of the rank's batches. Taking one from each worker in turn,
    /// as PyTorch's loader does, gives the same batches as no workers.
    pub fn worker(mut self, worker: usize, workers: usize) -> Self {
        self.worker = Share { index: worker as u64, count: workers as u64 };
        self
    }

    /// Sets how many batches the context's other threads make ahead. By default it is a few for
    /// each thread, and fewer if they are large. With 0 the caller's thread does all the work.
    pub fn prefetch(mut self, batches: usize) -> Self {
        self.prefetch = Some(batches.min(u16::MAX.into()));
        self
    }
}
