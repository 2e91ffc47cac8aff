//! Decodes indexed blocks by runs of rows, each small enough to stay in a core's cache.

use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Ordered, Pipeline, Pooled, ReadAt};
use feedline_ops::sort::Sortable;

use super::index::{BlockEntry, BlockLocation, StoredBlocks};
use super::records::check_block;
use super::region::Region;
use crate::band::{BAND_BYTES, Band, overlap, scatter};
use crate::block::{BlockBody, BlockHead, StoredBlock, read_values};
use crate::cell::Tally;
use crate::memory::{SharedPool, pooled_zeros};
use crate::{BlockIndex, BlockKind, Cell, Context, Error, Result};

/// How much of a dense block is read at once: little enough to leave the cache to its values.
const LOAD_BYTES: u64 = 128 << 10;

/// Rows, and the entries of the index that hold them.
pub(super) struct Strip {
    pub region: Region,
    entries: Range<usize>,
    /// About how many bytes it decodes to.
    pub weight: usize,
}

/// The buffers that the strips of one scan share.
#[derive(Clone, Default)]
pub(super) struct StripBuffers {
    bytes: SharedPool<u8>,
    pub values: SharedPool<f64>,
    cells: SharedPool<Cell>,
}

impl StoredBlocks {
    /// The strips that cover a region, in order.
    pub(super) fn strips(
        self: &Arc<Self>,
        region: Region,
    ) -> impl Iterator<Item = Strip> + Send + use<> {
        let (index, mut row) = (self.clone(), region.rows.start);
        std::iter::from_fn(move || {
            let strip = (row < region.rows.end).then(|| index.strip_at(row, &region))?;
            row = strip.region.rows.end;
            Some(strip)
        })
    }

    /// A strip for each block row of a region that has cells, with only the blocks that touch it.
    pub(super) fn strips_across(&self, region: &Region) -> impl Iterator<Item = Strip> {
        let (height, width) = self.grid.block_size();
        let blocks = |range: &Range<u64>, side: u32| {
            range.start / u64::from(side)..range.end.div_ceil(side.into())
        };
        let columns = blocks(&region.columns, width);
        blocks(&region.rows, height).map(move |row| {
            let at =
                |column| self.entries.partition_point(|e| e.index < BlockIndex { row, column });
            let region = region.with_rows(&self.grid.rows_of(row));
            Strip { region, entries: at(columns.start)..at(columns.end), weight: 0 }
        })
    }

    fn strip_at(&self, row: u64, region: &Region) -> Strip {
        let rows_of = |entry: &BlockEntry| self.grid.rows_of(entry.index.row);
        let first = self.entries.partition_point(|entry| rows_of(entry).end <= row);
        let (mut end, mut entries, mut weight) = (row, first..first, 0);
        let strip =
            |end, entries, weight| Strip { region: region.with_rows(&(row..end)), entries, weight };
        for block_row in self.entries[first..].chunk_by(|a, b| a.index.row == b.index.row) {
            let rows = rows_of(&block_row[0]);
            let bytes = self.weigh(block_row, region);
            // Any rows of a dense block can be read alone.
            let is_dense = |entry: &BlockEntry| entry.kind == Some(BlockKind::Dense);
            let is_cut = bytes > BAND_BYTES as u64 && block_row.iter().all(is_dense);
            if is_cut && rows.contains(&row) {
                let height = (rows.end - rows.start).div_ceil(bytes / BAND_BYTES as u64);
                return strip(
                    rows.end.min(row + height),
                    first..first + block_row.len(),
                    BAND_BYTES,
                );
            }
            // Absent rows are a strip of their own where they would be made dense.
            let is_apart = is_cut || self.stored.is_dense && rows.start > end;
            if is_apart || rows.start >= region.rows.end || weight >= BAND_BYTES {
                return strip(if entries.is_empty() { rows.start } else { end }, entries, weight);
            }
            (end, entries.end) = (rows.end, entries.end + block_row.len());
            weight = weight.saturating_add(bytes as usize);
        }
        strip(if entries.is_empty() { region.rows.end } else { end }, entries, weight)
    }

    /// About how many bytes the blocks of one block row decode to.
    fn weigh(&self, block_row: &[BlockEntry], region: &Region) -> u64 {
        let rows = self.grid.rows_of(block_row[0].index.row);
        let growth = |entry: &BlockEntry| if entry.kind.is_some() { 2 } else { 8 };
        if self.stored.is_dense {
            (rows.end - rows.start).saturating_mul(region.width()).saturating_mul(8)
        } else {
            block_row.iter().map(|entry| growth(entry) * u64::from(entry.size)).sum()
        }
    }

