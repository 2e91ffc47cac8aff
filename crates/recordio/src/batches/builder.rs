//! One column, filled straight from the wire.

use feedline_columns::{Column, DataType, Field, Layout, StringsBuilder, Validity, Values};
use feedline_io::{Context, Error, ErrorKind, Result, reserve_large, wire};

use super::extent::{TensorShape, invalid_tensor, type_of};
use super::infer::Planned;
use super::names::PlacePart;
use super::run::unusual;
use super::schema_changed;
use crate::tensor::Packed;
use crate::view::{TensorView, ValueView};

enum ColumnValues {
    F32(Vec<f32>),
    F64(Vec<f64>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    Strings(StringsBuilder),
}

/// Evaluates an expression on the vector of a numeric store, or another on its strings.
macro_rules! with_store {
    ($store:expr, $numbers:ident => $numeric:expr, $strings:pat => $other:expr) => {
        match $store {
            ColumnValues::F32($numbers) => $numeric,
            ColumnValues::F64($numbers) => $numeric,
            ColumnValues::I32($numbers) => $numeric,
            ColumnValues::I64($numbers) => $numeric,
            ColumnValues::Strings($strings) => $other,
        }
    };
}

pub(super) struct ColumnBuilder<'a> {
    column: &'a Planned,
    /// Whether a shape or content type that has no column is an error.
    reads_all: bool,
    store: ColumnValues,
    indices: Vec<i64>,
    /// Empty for a dense column.
    offsets: Vec<i64>,
    nulls: Vec<usize>,
    rows: usize,
    extent: TensorShape,
    has_narrower_rows: bool,
}

impl<'a> ColumnBuilder<'a> {
    /// A builder with room for `rows` rows that take about `size` bytes on the wire.
    pub(super) fn new(column: &'a Planned, reads_all: bool, rows: usize, size: usize) -> Self {
        let Field { data_type, layout, .. } = &column.field;
        let (values, indices, offsets) = match layout {
            Layout::Dense(_) => (rows.saturating_mul(layout.width().unwrap_or(0)).min(size), 0, 0),
            Layout::Ragged(_) => (size / 4, 0, rows + 1),
            Layout::Sparse(_) => (size / 6, size / 6, rows + 1),
        };
        let store = match data_type {
            DataType::F32 => ColumnValues::F32(Vec::with_capacity(values)),
            DataType::F64 => ColumnValues::F64(Vec::with_capacity(values)),
            DataType::I32 => ColumnValues::I32(Vec::with_capacity(values)),
            DataType::I64 => ColumnValues::I64(Vec::new()),
            _ => ColumnValues::Strings(StringsBuilder::new()),
        };
        let mut offsets = Vec::with_capacity(offsets);
        offsets.extend((!matches!(layout, Layout::Dense(_))).then_some(0));
        Self {
            column,
            reads_all,
            store,
            indices: Vec::with_capacity(indices),
            offsets,
            nulls: Vec::new(),
            rows: 0,
            extent: TensorShape::default(),
            has_narrower_rows: false,
        }
    }

    /// Adds a row's value. Rows that were passed over are null.
    #[inline]
    pub(super) fn push(&mut self, row: usize, value: &ValueView<'_>) -> Result<()> {
        if row != self.rows {
            self.push_nulls_until(row)?;
        }
        match (self.column.part, value) {
            (PlacePart::Value, ValueView::Tensor(tensor)) => self.push_tensor(tensor)?,
            _ if self.push_other(value)? => {}
            _ => return self.push_nulls_until(row + 1),
        }
        self.end_row();
        Ok(())
    }

    #[inline]
    fn end_row(&mut self) {
        self.rows += 1;
        if !self.offsets.is_empty() {
            let count =
                with_store!(&self.store, numbers => numbers.len(), strings => strings.len());
            self.offsets.push(count as i64);
        }
    }

    fn push_nulls_until(&mut self, row: usize) -> Result<()> {
        let count = row.checked_sub(self.rows).ok_or_else(unusual)?;
        let layout = &self.column.field.layout;
        let width = if self.offsets.is_empty() { layout.width().unwrap_or(0) } else { 0 };
        let fillers = count.saturating_mul(width);
        with_store!(&mut self.store, numbers => {
            reserve_large(numbers, fillers)?;
            numbers.resize(numbers.len() + fillers, Default::default());
        }, strings => (0..fillers).for_each(|_| strings.push(b"")));
        self.nulls.extend(self.rows..row);
        (0..count).for_each(|_| self.end_row());
        Ok(())
    }

