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

feedline_io::options! {
    /// The size and order of batches, and which of them an iterator gives. By default that is one
    /// epoch, shuffled with seed 0.
    pub struct BatchOptions(batch_size: usize) {
        /// The rows of a batch on each rank.
        batch_size: usize,
        /// Gives each epoch an order of its own, as is the default.
        shuffle: bool = true => usual("").when_off("Keeps the order of the dataset."),
        /// The seed, which must be the same on every rank. With the epoch and the number of rows it
        /// decides the order, on every platform and in every release.
        seed: u64 => usual("N"),
        /// The number of epochs, which may be infinite. A fraction is the first batches of one more
        /// epoch, rounded up.
        epochs: f64 = 1.0 => usual("N"),
        /// The epoch to start at, counted from 0, for a loop that makes an iterator for each.
        first_epoch: u64 => usual("N"),
        /// What becomes of the rows that do not fill a last batch on every rank.
        last_batch: LastBatch => usual("RULE"),
        rank: u64 => usual("N").with_help("Whose share of each global batch to give."),
        world_size: u64 = 1 => usual("N").with_help("The number of ranks."),
        worker: u64 => usual("N").with_help("Whose turns at the rank's batches to give."),
        workers: u64 = 1 => usual("N").with_help("The number of workers on each rank."),
        /// How many batches other threads make ahead. By default it is a few for each thread, and
        /// fewer if they are large. With 0 the caller's thread does all the work.
        prefetch: Option<usize> => usual("N"),
    }
}

impl BatchOptions {
    /// Gives this rank's share of each global batch, which has `batch_size * world_size` rows.
    pub fn rank(self, rank: usize, world_size: usize) -> Self {
        Self { rank: rank as u64, world_size: world_size as u64, ..self }
    }

    /// Gives only every `workers`-th of the rank's batches. Taking one from each worker in turn,
    /// as PyTorch's loader does, gives the same batches as no workers.
    pub fn worker(self, worker: usize, workers: usize) -> Self {
        Self { worker: worker as u64, workers: workers as u64, ..self }
    }
}
