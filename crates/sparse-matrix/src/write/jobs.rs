//! Regroups bands of any height into jobs of whole blocks.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use feedline_io::Sharding;

use crate::band::{BAND_BYTES, Band, BandView};
use crate::{BlockGrid, BlockIndex, Cell, MatrixWriteOptions, Result};

/// By how many the empty blocks may outnumber the cells, before they are left out.
const SPARE_EMPTY_BLOCKS: u64 = 1 << 20;
/// The most blocks in a job that writes the empty ones too, unless one block row has more.
const MOST_BLOCKS: u64 = 1 << 14;

/// Rows that start and end at borders of blocks, to be encoded on any thread.
#[derive(Clone, Debug)]
pub(super) struct WriteJob<'a> {
    pub bands: Arc<[Band<'a>]>,
    pub rows: Range<u64>,
    pub width: u64,
    /// All of them, unless the job is one large dense block row.
    pub block_columns: Range<u64>,
    /// Those of its blocks.
    pub columns: Range<u64>,
    /// Where the bands start: at 0, unless they are a tile.
    pub first_column: u64,
    pub has_empty_blocks: bool,
    /// The part that the rows belong to, if their number decides that.
    pub part: u64,
    /// About how many bytes its values take.
    pub bytes: usize,
}

impl WriteJob<'_> {
    pub(super) fn is_dense(&self) -> bool {
        !self.bands.is_empty() && self.bands.iter().all(Band::is_dense)
    }

    /// A job ends at a border of blocks or with the matrix, so its edge blocks are the right size.
    pub(super) fn grid(&self, block_size: (u32, u32)) -> Result<BlockGrid> {
        BlockGrid::new((self.rows.end, self.width), block_size)
    }

    /// Its blocks in row-major order.
    pub(super) fn indexes(&self, grid: &BlockGrid) -> impl Iterator<Item = BlockIndex> + use<> {
        let (first, columns) =
            (self.rows.start / u64::from(grid.block_size().0), self.block_columns.clone());
        (first..grid.blocks().0)
            .flat_map(move |row| columns.clone().map(move |column| BlockIndex { row, column }))
    }

    /// The bands that have any of these rows.
    pub(super) fn bands_with(&self, rows: &Range<u64>) -> &[Band<'_>] {
        let later = &self.bands[self.bands.partition_point(|band| band.rows.end <= rows.start)..];
        &later[..later.partition_point(|band| band.rows.start < rows.end)]
    }

    /// Replaces `cells` by the non-zeros of these rows.
    pub(super) fn copy_cells(&self, rows: &Range<u64>, cells: &mut Vec<Cell>) {
        cells.clear();
        self.bands_with(rows).iter().for_each(|band| band.within(rows).append_cells(cells));
    }

    /// The first row from `row` on that may have a non-zero.
    pub(super) fn first_filled_row(&self, row: u64) -> Option<u64> {
        let rows = row..u64::MAX;
        let mut bands = self.bands_with(&rows).iter().map(|band| band.within(&rows));
        bands.find_map(|band| match band.view() {
            BandView::Dense(values) => values.first().map(|_| band.rows.start),
            BandView::Sparse(cells) => cells.first().map(|cell| cell.row),
        })
    }
}

#[derive(Debug)]
pub(super) struct JobPlanner<'a> {
    waiting: VecDeque<Band<'a>>,
    /// The rows of the waiting bands.
    rows: Range<u64>,
    waiting_bytes: usize,
    /// Where the waiting rows make a job of a good size, once that is known.
    full_at: Option<u64>,
    /// The job that is being given out by block columns, and how many go at a time.
    current: Option<(WriteJob<'a>, u64)>,
    pub width: u64,
    block_size: Option<(u32, u32)>,
    sharding: Option<Sharding>,
    empty_blocks: Option<bool>,
    /// At least as many as there are non-zeros.
    values: u64,
    has_started: bool,
}

impl<'a> JobPlanner<'a> {
    pub(super) fn new(width: u64, options: &MatrixWriteOptions) -> Self {
        Self {
            waiting: VecDeque::new(),
            rows: 0..0,
            waiting_bytes: 0,
            full_at: None,
            current: None,
            width,
            block_size: options.blocks(),
            sharding: options.sharding,
            empty_blocks: options.empty_blocks,
            values: 0,
            has_started: false,
        }
    }

    /// The shape of what has come so far.
    pub(super) fn shape(&self) -> (u64, u64) {
        (self.rows.end, self.width)
    }

    pub(super) fn omits_empty_blocks(&self) -> bool {
        self.empty_blocks == Some(false)
    }

    fn block_height(&self) -> u64 {
        self.block_size.map_or(1, |size| size.0.into())
    }

    fn block_columns(&self) -> u64 {
        self.block_size.map_or(1, |size| self.width.div_ceil(size.1.into()).max(1))
    }

    fn has_empty_blocks(&self) -> bool {
        self.block_size.is_some() && !self.omits_empty_blocks()
    }

    pub(super) fn push(&mut self, band: Band<'a>) {
        (self.rows.end, self.width) = (band.rows.end, band.width);
        self.values += band.stored_values();
        let blocks =
            self.rows.end.div_ceil(self.block_height()).saturating_mul(self.block_columns());
        if self.block_size.is_some() && blocks > self.values + SPARE_EMPTY_BLOCKS {
            self.empty_blocks.get_or_insert(false);
        }
        self.waiting_bytes += weigh(&band);
        self.waiting.push_back(band);
    }

