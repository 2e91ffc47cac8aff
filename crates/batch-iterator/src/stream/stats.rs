//! What a stream's iterator has done.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use feedline_io::Traffic;

/// The work of an iterator on this rank, with what it has done ahead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamStats {
    /// The batches that were given out.
    pub batches: u64,
    /// The rows in them.
    pub rows: u64,
    /// The requests for the stream's files, and their bytes.
    pub traffic: Traffic,
    /// The time of each stage, summed over all threads. Under `wait` is the time that the caller
    /// spent asking for batches.
    pub times: BTreeMap<&'static str, Duration>,
}

#[derive(Default)]
pub(super) struct Clock(Mutex<BTreeMap<&'static str, Duration>>);

#[must_use]
pub(super) struct Timer<'a> {
    clock: &'a Clock,
    stage: &'static str,
    start: Instant,
}

impl Clock {
    /// Counts the time until the result is dropped.
    pub(super) fn time(&self, stage: &'static str) -> Timer<'_> {
        Timer { clock: self, stage, start: Instant::now() }
    }

    pub(super) fn times(&self) -> BTreeMap<&'static str, Duration> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let mut times = self.clock.0.lock().unwrap_or_else(PoisonError::into_inner);
        *times.entry(self.stage).or_default() += self.start.elapsed();
    }
}