    /// What `read` makes of each strip of a region, ahead on the context's threads.
    pub(super) fn decode<T: Send + 'static>(
        self: Arc<Self>,
        region: Region,
        context: &Context,
        read: impl Fn(&Self, &Strip, &StripBuffers, &Context) -> Result<T> + Send + Sync + 'static,
    ) -> Ordered<T> {
        let (buffers, worker) = (StripBuffers::default(), context.clone());
        let strips =
            Pipeline::new(self.strips(region).map(Ok), context).weigh(|strip| strip.weight);
        strips.spawn(move |strip| read(&self, &strip, &buffers, &worker))
    }

    pub(super) fn read_band(
        &self,
        strip: &Strip,
        buffers: &StripBuffers,
        context: &Context,
    ) -> Result<(Band<'static>, Tally)> {
        let (rows, width) = (strip.region.result_rows(), strip.region.width());
        if self.stored.is_dense && !strip.entries.is_empty() {
            let count = ((rows.end - rows.start) * width) as usize;
            let mut values = if self.is_covered(&strip.region, strip.entries.clone()) {
                buffers.values.dirty(count)?
            } else {
                pooled_zeros(&buffers.values, count)?
            };
            let tally = self.read_dense(strip, &mut values, buffers, context)?;
            return Ok((Band::dense(rows, width, values), tally));
        }
        let (mut cells, tally) = self.read_cells(strip, buffers, context)?;
        Cell::sort(&mut cells, &mut buffers.cells.spare(), rows.clone());
        Ok((Band::sparse(rows, width, cells), tally))
    }

    /// The non-zeros of a strip, block after block.
    pub(super) fn read_cells(
        &self,
        strip: &Strip,
        buffers: &StripBuffers,
        context: &Context,
    ) -> Result<(Pooled<Cell>, Tally)> {
        let (mut cells, mut tally) = (buffers.cells.empty(), Tally::default());
        self.for_each_block(strip, buffers, context, |block, origin| {
            tally += block.append_cells(origin, &mut cells)?;
            Ok(())
        })?;
        if !self.is_in_place(strip) {
            strip.region.crop(&mut cells);
        }
        Ok((cells, tally))
    }

    /// Whether a strip is whole block rows, at the same place in the result.
    fn is_in_place(&self, strip: &Strip) -> bool {
        let (Region { rows, columns, first_row }, (all_rows, width)) =
            (&strip.region, self.grid.shape());
        let is_border =
            |row: u64| row == all_rows || row.is_multiple_of(self.grid.block_size().0.into());
        *columns == (0..width)
            && *first_row == rows.start
            && is_border(rows.start)
            && is_border(rows.end)
    }

    /// Whether dense blocks fill all of a region.
    pub(super) fn covers(&self, region: &Region) -> bool {
        self.is_covered(region, 0..self.entries.len())
    }

    fn is_covered(&self, Region { rows, columns, .. }: &Region, entries: Range<usize>) -> bool {
        let length = |range: Range<u64>| range.end - range.start;
        let area = |entry: &BlockEntry| {
            length(overlap(&self.grid.rows_of(entry.index.row), rows))
                * length(overlap(&self.grid.columns_of(entry.index.column), columns))
        };
        let dense = self.entries[entries].iter().filter(|e| e.kind == Some(BlockKind::Dense));
        dense.map(area).sum::<u64>() == length(rows.clone()) * length(columns.clone())
    }

    /// Writes the blocks of a strip into its rows, and leaves the cells that none stores.
    pub(super) fn read_dense(
        &self,
        strip: &Strip,
        out: &mut [f64],
        buffers: &StripBuffers,
        context: &Context,
    ) -> Result<Tally> {
        let (region, mut tally) = (&strip.region, Tally::default());
        self.for_each_block(strip, buffers, context, |block, origin| {
            let BlockBody::Dense(bytes) = &block.body else {
                let mut cells = buffers.cells.empty();
                tally += block.append_cells(origin, &mut cells)?;
                region.crop(&mut cells);
                scatter(&cells, region.first_row, region.width(), out);
                return Ok(());
            };
            let (height, width) = block.head.shape;
            let columns = overlap(&(origin.1..origin.1 + width), &region.columns);
            let rows = overlap(&(origin.0..origin.0 + height), &region.rows);
            // Where the block is all of the region's width, its rows are one run.
            let length = columns.end - columns.start;
            let is_one_run = length == width && width == region.width();
            let step = if is_one_run { (rows.end - rows.start).max(1) } else { 1 };
            for row in rows.step_by(step as usize) {
                let from = (row - origin.0) * width + (columns.start - origin.1);
                let to = (row - region.rows.start) * region.width()
                    + (columns.start - region.columns.start);
                let places = &mut out[to as usize..][..(step * length) as usize];
                tally.nonzeros += read_values(&bytes[8 * from as usize..], places);
            }
            Ok(())
        })?;
        Ok(tally)
    }

    /// Visits each block with its first row and column. Of a dense one, only the strip's rows
    /// are visited, a few at a time.
    fn for_each_block(
        &self,
        strip: &Strip,
        buffers: &StripBuffers,
        context: &Context,
        mut visit: impl FnMut(&StoredBlock, (u64, u64)) -> Result<()>,
    ) -> Result<()> {
        let mut loader = BlockLoader { index: self, open: None, buffer: buffers.bytes.spare() };
        let mut inflated = buffers.bytes.spare();
        for entry in &self.entries[strip.entries.clone()] {
            let (top, left) = self.grid.origin_of(entry.index);
            let mut read = || {
                if entry.kind == Some(BlockKind::Dense) {
                    let rows = overlap(&self.grid.rows_of(entry.index.row), &strip.region.rows);
                    let width = self.grid.shape_of(entry.index).1;
                    let step = LOAD_BYTES.div_ceil(8 * width.max(1));
                    return rows.clone().step_by(step as usize).try_for_each(|row| {
                        let shape = (step.min(rows.end - row), width);
                        let skipped = BlockHead::SIZE + 8 * width * (row - top);
                        let bytes = loader.load(entry, skipped, 8 * shape.0 * width, context)?;
                        let head = BlockHead { shape, kind: BlockKind::Dense };
                        let body = BlockBody::Dense(bytes.into());
                        visit(&StoredBlock { head, body, bytes }, (row, left))
                    });
                }
                let mut bytes = loader.load(entry, 0, entry.size.into(), context)?;
                if let BlockLocation::Part(Some(codec)) = entry.store {
                    codec.inflate(bytes, &mut inflated, context)?;
                    bytes = &inflated;
                }
                let block = StoredBlock::parse(bytes, context)?;
                check_block(&self.grid, entry.index.key(), block.head)?;
                visit(&block, (top, left))
            };
            if let Err(error) = read() {
                return loader.close().and(Err(self.locate(entry, error)));
            }
        }
        loader.close()
    }
}

