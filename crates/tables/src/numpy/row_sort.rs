//! Putting the entries of a sparse matrix in the order of their rows, in bounded memory.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use feedline_io::{CHUNK_BYTES, Context, Limit, Ordered, Pooled, Result};
use feedline_ops::sort::{ExternalSort, Sortable};

/// Holding more would not make the sort faster.
const MOST_HELD: u64 = 8 << 20;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MatrixEntry {
    pub(super) row: u64,
    pub(super) index: u64,
    /// The stored bytes of the value.
    pub(super) value: u64,
}

impl Sortable for MatrixEntry {
    #[inline]
    fn key(entries: &[Self]) -> u64 {
        entries[0].row
    }
}

/// The entries of a row keep their order.
pub(super) struct RowSorter {
    sort: ExternalSort<MatrixEntry>,
    chunk: Vec<MatrixEntry>,
    rows: u64,
    context: Context,
}

impl RowSorter {
    pub(super) fn new(rows: u64, context: &Context) -> Self {
        let sort = ExternalSort::new((context.memory() / 2).min(MOST_HELD));
        Self { sort, chunk: Vec::new(), rows, context: context.clone() }
    }

    #[inline]
    pub(super) fn push(&mut self, row: usize, index: usize, value: u64) -> Result<()> {
        self.chunk.push(MatrixEntry { row: row as u64, index: index as u64, value });
        if size_of_val(&*self.chunk) < CHUNK_BYTES { Ok(()) } else { self.end_chunk() }
    }

    fn end_chunk(&mut self) -> Result<()> {
        MatrixEntry::sort(&mut self.chunk, &mut self.sort.buffers().spare(), 0..self.rows);
        self.sort.push(&self.chunk, &self.context)?;
        self.chunk.clear();
        Ok(())
    }

    /// Refuses a row that is far beyond the limit, at `entry_size` bytes an entry, before it is held.
    pub(super) fn finish(mut self, entry_size: u64) -> Result<SortedRows> {
        self.end_chunk()?;
        let Self { sort, rows, context, .. } = self;
        context.check_limit(Limit::RecordSize, sort.longest_key_length() as u64 * entry_size)?;
        let band = sort.buffers().empty();
        Ok(SortedRows { bands: Arc::new(sort).bands(0..rows, &context), band, taken: 0 })
    }
}

pub(super) struct SortedRows {
    bands: Ordered<Pooled<MatrixEntry>>,
    band: Pooled<MatrixEntry>,
    taken: usize,
}

impl SortedRows {
    /// The entries of `row`. Every row must be asked for, in order.
    pub(super) fn row(&mut self, row: u64) -> Result<&[MatrixEntry]> {
        while self.taken == self.band.len()
            && let Some(band) = self.bands.next()
        {
            (self.band, self.taken) = (band?, 0);
        }
        let rest = &self.band[self.taken..];
        let count = rest.iter().take_while(|entry| entry.row == row).count();
        self.taken += count;
        Ok(&rest[..count])
    }
}
