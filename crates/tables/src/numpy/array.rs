//! What a header says of an array, and how its bytes become columns.

use std::borrow::Cow;
use std::ops::Range;

use feedline_columns::{Column, Field, Layout};
use feedline_io::{CHUNK_BYTES, Context, Error, ErrorKind, Limit, ReadAt, Result, reserve_large};

use super::item::Item;
use super::{malformed, time};

/// A read of fewer bytes costs as much.
const PAGE: usize = 4096;

/// A field of a structured type, or all of a simple one.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) name: Option<String>,
    pub(super) item: Item,
    pub(super) shape: Vec<usize>,
    /// Where it lies in an element.
    pub(super) bytes: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Array {
    pub(super) parts: Vec<Part>,
    pub(super) element_size: usize,
    pub(super) shape: Vec<usize>,
    /// Whether the first axis varies fastest, and that makes a difference.
    pub(super) is_fortran: bool,
    /// The offset of the data, which is the size of the header.
    pub(super) start: u64,
}

impl Array {
    /// Checks that no product of sizes overflows.
    pub(super) fn new(
        parts: Vec<Part>,
        element_size: usize,
        shape: Vec<usize>,
        is_fortran: bool,
        start: u64,
        context: &Context,
    ) -> Result<Self> {
        let times = |count: u64, size: &usize| count.saturating_mul(*size.max(&1) as u64);
        let elements = shape.iter().fold(1, times);
        if times(elements, &element_size) > i64::MAX as u64 {
            return Err(malformed(format!("the shape {shape:?} is too large")));
        }
        let is_hollow = element_size == 0 || shape.contains(&0);
        let hollow = parts.iter().filter(|part| is_hollow || part.bytes.is_empty());
        // No bytes back the rows, or the empty lists, that such a shape declares.
        let cells = hollow.map(|part| part.shape.iter().fold(elements, times)).max();
        context.check_limit(Limit::Cells, cells.unwrap_or(if is_hollow { elements } else { 0 }))?;
        let is_fortran = is_fortran && !is_hollow && shape.iter().filter(|&&n| n > 1).count() > 1;
        Ok(Self { parts, element_size, shape, is_fortran, start })
    }

    /// An array of no axes is one row.
    pub(super) fn rows(&self) -> u64 {
        self.shape.first().map_or(1, |&rows| rows as u64)
    }

    fn row_shape(&self) -> &[usize] {
        self.shape.get(1..).unwrap_or_default()
    }

    /// The elements in a row.
    fn width(&self) -> usize {
        self.row_shape().iter().product()
    }

    pub(super) fn row_size(&self) -> usize {
        self.width() * self.element_size
    }

    pub(super) fn data_size(&self) -> u64 {
        self.rows() * self.row_size() as u64
    }

    /// How many rows to read at once.
    pub(super) fn step(&self) -> u64 {
        let runs = if self.is_fortran { self.width() } else { self.parts.len() };
        rows_at_once(self.row_size(), runs)
    }

    /// The type of an array that is not structured.
    pub(super) fn simple_item(&self) -> Option<&Item> {
        match &self.parts[..] {
            [Part { name: None, item, .. }] => Some(item),
            _ => None,
        }
    }

    /// Fails unless the header and the data are `size` bytes.
    pub(super) fn check_size(&self, size: u64) -> Result<()> {
        let (wanted, found) = (self.data_size(), size.saturating_sub(self.start));
        if found == wanted {
            return Ok(());
        }
        Err(if found < wanted {
            let message = format!("the shape {:?} needs {wanted} bytes, found {found}", self.shape);
            Error::new(ErrorKind::Truncated, message).at_offset(size)
        } else {
            malformed("more bytes follow the array")
                .at_offset(self.start + wanted)
                .with_hint("if several arrays were saved to one file, give each a file of its own")
        })
    }

    pub(super) fn field(&self, part: usize, name: String) -> Field {
        let part = &self.parts[part];
        let data_type = part.item.step.map_or(part.item.data_type, |step| step.data_type);
        Field::new(name, data_type, Layout::Dense(self.shape_of(part)))
    }

    fn shape_of(&self, part: &Part) -> Vec<usize> {
        let pair = if part.item.is_complex() { &[2][..] } else { &[] };
        [self.row_shape(), &part.shape, pair].concat()
    }

