//! Which rows make which batch: a pure function of the options and the number of rows.

use std::ops::Range;

use feedline_io::{Error, ErrorKind, Result, reserve_large};

use super::{BatchOptions, LastBatch};
use crate::permutation::{Permutation, Purpose};

/// Where an endless run ends, far enough from the end of `u64` that no sum overflows.
const LAST_STEP: u64 = 1 << 62;
/// The most rows in a global batch, and the most workers.
const MOST: u64 = u32::MAX as u64;

/// Steps are counted from the start of epoch 0. In one step each rank takes one batch.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub(super) options: BatchOptions,
    rows: u64,
    /// The rows of one step on all ranks.
    pub(super) global_batch: u64,
    pub(super) steps_per_epoch: u64,
    pub(super) steps: Range<u64>,
}

impl Schedule {
    pub(super) fn new(rows: u64, options: &BatchOptions) -> Result<Self> {
        let BatchOptions { batch_size, epochs, first_epoch, last_batch, .. } = *options;
        let BatchOptions { rank, world_size, worker, workers, .. } = *options;
        let usage = |message: String| Error::new(ErrorKind::Usage, message);
        for (what, index, count) in [("rank", rank, world_size), ("worker", worker, workers)] {
            if index >= count || count > MOST {
                return Err(usage(format!("there is no {what} {index} among {count}")));
            }
        }
        let global_batch = (batch_size as u64).saturating_mul(world_size);
        if !(1..=MOST).contains(&global_batch) {
            return Err(usage(format!("a global batch has 1 to {MOST} rows, not {global_batch}")));
        } else if epochs.is_nan() || epochs < 0.0 {
            return Err(usage(format!("expected a number of epochs from 0 up, found {epochs}")));
        } else if matches!(last_batch, LastBatch::Drop | LastBatch::Slide)
            && (1..global_batch).contains(&rows)
        {
            return Err(usage(format!("{rows} rows do not fill one batch of {global_batch}"))
                .with_hint("use smaller batches, `last_batch=short` or `last_batch=pad`"));
        }
        let steps_per_epoch = match last_batch {
            LastBatch::Drop => rows / global_batch,
            _ => rows.div_ceil(global_batch),
        };
        let start = first_epoch.saturating_mul(steps_per_epoch);
        if start >= LAST_STEP {
            return Err(usage(format!("epoch {first_epoch} is too far to count")));
        }
        // A tenth of 30 steps is 3, although the product of the floats is slightly more.
        let partial = (epochs.fract() * steps_per_epoch as f64 * (1.0 - 1e-12)).ceil() as u64;
        let count = (epochs as u64).saturating_mul(steps_per_epoch).saturating_add(partial);
        let steps = start..start.saturating_add(count).min(LAST_STEP);
        Ok(Self { options: options.clone(), rows, global_batch, steps_per_epoch, steps })
    }

    /// The epoch of a step, and the steps before it in that epoch.
    pub(super) fn locate(&self, step: u64) -> (u64, u64) {
        (step / self.steps_per_epoch.max(1), step % self.steps_per_epoch.max(1))
    }

    /// The places in the dataset of this rank's rows in a step, and how many are not padding.
    pub(super) fn places(&self, step: u64) -> Result<(Vec<u64>, usize)> {
        let BatchOptions { batch_size, shuffle, seed, last_batch, rank, world_size, .. } =
            self.options;
        let (epoch, before) = self.locate(step);
        let mut start = before * self.global_batch;
        if last_batch == LastBatch::Slide {
            start = start.min(self.rows - self.global_batch);
        }
        let shared = self.global_batch.min(self.rows - start);
        let border = |index: u64| start + (shared * index).div_ceil(world_size);
        let own = border(rank)..border(rank + 1);
        let real = (own.end - own.start) as usize;
        let padding = if last_batch == LastBatch::Pad { batch_size - real } else { 0 };
        let mut places = Vec::new();
        reserve_large(&mut places, real + padding)?;
        places.extend(own);
        places.extend((0..self.rows).cycle().take(padding));
        if shuffle {
            Permutation::new(self.rows, seed, Purpose::Epoch(epoch)).apply(&mut places);
        }
        Ok((places, real))
    }
}
