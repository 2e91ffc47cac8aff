//! Whole arrays, and buffers that are reused because fresh memory is slow to touch.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use feedline_io::{Limit, reserve_large};

use crate::{Context, Error, ErrorKind, Result};

/// The number of cells in a shape, if the limits let it be made dense.
pub(crate) fn dense_cells(rows: u64, columns: u64, context: &Context) -> Result<usize> {
    let cells = rows.saturating_mul(columns);
    // Even rows without columns take time.
    context.check_limit(Limit::Cells, cells.max(rows).max(columns))?;
    usize::try_from(cells).map_err(|_| no_memory(cells))
}

/// Zeros that cost nothing until they are touched, so that many threads can share that cost.
pub(crate) fn zeros(count: usize) -> Result<Vec<f64>> {
    let zeros = bytemuck::try_zeroed_vec(count).map_err(|()| no_memory(count as u64))?;
    feedline_io::prefer_huge_pages(&zeros);
    Ok(zeros)
}

fn no_memory(cells: u64) -> Error {
    Error::new(ErrorKind::Limit, format!("there is no memory for {cells} dense cells"))
}

/// The spare buffers of one job. Clones share them.
///
/// The lock is only ever tried, so one that was held during a `fork` cannot hang the child.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pool<T>(Arc<Mutex<Vec<Vec<T>>>>);

/// A buffer that returns to its pool when dropped.
#[derive(Debug)]
pub(crate) struct Pooled<T> {
    items: Vec<T>,
    pool: Pool<T>,
}

impl<T: Clone + Default> Pool<T> {
    /// An empty buffer.
    pub(crate) fn empty(&self) -> Pooled<T> {
        let mut buffer = self.spare();
        buffer.clear();
        buffer
    }

    /// A buffer of `count` items left from an earlier use.
    pub(crate) fn dirty(&self, count: usize) -> Result<Pooled<T>> {
        let mut buffer = self.spare();
        let missing = count.saturating_sub(buffer.len());
        reserve_large(&mut buffer, missing)?;
        buffer.resize(count, T::default());
        Ok(buffer)
    }

    /// A buffer of any length and content.
    pub(crate) fn spare(&self) -> Pooled<T> {
        let items = self.0.try_lock().ok().and_then(|mut spares| spares.pop()).unwrap_or_default();
        Pooled { items, pool: self.clone() }
    }
}

impl Pool<f64> {
    /// A buffer of zeros. A large one is not touched, since a false count may have asked for it.
    pub(crate) fn zeroed(&self, count: usize) -> Result<Pooled<f64>> {
        const LARGE: usize = 4 << 20;
        let mut buffer = self.empty();
        match count < LARGE {
            true => buffer.resize(count, 0.0),
            false => *buffer = zeros(count)?,
        }
        Ok(buffer)
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        if let Ok(mut spares) = self.pool.0.try_lock() {
            spares.push(std::mem::take(&mut self.items));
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

impl<T> AsRef<[T]> for Pooled<T> {
    fn as_ref(&self) -> &[T] {
        &self.items
    }
}
