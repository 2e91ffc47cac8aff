//! From compact rows to the features that a model takes.

use std::sync::Arc;

use feedline_columns::{Buffer, Column, DataType, Field, Layout};
use feedline_io::{BufferPool, Context, Limit, Result, reserve_large};

use super::{Encoder, Form};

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
    fn place(&self, code: usize) -> Option<usize> {
        let slot = code.wrapping_sub(self.first_code);
        (slot < self.slots).then(|| self.start + slot)
    }
}

pub(crate) struct Expander {
    form: Form,
    blocks: Vec<Block>,
    code_size: usize,
    numbers: usize,
    width: usize,
    pool: Arc<BufferPool<f32>>,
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
        Ok(Self {
            form,
            blocks,
            code_size: model.code_size(),
            numbers,
            width,
            pool: Arc::default(),
        })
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

    /// The compact rows in a column.
    pub(crate) fn rows_of(compact: &Column) -> Result<Vec<&[u8]>> {
        let bytes = compact.as_slice::<u8>()?;
        Ok((0..compact.rows()).map(|row| &bytes[compact.row_range(row)]).collect())
    }

    /// The features of compact rows, and the level indexes if the form has them.
    pub(crate) fn expand(&self, rows: &[&[u8]]) -> Result<(Column, Option<Column>)> {
        match self.code_size {
            1 => self.expand_codes::<1>(rows),
            2 => self.expand_codes::<2>(rows),
            _ => self.expand_codes::<4>(rows),
        }
    }

    fn expand_codes<const N: usize>(&self, rows: &[&[u8]]) -> Result<(Column, Option<Column>)> {
        match self.form {
            Form::Dense => Ok((self.dense::<N>(rows)?, None)),
            Form::Sparse => Ok((self.sparse::<N>(rows)?, None)),
            Form::Indexes => self.indexes::<N>(rows),
        }
    }

    /// The codes and the numbers of a compact row.
    #[inline(always)]
    fn read<const N: usize>(
        &self,
        row: &[u8],
    ) -> (impl Iterator<Item = usize>, impl Iterator<Item = f32>) {
        let (codes, numbers) = row.split_at(N * self.blocks.len());
        let widen = |code: &[u8; N]| code.iter().rfold(0, |wide, &byte| wide << 8 | byte as usize);
        let numbers = numbers.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        (codes.as_chunks().0.iter().map(widen), numbers)
    }

    /// The places in the row that codes light.
    #[inline(always)]
    fn places(&self, codes: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        self.blocks.iter().zip(codes).filter_map(|(block, code)| block.place(code))
    }

    #[inline(never)]
    fn dense<const N: usize>(&self, rows: &[&[u8]]) -> Result<Column> {
        let (width, total) = (self.width, rows.len().saturating_mul(self.width));
        let mut values = self.pool.take_local(total);
        reserve_large(&mut values, total)?;
        for group in rows.chunks((ZEROED_AT_ONCE / width.max(1)).max(1)) {
            let start = values.len();
            values.resize(start + group.len() * width, 0.0);
            for (row, compact) in values[start..].chunks_exact_mut(width.max(1)).zip(group) {
                let (codes, numbers) = self.read::<N>(compact);
                self.places(codes).for_each(|place| row[place] = 1.0);
                row[width - self.numbers..].iter_mut().zip(numbers).for_each(|(to, x)| *to = x);
            }
        }
        Column::dense(Buffer::pooled(values, &self.pool), rows.len(), &[width])
    }

    fn sparse<const N: usize>(&self, rows: &[&[u8]]) -> Result<Column> {
        let most = rows.len() * (self.blocks.len() + self.numbers);
        let (mut values, mut indices) = (self.pool.take_local(most), Vec::with_capacity(most));
        let mut offsets = Vec::with_capacity(rows.len() + 1);
        offsets.push(0);
        for (codes, numbers) in rows.iter().map(|row| self.read::<N>(row)) {
            indices.extend(self.places(codes).map(|place| place as i64));
            values.resize(indices.len(), 1.0);
            for (place, number) in (self.width - self.numbers..).zip(numbers) {
                if number != 0.0 {
                    indices.push(place as i64);
                    values.push(number);
                }
            }
            offsets.push(indices.len() as i64);
        }
        Column::sparse(Buffer::pooled(values, &self.pool), indices, offsets, &[self.width])
    }

    fn indexes<const N: usize>(&self, rows: &[&[u8]]) -> Result<(Column, Option<Column>)> {
        let mut values = self.pool.take_local(rows.len() * self.numbers);
        let mut levels = Vec::with_capacity(rows.len() * self.blocks.len());
        for (codes, numbers) in rows.iter().map(|row| self.read::<N>(row)) {
            levels.extend(codes.map(|code| code as i64));
            values.extend(numbers);
        }
        let features =
            Column::dense(Buffer::pooled(values, &self.pool), rows.len(), &[self.numbers])?;
        Ok((features, Some(Column::dense(levels, rows.len(), &[self.blocks.len()])?)))
    }
}
