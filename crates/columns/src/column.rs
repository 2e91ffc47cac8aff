//! A column: flat values, and how they fall into rows.

use std::ops::Range;
use std::sync::Arc;

use feedline_io::{Error, ErrorKind, Result};

use crate::values::gather;
use crate::{Buffer, DataType, Field, Layout, Validity, Values};

/// The values of some rows under one [`Layout`]. Cheap to clone.
///
/// A null row still has its place: filler values if it is dense, and usually none otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub(crate) rows: usize,
    pub(crate) layout: Layout,
    pub(crate) values: Values,
    /// Outermost level first. Each runs from 0 to the number of items in the next.
    pub(crate) offsets: Vec<Buffer<i64>>,
    pub(crate) indices: Option<Buffer<i64>>,
    /// Absent when no row is null.
    pub(crate) validity: Option<Arc<Validity>>,
    /// The same for each level of items, innermost first, up to the last that has a null.
    pub(crate) item_validity: Vec<Option<Arc<Validity>>>,
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Schema, message)
}

impl Column {
    /// One value a row.
    pub fn scalars(values: impl Into<Values>) -> Self {
        let values = values.into();
        Self::unchecked(values.len(), Layout::SCALAR, values)
    }

    /// `rows` arrays of one shape, each row-major.
    pub fn dense(values: impl Into<Values>, rows: usize, shape: &[usize]) -> Result<Self> {
        let (values, layout) = (values.into(), Layout::Dense(shape.into()));
        if layout.width().and_then(|width| width.checked_mul(rows)) != Some(values.len()) {
            let count = values.len();
            return Err(invalid(format!("{count} values are not {rows} rows of shape {shape:?}")));
        }
        Ok(Self::unchecked(rows, layout, values))
    }

    /// Lists: row `i` is `values[offsets[i]..offsets[i + 1]]`.
    pub fn ragged(values: impl Into<Values>, offsets: impl Into<Buffer<i64>>) -> Result<Self> {
        Self::scalars(values).nest(offsets)
    }

    /// Groups rows into lists: new row `i` holds the old rows from `offsets[i]` up to
    /// `offsets[i + 1]`. Those that were null become null items.
    pub fn nest(mut self, offsets: impl Into<Buffer<i64>>) -> Result<Self> {
        let offsets = offsets.into();
        if matches!(self.layout, Layout::Sparse(_)) {
            return Err(invalid("sparse rows cannot be nested"));
        }
        let ends = (offsets.first(), offsets.last());
        if ends != (Some(&0), Some(&(self.rows as i64))) || !offsets.is_sorted() {
            return Err(invalid(format!("offsets must rise from 0 to {}", self.rows)));
        }
        self = self.into_lists();
        if let Some(validity) = self.validity.take() {
            self.item_validity.resize(self.offsets.len(), None);
            self.item_validity.push(Some(validity));
        }
        self.rows = offsets.len() - 1;
        self.offsets.insert(0, offsets);
        self.layout = Layout::Ragged(self.offsets.len());
        Ok(self)
    }

    /// Compressed sparse rows. Within a row, `indices` may be in any order and may repeat.
    pub fn sparse(
        values: impl Into<Values>,
        indices: impl Into<Buffer<i64>>,
        offsets: impl Into<Buffer<i64>>,
        shape: &[usize],
    ) -> Result<Self> {
        let (mut column, indices) = (Self::ragged(values, offsets)?, indices.into());
        column.layout = Layout::Sparse(shape.into());
        let width = column.layout.width().ok_or_else(|| invalid("the shape is too large"))? as i64;
        if indices.len() != column.values.len() {
            let (indices, values) = (indices.len(), column.values.len());
            return Err(invalid(format!("there are {indices} indices for {values} values")));
        }
        // Sign bits alone, so that the loop is vectorised on any processor.
        let is_outside = |&index: &i64| index | (width - 1).wrapping_sub(index);
        if indices.iter().map(is_outside).fold(0, |any, outside| any | outside) < 0
            && let Some(at) = indices.iter().position(|index| is_outside(index) < 0)
        {
            let error = invalid(format!("index {} is outside the shape {shape:?}", indices[at]));
            return Err(error.at_record(column.row_of_value(at) as u64));
        }
        column.indices = Some(indices);
        Ok(column)
    }

