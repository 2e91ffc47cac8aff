//! The blocks of a job that is held as cells.

use feedline_ops::radix;

use super::jobs::WriteJob;
use crate::block::encode_sparse;
use crate::memory::SharedPool;
use crate::sequence::SequenceEncoder;
use crate::{BlockGrid, BlockIndex, Cell, Result};

/// Encodes the blocks of a job, and gives their non-zeros.
pub(super) fn put_blocks(
    job: &WriteJob,
    grid: &BlockGrid,
    buffers: &SharedPool<Cell>,
    records: &mut SequenceEncoder,
) -> Result<u64> {
    let (mut cells, mut spare) = (buffers.spare(), buffers.spare());
    let (height, width) = (u64::from(grid.block_size().0), Divisor::new(grid.block_size().1));
    let block_column = |cell: &Cell| width.divide(cell.column);
    let (mut row, mut nonzeros) = (job.rows.start / height, 0);
    // One block row at a time, so that its cells stay in the cache.
    loop {
        if !job.has_empty_blocks {
            row = job.first_filled_row(row * height).map_or(u64::MAX, |first| first / height);
        }
        if row >= grid.blocks().0 {
            return Ok(nonzeros);
        }
        job.copy_cells(&grid.rows_of(row), &mut cells);
        radix::sort_by_key(&mut cells, &mut spare, 0..grid.blocks().1, block_column);
        let (mut rest, mut all) = (&cells[..], job.block_columns.clone());
        while let Some(column) =
            if job.has_empty_blocks { all.next() } else { rest.first().map(block_column) }
        {
            let count = rest.partition_point(|cell| block_column(cell) <= column);
            let (index, own) = (BlockIndex { row, column }, rest.split_off(..count).unwrap_or(&[]));
            let (shape, origin) = (grid.shape_of(index), grid.origin_of(index));
            nonzeros += records.push(index.key(), |out| encode_sparse(shape, origin, own, out))?;
        }
        row += 1;
    }
}

/// Divides by a block's side. For the usual 32-bit indexes that takes a multiplication.
#[derive(Clone, Copy)]
struct Divisor {
    side: u64,
    /// 2^64 / side, rounded up.
    inverse: u128,
}

impl Divisor {
    fn new(side: u32) -> Self {
        Self { side: side.into(), inverse: (1u128 << 64).div_ceil(side.into()) }
    }

    #[inline]
    fn divide(self, index: u64) -> u64 {
        match u32::try_from(index) {
            Ok(small) => ((u128::from(small) * self.inverse) >> 64) as u64,
            Err(_) => index / self.side,
        }
    }
}
