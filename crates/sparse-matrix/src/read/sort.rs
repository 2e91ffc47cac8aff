//! Puts cells that come in any order into rows, on disk if they exceed the memory budget.
//!
//! Each chunk is sorted by row as it is decoded, which makes a run. Any rows are then one stretch
//! of each run, so threads can gather and sort different rows at once. When the budget is full, the
//! runs in memory are merged in that way into one run on disk.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Pipeline, Pooled, ReadAt, reserve_large};

use super::region::Region;
use super::stored::Stored;
use crate::band::{BAND_BYTES, Band, overlap};
use crate::cell::{self, Tally};
use crate::memory::Pool;
use crate::{Cell, Context, Duplicates, Error, Items, Result};

/// The cells between two marks of a run on disk, and between two rows sampled to cut bands.
const STEP: usize = 128;
/// The same in memory, where the budget bounds the marks, and a search among cells misses the cache.
const MEMORY_STEP: usize = 16;
const CELL_BYTES: usize = size_of::<Cell>();

/// Cells in order of rows. Equal cells are in the order stored, within a run and across runs.
struct Run {
    /// The first cell's position in memory or on disk.
    start: usize,
    count: usize,
    step: usize,
    /// The row of each `step`-th cell.
    marks: Vec<u64>,
}

impl Run {
    fn at(start: usize, step: usize) -> Self {
        Self { start, count: 0, step, marks: Vec::new() }
    }

    fn extend(&mut self, cells: &[Cell]) {
        let first_mark = self.count.next_multiple_of(self.step) - self.count;
        self.marks.extend(cells.iter().skip(first_mark).step_by(self.step).map(|cell| cell.row));
        self.count += cells.len();
    }

    /// Positions that include all cells of these rows.
    fn around(&self, rows: &Range<u64>) -> Range<usize> {
        let marks_before = |row| self.marks.partition_point(|&mark| mark < row);
        let first = marks_before(rows.start).saturating_sub(1) * self.step;
        self.start + first..self.start + self.count.min(marks_before(rows.end) * self.step)
    }
}

/// The cells of a region, with their places in the result.
#[derive(Default)]
pub(super) struct Sorted {
    /// The earlier runs.
    on_disk: Vec<Run>,
    file: Option<File>,
    /// The later ones.
    in_memory: Vec<Run>,
    cells: Vec<Cell>,
    buffers: Pool<Cell>,
}

impl Sorted {
    pub(super) fn build(stored: &Stored, region: &Region, context: &Context) -> Result<Self> {
        let (mut sorted, mut found) = (Self::default(), Tally::default());
        let most = (context.memory() / CELL_BYTES as u64).max(1024);
        // Only address space, until it is filled. Growing by doubling would cost copies.
        let _ = reserve_large(&mut sorted.cells, most.min(stored.size() / 8) as usize);
        let buffers = sorted.buffers.clone();
        Stored::cell_chunks(stored, stored.all_parts(), context).run(
            |chunk| {
                let mut cells = buffers.empty();
                let tally = stored.read_cells(&chunk, &mut cells, context)?;
                if !region.is_whole(stored.shape) || region.first_row > 0 {
                    region.crop(&mut cells);
                }
                cell::sort_by(&mut cells, &mut buffers.spare(), region.result_rows(), |cell| {
                    cell.row
                });
                Ok((cells, tally))
            },
            |(cells, tally)| {
                found += tally;
                if (sorted.cells.len() + cells.len()) as u64 > most {
                    sorted.spill(region.result_rows(), context)?;
                }
                sorted.push(&cells)
            },
        )?;
        stored.check_tally(found, context)?;
        Ok(sorted)
    }

    fn push(&mut self, cells: &[Cell]) -> Result<()> {
        let Some(first) = cells.first() else { return Ok(()) };
        if self.cells.last().is_none_or(|last| last.row > first.row) {
            self.in_memory.push(Run::at(self.cells.len(), MEMORY_STEP));
        }
        self.in_memory.last_mut().into_iter().for_each(|run| run.extend(cells));
        reserve_large(&mut self.cells, cells.len())?;
        self.cells.extend_from_slice(cells);
        Ok(())
    }