    pub(crate) fn unchecked(rows: usize, layout: Layout, values: Values) -> Self {
        let (offsets, item_validity) = Default::default();
        Self { rows, layout, values, offsets, indices: None, validity: None, item_validity }
    }

    /// A column of `field` in which every row is null.
    pub fn nulls(field: &Field, rows: usize) -> Self {
        let (count, levels) = match &field.layout {
            Layout::Dense(shape) => (shape.iter().product::<usize>() * rows, 0),
            other => (0, other.depth()),
        };
        let offsets = (0..levels).map(|level| vec![0; if level == 0 { rows + 1 } else { 1 }]);
        Self {
            offsets: offsets.map(Buffer::from).collect(),
            indices: matches!(field.layout, Layout::Sparse(_)).then(Buffer::default),
            ..Self::unchecked(rows, field.layout.clone(), Values::fillers(field, count))
        }
        .with_validity(Validity::from_bits(&vec![0; rows.div_ceil(8)], rows))
    }

    /// Dense arrays as lists, with a level for each dimension. Scalars and the rest stay as they are.
    #[must_use]
    pub fn into_lists(mut self) -> Self {
        if let Layout::Dense(shape) = &self.layout
            && !shape.is_empty()
        {
            let mut count = self.rows;
            for &size in shape {
                self.offsets.push((0..=count).map(|list| (list * size) as i64).collect());
                count *= size;
            }
            self.layout = Layout::Ragged(shape.len());
        }
        self
    }

    /// Marks rows as null.
    ///
    /// # Panics
    /// If `validity` has another number of rows.
    #[must_use]
    pub fn with_validity(mut self, validity: Validity) -> Self {
        assert_eq!(validity.rows(), self.rows, "the validity is for another number of rows");
        self.validity = (validity.null_count() > 0).then(|| Arc::new(validity));
        self
    }

    /// The same rows over as many other values.
    #[doc(hidden)]
    #[must_use]
    pub fn with_values(&self, values: Values) -> Self {
        Self { values, ..self.clone() }
    }

    /// The field that describes the column.
    pub fn field(&self, name: impl Into<String>) -> Field {
        let fields = self.values.fields();
        Field { fields, ..Field::new(name, self.data_type(), self.layout.clone()) }
    }

    pub(crate) fn is_of(&self, field: &Field) -> bool {
        (field.data_type, &field.layout) == (self.data_type(), &self.layout)
            && self.values.as_batch().is_none_or(|batch| *batch.schema() == field.fields)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The type of the values.
    pub fn data_type(&self) -> DataType {
        self.values.data_type()
    }

    /// The shape of a row.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether each row is one value.
    pub fn is_scalar(&self) -> bool {
        self.layout == Layout::SCALAR
    }

    /// The values of all rows.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The offsets of each level, outermost first: none if dense, and one if sparse. Each level
    /// starts at 0.
    pub fn offsets(&self) -> &[Buffer<i64>] {
        &self.offsets
    }

    /// The index of each value in its row's shape, if the column is sparse.
    pub fn indices(&self) -> Option<&Buffer<i64>> {
        self.indices.as_ref()
    }

    /// The values, offsets and indices, so that [`Buffer::into_vec`] need not copy them.
    pub fn into_parts(self) -> (Values, Vec<Buffer<i64>>, Option<Buffer<i64>>) {
        (self.values, self.offsets, self.indices)
    }

    /// Which rows are null, if any is.
    pub fn validity(&self) -> Option<&Validity> {
        self.validity.as_deref()
    }

    /// Whether a row is not null.
    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.validity().is_none_or(|validity| validity.is_valid(row))
    }

