//! Counts of what was read from a store.

use std::io;
use std::iter::Sum;
use std::ops::Sub;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::ReadAt;

/// What has been read of some inputs. Subtract an earlier count to measure a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The ranges that were asked of the store, without repeats after a failure.
    pub requests: u64,
    /// The bytes that the store gave.
    pub bytes: u64,
    /// The bytes that a [`Cache`](crate::Cache) gave instead.
    pub cached_bytes: u64,
}

impl Traffic {
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            requests: with(self.requests, other.requests),
            bytes: with(self.bytes, other.bytes),
            cached_bytes: with(self.cached_bytes, other.cached_bytes),
        }
    }
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| sum.combine(next, u64::saturating_add))
    }
}

#[derive(Default)]
pub(crate) struct Meter {
    requests: AtomicU64,
    bytes: AtomicU64,
    cached_bytes: AtomicU64,
}

impl Meter {
    pub(crate) fn count_request(&self, bytes: usize) {
        self.requests.fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn count_cached(&self, bytes: usize) {
        self.cached_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn read(&self) -> Traffic {
        Traffic {
            requests: self.requests.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            cached_bytes: self.cached_bytes.load(Relaxed),
        }
    }
}

/// Counts each read as a request.
pub(crate) struct Metered {
    pub(crate) bytes: Arc<dyn ReadAt>,
    pub(crate) meter: Arc<Meter>,
}

impl ReadAt for Metered {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.read_at(buffer, offset).inspect(|&count| self.meter.count_request(count))
    }

    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn check_unchanged(&self) -> io::Result<()> {
        self.bytes.check_unchanged()
    }
}
