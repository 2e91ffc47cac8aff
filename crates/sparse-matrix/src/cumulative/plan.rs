//! SystemDS's plan for cumulative aggregates on a cluster, as functions of single blocks.

use std::collections::BTreeMap;

use feedline_io::Limit;

use super::Aggregate;
use super::kernel::ColumnScan;
use crate::band::Band;
use crate::memory::{dense_cells, zeros};
use crate::{Block, BlockGrid, BlockIndex, Cell, Context, Result, usage};

/// One level of a cumulative aggregate down columns, for blocks that lie on many machines.
///
/// 1. [`forward`](Self::forward) reduces each block to one row of a smaller matrix, and
///    [`merge`](Self::merge) joins the blocks of that matrix that have the same index.
/// 2. That matrix is aggregated under the [`next_level`](Self::next_level): in the same way, or by
///    [`run`](Self::run) once it fits one machine.
/// 3. [`offsets`](Self::offsets) deals its rows to the blocks of this level, and
///    [`backward`](Self::backward) scans each block from its offset.
///
/// Every block must take part, so pass [`Block::zeros`] for an absent one. The last bits of a sum
/// depend on the block size and the number of levels, just as in SystemDS.
///
/// ```
/// use feedline_sparse_matrix::{Aggregate, Block, BlockGrid, BlockedPlan, Context, ndarray::array};
///
/// let (context, grid) = (Context::new(), BlockGrid::new((4, 1), (2, 2))?);
/// let plan = BlockedPlan::new(Aggregate::Sum, grid)?;
/// let block = Block::from_array(array![[1.0], [2.0]].view())?;
/// let blocks = grid.indexes().map(|index| (index, block.clone()));
/// let (_, last) = plan.run(blocks, 1, &context)?.remove(1);
/// assert_eq!(last.to_array(&context)?, array![[4.0], [6.0]]);
/// # Ok::<(), feedline_sparse_matrix::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockedPlan {
    aggregate: Aggregate,
    grid: BlockGrid,
    result_grid: BlockGrid,
}

impl BlockedPlan {
    /// The plan for a matrix with this grid.
    pub fn new(aggregate: Aggregate, grid: BlockGrid) -> Result<Self> {
        let (rows, columns) = grid.shape();
        let result_shape = (rows, aggregate.result_width(columns, "columns")?);
        if aggregate == Aggregate::SumProduct && grid.blocks().1 > 1 {
            return Err(usage("sumprod needs both columns in one block"));
        }
        Ok(Self { aggregate, grid, result_grid: BlockGrid::new(result_shape, grid.block_size())? })
    }

    /// The grid of the input.
    pub fn grid(&self) -> BlockGrid {
        self.grid
    }

    /// The grid of the result. It differs only for `sumprod`, which gives one column.
    pub fn result_grid(&self) -> BlockGrid {
        self.result_grid
    }

    /// The plan for the matrix of partial aggregates, which has a row for each block row.
    #[must_use]
    pub fn next_level(&self) -> Self {
        Self {
            grid: self.grid.of_block_rows(),
            result_grid: self.result_grid.of_block_rows(),
            ..*self
        }
    }

    /// The block of the next level that has this block's aggregate in one row, and zeros elsewhere.
    pub fn forward(
        &self,
        index: BlockIndex,
        block: &Block,
        context: &Context,
    ) -> Result<(BlockIndex, Block)> {
        let mut scan = self.start_scan(index, block, None, context)?;
        let mut factors = 1.0;
        for piece in block.0.clone().dense_pieces() {
            let input = piece.to_values()?;
            scan.scan(&input, &mut vec![0.0; piece.height() as usize * scan.values.len()]);
            if self.aggregate == Aggregate::SumProduct {
                factors = input.iter().skip(1).step_by(2).fold(factors, |product, w| product * w);
            }
        }
        scan.values.extend((self.aggregate == Aggregate::SumProduct).then_some(factors));
        let height = u64::from(self.grid.block_size().0);
        let (above, row) = (BlockIndex { row: index.row / height, ..index }, index.row % height);
        let shape = self.next_level().grid.shape_of(above);
        let cells = (0..).zip(scan.values).map(|(column, value)| Cell { row, column, value });
        Ok((above, Block::from_cells(shape, cells.filter(|_| shape.0 > 0).collect())?))
    }

    /// Joins blocks from [`forward`](Self::forward) that have the same index, in any order.
    pub fn merge<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Result<Block> {
        let (mut shape, mut cells) = (None, Vec::new());
        for block in blocks {
            if *shape.get_or_insert(block.shape()) != block.shape() {
                return Err(usage("blocks of different shapes cannot be merged"));
            }
            block.0.for_each_cell(|cell| cells.push(cell));
        }
        Block::from_cells(shape.ok_or_else(|| usage("there is no block to merge"))?, cells)
    }

