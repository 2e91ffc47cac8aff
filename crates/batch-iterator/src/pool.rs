//! Buffers that come back when the last holder of a batch lets go.

use std::sync::{Arc, Mutex};

use feedline_columns::Buffer;

const SPARES_KEPT: usize = 16;
/// The allocator reuses smaller blocks by itself, and faster.
const LEAST_BYTES: usize = 32 << 10;

/// Spare vectors. The lock is only ever tried, so one held during a `fork` cannot hang the child.
#[derive(Clone, Default)]
pub(crate) struct Pool<T>(Arc<Mutex<Vec<Vec<T>>>>);

impl<T: Send + Sync + 'static> Pool<T> {
    /// An empty vector, for about `items` items, which has room already if it was used before.
    pub(crate) fn take(&self, items: usize) -> Vec<T> {
        if items.saturating_mul(size_of::<T>()) < LEAST_BYTES {
            return Vec::with_capacity(items);
        }
        self.0.try_lock().ok().and_then(|mut spares| spares.pop()).unwrap_or_default()
    }

    /// Shares a vector, which returns to the pool once nothing refers to it.
    pub(crate) fn lend(&self, items: Vec<T>) -> Buffer<T> {
        match size_of_val(&*items) < LEAST_BYTES {
            true => items.into(),
            false => Buffer::from_owner(Loan { items, pool: Self(Arc::clone(&self.0)) }),
        }
    }
}

struct Loan<T> {
    items: Vec<T>,
    pool: Pool<T>,
}

impl<T> AsRef<[T]> for Loan<T> {
    fn as_ref(&self) -> &[T] {
        &self.items
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        if let Ok(mut spares) = self.pool.0.try_lock()
            && spares.len() < SPARES_KEPT
        {
            self.items.clear();
            spares.push(std::mem::take(&mut self.items));
        }
    }
}
