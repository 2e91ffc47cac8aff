//! Cells: their order, and what a repeated one means.

use std::ops::{AddAssign, Range};

use bytemuck::{Pod, Zeroable};
use feedline_ops::radix::{FEW, bits_below, sort_by_bits};
use feedline_ops::sort::Sortable;

use crate::{Duplicates, Error, Result, malformed};

/// One entry of a matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Cell {
    /// The row, from 0.
    pub row: u64,
    /// The column, from 0.
    pub column: u64,
    /// The value.
    pub value: f64,
}

impl Cell {
    #[inline]
    pub(crate) fn place(&self) -> (u64, u64) {
        (self.row, self.column)
    }

    /// The cell that a file gives with indexes from 1, if it lies in `shape`.
    #[inline]
    pub(crate) fn stored(row: i64, column: i64, value: f64, shape: (u64, u64)) -> Result<Self> {
        let from_zero = |index: i64| (index as u64).wrapping_sub(1);
        let cell = Self { row: from_zero(row), column: from_zero(column), value };
        if cell.row < shape.0 && cell.column < shape.1 {
            Ok(cell)
        } else {
            Err(outside(row, column, shape))
        }
    }
}

/// By row.
#[doc(hidden)]
impl Sortable for Cell {
    #[inline]
    fn key(cells: &[Self]) -> u64 {
        cells[0].row
    }
}

#[cold]
fn outside(row: i64, column: i64, (rows, columns): (u64, u64)) -> Error {
    malformed(if row < 1 || column < 1 {
        format!("cell ({row}, {column}) is outside the matrix: indexes start at 1")
    } else {
        format!("cell ({row}, {column}) is outside the {rows} x {columns} matrix")
    })
}

#[cold]
pub(crate) fn stored_twice(cell: Cell) -> Error {
    malformed(format!("cell ({}, {}) is stored twice", cell.row + 1, cell.column + 1))
}

/// The first of some sorted cells that is stored again.
pub(crate) fn first_repeated(cells: &[Cell]) -> Option<Cell> {
    cells.windows(2).find(|pair| pair[0].place() == pair[1].place()).map(|pair| pair[0])
}

/// Merges the repeats among sorted cells and counts them, or gives the first if it may not.
pub(crate) fn merge_repeats(cells: &mut Vec<Cell>, rule: Duplicates) -> Result<u64, Cell> {
    let Some(first) = first_repeated(cells) else { return Ok(0) };
    if rule == Duplicates::Error {
        return Err(first);
    }
    let before = cells.len();
    cells.dedup_by(|later, kept| {
        let merged = rule.merge(kept.value, later.value).filter(|_| later.place() == kept.place());
        merged.map(|value| kept.value = value).is_some()
    });
    let repeats = before - cells.len();
    cells.retain(|cell| cell.value != 0.0);
    Ok(repeats as u64)
}

/// What was found while decoding, to hold against what was declared.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub nonzeros: u64,
    /// Zeros that were stored as entries.
    pub zeros: u64,
    /// Entries that repeat an earlier one's place.
    pub repeats: u64,
    /// In a format of cells, the least shape that holds them, zeros included.
    pub extent: (u64, u64),
}

impl Tally {
    /// Counts a stored cell, and says whether it is a non-zero.
    #[inline(always)]
    pub(crate) fn count(&mut self, cell: &Cell) -> bool {
        let is_nonzero = cell.value != 0.0;
        self.nonzeros += u64::from(is_nonzero);
        self.zeros += u64::from(!is_nonzero);
        self.extent = widest(self.extent, (cell.row + 1, cell.column + 1));
        is_nonzero
    }
}

#[inline]
pub(crate) fn widest(left: (u64, u64), right: (u64, u64)) -> (u64, u64) {
    (left.0.max(right.0), left.1.max(right.1))
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.nonzeros += other.nonzeros;
        self.zeros += other.zeros;
        self.repeats += other.repeats;
        self.extent = widest(self.extent, other.extent);
    }
}

/// Sorts by row and column. Equal cells keep their order.
pub(crate) fn sort(cells: &mut Vec<Cell>, spare: &mut Vec<Cell>, rows: Range<u64>, width: u64) {
    if cells.is_sorted_by_key(Cell::place) {
        return;
    }
    let (rank_bits, column_bits) = (bits_below(cells.len() as u64), bits_below(width));
    let place_bits = bits_below(rows.end - rows.start) + column_bits;
    if cells.len() <= FEW || place_bits + rank_bits > u64::BITS {
        return cells.sort_by_key(Cell::place);
    }
    // A word of place and rank is a third of a cell to move in each pass.
    let place = |cell: &Cell| (cell.row - rows.start) << column_bits | cell.column;
    let mut words =
        Vec::from_iter((0..).zip(&*cells).map(|(rank, cell)| place(cell) << rank_bits | rank));
    sort_by_bits(&mut words, &mut Vec::new(), place_bits, |word| word >> rank_bits);
    spare.clear();
    spare.extend(words.iter().map(|word| cells[(word & ((1 << rank_bits) - 1)) as usize]));
    std::mem::swap(cells, spare);
}
