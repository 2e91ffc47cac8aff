//! The reuse of buffers. Fresh memory costs a page fault for each 4 KiB, more than reading into it.

use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

use crate::context::CORES;
use crate::{CHUNK_BYTES, Result, reserve_large};

/// More than the jobs that a thread has in flight use.
const SPARES_PER_CORE: usize = 8;
/// With fewer spares than this, a thread that has none of its own makes one.
const SPARES_TO_SHARE: usize = 4;
/// A larger vector is in no core's cache, so any thread may as well have it.
const MOST_CACHED_BYTES: usize = 1 << 20;

/// Spare vectors. The lock is only ever tried, so one held during a `fork` cannot hang the child.
#[derive(Debug)]
pub struct BufferPool<T> {
    /// Each with the thread that last filled it.
    spares: Mutex<Vec<(Vec<T>, ThreadId)>>,
    /// The capacities that are worth keeping.
    capacities: RangeInclusive<usize>,
}

impl BufferPool<u8> {
    /// A pool for the life of the process, which keeps only buffers of about a chunk's size.
    pub const fn for_chunks() -> Self {
        Self { spares: Mutex::new(Vec::new()), capacities: CHUNK_BYTES / 4..=8 * CHUNK_BYTES }
    }
}

impl<T> Default for BufferPool<T> {
    fn default() -> Self {
        Self { spares: Mutex::default(), capacities: 1..=usize::MAX }
    }
}

impl<T> BufferPool<T> {
    /// The allocator reuses smaller blocks by itself, and faster.
    pub const LEAST_BYTES: usize = 32 << 10;

    /// A used vector with its old length and content, or an empty one.
    pub fn take(&self) -> Vec<T> {
        let spare = self.spares.try_lock().ok().and_then(|mut spares| spares.pop());
        spare.map(|(items, _)| items).unwrap_or_default()
    }

    /// An empty vector for about `items` items. A thread gets the last one that it filled itself,
    /// which is likely still in its core's cache.
    pub fn take_local(&self, items: usize) -> Vec<T> {
        let bytes = items.saturating_mul(size_of::<T>());
        if bytes < Self::LEAST_BYTES {
            return Vec::with_capacity(items);
        }
        let this_thread = thread::current().id();
        let Ok(mut spares) = self.spares.try_lock() else { return Vec::new() };
        let own = spares.iter().rposition(|(_, filler)| *filler == this_thread);
        let enough = if bytes > MOST_CACHED_BYTES { 1 } else { SPARES_TO_SHARE };
        let chosen = own.or((spares.len() >= enough).then_some(0));
        let mut spare = chosen.map(|at| spares.remove(at).0).unwrap_or_default();
        spare.clear();
        spare
    }

    /// Keeps a vector for reuse.
    pub fn give(&self, items: Vec<T>) {
        self.keep(items, thread::current().id());
    }

    fn keep(&self, items: Vec<T>, filler: ThreadId) {
        if self.capacities.contains(&items.capacity())
            && let Ok(mut spares) = self.spares.try_lock()
            && spares.len() < SPARES_PER_CORE * *CORES
        {
            spares.push((items, filler));
        }
    }

    /// A vector that this thread fills, and that comes to the pool when it is dropped.
    pub fn lend(self: &Arc<Self>, items: Vec<T>) -> Pooled<T> {
        Pooled { items, filler: thread::current().id(), pool: Arc::downgrade(self) }
    }

    /// Lends a vector of any length and content.
    pub fn spare(self: &Arc<Self>) -> Pooled<T> {
        self.lend(self.take())
    }

    /// Lends an empty vector.
    pub fn empty(self: &Arc<Self>) -> Pooled<T> {
        let mut buffer = self.spare();
        buffer.clear();
        buffer
    }

    /// Lends a vector of `count` items that are left from an earlier use.
    pub fn dirty(self: &Arc<Self>, count: usize) -> Result<Pooled<T>>
    where
        T: Clone + Default,
    {
        let mut buffer = self.spare();
        let missing = count.saturating_sub(buffer.len());
        reserve_large(&mut buffer, missing)?;
        buffer.resize(count, T::default());
        Ok(buffer)
    }
}

/// A vector that returns to its [`BufferPool`] when it is dropped.
#[derive(Debug)]
pub struct Pooled<T> {
    items: Vec<T>,
    filler: ThreadId,
    /// A caller who keeps one batch must not keep all the spares of a job that is over.
    pool: Weak<BufferPool<T>>,
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.keep(std::mem::take(&mut self.items), self.filler);
        }
    }
}

impl<T> Deref for Pooled<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Pooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}