    /// One part of whole rows in row-major order. An error's record is the row.
    pub(super) fn column(&self, part: usize, bytes: &[u8], rows: usize) -> Result<Column> {
        let part = &self.parts[part];
        let own = if part.bytes.len() == self.element_size {
            Cow::Borrowed(bytes)
        } else {
            let mut own = Vec::with_capacity(rows * self.width() * part.bytes.len());
            for element in bytes.chunks_exact(self.element_size) {
                own.extend_from_slice(&element[part.bytes.clone()]);
            }
            Cow::Owned(own)
        };
        let shape = self.shape_of(part);
        let in_row = |mut error: Error| {
            let item = error.take_record().unwrap_or(0);
            error.at_record(item / shape.iter().product::<usize>() as u64)
        };
        let values = part.item.decode(&own).map_err(in_row)?;
        let Some((step, counts)) = part.item.step.zip(values.as_slice::<i64>()) else {
            return Column::dense(values, rows, &shape);
        };
        let times = step.values(counts).map_err(in_row)?;
        Ok(time::with_nulls(Column::dense(times, rows, &shape)?, counts))
    }

    /// Appends these rows, in row-major order, from a file whose data is at `start`.
    pub(super) fn read_rows(
        &self,
        file: &dyn ReadAt,
        start: u64,
        rows: Range<u64>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (before, size) = (out.len(), (rows.end - rows.start) as usize * self.row_size());
        reserve_large(out, size)?;
        out.resize(before + size, 0);
        if self.is_fortran {
            self.transpose(file, start, rows, &mut out[before..])
        } else {
            Ok(file
                .read_exact_at(&mut out[before..], start + rows.start * self.row_size() as u64)?)
        }
    }

    /// Gathers rows from a few stored columns at a time, so that both sides stay in cache.
    fn transpose(
        &self,
        file: &dyn ReadAt,
        start: u64,
        rows: Range<u64>,
        out: &mut [u8],
    ) -> Result<()> {
        let (size, width) = (self.element_size, self.width());
        let (skipped, run) = (rows.start as usize * size, (rows.end - rows.start) as usize * size);
        let stride = self.rows() * size as u64;
        // Short columns are read whole, many in one call.
        let is_short = stride <= PAGE as u64;
        let (group, pitch) = if is_short { (64, stride as usize) } else { (16, run) };
        let (mut runs, mut places) = (vec![0; group.min(width) * pitch], Vec::new());
        for first in (0..width).step_by(group) {
            places.clear();
            places.extend((first..width.min(first + group)).map(|at| self.place_in_row(at) * size));
            let (runs, offset) = (&mut runs[..places.len() * pitch], start + first as u64 * stride);
            if is_short {
                file.read_exact_at(runs, offset)?;
            } else {
                for (column, run) in (0..).zip(runs.chunks_exact_mut(pitch)) {
                    file.read_exact_at(run, offset + column * stride + skipped as u64)?;
                }
            }
            let runs = &runs[if is_short { skipped } else { 0 }..];
            let rows = out.chunks_exact_mut(width * size);
            // A constant size turns each copy into one move.
            match size {
                1 => scatter(runs, pitch, &places, 1, rows),
                4 => scatter(runs, pitch, &places, 4, rows),
                8 => scatter(runs, pitch, &places, 8, rows),
                _ => scatter(runs, pitch, &places, size, rows),
            }
        }
        Ok(())
    }

    /// The row-major index of the element of a row that comes at `index` in Fortran's order.
    fn place_in_row(&self, mut index: usize) -> usize {
        self.row_shape().iter().fold(0, |place, size| {
            let along = index % size;
            index /= size;
            place * size + along
        })
    }
}

#[inline(always)]
fn scatter<'a>(
    runs: &[u8],
    pitch: usize,
    places: &[usize],
    size: usize,
    rows: impl Iterator<Item = &'a mut [u8]>,
) {
    for (index, row) in rows.enumerate() {
        for (column, &place) in places.iter().enumerate() {
            row[place..][..size].copy_from_slice(&runs[column * pitch + index * size..][..size]);
        }
    }
}

/// The rows of a batch that is put together from so many runs of bytes, each worth its own cost.
pub(super) fn rows_at_once(row_size: usize, runs: usize) -> u64 {
    let bytes = runs.saturating_mul(PAGE).clamp(CHUNK_BYTES, 16 * CHUNK_BYTES);
    (bytes / row_size.max(1)).max(1) as u64
}
