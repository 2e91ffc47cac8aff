//! Runs of whole rows: the form in which a matrix moves from any reader to any writer.

use std::ops::Range;

use feedline_columns::{Buffer, Column, Element};

use crate::block::count_nonzeros;
use crate::memory::zeros;
use crate::{Cell, Result};

/// The size of a typical band or job in bytes.
pub(crate) const BAND_BYTES: usize = 512 << 10;

/// Adds the stored entries of a row of a compressed matrix.
#[inline]
pub(crate) fn push_row(
    cells: &mut Vec<Cell>,
    row: u64,
    columns: impl Iterator<Item = u64>,
    values: &[f64],
) {
    cells.extend(columns.zip(values).map(|(column, &value)| Cell { row, column, value }));
}

/// Stored zeros are rare, and far quicker to look for among the cells' `values`.
pub(crate) fn drop_zeros(cells: &mut Vec<Cell>, values: &[f64]) {
    if values.contains(&0.0) {
        cells.retain(|cell| cell.value != 0.0);
    }
}

/// Consecutive rows of a matrix. A sparse band costs only its cells, however many rows it has.
#[derive(Clone, Debug)]
pub(crate) struct Band<'a> {
    pub rows: Range<u64>,
    pub width: u64,
    content: BandValues<'a>,
}

#[derive(Clone, Debug)]
enum BandValues<'a> {
    Dense(Buffer<f64>),
    Borrowed(&'a [f64]),
    /// Non-zeros in row-major order, with the matrix's own row numbers.
    Sparse(Buffer<Cell>),
}

/// What a band holds.
#[derive(Clone, Copy)]
pub(crate) enum BandView<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [Cell]),
}

impl<'a> Band<'a> {
    pub(crate) fn dense(rows: Range<u64>, width: u64, values: impl Into<Buffer<f64>>) -> Self {
        Self { rows, width, content: BandValues::Dense(values.into()) }
    }

    pub(crate) fn borrowed(rows: Range<u64>, width: u64, values: &'a [f64]) -> Self {
        Self { rows, width, content: BandValues::Borrowed(values) }
    }

    pub(crate) fn sparse(rows: Range<u64>, width: u64, cells: impl Into<Buffer<Cell>>) -> Self {
        Self { rows, width, content: BandValues::Sparse(cells.into()) }
    }

