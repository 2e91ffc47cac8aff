//! From compact rows to the features that a model takes.

use std::sync::Arc;

use feedline_columns::{Buffer, Column, DataType, Field, Layout};
use feedline_io::{BufferPool, Context, Limit, Result, reserve_large};

use super::entries::Entries;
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
    /// Where the numbers end in a row, and what follows them.
    numbers_end: usize,
    entries: Option<Entries>,
    width: usize,
    pool: Arc<BufferPool<f32>>,
}

impl Expander {
    pub(crate) fn new(encoder: &Encoder, form: Form, context: &Context) -> Result<Self> {
        let (model, mut end) = (encoder.model(), 0);
        let blocks = model.categorical.iter().map(|column| {
            let codes = model.slots(column);
            end += codes.len();
            Block { start: end - codes.len(), first_code: codes.start, slots: codes.len() }
        });
        let (blocks, numbers) = (blocks.collect(), model.scales().count());
        let numbers_end = if form == Form::Indexes { numbers } else { end + numbers };
        let entries = Entries::new(model, form);
        let width = numbers_end + entries.as_ref().map_or(0, Entries::width);
        if form != Form::Sparse {
            context.check_limit(Limit::Columns, width as u64)?;
        }
        Ok(Self {
            form,
            numbers_end,
            entries,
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
            Form::Dense | Form::Indexes => Layout::Dense(vec![self.width]),
            Form::Sparse => Layout::Sparse(vec![self.width]),
        };
        let levels = Field::new("levels", DataType::I64, Layout::Dense(vec![self.blocks.len()]));
        (
            Field::new("features", DataType::F32, layout),
            (self.form == Form::Indexes).then_some(levels),
        )
    }

    /// About how many bytes an expanded row takes.
    pub(crate) fn row_size(&self) -> usize {
        let stored = match self.form {
            Form::Dense => return size_of::<f32>() * self.width,
            Form::Sparse => self.numbers + self.entries.as_ref().map_or(0, Entries::usual_count),
            Form::Indexes => self.width,
        };
        (size_of::<f32>() + size_of::<i64>()) * (self.blocks.len() + stored)
    }

    /// The fields of what [`lists`](Self::lists) gives.
    pub(crate) fn list_fields(&self) -> Vec<Field> {
        self.entries.as_ref().map(Entries::list_fields).unwrap_or_default()
    }

    /// The indexes of each list of levels, if the form has them.
    pub(crate) fn lists(&self, rows: &[&[u8]]) -> Result<Vec<Column>> {
        let ends = rows.iter().map(|row| self.end_of(row));
        self.entries.as_ref().map_or(Ok(Vec::new()), |entries| entries.lists(ends))
    }

    fn end_of<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        &row[self.code_size * self.blocks.len() + size_of::<f32>() * self.numbers..]
    }

    /// Hands `put` each place and value that follows the numbers of a row, and is not zero.
    #[inline(always)]
    fn put_entries(&self, row: &[u8], spare: &mut Vec<usize>, mut put: impl FnMut(usize, f32)) {
        if let Some(entries) = &self.entries {
            entries
                .for_each(self.end_of(row), spare, |at, value| put(self.numbers_end + at, value));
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
        let numbers =
            numbers.as_chunks().0[..self.numbers].iter().map(|&bytes| f32::from_le_bytes(bytes));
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
        let (first_number, mut spare) = (self.numbers_end - self.numbers, Vec::new());
        for group in rows.chunks((ZEROED_AT_ONCE / width.max(1)).max(1)) {
            let start = values.len();
            values.resize(start + group.len() * width, 0.0);
            for (row, compact) in values[start..].chunks_exact_mut(width.max(1)).zip(group) {
                let (codes, numbers) = self.read::<N>(compact);
                self.places(codes).for_each(|place| row[place] = 1.0);
                row[first_number..].iter_mut().zip(numbers).for_each(|(to, x)| *to = x);
                self.put_entries(compact, &mut spare, |place, value| row[place] = value);
            }
        }
        Column::dense(Buffer::pooled(values, &self.pool), rows.len(), &[width])
    }

    fn sparse<const N: usize>(&self, rows: &[&[u8]]) -> Result<Column> {
        let most = rows.len() * (self.blocks.len() + self.numbers);
        let (mut values, mut indices) = (self.pool.take_local(most), Vec::with_capacity(most));
        let mut offsets = Vec::with_capacity(rows.len() + 1);
        offsets.push(0);
        let mut spare = Vec::new();
        for row in rows {
            let (codes, numbers) = self.read::<N>(row);
            indices.extend(self.places(codes).map(|place| place as i64));
            values.resize(indices.len(), 1.0);
            for (place, number) in (self.numbers_end - self.numbers..).zip(numbers) {
                if number != 0.0 {
                    indices.push(place as i64);
                    values.push(number);
                }
            }
            self.put_entries(row, &mut spare, |place, value| {
                indices.push(place as i64);
                values.push(value);
            });
            offsets.push(indices.len() as i64);
        }
        Column::sparse(Buffer::pooled(values, &self.pool), indices, offsets, &[self.width])
    }

    fn indexes<const N: usize>(&self, rows: &[&[u8]]) -> Result<(Column, Option<Column>)> {
        let mut values = self.pool.take_local(rows.len() * self.width);
        let mut levels = Vec::with_capacity(rows.len() * self.blocks.len());
        let mut spare = Vec::new();
        for row in rows {
            let ((codes, numbers), start) = (self.read::<N>(row), values.len());
            levels.extend(codes.map(|code| code as i64));
            values.extend(numbers);
            values.resize(start + self.width, 0.0);
            self.put_entries(row, &mut spare, |place, value| values[start + place] = value);
        }
        let features =
            Column::dense(Buffer::pooled(values, &self.pool), rows.len(), &[self.width])?;
        Ok((features, Some(Column::dense(levels, rows.len(), &[self.blocks.len()])?)))
    }
}
