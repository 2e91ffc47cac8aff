//! Joining batches.

use std::fmt;

use feedline_io::{Error, ErrorKind, Result, reserve_large};

use crate::{
    Batch, Column, DataType, Element, Field, Layout, Schema, StringsBuilder, Validity, Values,
    with_element,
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
            builder.push(column, self.rows)?;
        }
        self.rows += batch.rows();
        Ok(())
    }

    /// Makes room for `times` as much as `sample`, if there is memory for it. It is only a guess.
    pub(crate) fn expect(&mut self, sample: &Batch, times: f64) {
        let scaled = |count: usize| (count as f64 * times) as usize;
        for (builder, column) in self.columns.iter_mut().zip(sample.columns()) {
            builder.values.expect(scaled(column.values().len()));
            let _ = reserve_large(
                &mut builder.indices,
                scaled(column.indices().map_or(0, |i| i.len())),
            );
        }
    }

    /// All the rows.
    pub fn finish(self) -> Result<Batch> {
        let columns = self.columns.into_iter().zip(self.schema.iter());
        let columns = columns.map(|(builder, field)| builder.finish(field, self.rows)).collect();
        Batch::new(self.schema, columns, self.rows)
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
    nulls: Vec<usize>,
}

impl ColumnBuilder {
    fn new(field: &Field) -> Self {
        let values: Box<dyn Growing> = with_element!(
            field.data_type, T => Box::new(Vec::<T>::new()), _ => Box::new(StringsBuilder::new())
        );
        let levels = match field.layout {
            Layout::Dense(_) => 0,
            Layout::Ragged(depth) => depth,
            Layout::Sparse(_) => 1,
        };
        Self { values, offsets: vec![vec![0]; levels], indices: Vec::new(), nulls: Vec::new() }
    }

    fn push(&mut self, column: &Column, rows_before: usize) -> Result<()> {
        self.values.append(column.values())?;
        append(&mut self.indices, column.indices().map_or(&[], |indices| indices))?;
        for (all, more) in self.offsets.iter_mut().zip(column.offsets()) {
            let shift = all[all.len() - 1];
            all.extend(more[1..].iter().map(|end| end + shift));
        }
        let nulls = column.validity().into_iter().flat_map(Validity::nulls);
        self.nulls.extend(nulls.map(|row| rows_before + row));
        Ok(())
    }

    fn finish(mut self, field: &Field, rows: usize) -> Column {
        self.indices.shrink_to_fit();
        let column = Column {
            offsets: self.offsets.into_iter().map(Into::into).collect(),
            indices: matches!(field.layout, Layout::Sparse(_)).then(|| self.indices.into()),
            ..Column::unchecked(
                rows,
                field.layout.clone(),
                self.values.into_values(field.data_type),
            )
        };
        if self.nulls.is_empty() {
            column
        } else {
            column.with_validity(Validity::from_nulls(rows, self.nulls))
        }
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
    fn expect(&mut self, _count: usize) {}
    fn into_values(self: Box<Self>, data_type: DataType) -> Values;
}

impl<T: Element> Growing for Vec<T> {
    fn append(&mut self, values: &Values) -> Result<()> {
        append(self, values.as_slice().unwrap_or_default())
    }

    fn expect(&mut self, count: usize) {
        let _ = reserve_large(self, count);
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

    fn into_values(self: Box<Self>, data_type: DataType) -> Values {
        Values::from_strings(data_type, self.finish())
    }
}
