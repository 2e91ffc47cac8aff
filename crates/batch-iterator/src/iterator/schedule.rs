//! Which rows make which batch: a pure function of the options and the number of rows.

use std::ops::Range;

use feedline_io::{Error, ErrorKind, Result, reserve_large};

use super::BatchOptions;
use super::ranks::{Ranks, check_member};
use crate::permutation::{Permutation, Purpose};

/// Where an endless run ends, far enough from the end of `u64` that no sum overflows.
const LAST_STEP: u64 = 1 << 62;

/// Steps are counted from the start of epoch 0. In one step each rank takes one batch.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub(super) options: BatchOptions,
    rows: u64,
    pub(super) ranks: Ranks,
    pub(super) steps_per_epoch: u64,
    pub(super) steps: Range<u64>,
}

impl Schedule {
    pub(super) fn new(rows: u64, options: &BatchOptions) -> Result<Self> {
        let BatchOptions { batch_size, epochs, first_epoch, last_batch, .. } = *options;
        let BatchOptions { rank, world_size, worker, workers, .. } = *options;
        let usage = |message: String| Error::new(ErrorKind::Usage, message);
        let ranks = Ranks::new(batch_size, rank, world_size, last_batch)?;
        check_member("worker", worker, workers)?;
        if epochs.is_nan() || epochs < 0.0 {
            return Err(usage(format!("expected a number of epochs from 0 up, found {epochs}")));
        }
        let steps_per_epoch = ranks.steps(rows)?;
        let start = first_epoch.saturating_mul(steps_per_epoch);
        if start >= LAST_STEP {
            return Err(usage(format!("epoch {first_epoch} is too far to count")));
        }
        // A tenth of 30 steps is 3, although the product of the floats is slightly more.
        let partial = (epochs.fract() * steps_per_epoch as f64 * (1.0 - 1e-12)).ceil() as u64;
        let count = (epochs as u64).saturating_mul(steps_per_epoch).saturating_add(partial);
        let steps = start..start.saturating_add(count).min(LAST_STEP);
        Ok(Self { options: options.clone(), rows, ranks, steps_per_epoch, steps })
    }

    /// The epoch of a step, and the steps before it in that epoch.
    pub(super) fn locate(&self, step: u64) -> (u64, u64) {
        (step / self.steps_per_epoch.max(1), step % self.steps_per_epoch.max(1))
    }

    /// The places in the dataset of this rank's rows in a step, and how many are not padding.
    pub(super) fn places(&self, step: u64) -> Result<(Vec<u64>, usize)> {
        let BatchOptions { shuffle, seed, .. } = self.options;
        let (epoch, before) = self.locate(step);
        let all = self.ranks.step(before * self.ranks.global_batch(), self.rows);
        let own = self.ranks.share(all.end - all.start);
        let real = (own.end - own.start) as usize;
        let padding = self.ranks.padding(real);
        let mut places = Vec::new();
        reserve_large(&mut places, real + padding)?;
        places.extend(all.start + own.start..all.start + own.end);
        places.extend((0..self.rows).cycle().take(padding));
        if shuffle {
            Permutation::new(self.rows, seed, Purpose::Epoch(epoch)).apply(&mut places);
        }
        Ok((places, real))
    }
}