    /// The first null row.
    pub fn first_null(&self) -> Option<usize> {
        self.validity()?.nulls().next()
    }

    /// Where a row's values lie in [`values`](Self::values), and its indices too.
    #[inline]
    pub fn row_range(&self, row: usize) -> Range<usize> {
        self.start_of(row)..self.start_of(row + 1)
    }

    #[inline]
    fn start_of(&self, row: usize) -> usize {
        match &self.layout {
            Layout::Dense(shape) => shape.iter().product::<usize>() * row,
            _ => self.offsets.iter().fold(row, |item, level| level[item] as usize),
        }
    }

    pub(crate) fn row_of_value(&self, index: usize) -> usize {
        match &self.layout {
            Layout::Dense(shape) => index / shape.iter().product::<usize>(),
            _ => self.offsets.iter().rfold(index, |item, level| {
                level.partition_point(|&start| start as usize <= item) - 1
            }),
        }
    }

    /// The bytes that the rows take in memory.
    pub fn size(&self) -> usize {
        let positions = self.offsets.iter().chain(&self.indices).map(|buffer| buffer.len());
        self.values.size() + size_of::<i64>() * positions.sum::<usize>()
    }

    /// Some rows. Values and indices are shared, not copied.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "rows {rows:?} are out of range");
        let values = self.start_of(rows.start)..self.start_of(rows.end);
        let (offsets, _) = self.offsets_of(vec![rows.clone()]);
        Self {
            offsets,
            indices: self.indices.as_ref().map(|indices| indices.slice(values.clone())),
            ..Self::unchecked(rows.len(), self.layout.clone(), self.values.slice(values))
        }
        .with_nulls_of(self, std::iter::once(rows))
    }

    /// A copy of these rows, in this order.
    ///
    /// # Panics
    /// If one is out of range.
    #[must_use]
    pub fn take(&self, rows: &[usize]) -> Self {
        self.gather(rows.iter().map(|&row| row..row + 1), rows.len())
    }

    /// A copy of these ranges, which have `count` rows in all.
    pub(crate) fn gather(
        &self,
        rows: impl Iterator<Item = Range<usize>> + Clone,
        count: usize,
    ) -> Self {
        let width = if self.offsets.is_empty() { self.start_of(1) } else { 1 };
        let items = rows.clone().map(|rows| rows.start * width..rows.end * width).collect();
        let (offsets, values) = self.offsets_of(items);
        Self {
            offsets,
            indices: self.indices.as_ref().map(|indices| gather(indices, &values).into()),
            ..Self::unchecked(count, self.layout.clone(), self.values.gather(&values))
        }
        .with_nulls_of(self, rows)
    }

    /// The offsets that these ranges of rows have on their own, and their ranges of values.
    fn offsets_of(&self, mut ranges: Vec<Range<usize>>) -> (Vec<Buffer<i64>>, Vec<Range<usize>>) {
        let levels = self.offsets.iter().map(|level| {
            let mut offsets = vec![0];
            for range in &mut ranges {
                let shift = offsets[offsets.len() - 1] - level[range.start];
                offsets.extend(level[range.start + 1..=range.end].iter().map(|end| end + shift));
                *range = level[range.start] as usize..level[range.end] as usize;
            }
            offsets.into()
        });
        (levels.collect(), ranges)
    }

    fn with_nulls_of(
        mut self,
        whole: &Self,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Self {
        for level in whole.levels_with_nulls() {
            let first = |row| whole.first_item(row, level);
            let items = ranges.clone().map(|rows| first(rows.start)..first(rows.end));
            let validity = whole.item_validity(level).map(|all| all.gather(items));
            self = validity.into_iter().fold(self, |it, some| it.with_item_validity(level, some));
        }
        whole
            .validity()
            .into_iter()
            .map(|all| all.gather(ranges.clone()))
            .fold(self, Self::with_validity)
    }
}