    /// Anything but a tensor's numbers. False if the row is null.
    fn push_other(&mut self, value: &ValueView<'_>) -> Result<bool> {
        match (self.column.part, value, &mut self.store) {
            (PlacePart::Value, ValueView::Text(text), ColumnValues::Strings(strings)) => {
                strings.push(wire::read_str(text)?.as_bytes());
            }
            (PlacePart::Value, ValueView::Bytes(bytes), ColumnValues::Strings(strings)) => {
                if bytes.content_type.is_some() && self.reads_all && !self.column.has_companion {
                    return Err(schema_changed("the first records have no content type here"));
                }
                bytes.strings().for_each(|string| strings.push(string));
            }
            (PlacePart::Value, ValueView::Bytes(_), _) => return Err(self.other_kind("bytes")),
            (PlacePart::ContentType, ValueView::Bytes(bytes), ColumnValues::Strings(strings)) => {
                let Some(text) = bytes.content_type else { return Ok(false) };
                strings.push(wire::read_str(text)?.as_bytes());
            }
            (PlacePart::Shape, ValueView::Tensor(tensor), ColumnValues::I64(sizes)) => {
                self.extent.measure(tensor)?;
                sizes.extend_from_slice(&self.extent.shape);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    fn push_tensor(&mut self, tensor: &TensorView<'_>) -> Result<()> {
        self.extent.measure(tensor)?;
        let (values, column) = (tensor.values, self.column);
        match (type_of(tensor), &mut self.store) {
            (DataType::F32, ColumnValues::F32(all)) => f32::read_packed(values, all)?,
            (DataType::F64, ColumnValues::F64(all)) => f64::read_packed(values, all)?,
            (DataType::I32, ColumnValues::I32(all)) => i32::read_packed(values, all)?,
            (DataType::F32, ColumnValues::F64(all)) => {
                wire::read_packed_fixed(values, all, |bytes| f32::from_le_bytes(bytes).into())?;
            }
            (DataType::I32, ColumnValues::F64(all)) => {
                wire::read_packed_varints(values, all, |value| (value as i32).into())?;
            }
            (_, ColumnValues::Strings(_)) => return Err(self.other_kind("numbers")),
            _ => return Err(self.misfit(tensor)),
        }
        let extent = &self.extent;
        let may_be_flat = extent.shape.len() == 1 || column.has_companion;
        match &column.field.layout {
            Layout::Dense(shape) if !extent.is_sparse && extent.has_shape(shape) => Ok(()),
            Layout::Ragged(_) if !extent.is_sparse && may_be_flat => Ok(()),
            Layout::Sparse(shape) if extent.has_shape(shape) => self.push_keys(tensor),
            Layout::Sparse(shape)
                if may_be_flat && shape.len() == 1 && extent.width <= shape[0] =>
            {
                self.has_narrower_rows |= !column.has_companion;
                self.push_keys(tensor)
            }
            _ => Err(self.misfit(tensor)),
        }
    }

    /// Adds the indices of the values that were just added.
    #[inline]
    fn push_keys(&mut self, tensor: &TensorView<'_>) -> Result<()> {
        let (start, TensorShape { stored, width, .. }) = (self.indices.len(), &self.extent);
        if !self.extent.is_sparse {
            let indices = &mut self.indices;
            with_store!(&mut self.store, numbers => drop_zeros(numbers, indices), _ => {});
            return Ok(());
        }
        i64::read_packed(tensor.keys, &mut self.indices)?;
        let (keys, last) = (&self.indices[start..], *width as i64 - 1);
        // Sign bits alone, so that the loop is vectorised on any processor.
        let outside = keys.iter().fold(0, |any, &key| any | key | last.wrapping_sub(key));
        if outside >= 0 && keys.len() == *stored {
            return Ok(());
        }
        Err(invalid_tensor(match keys.iter().find(|key| !(0..=last).contains(key)) {
            Some(&key) => {
                format!("key {} is outside the shape {:?}", key as u64, self.extent.shape)
            }
            None => format!("there are {} keys for {stored} values", keys.len()),
        }))
    }

    #[cold]
    fn misfit(&self, tensor: &TensorView<'_>) -> Error {
        let shape = self.extent.shape.iter().map(|&size| size as usize).collect();
        let layout =
            if self.extent.is_sparse { Layout::Sparse(shape) } else { Layout::Dense(shape) };
        let found = Field::new("", type_of(tensor), layout).describe();
        let expected = self.column.field.describe();
        schema_changed(format!("expected {expected}, as in the first records, found {found}"))
    }

    #[cold]
    fn other_kind(&self, found: &str) -> Error {
        let message = format!("expected {}, found {found}", self.column.field.describe());
        Error::new(ErrorKind::Schema, message).with_hint("leave it out with `columns=`")
    }

    pub(super) fn finish(mut self, rows: usize, context: &Context) -> Result<Column> {
        self.push_nulls_until(rows)?;
        let field = &self.column.field;
        if self.has_narrower_rows {
            let (name, widest) = (&field.name, field.describe());
            context.note(format!("column {name:?}: rows differ in size, and are read as {widest}"));
        }
        let values = with_store!(self.store, numbers => numbers.into(), strings => {
            let is_text = field.data_type == DataType::Text;
            if is_text { Values::Text(strings.finish()) } else { Values::Bytes(strings.finish()) }
        });
        let column = match &field.layout {
            Layout::Dense(shape) => Column::dense(values, rows, shape)?,
            Layout::Ragged(_) => Column::ragged(values, self.offsets)?,
            Layout::Sparse(shape) => Column::sparse(values, self.indices, self.offsets, shape)?,
        };
        Ok(if self.nulls.is_empty() {
            column
        } else {
            column.with_validity(Validity::from_nulls(rows, self.nulls))
        })
    }
}

/// Makes the last row sparse: its values are those that have no index yet.
fn drop_zeros<T: Copy + Default + PartialEq>(values: &mut Vec<T>, indices: &mut Vec<i64>) {
    for (index, at) in (0..).zip(indices.len()..values.len()) {
        if values[at] != T::default() {
            values[indices.len()] = values[at];
            indices.push(index);
        }
    }
    values.truncate(indices.len());
}
