//! Buffers that come back when the last holder of a batch lets go.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use feedline_columns::Buffer;

const SPARES_KEPT: usize = 16;
/// With fewer spares than this, a thread that has none of its own makes one.
const SPARES_TO_SHARE: usize = 4;
/// The allocator reuses smaller blocks by itself, and faster.
const LEAST_BYTES: usize = 32 << 10;
/// A larger vector is in no core's cache, so any thread may as well have it.
const MOST_CACHED_BYTES: usize = 1 << 20;

/// A vector, and the thread that last filled it.
type Spare<T> = (Vec<T>, ThreadId);

/// Spare vectors. The lock is only ever tried, so one held during a `fork` cannot hang the child.
#[derive(Clone, Default)]
pub(crate) struct Pool<T>(Arc<Mutex<Vec<Spare<T>>>>);

impl<T: Send + Sync + 'static> Pool<T> {
    /// An empty vector, for about `items` items, which has room already if it was used before.
    ///
    /// A thread gets the last one that it filled itself, which is likely still in its core's cache.
    pub(crate) fn take(&self, items: usize) -> Vec<T> {
        let bytes = items.saturating_mul(size_of::<T>());
        if bytes < LEAST_BYTES {
            return Vec::with_capacity(items);
        }
        let this_thread = thread::current().id();
        let Ok(mut spares) = self.0.try_lock() else { return Vec::new() };
        let own = spares.iter().rposition(|(_, filler)| *filler == this_thread);
        let enough = if bytes > MOST_CACHED_BYTES { 1 } else { SPARES_TO_SHARE };
        let chosen = own.or((spares.len() >= enough).then_some(0));
        chosen.map(|at| spares.remove(at).0).unwrap_or_default()
    }

    /// Shares a vector, which returns to the pool once nothing refers to it.
    pub(crate) fn lend(&self, items: Vec<T>) -> Buffer<T> {
        if size_of_val(&*items) < LEAST_BYTES {
            return items.into();
        }
        let (filler, pool) = (thread::current().id(), Self(Arc::clone(&self.0)));
        Buffer::from_loan(Loan { items, filler, pool })
    }
}

struct Loan<T> {
    items: Vec<T>,
    filler: ThreadId,
    pool: Pool<T>,
}

impl<T> AsRef<[T]> for Loan<T> {
    fn as_ref(&self) -> &[T] {
        &self.items
    }
}

impl<T> AsMut<[T]> for Loan<T> {
    fn as_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        if let Ok(mut spares) = self.pool.0.try_lock()
            && spares.len() < SPARES_KEPT
        {
            self.items.clear();
            spares.push((std::mem::take(&mut self.items), self.filler));
        }
    }
}