    /// From a block of the next level's result, the offset of each block of this level that it
    /// holds. The blocks of the first block row get none.
    pub fn offsets(
        &self,
        index: BlockIndex,
        finished: &Block,
        context: &Context,
    ) -> Result<Vec<(BlockIndex, Vec<f64>)>> {
        let above = self.next_level().result_grid;
        above.check(index, finished.shape()).map_err(|error| usage(error.message()))?;
        let (rows, values) = (above.rows_of(index.row), finished.to_array(context)?);
        let block_rows = rows.map(|row| row + 1).take_while(|&row| row < self.grid.blocks().0);
        let offsets = block_rows.zip(values.rows());
        Ok(offsets.map(|(row, values)| (BlockIndex { row, ..index }, values.to_vec())).collect())
    }

    /// The result's block: the scan of `block` from its offset.
    pub fn backward(
        &self,
        index: BlockIndex,
        block: &Block,
        offset: Option<&[f64]>,
        context: &Context,
    ) -> Result<Block> {
        if offset.is_some() == (index.row == 0) {
            return Err(usage("every block but those of the first block row needs an offset"));
        }
        scan_block(&mut self.start_scan(index, block, offset, context)?, block, context)
    }

    /// Does it all on this machine, with `levels` forward passes; with none it is the plain scan.
    /// Absent blocks are zeros. Gives every block of the result, in row-major order.
    pub fn run(
        &self,
        blocks: impl IntoIterator<Item = (BlockIndex, Block)>,
        levels: usize,
        context: &Context,
    ) -> Result<Vec<(BlockIndex, Block)>> {
        let blocks = self.complete(blocks, context)?;
        if levels == 0 || self.grid.blocks().0 == 1 {
            return self.scan_in_order(&blocks, context);
        }
        let mut partials: BTreeMap<BlockIndex, Vec<Block>> = BTreeMap::new();
        for (&index, block) in &blocks {
            let (above, partial) = self.forward(index, block, context)?;
            partials.entry(above).or_default().push(partial);
        }
        let merged = partials.iter().map(|(&index, blocks)| Ok((index, Self::merge(blocks)?)));
        let merged = merged.collect::<Result<Vec<_>>>()?;
        let mut offsets = BTreeMap::new();
        // Blocks of one row make a next level that is no smaller.
        let levels = if self.grid.block_size().0 == 1 { 0 } else { levels - 1 };
        for (index, finished) in self.next_level().run(merged, levels, context)? {
            offsets.extend(self.offsets(index, &finished, context)?);
        }
        let finish = |(index, block): (BlockIndex, Block)| {
            Ok((
                index,
                self.backward(index, &block, offsets.get(&index).map(Vec::as_slice), context)?,
            ))
        };
        blocks.into_iter().map(finish).collect()
    }

    fn complete(
        &self,
        blocks: impl IntoIterator<Item = (BlockIndex, Block)>,
        context: &Context,
    ) -> Result<BTreeMap<BlockIndex, Block>> {
        dense_cells(self.grid.shape().0, self.grid.shape().1, context)?;
        let mut all = BTreeMap::new();
        for (index, block) in blocks {
            self.check(index, &block)?;
            if all.insert(index, block).is_some() {
                return Err(usage(format!("block {index} is given twice")));
            }
        }
        for index in self.grid.indexes() {
            all.entry(index).or_insert(Block::zeros(self.grid.shape_of(index))?);
        }
        Ok(all)
    }

    fn scan_in_order(
        &self,
        blocks: &BTreeMap<BlockIndex, Block>,
        context: &Context,
    ) -> Result<Vec<(BlockIndex, Block)>> {
        let mut scans = Vec::new();
        let scan = |(&index, block): (&BlockIndex, &Block)| {
            if index.row == 0 {
                scans.push(self.start_scan(index, block, None, context)?);
            }
            Ok((index, scan_block(&mut scans[index.column as usize], block, context)?))
        };
        blocks.iter().map(scan).collect()
    }

    fn check(&self, index: BlockIndex, block: &Block) -> Result<()> {
        self.grid.check(index, block.shape()).map_err(|error| usage(error.message()))
    }

    fn start_scan(
        &self,
        index: BlockIndex,
        block: &Block,
        offset: Option<&[f64]>,
        context: &Context,
    ) -> Result<ColumnScan> {
        self.check(index, block)?;
        let (height, width) = self.result_grid.shape_of(index);
        context.check_limit(Limit::Columns, width)?;
        dense_cells(height, width, context)?;
        match offset {
            None => Ok(ColumnScan::new(self.aggregate, width as usize)),
            Some(offset) if offset.len() as u64 == width => {
                Ok(ColumnScan::resume(self.aggregate, offset.to_vec()))
            }
            Some(offset) => {
                Err(usage(format!("expected an offset of {width} values, found {}", offset.len())))
            }
        }
    }
}

fn scan_block(scan: &mut ColumnScan, block: &Block, context: &Context) -> Result<Block> {
    context.check_cancelled()?;
    let (rows, width) = (block.shape().0, scan.values.len() as u64);
    let mut output = zeros((rows * width) as usize)?;
    scan.scan(&block.0.to_values()?, &mut output);
    Ok(Block(Band::dense(0..rows, width, output)))
}