/// Reads the values of entries, keeping only the last part open.
struct BlockLoader<'a> {
    index: &'a StoredBlocks,
    open: Option<(usize, Arc<dyn ReadAt>)>,
    buffer: Pooled<u8>,
}

impl BlockLoader<'_> {
    /// The kernel copies fastest to an address that is aligned as the offset in the file is.
    const ALIGNMENT: usize = 64;

    fn load(
        &mut self,
        entry: &BlockEntry,
        skipped: u64,
        size: u64,
        context: &Context,
    ) -> Result<&[u8]> {
        if self.open.as_ref().is_some_and(|(part, _)| *part != entry.part) {
            self.close()?;
        }
        let file = match (entry.store, &self.index.unpacked, &mut self.open) {
            (BlockLocation::Unpacked, Some(file), _) => &**file,
            (_, _, Some((_, file))) => &**file,
            (_, _, open) => {
                let part = self.index.stored.parts[entry.part].checked()?;
                &*open.insert((entry.part, part.open_unchecked()?)).1
            }
        };
        let (offset, room) = (entry.offset + skipped, size as usize + Self::ALIGNMENT);
        if self.buffer.len() < room {
            self.buffer.resize(room, 0);
        }
        let start = (offset as usize).wrapping_sub(self.buffer.as_ptr().addr()) % Self::ALIGNMENT;
        let bytes = &mut self.buffer[start..][..size as usize];
        file.read_exact_at(bytes, offset)?;
        context.advance(size);
        Ok(bytes)
    }

    /// Fails if the open part has changed. To ask after each small block would double the calls.
    fn close(&mut self) -> Result<()> {
        let Some((part, file)) = self.open.take() else { return Ok(()) };
        let name = self.index.stored.parts[part].name();
        file.check_unchanged().map_err(|error| Error::from(error).in_file(name))
    }
}
