//! The part of a stored matrix that is read.

use std::ops::Range;

use crate::band::overlap;
use crate::{BlockGrid, BlockIndex, Cell};

/// Rows and columns of a stored matrix, and the row of the result at which they start.
#[derive(Clone, Debug)]
pub(super) struct Region {
    pub rows: Range<u64>,
    pub columns: Range<u64>,
    pub first_row: u64,
}

impl Region {
    pub(super) fn whole((rows, columns): (u64, u64)) -> Self {
        Self { rows: 0..rows, columns: 0..columns, first_row: 0 }
    }

    pub(super) fn is_whole(&self, (rows, columns): (u64, u64)) -> bool {
        (&self.rows, &self.columns) == (&(0..rows), &(0..columns))
    }

    pub(super) fn width(&self) -> u64 {
        self.columns.end - self.columns.start
    }

    pub(super) fn result_rows(&self) -> Range<u64> {
        self.first_row..self.first_row + (self.rows.end - self.rows.start)
    }

    /// The region of these stored rows alone.
    pub(super) fn with_rows(&self, rows: &Range<u64>) -> Self {
        let rows = overlap(rows, &self.rows);
        Self { first_row: self.first_row + (rows.start - self.rows.start), rows, ..self.clone() }
    }

    /// The region of these rows of the result alone.
    pub(super) fn with_result_rows(&self, rows: &Range<u64>) -> Self {
        let stored = |row: u64| row - self.first_row + self.rows.start;
        let rows = overlap(rows, &self.result_rows());
        self.with_rows(&(stored(rows.start)..stored(rows.end)))
    }

    /// The region of these columns of the result alone.
    pub(super) fn with_result_columns(self, columns: &Range<u64>) -> Self {
        let left = self.columns.start;
        Self { columns: left + columns.start..left + columns.end, ..self }
    }

    pub(super) fn touches(&self, grid: &BlockGrid, index: BlockIndex) -> bool {
        !overlap(&grid.rows_of(index.row), &self.rows).is_empty()
            && !overlap(&grid.columns_of(index.column), &self.columns).is_empty()
    }

    /// Keeps the cells in the region, with their places in the result.
    pub(super) fn crop(&self, cells: &mut Vec<Cell>) {
        cells.retain_mut(|cell| {
            let is_inside = self.rows.contains(&cell.row) & self.columns.contains(&cell.column);
            cell.row = (cell.row + self.first_row).wrapping_sub(self.rows.start);
            cell.column = cell.column.wrapping_sub(self.columns.start);
            is_inside
        });
    }
}
