//! The options of a stream.

use std::path::PathBuf;

use feedline_io::options::Settings;
use feedline_io::{Cache, Result};

use super::usage;
use crate::LastBatch;

pub(super) const USUAL_MEMORY: u64 = 256 << 20;
pub(super) const USUAL_SPILL: u64 = 2 << 30;
pub(super) const MOST_LANES: u64 = 1 << 16;

/// What becomes of a record or line that is damaged, or that a stage refuses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadRows {
    /// It is an error.
    #[default]
    Error,
    /// A note names it, and another row stands in its place. The `bool` column `mask` is false there.
    Mask,
}

feedline_io::named!(BadRows, "rule for bad rows", Error => "error", Mask => "mask");

feedline_io::options! {
    /// How a stream reads its source.
    pub struct StreamOptions {
        /// What becomes of a record or line that is damaged: an `error`, or a `mask` in its place.
        bad_rows: BadRows => usual("RULE"),
        /// Reads each file of records or lines from its start, for records that hold other records.
        whole_files: bool => rare(""),
        /// Loads a state that was saved on a copy of the files, if their names and sizes are the same.
        copied_files: bool => rare(""),
        /// A local folder that keeps fetched bytes, and counts that took a pass. Processes may share it.
        cache: Option<PathBuf> => usual("FOLDER"),
        /// The most that the cache holds.
        cache_size: u64 = Cache::USUAL_BYTES => usual("SIZE").of_kind(Kind::Size),
        /// The options that decide which rows the source has. States, indexes and counts in the cache
        /// are for the same ones only, and without them there are none of the last two.
        reading: Option<Settings>,
    }
}

impl StreamOptions {
    /// The cache, for the inputs that a source is to be opened on.
    pub fn open_cache(&self) -> Result<Option<Cache>> {
        self.cache.as_ref().map(|folder| Cache::open(folder, self.cache_size)).transpose()
    }
}

feedline_io::options! {
    /// How a stream is shuffled. Each of these changes the order.
    pub struct ShuffleOptions {
        /// The seed, which must be the same on every rank.
        seed: u64 => usual("N"),
        /// The rows that are held for shuffling, over all ranks together.
        memory: u64 = USUAL_MEMORY => usual("SIZE").of_kind(Kind::Size),
        /// How many independent shares the data is read in. A rank reads whole ones, so more ranks
        /// than this fetch the same bytes. By default there are 16, or fewer for little data.
        lanes: Option<u64> => usual("N"),
        /// The rows that may wait in the temporary folder, over all lanes together, to mix data that
        /// is in a few large parts which can only be read in order, such as one gzip file.
        spill: u64 = USUAL_SPILL => rare("SIZE").of_kind(Kind::Size),
    }
}

impl ShuffleOptions {
    /// As a recipe tells them.
    pub(super) fn describe(&self) -> String {
        let lanes = self.lanes.map(|lanes| format!(", lanes={lanes}"));
        let spill = (self.spill != USUAL_SPILL).then(|| format!(", spill={}", self.spill));
        let others = String::from_iter(lanes.into_iter().chain(spill));
        format!(".shuffle(seed={}, memory={}{others})", self.seed, self.memory)
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.lanes {
            Some(lanes) if !(1..=MOST_LANES).contains(&lanes) => {
                Err(usage(format!("expected 1 to {MOST_LANES} lanes, found {lanes}")))
            }
            _ if self.memory < 1 << 10 => {
                Err(usage(format!("{} bytes are too few to shuffle in", self.memory))
                    .with_hint("give a size such as `memory=256M`"))
            }
            _ => Ok(()),
        }
    }
}

feedline_io::options! {
    /// The size of a stream's batches, and which of them an iterator gives. By default that is one
    /// epoch, or for a mix, batches without end.
    pub struct StreamBatchOptions(batch_size: usize) {
        /// The rows of a batch on each rank.
        batch_size: usize,
        /// The number of epochs, each of which has each row once.
        epochs: Option<u64> => usual("N"),
        /// The number of batches on each rank, through as many epochs as that takes. All are full,
        /// and the first waits for one window of data at most.
        steps: Option<u64> => usual("N"),
        /// The epoch to start at, counted from 0, for a loop that makes an iterator for each.
        first_epoch: u64 => usual("N"),
        /// What becomes of an epoch's rows that do not fill a last batch on every rank.
        last_batch: LastBatch => usual("RULE"),
        rank: u64 => usual("N").with_help("Whose share of each global batch to give."),
        world_size: u64 = 1 => usual("N").with_help("The number of ranks."),
        /// Fills each list of numbers up with this value, to the longest in its batch, and adds the
        /// column `NAME_lengths`.
        pad: Option<f64> => usual("X"),
        /// The same for one column, with a value of its own.
        pad_column: Vec<(String, f64)> => usual("NAME=X"),
        /// Puts rows of like length together, in batches whose rows times longest list is at most
        /// this. The batch size is then the most rows.
        max_tokens: Option<u64> => usual("N"),
        /// How many batches other threads make ahead. With 0 the caller's thread does all the work.
        prefetch: Option<usize> => usual("N"),
    }
}

impl StreamBatchOptions {
    /// Gives this rank's share of each global batch, which has `batch_size * world_size` rows.
    pub fn rank(self, rank: usize, world_size: usize) -> Self {
        Self { rank: rank as u64, world_size: world_size as u64, ..self }
    }
}