    /// The next job, if its rows are all here or no more will come.
    pub(super) fn next_job(&mut self, is_the_end: bool) -> Option<WriteJob<'a>> {
        if self.current.is_none() {
            let (part, part_end) = self.part_at(self.rows.start);
            let end = self.job_end().min(part_end);
            let has_rest = !self.rows.is_empty() || !self.has_started;
            if end > self.rows.end && !(is_the_end && has_rest) {
                return None;
            }
            let end = end.min(self.rows.end);
            let bands = self.take_until(end);
            let bytes = bands.iter().map(Band::size).sum();
            self.start_job(end, part, bands, bytes);
        }
        self.next_columns()
    }

    /// The columns of a block, if each block row of a dense matrix is so large that it is cut.
    pub(super) fn tile_width(&self, rows: u64) -> Option<u32> {
        let values = self.block_height().min(rows).saturating_mul(self.width);
        self.block_size.filter(|_| values >= 2 * BAND_BYTES as u64 / 8).map(|size| size.1)
    }

    /// The next job of such a matrix, just as its bands would make it, but with none.
    pub(super) fn next_job_without_bands(&mut self, rows: u64) -> Option<WriteJob<'a>> {
        let start = self.rows.start;
        if self.current.is_none() && start < rows {
            self.rows.end = rows.min(start + self.block_height());
            let bytes = (self.rows.end - start).saturating_mul(self.width).saturating_mul(8);
            self.start_job(self.rows.end, self.part_at(start).0, Vec::new(), bytes as usize);
        }
        self.next_columns()
    }

    /// The next block columns of the current job.
    fn next_columns(&mut self) -> Option<WriteJob<'a>> {
        let (mut rest, step) = self.current.take()?;
        let (start, end) = (rest.block_columns.start, rest.block_columns.end);
        rest.block_columns.start = end.min(start + step);
        let block_columns = start..rest.block_columns.start;
        let side = self.block_size.map_or(rest.width, |size| size.1.into());
        let columns = start * side..rest.width.min(block_columns.end * side);
        let job = WriteJob { block_columns, columns, ..rest.clone() };
        self.current = (!rest.block_columns.is_empty()).then_some((rest, step));
        Some(job)
    }

    /// Where the next job should end, which may be beyond the rows that are here.
    fn job_end(&mut self) -> u64 {
        if self.full_at.is_none() && self.waiting_bytes > BAND_BYTES {
            let mut room = BAND_BYTES;
            let filling = self
                .waiting
                .iter()
                .find(|band| room.checked_sub(weigh(band)).inspect(|&left| room = left).is_none());
            self.full_at = filling.map(|band| band.end_after(room).max(self.rows.start + 1));
        }
        let height = self.block_height();
        let by_size = self.full_at.map_or(u64::MAX, |end| end.next_multiple_of(height));
        let by_blocks = self.rows.start + (MOST_BLOCKS / self.block_columns()).max(1) * height;
        if self.has_empty_blocks() { by_size.min(by_blocks) } else { by_size }
    }

    /// The part that holds a row, and the row at which that part ends.
    fn part_at(&self, row: u64) -> (u64, u64) {
        let Some(Sharding::Count { shards, rows }) = self.sharding else { return (0, u64::MAX) };
        let height = self.block_height();
        let (units, shards) = (u128::from(rows.div_ceil(height).max(1)), u128::from(shards));
        let part = (u128::from(row / height) * shards / units).min(shards - 1);
        let end = ((part + 1) * units).div_ceil(shards) as u64 * height;
        (part as u64, if part + 1 == shards { u64::MAX } else { end })
    }

    /// Removes the waiting rows before `end`.
    fn take_until(&mut self, end: u64) -> Vec<Band<'a>> {
        let mut bands = Vec::new();
        while self.waiting.front().is_some_and(|band| band.rows.start < end)
            && let Some(mut band) = self.waiting.pop_front()
        {
            self.waiting_bytes -= weigh(&band);
            bands.push(band.split_off_until(end.min(band.rows.end)));
            if !band.rows.is_empty() {
                self.waiting_bytes += weigh(&band);
                self.waiting.push_front(band);
            }
        }
        bands
    }

    /// Makes the rows before `end` the current job.
    fn start_job(&mut self, end: u64, part: u64, bands: Vec<Band<'a>>, bytes: usize) {
        let rows = std::mem::replace(&mut self.rows.start, end)..end;
        (self.full_at, self.has_started) = (None, true);
        let columns = self.block_columns();
        let is_cut =
            rows.end - rows.start <= self.block_height() && bands.iter().all(Band::is_dense);
        let pieces = if is_cut { ((bytes / BAND_BYTES) as u64).clamp(1, columns) } else { 1 };
        let job = WriteJob {
            bands: bands.into(),
            rows,
            width: self.width,
            block_columns: 0..columns,
            columns: 0..self.width,
            first_column: 0,
            has_empty_blocks: self.has_empty_blocks(),
            part,
            bytes: bytes / pieces as usize,
        };
        self.current = Some((job, columns.div_ceil(pieces)));
    }
}

/// Even a band with no cell takes some memory while it waits.
fn weigh(band: &Band) -> usize {
    band.size() + size_of::<Band>()
}
