//! The rows of one column as one field of each Record.

use feedline_columns::{Column, Layout, Strings, Validity, Values};
use feedline_io::wire::put_bytes;
use feedline_io::{Error, ErrorKind, Result};

use super::extent::width_of;
use super::names::Place;
use crate::record::put_bytes_entry;
use crate::tensor::put_entry;

/// A column of a type that Records have, and what goes with it.
pub(super) struct EntryColumn {
    pub(super) values: Column,
    /// Which rows have the field, if not all.
    pub(super) presence: Option<Validity>,
    /// The shapes of tensors, or the content types of bytes.
    pub(super) companion: Option<Column>,
}

enum Slice<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    I32(&'a [i32]),
    Strings(&'a Strings),
}

/// [`EntryColumn`] with their buffers taken as slices, once for a batch.
pub(super) struct EntryEncoder<'a> {
    place: &'a Place,
    cells: &'a EntryColumn,
    values: Slice<'a>,
    indices: &'a [i64],
    /// The shape that every row states. A dense vector states none.
    shape: Vec<i64>,
}

impl<'a> EntryEncoder<'a> {
    /// An error's record is a row.
    pub(super) fn new(place: &'a Place, cells: &'a EntryColumn) -> Result<Self> {
        let values = match cells.values.values() {
            Values::F32(values) => Slice::F32(values),
            Values::F64(values) => Slice::F64(values),
            Values::I32(values) => Slice::I32(values),
            Values::Text(strings) | Values::Bytes(strings) => Slice::Strings(strings),
            _ => unreachable!("the sink casts each column to a type that Records have"),
        };
        let shape = match cells.values.layout() {
            Layout::Sparse(shape) if shape.is_empty() => vec![1],
            Layout::Dense(shape) if shape.len() < 2 => Vec::new(),
            Layout::Dense(shape) | Layout::Sparse(shape) => {
                shape.iter().map(|&size| size as i64).collect()
            }
            Layout::Ragged(_) => Vec::new(),
        };
        let indices = cells.values.indices().map_or(&[][..], |indices| indices);
        let encoder = Self { place, cells, values, indices, shape };
        if cells.companion.is_some() && cells.values.data_type().is_numeric() {
            let mut rows = (0..cells.values.rows()).filter(|&row| encoder.is_present(row));
            rows.try_for_each(|row| encoder.check_shape(row))?;
        }
        Ok(encoder)
    }

    #[inline]
    fn is_present(&self, row: usize) -> bool {
        self.cells.presence.as_ref().is_none_or(|presence| presence.is_valid(row))
    }

    #[inline]
    fn companion(&self, row: usize) -> Option<&'a Column> {
        self.cells.companion.as_ref().filter(|companion| companion.is_valid(row))
    }

    #[inline]
    fn shape(&self, row: usize) -> &[i64] {
        let own = |shapes: &'a Column| Some(&shapes.values().as_slice()?[shapes.row_range(row)]);
        self.companion(row).and_then(own).filter(|own| !own.is_empty()).unwrap_or(&self.shape)
    }

    fn check_shape(&self, row: usize) -> Result<()> {
        let (shape, range) = (self.shape(row), self.cells.values.row_range(row));
        let fits = |width: usize| match self.cells.values.indices() {
            Some(_) => self.indices[range.clone()].iter().all(|&index| (index as usize) < width),
            None => range.len() == width,
        };
        if shape.is_empty() || width_of(shape).is_some_and(fits) {
            return Ok(());
        }
        let message = format!("the values do not fit their shape, {shape:?}");
        Err(Error::new(ErrorKind::Value, message).at_record(row as u64))
    }

    /// Appends a row's field to a Record.
    #[inline]
    pub(super) fn put(&self, row: usize, out: &mut Vec<u8>) {
        if !self.is_present(row) {
            return;
        }
        let (place, range) =
            ((self.place.field, &*self.place.key), self.cells.values.row_range(row));
        let keys = self.indices.get(range.clone()).unwrap_or_default();
        let shape = match self.shape(row) {
            [_] if self.cells.values.indices().is_none() => &[],
            shape => shape,
        };
        match self.values {
            Slice::F32(values) => put_entry(out, place, &values[range], keys, shape),
            Slice::F64(values) => put_entry(out, place, &values[range], keys, shape),
            Slice::I32(values) => put_entry(out, place, &values[range], keys, shape),
            Slice::Strings(strings) if self.place.is_entry() => {
                let types = self.companion(row).and_then(|types| types.values().as_strings());
                let content_type = types.map(|types| types.get(row));
                put_bytes_entry(out, place, range.map(|at| strings.get(at)), content_type);
            }
            Slice::Strings(strings) => put_bytes(out, place.0, strings.get(row)),
        }
    }
}
