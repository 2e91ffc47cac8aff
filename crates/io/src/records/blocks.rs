//! A file as overlapping blocks, which many threads copy ahead of the one that finds the borders.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use feedline_core::lock;

use crate::{Chunk, Context, ReadAt};

/// Locked while it is read. It stays empty if that fails.
type Slot = Arc<Mutex<Option<Chunk>>>;

pub(super) struct Blocks {
    bytes: Arc<dyn ReadAt>,
    size: usize,
    step: u64,
    most_ahead: usize,
    queue: Mutex<Queue>,
}

struct Queue {
    /// The offsets that no thread has claimed.
    unclaimed: Range<u64>,
    ahead: VecDeque<(u64, Slot)>,
}

impl Blocks {
    /// How much of a block the next one repeats. A frame up to this size is whole in some block.
    pub(super) fn overlap(context: &Context) -> usize {
        context.chunk_bytes() / 32
    }

    pub(super) fn new(bytes: Arc<dyn ReadAt>, range: Range<u64>, context: &Context) -> Self {
        let (size, threads) = (context.chunk_bytes(), context.threads() as u64);
        let affordable = (context.memory() / 4 / size as u64).max(1);
        Self {
            bytes,
            size,
            step: (size - Self::overlap(context)) as u64,
            most_ahead: if threads > 1 { threads.min(affordable) as usize } else { 0 },
            queue: Mutex::new(Queue { unclaimed: range, ahead: VecDeque::new() }),
        }
    }

    /// Reads one more block. The thread that does so just before its turn mostly gets that block,
    /// while it is still in its cache.
    pub(super) fn read_ahead(&self) {
        let mut queue = lock(&self.queue);
        if queue.ahead.len() < self.most_ahead
            && let Some(range) = self.claim(&mut queue)
        {
            let slot = Slot::default();
            let mut block = lock(&slot);
            queue.ahead.push_back((range.start, Arc::clone(&slot)));
            drop(queue);
            *block = Chunk::read_at(&*self.bytes, range).ok();
        }
    }

    /// The next block and its offset, or `None` at the end or if it cannot be read.
    pub(super) fn take(&self) -> Option<(u64, Chunk)> {
        let mut queue = lock(&self.queue);
        if let Some((offset, slot)) = queue.ahead.pop_front() {
            drop(queue);
            return Some((offset, lock(&slot).take()?));
        }
        let range = self.claim(&mut queue)?;
        drop(queue);
        Some((range.start, Chunk::read_at(&*self.bytes, range).ok()?))
    }

    fn claim(&self, queue: &mut Queue) -> Option<Range<u64>> {
        let Range { start, end } = queue.unclaimed;
        queue.unclaimed.start = end.min(start + self.step);
        (start < end).then(|| start..end.min(start + self.size as u64))
    }
}