    pub(crate) fn view(&self) -> BandView<'_> {
        match &self.content {
            BandValues::Dense(values) => BandView::Dense(values),
            BandValues::Borrowed(values) => BandView::Dense(values),
            BandValues::Sparse(cells) => BandView::Sparse(cells),
        }
    }

    pub(crate) fn is_dense(&self) -> bool {
        matches!(self.view(), BandView::Dense(_))
    }

    pub(crate) fn height(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// The bytes held.
    pub(crate) fn size(&self) -> usize {
        match self.view() {
            BandView::Dense(values) => size_of_val(values),
            BandView::Sparse(cells) => size_of_val(cells),
        }
    }

    /// The values held, which in a dense band include the zeros.
    pub(crate) fn stored_values(&self) -> u64 {
        match self.view() {
            BandView::Dense(values) => values.len() as u64,
            BandView::Sparse(cells) => cells.len() as u64,
        }
    }

    pub(crate) fn nonzeros(&self) -> u64 {
        match self.view() {
            BandView::Dense(values) => count_nonzeros(values),
            BandView::Sparse(cells) => cells.len() as u64,
        }
    }

    /// The end of the first rows that together hold more than `bytes`, or of all rows.
    pub(crate) fn end_after(&self, bytes: usize) -> u64 {
        let last = match self.view() {
            BandView::Dense(_) => {
                (bytes as u64 / 8).checked_div(self.width).map(|n| self.rows.start + n)
            }
            BandView::Sparse(cells) => cells.get(bytes / size_of::<Cell>()).map(|cell| cell.row),
        };
        last.map_or(self.rows.end, |last| self.rows.end.min(last + 1))
    }

    /// Removes the rows before `end` and gives them, with no copy.
    pub(crate) fn split_off_until(&mut self, end: u64) -> Self {
        let values = ((end - self.rows.start).wrapping_mul(self.width)) as usize;
        let content = match &mut self.content {
            BandValues::Dense(all) => BandValues::Dense(split_off_front(all, values)),
            BandValues::Borrowed(all) => {
                BandValues::Borrowed(all.split_off(..values).unwrap_or_default())
            }
            BandValues::Sparse(all) => {
                BandValues::Sparse(split_off_front(all, all.partition_point(|cell| cell.row < end)))
            }
        };
        let start = std::mem::replace(&mut self.rows.start, end);
        Self { rows: start..end, width: self.width, content }
    }

    /// Cuts the band into pieces of about [`BAND_BYTES`], and of at most `most_rows` rows.
    pub(crate) fn pieces(mut self, most_rows: u64) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::from_fn(move || {
            let end = self.end_after(BAND_BYTES).min(self.rows.start.saturating_add(most_rows));
            (!self.rows.is_empty()).then(|| self.split_off_until(end))
        })
    }

    /// As [`pieces`](Self::pieces), each of about [`BAND_BYTES`] once it is made dense.
    pub(crate) fn dense_pieces(self) -> impl Iterator<Item = Self> + use<'a> {
        let most_rows = Self::most_dense_rows(self.width);
        self.pieces(most_rows)
    }

    /// How many rows make about [`BAND_BYTES`] once they are dense.
    pub(crate) fn most_dense_rows(width: u64) -> u64 {
        (BAND_BYTES as u64 / 8).div_ceil(width.max(1))
    }

    /// Visits the non-zeros in row-major order.
    #[inline]
    pub(crate) fn for_each_cell(&self, mut visit: impl FnMut(Cell)) {
        match self.view() {
            BandView::Sparse(cells) => cells.iter().copied().for_each(visit),
            BandView::Dense(values) => {
                let rows = values.chunks_exact(self.width.max(1) as usize);
                for (row, values) in (self.rows.start..).zip(rows) {
                    let nonzeros = (0..).zip(values).filter(|(_, value)| **value != 0.0);
                    nonzeros.for_each(|(column, &value)| visit(Cell { row, column, value }));
                }
            }
        }
    }

    /// Appends the non-zeros in row-major order.
    pub(crate) fn append_cells(&self, out: &mut Vec<Cell>) {
        match self.view() {
            BandView::Sparse(cells) => out.extend_from_slice(cells),
            BandView::Dense(_) => self.for_each_cell(|cell| out.push(cell)),
        }
    }

    /// Those of these rows that the band has, with no copy.
    pub(crate) fn within(&self, rows: &Range<u64>) -> Self {
        let (mut rest, own) = (self.clone(), overlap(rows, &self.rows));
        rest.split_off_until(own.start);
        rest.split_off_until(own.end)
    }

    /// Writes the rows over as many zeros.
    pub(crate) fn write_over_zeros(&self, out: &mut [f64]) {
        match self.view() {
            BandView::Dense(values) => out.copy_from_slice(values),
            BandView::Sparse(cells) => scatter(cells, self.rows.start, self.width, out),
        }
    }

    /// All values, row-major. The caller has checked that the shape is within the limits.
    pub(crate) fn to_values(&self) -> Result<Buffer<f64>> {
        if let BandValues::Dense(values) = &self.content {
            return Ok(values.clone());
        }
        let mut values = zeros((self.height() * self.width) as usize)?;
        self.write_over_zeros(&mut values);
        Ok(values.into())
    }

    /// The non-zeros in row-major order.
    pub(crate) fn to_cells(&self) -> Buffer<Cell> {
        if let BandValues::Sparse(cells) = &self.content {
            return cells.clone();
        }
        let mut cells = Vec::new();
        self.append_cells(&mut cells);
        cells.into()
    }

    /// The rows of a [canonical](Column::canonical) column of doubles that is dense, sparse, or has
    /// lists of `width` values.
    pub(crate) fn from_column(column: &Column, first_row: u64, width: u64) -> Self {
        let rows = first_row..first_row + column.rows() as u64;
        let values = f64::buffer(column.values()).cloned().unwrap_or_default();
        let Some(indices) = column.indices() else { return Self::dense(rows, width, values) };
        let (offsets, indices, values) = (&column.offsets()[0][..], &indices[..], &values[..]);
        let mut cells = Vec::with_capacity(values.len());
        for (row, ends) in rows.clone().zip(offsets.windows(2)) {
            let entries = ends[0] as usize..ends[1] as usize;
            let columns = indices[entries.clone()].iter().map(|&column| column as u64);
            push_row(&mut cells, row, columns, &values[entries]);
        }
        drop_zeros(&mut cells, values);
        Self::sparse(rows, width, cells)
    }

    pub(crate) fn to_dense_column(&self) -> Result<Column> {
        Column::dense(self.to_values()?, self.height() as usize, &[self.width as usize])
    }

    pub(crate) fn to_sparse_column(&self) -> Result<Column> {
        let count = self.nonzeros() as usize;
        let (mut values, mut indices) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut offsets = vec![0i64; self.height() as usize + 1];
        self.for_each_cell(|cell| {
            values.push(cell.value);
            indices.push(cell.column as i64);
            offsets[(cell.row - self.rows.start) as usize + 1] += 1;
        });
        (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        Column::sparse(values, indices, offsets, &[self.width as usize])
    }
}

/// What two ranges share. If nothing, it still lies within `right`.
pub(crate) fn overlap(left: &Range<u64>, right: &Range<u64>) -> Range<u64> {
    let start = left.start.clamp(right.start, right.end);
    start..left.end.clamp(start, right.end)
}

/// Sets cells in dense rows of `width` values, the first of which is `first_row`.
pub(crate) fn scatter(cells: &[Cell], first_row: u64, width: u64, out: &mut [f64]) {
    for cell in cells {
        out[((cell.row - first_row) * width + cell.column) as usize] = cell.value;
    }
}

fn split_off_front<T>(buffer: &mut Buffer<T>, count: usize) -> Buffer<T> {
    let front = buffer.slice(0..count);
    *buffer = buffer.slice(count..buffer.len());
    front
}
