//! Where an iterator is.

use feedline_io::{Context, Error, ErrorKind, Location, Result};
use serde::{Deserialize, Serialize};

use super::LastBatch;
use super::schedule::Schedule;
use crate::Dataset;
use crate::as_text;
use crate::document::{self, Document, malformed};

/// How far a [`BatchIterator`](super::BatchIterator) has come, and in what: a few hundred bytes to
/// keep with a checkpoint. It is the same on every rank, and every later release reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(SavedState);

/// Numbers that can pass 2^53 are saved as text, which no JSON tool rounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedState {
    epoch: u64,
    batch: u64,
    rows: u64,
    data: String,
    global_batch: u64,
    shuffle: bool,
    #[serde(with = "as_text")]
    seed: u64,
    #[serde(with = "as_text")]
    last_batch: LastBatch,
}

impl Document for SavedState {
    const FORMAT: &str = "feedline-iterator-state";
    const VERSION: u64 = 1;
}

impl State {
    pub(super) fn new(dataset: &Dataset, schedule: &Schedule, step: u64) -> Self {
        let ((epoch, batch), options) = (schedule.locate(step), &schedule.options);
        Self(SavedState {
            epoch,
            batch,
            rows: dataset.rows(),
            data: format!("{:016x}", dataset.digest()),
            global_batch: schedule.ranks.global_batch(),
            shuffle: options.shuffle,
            seed: options.seed,
            last_batch: options.last_batch,
        })
    }

    /// The epoch of the next batch, counted from 0.
    pub fn epoch(&self) -> u64 {
        self.0.epoch
    }

    /// How many batches of that epoch each rank has consumed.
    pub fn batch(&self) -> u64 {
        self.0.batch
    }

    /// Reads what [`to_json`](Self::to_json) gave, in this release or an earlier one.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        SavedState::from_json(json.as_ref()).map(Self)
    }

    /// The state as a flat JSON object, with a version and a checksum.
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// Reads a saved state.
    pub fn load(path: impl Into<Location>, context: &Context) -> Result<Self> {
        document::load(path.into(), context, |json| Self::from_json(json))
    }

    /// Writes the JSON to a file, whole or not at all.
    pub fn save(&self, path: impl Into<Location>, context: &Context) -> Result<()> {
        self.0.save(path.into(), context)
    }

    /// The step that this stands for, if it means the same rows under `schedule`.
    pub(super) fn step(&self, dataset: &Dataset, schedule: &Schedule) -> Result<u64> {
        let (saved, Self(now)) = (&self.0, Self::new(dataset, schedule, 0));
        same("the number of rows", saved.rows, now.rows)?;
        same("the digest of the data", &saved.data, &now.data)?;
        same("batch size times world size", saved.global_batch, now.global_batch)?;
        same("shuffle", saved.shuffle, now.shuffle)?;
        same("the seed", saved.seed, now.seed)?;
        same("`last_batch=`", saved.last_batch, now.last_batch)?;
        let SavedState { epoch, batch, .. } = *saved;
        if batch >= schedule.steps_per_epoch.max(1) {
            return Err(malformed(format!("an epoch has no batch {batch}")));
        }
        let step = epoch.saturating_mul(schedule.steps_per_epoch).saturating_add(batch);
        // A worker's last round can reach past the end.
        if !(schedule.steps.start..schedule.steps.end + schedule.options.workers).contains(&step) {
            let message =
                format!("batch {batch} of epoch {epoch} is outside the iterator's epochs");
            return Err(
                Error::new(ErrorKind::Usage, message).with_hint("see `epochs=` and `first_epoch=`")
            );
        }
        Ok(step)
    }
}

fn same<T: PartialEq + std::fmt::Display>(what: &str, saved: T, now: T) -> Result<()> {
    if saved == now {
        return Ok(());
    }
    let message = format!("{what} was {saved} when the state was saved, and is now {now}");
    Err(Error::new(ErrorKind::Usage, message)
        .with_hint("use the same data, encoder and options, or start afresh with `first_epoch=`"))
}
