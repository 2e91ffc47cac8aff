//! From compact rows to the features that a model takes.

use feedline_columns::{Column, DataType, Element, Field, Layout};
use feedline_io::{Context, Limit, Result, reserve_large};

use super::{Encoder, Form};
use crate::pool::Pool;

/// Dense rows are zeroed so many values at a time, and then set while they are in the first cache.
const ZEROED_AT_ONCE: usize = 4096;

/// The one-hot slots of a categorical column.
#[derive(Clone, Copy)]
struct Block {
    start: usize,
    first_code: usize,
    slots: usize,
}

impl Block {
    /// The place in the row that a code lights, if any.
    #[inline]
    fn place(&self, code: u32) -> Option<usize> {
        let slot = (code as usize).wrapping_sub(self.first_code);
        (slot < self.slots).then(|| self.start + slot)
    }
}

pub(crate) struct Expander {
    form: Form,
    blocks: Vec<Block>,
    numbers: usize,
    width: usize,
    pool: Pool<f32>,
}

impl Expander {
    pub(crate) fn new(encoder: &Encoder, form: Form, context: &Context) -> Result<Self> {
        let (model, width, mut end) = (encoder.model(), encoder.width(), 0);
        if form == Form::Dense {
            context.check_limit(Limit::Columns, width as u64)?;
        }
        let blocks = model.categorical.iter().map(|column| {
            let codes = model.slots(column);
            end += codes.len();
            Block { start: end - codes.len(), first_code: codes.start, slots: codes.len() }
        });
        let (blocks, numbers) = (blocks.collect(), model.scales().count());
        Ok(Self { form, blocks, numbers, width, pool: Pool::default() })
    }

    /// The fields of what [`expand`](Self::expand) gives.
    pub(crate) fn fields(&self) -> (Field, Option<Field>) {
        let layout = match self.form {
            Form::Dense => Layout::Dense(vec![self.width]),
            Form::Sparse => Layout::Sparse(vec![self.width]),
            Form::Indexes => Layout::Dense(vec![self.numbers]),
        };
        let levels = Field::new("levels", DataType::I64, Layout::Dense(vec![self.blocks.len()]));
        (
            Field::new("features", DataType::F32, layout),
            (self.form == Form::Indexes).then_some(levels),
        )
    }

    /// About how many bytes an expanded row takes.
    pub(crate) fn row_size(&self) -> usize {
        match self.form {
            Form::Dense => size_of::<f32>() * self.width,
            _ => (size_of::<f32>() + size_of::<i64>()) * (self.blocks.len() + self.numbers),
        }
    }

    /// The features, and the level indexes if the form has them.
    pub(crate) fn expand(
        &self,
        codes: &Column,
        numbers: &Column,
    ) -> Result<(Column, Option<Column>)> {
        let features = match codes.data_type() {
            _ if self.form == Form::Indexes => {
                return Ok((numbers.clone(), Some(codes.cast(DataType::I64)?)));
            }
            DataType::U8 => self.one_hot::<u8>(codes, numbers),
            DataType::U16 => self.one_hot::<u16>(codes, numbers),
            _ => self.one_hot::<u32>(codes, numbers),
        };
        Ok((features?, None))
    }

    fn one_hot<T: Element + Into<u32>>(&self, codes: &Column, numbers: &Column) -> Result<Column> {
        let (rows, codes, numbers) = (codes.rows(), codes.as_slice::<T>()?, numbers.as_slice()?);
        let rows = (0..rows).map(|row| {
            let codes = &codes[row * self.blocks.len()..][..self.blocks.len()];
            let places =
                self.blocks.iter().zip(codes).filter_map(|(b, &code)| b.place(code.into()));
            (places, &numbers[row * self.numbers..][..self.numbers])
        });
        if self.form == Form::Dense { self.dense(rows) } else { self.sparse(rows) }
    }

    fn dense<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = (impl Iterator<Item = usize>, &'a [f32])>,
    ) -> Result<Column> {
        let (count, width) = (rows.len(), self.width);
        let total = count.saturating_mul(width);
        let mut values = self.pool.take(total);
        reserve_large(&mut values, total)?;
        for (row, (places, numbers)) in rows.enumerate() {
            let end = (row + 1) * width;
            if values.len() < end {
                values.resize(total.min(end + ZEROED_AT_ONCE), 0.0);
            }
            let row = &mut values[end - width..end];
            places.for_each(|place| row[place] = 1.0);
            row[width - numbers.len()..].copy_from_slice(numbers);
        }
        Column::dense(self.pool.lend(values), count, &[width])
    }

    fn sparse<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = (impl Iterator<Item = usize>, &'a [f32])>,
    ) -> Result<Column> {
        let most = rows.len() * (self.blocks.len() + self.numbers);
        let (mut values, mut indices) = (self.pool.take(most), Vec::with_capacity(most));
        let mut offsets = Vec::with_capacity(rows.len() + 1);
        offsets.push(0);
        for (places, numbers) in rows {
            indices.extend(places.map(|place| place as i64));
            values.resize(indices.len(), 1.0);
            for (place, &number) in (self.width - self.numbers..).zip(numbers) {
                if number != 0.0 {
                    indices.push(place as i64);
                    values.push(number);
                }
            }
            offsets.push(indices.len() as i64);
        }
        Column::sparse(self.pool.lend(values), indices, offsets, &[self.width])
    }
}