    fn spill(&mut self, rows: Range<u64>, context: &Context) -> Result<()> {
        let mut file = self.file.take().map_or_else(|| feedline_io::temp_file(context), Ok)?;
        let mut run = Run::at(self.on_disk.last().map_or(0, |last| last.start + last.count), STEP);
        Pipeline::new(cut(self.in_memory.iter(), rows).into_iter().map(Ok), context).run(
            |rows| {
                let mut cells = self.buffers.empty();
                self.gather_from_memory(&rows, &mut cells);
                cell::sort_by(&mut cells, &mut self.buffers.spare(), rows, |cell| cell.row);
                Ok(cells)
            },
            |cells| {
                run.extend(&cells);
                file.write_all(bytemuck::cast_slice(&to_words(&cells))).map_err(spill_failed)
            },
        )?;
        self.file = Some(file);
        self.on_disk.push(run);
        self.in_memory.clear();
        self.cells.clear();
        Ok(())
    }

    fn gather_from_memory(&self, rows: &Range<u64>, out: &mut Vec<Cell>) {
        for run in &self.in_memory {
            let cells = &self.cells[run.around(rows)];
            let before = cells.iter().take_while(|cell| cell.row < rows.start).count();
            let after = cells.iter().rev().take_while(|cell| cell.row >= rows.end).count();
            out.extend_from_slice(&cells[before..cells.len() - after]);
        }
    }

    fn gather(&self, rows: &Range<u64>) -> Result<Pooled<Cell>> {
        let (mut cells, mut words) = (self.buffers.empty(), Vec::new());
        for (run, file) in self.on_disk.iter().zip(self.file.iter().cycle()) {
            let stretch = run.around(rows);
            words.resize(stretch.len(), [0u64; 3]);
            let offset = (stretch.start * CELL_BYTES) as u64;
            file.read_exact_at(bytemuck::cast_slice_mut(&mut words), offset)
                .map_err(spill_failed)?;
            let cell =
                |&[row, column, bits]: &[u64; 3]| Cell { row, column, value: f64::from_bits(bits) };
            cells.extend(words.iter().map(cell).filter(|cell| rows.contains(&cell.row)));
        }
        self.gather_from_memory(rows, &mut cells);
        Ok(cells)
    }

    /// The rows of a region, sorted ahead on the context's threads. The tally is of repeats alone.
    pub(super) fn bands(
        self: Arc<Self>,
        stored: Arc<Stored>,
        region: Region,
        context: &Context,
    ) -> Items<'static, (Band<'static>, Tally)> {
        let cuts = cut(self.on_disk.iter().chain(&self.in_memory), region.result_rows());
        let weight = band_cells(self.on_disk.len() + self.in_memory.len()) * CELL_BYTES;
        let jobs = cuts.into_iter().map(move |rows| Ok((rows, weight)));
        Box::new(Pipeline::new(jobs, context).weigh(|job| job.1).spawn(move |(rows, _)| {
            let mut cells = self.gather(&rows)?;
            cell::sort(&mut cells, &mut self.buffers.spare(), rows.clone(), region.width());
            let as_stored = |cell: Cell| Cell {
                row: cell.row - region.first_row + region.rows.start,
                column: cell.column + region.columns.start,
                ..cell
            };
            let repeats =
                cell::merge_repeats(&mut cells, stored.duplicates()).map_err(|repeated| {
                    cell::stored_twice(as_stored(repeated))
                        .in_file(&stored.name)
                        .with_hint(Duplicates::HINT)
                })?;
            Ok((Band::sparse(rows, region.width(), cells), Tally { repeats, ..Tally::default() }))
        }))
    }
}

/// The cells to aim for in a band: enough that finding its stretch of each run is worth it.
fn band_cells(runs: usize) -> usize {
    (BAND_BYTES / CELL_BYTES).max(runs * STEP / 2)
}

/// Cuts `rows` into ranges that hold about equally many cells.
fn cut<'a>(runs: impl Iterator<Item = &'a Run> + Clone, rows: Range<u64>) -> Vec<Range<u64>> {
    let mut marks: Vec<u64> =
        runs.clone().flat_map(|run| run.marks.iter().step_by(STEP / run.step)).copied().collect();
    marks.sort_unstable();
    let cuts = marks.into_iter().step_by(band_cells(runs.count()) / STEP).skip(1);
    let borders: Vec<u64> = [0].into_iter().chain(cuts).chain([u64::MAX]).collect();
    let ranges = borders.windows(2).map(|pair| overlap(&(pair[0]..pair[1]), &rows));
    ranges.filter(|range| !range.is_empty()).collect()
}

fn to_words(cells: &[Cell]) -> Vec<[u64; 3]> {
    cells.iter().map(|cell| [cell.row, cell.column, cell.value.to_bits()]).collect()
}

fn spill_failed(error: std::io::Error) -> Error {
    Error::from(error).in_file("a temporary file").with_hint("raise --memory, or see --temp-dir")
}
