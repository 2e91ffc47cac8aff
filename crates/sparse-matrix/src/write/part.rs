//! One part of a folder, written by one task of many.

use std::io::Write;

use feedline_io::Output;

use super::encode::PieceEncoder;
use crate::block::check_cells;
use crate::sequence::SequenceEncoder;
use crate::{Block, BlockGrid, BlockIndex, Cell, MatrixFormat, MatrixWriteOptions, Result, usage};

/// Writes blocks or cells, in any order, as one part of a matrix whose shape is known.
///
/// Whoever gathers the parts writes [`MatrixWriteOptions::to_metadata`] beside their folder, with the
/// sum of what each [`finish`](Self::finish) gave.
#[derive(Debug)]
pub struct PartWriter {
    output: Output,
    encoder: PieceEncoder,
    shape: (u64, u64),
    grid: Option<BlockGrid>,
    waiting: Vec<Cell>,
    bytes: Vec<u8>,
    /// The bytes of blocks since the last sync marker.
    unsynced: usize,
    nonzeros: u64,
}

impl PartWriter {
    /// The cells that are encoded at a time.
    const CELLS: usize = 30_000;

    /// Starts a part of a matrix of `shape`, in any format but Matrix Market.
    pub fn new(output: Output, shape: (u64, u64), options: &MatrixWriteOptions) -> Result<Self> {
        if options.format == MatrixFormat::MatrixMarket {
            return Err(usage("Matrix Market has no parts").with_hint("write ijv"));
        }
        let encoder = PieceEncoder::new(options)?;
        let grid = BlockGrid::new(shape, options.blocks().unwrap_or((1, 1)))?;
        let output = super::target::start(output, &encoder.file_header(), options)?;
        let grid = options.blocks().map(|_| grid);
        let (waiting, bytes) = Default::default();
        Ok(Self { output, encoder, shape, grid, waiting, bytes, unsynced: 0, nonzeros: 0 })
    }

    /// Writes a block, which must have the shape that its place calls for. For binary block only.
    pub fn write_block(&mut self, index: BlockIndex, block: &Block) -> Result<()> {
        const SYNC_INTERVAL: usize = 100 << 10;
        let (Some(grid), Some(header)) = (self.grid, self.encoder.header) else {
            return Err(usage("this format takes cells, not blocks"));
        };
        grid.check(index, block.shape()).map_err(|error| usage(error.message()))?;
        self.bytes.clear();
        if self.unsynced >= SYNC_INTERVAL && !header.is_batched() {
            self.bytes.extend(header.sync());
            self.unsynced = 0;
        }
        let mut records = SequenceEncoder::new(header, &mut self.bytes);
        self.nonzeros += records.push(index.key(), |out| block.encode(out))?;
        records.finish()?;
        self.unsynced =
            if self.bytes.ends_with(&header.sync()) { 0 } else { self.unsynced + self.bytes.len() };
        Ok(self.output.write_all(&self.bytes)?)
    }

    /// Writes the non-zeros among some cells. For binary cell and ijv only.
    pub fn write_cells(&mut self, cells: &[Cell]) -> Result<()> {
        if self.grid.is_some() {
            return Err(usage("this format takes blocks, not cells"));
        }
        check_cells(cells, self.shape)?;
        for &cell in cells.iter().filter(|cell| cell.value != 0.0) {
            self.waiting.push(cell);
            if self.waiting.len() == Self::CELLS {
                self.write_waiting()?;
            }
        }
        Ok(())
    }

    fn write_waiting(&mut self) -> Result<()> {
        self.bytes.clear();
        self.encoder.put_cells(&self.waiting, &mut self.bytes)?;
        self.nonzeros += self.waiting.len() as u64;
        self.waiting.clear();
        Ok(self.output.write_all(&self.bytes)?)
    }

    /// Completes the part, makes it appear, and gives its number of non-zeros.
    pub fn finish(mut self) -> Result<u64> {
        self.write_waiting()?;
        self.output.finish().map(|()| self.nonzeros)
    }
}
