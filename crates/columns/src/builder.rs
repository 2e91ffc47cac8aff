//! Joining batches.

use std::fmt;

use feedline_io::{Error, ErrorKind, Result, reserve_expected, reserve_large};

use crate::{
    Batch, Column, DataType, Element, Field, Layout, Logical, Schema, StringsBuilder, Validity,
    Values, with_element,
};

/// Joins batches of one schema into one batch, copying each as it arrives.
pub struct BatchBuilder {
    schema: Schema,
    columns: Vec<ColumnBuilder>,
    rows: usize,
}

impl BatchBuilder {
    /// No rows yet.
    pub fn new(schema: &Schema) -> Self {
        let columns = schema.iter().map(ColumnBuilder::new).collect();
        Self { schema: schema.clone(), columns, rows: 0 }
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Appends the rows of `batch`.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        if *batch.schema() != self.schema {
            let message = format!("expected {:?}, found {:?}", self.schema, batch.schema());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        for (builder, column) in self.columns.iter_mut().zip(batch.columns()) {
            builder.push(column)?;
        }
        self.rows += batch.rows();
        Ok(())
    }

    /// Makes room for `times` as much as `sample`, if there is memory for it. It is only a guess.
    pub(crate) fn expect(&mut self, sample: &Batch, times: f64) {
        let scaled = |count: usize| (count as f64 * times) as usize;
        for (builder, column) in self.columns.iter_mut().zip(sample.columns()) {
            builder.values.expect(column.values().stored(), times);
            for (all, level) in builder.offsets.iter_mut().zip(column.offsets()) {
                reserve_expected(all, scaled(level.len()));
            }
            reserve_expected(&mut builder.indices, scaled(column.indices().map_or(0, |i| i.len())));
        }
    }

    /// All the rows.
    pub fn finish(self) -> Result<Batch> {
        Ok(self.into_batch())
    }

    fn into_batch(self) -> Batch {
        let columns = self.columns.into_iter().zip(self.schema.iter());
        let columns = columns.map(|(builder, field)| builder.finish(field, self.rows)).collect();
        Batch::unchecked(&self.schema, columns, self.rows)
    }
}

impl fmt::Debug for BatchBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchBuilder").field("rows", &self.rows).finish_non_exhaustive()
    }
}

struct ColumnBuilder {
    values: Box<dyn Growing>,
    offsets: Vec<Vec<i64>>,
    indices: Vec<i64>,
    /// That of the rows, and then of the items at each level.
    validities: Vec<GrowingValidity>,
}

/// It has bits only up to the last batch that had a null.
#[derive(Clone, Default)]
struct GrowingValidity {
    bits: Validity,
    count: usize,
}

impl GrowingValidity {
    fn push(&mut self, more: Option<&Validity>, count: usize) {
        if more.is_some() {
            self.fill();
            self.bits.extend_from(more, 0..count);
        }
        self.count += count;
    }

    fn fill(&mut self) {
        self.bits.extend_from(None, self.bits.rows()..self.count);
    }

    fn finish(mut self) -> Option<Validity> {
        if self.bits.rows() == 0 {
            return None;
        }
        self.fill();
        Some(self.bits)
    }
}

impl ColumnBuilder {
    fn new(field: &Field) -> Self {
        let stored = field.data_type.storage();
        let values: Box<dyn Growing> = with_element!(stored, T => Box::new(Vec::<T>::new()), _ => {
            if stored.is_nested() {
                Box::new(BatchBuilder::new(&field.fields))
            } else {
                Box::new(StringsBuilder::new())
            }
        });
        let depth = field.layout.depth();
        let levels = if matches!(field.layout, Layout::Dense(_)) { 0 } else { depth };
        let validities = vec![GrowingValidity::default(); 1 + depth];
        Self { values, offsets: vec![vec![0]; levels], indices: Vec::new(), validities }
    }

    fn push(&mut self, column: &Column) -> Result<()> {
        self.values.append(column.values().stored())?;
        append(&mut self.indices, column.indices().map_or(&[], |indices| indices))?;
        for (all, more) in self.offsets.iter_mut().zip(column.offsets()) {
            let shift = all[all.len() - 1];
            all.extend(more[1..].iter().map(|end| end + shift));
        }
        self.validities[0].push(column.validity(), column.rows());
        for (level, items) in self.validities[1..].iter_mut().enumerate() {
            items.push(column.item_validity(level), column.item_count(level));
        }
        Ok(())
    }

    fn finish(mut self, field: &Field, rows: usize) -> Column {
        self.indices.shrink_to_fit();
        self.offsets.iter_mut().for_each(Vec::shrink_to_fit);
        let mut values = self.values.into_values(field.data_type.storage());
        if field.data_type.is_logical() {
            values = Logical::unchecked(field.data_type, values).into();
        }
        let mut column = Column {
            offsets: self.offsets.into_iter().map(Into::into).collect(),
            indices: matches!(field.layout, Layout::Sparse(_)).then(|| self.indices.into()),
            ..Column::unchecked(rows, field.layout.clone(), values)
        };
        for (place, validity) in self.validities.into_iter().enumerate() {
            column = match (validity.finish(), place.checked_sub(1)) {
                (None, _) => column,
                (Some(rows), None) => column.with_validity(rows),
                (Some(items), Some(level)) => column.with_item_validity(level, items),
            };
        }
        column
    }
}

fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Result<()> {
    reserve_large(all, more.len())?;
    all.extend_from_slice(more);
    Ok(())
}

/// Values of one type, which the schema has already been checked for.
trait Growing: Send + Sync {
    fn append(&mut self, values: &Values) -> Result<()>;
    fn expect(&mut self, sample: &Values, times: f64);
    fn into_values(self: Box<Self>, data_type: DataType) -> Values;
}

impl<T: Element> Growing for Vec<T> {
    fn append(&mut self, values: &Values) -> Result<()> {
        append(self, values.as_slice().unwrap_or_default())
    }

    fn expect(&mut self, sample: &Values, times: f64) {
        reserve_expected(self, (sample.len() as f64 * times) as usize);
    }

    fn into_values(mut self: Box<Self>, _: DataType) -> Values {
        self.shrink_to_fit();
        (*self).into()
    }
}

impl Growing for StringsBuilder {
    fn append(&mut self, values: &Values) -> Result<()> {
        values.as_strings().into_iter().for_each(|strings| self.extend(strings));
        Ok(())
    }

    fn expect(&mut self, sample: &Values, times: f64) {
        let bytes = sample.as_strings().map_or(0, |strings| strings.content().len());
        let [strings, bytes] = [sample.len(), bytes].map(|count| (count as f64 * times) as usize);
        StringsBuilder::expect(self, strings, bytes);
    }

    fn into_values(mut self: Box<Self>, data_type: DataType) -> Values {
        self.shrink_to_fit();
        Values::from_strings(data_type, self.finish())
    }
}

impl Growing for BatchBuilder {
    fn append(&mut self, values: &Values) -> Result<()> {
        values.as_batch().map_or(Ok(()), |batch| self.push(batch))
    }

    fn expect(&mut self, sample: &Values, times: f64) {
        sample.as_batch().into_iter().for_each(|batch| BatchBuilder::expect(self, batch, times));
    }

    fn into_values(self: Box<Self>, data_type: DataType) -> Values {
        Values::nested(data_type, self.into_batch())
    }
}
