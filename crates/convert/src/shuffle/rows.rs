//! Rows as self-contained bytes, for this process alone.
//!
//! For each column: whether the row is valid; the length of each of its lists, outermost level
//! first; its indices; and its values.

use bytemuck::{CheckedBitPattern, NoUninit};
use feedline_columns::{
    Batch, Column, DataType, Element, Field, Layout, Schema, StringsBuilder, Validity, Values,
    with_element,
};
use feedline_io::wire::{put_varint, read_varint};
use feedline_io::{EncodedRows, Result};

pub(super) fn encode(batch: &Batch) -> Result<EncodedRows> {
    let mut rows = EncodedRows::new();
    for row in 0..batch.rows() {
        rows.push(|out| {
            batch.columns().iter().for_each(|column| put_cell(column, row, out));
            Ok(())
        })?;
    }
    Ok(rows)
}

fn put_cell(column: &Column, row: usize, out: &mut Vec<u8>) {
    out.push(column.is_valid(row).into());
    let mut items = row..row + 1;
    for level in column.offsets() {
        let offsets = &level[items.start..=items.end];
        offsets.windows(2).for_each(|ends| put_varint(out, (ends[1] - ends[0]) as u64));
        items = offsets[0] as usize..offsets[offsets.len() - 1] as usize;
    }
    let (range, values) = (column.row_range(row), column.values());
    if let Some(indices) = column.indices() {
        indices[range.clone()].iter().for_each(|&index| put_varint(out, index as u64));
    }
    with_element!(column.data_type(), T => {
        let numbers = &values.as_slice::<T>().unwrap_or_default()[range];
        out.extend_from_slice(bytemuck::cast_slice(numbers));
    }, _ => {
        for string in values.as_strings().iter().flat_map(|all| range.clone().map(|at| all.get(at))) {
            put_varint(out, string.len() as u64);
            out.extend_from_slice(string);
        }
    });
}

pub(super) fn decode(rows: &EncodedRows, schema: &Schema) -> Result<Batch> {
    let mut rest: Vec<&[u8]> = (0..rows.len()).map(|row| rows.row(row)).collect();
    let columns = schema.iter().map(|field| {
        with_element!(field.data_type, T => take_numbers::<T>(field, &mut rest), _ => {
            take_strings(field, &mut rest)
        })
    });
    Batch::new(schema.clone(), columns.collect::<Result<_>>()?, rows.len())
}

fn take_numbers<T>(field: &Field, rows: &mut [&[u8]]) -> Result<Column>
where
    T: Element + NoUninit + CheckedBitPattern,
{
    let mut numbers: Vec<T> = Vec::new();
    let shape = Shape::take(field, rows, |row, count| {
        let bytes = row.split_off(..count * size_of::<T>()).unwrap_or_default();
        let each = bytes.chunks_exact(size_of::<T>());
        numbers.extend(each.map(bytemuck::checked::pod_read_unaligned::<T>));
        Ok(())
    })?;
    shape.column(field, numbers.into())
}

fn take_strings(field: &Field, rows: &mut [&[u8]]) -> Result<Column> {
    let mut strings = StringsBuilder::new();
    let shape = Shape::take(field, rows, |row, count| {
        for _ in 0..count {
            let length = read_varint(row)? as usize;
            strings.push(row.split_off(..length).unwrap_or_default());
        }
        Ok(())
    })?;
    let wrap = if field.data_type == DataType::Text { Values::Text } else { Values::Bytes };
    shape.column(field, wrap(strings.finish()))
}

/// All of a column but its values.
struct Shape {
    valid: Vec<bool>,
    levels: Vec<Vec<i64>>,
    indices: Vec<i64>,
}

impl Shape {
    /// Takes a cell off the front of each row, and has `take_values` take so many values.
    fn take(
        field: &Field,
        rows: &mut [&[u8]],
        mut take_values: impl FnMut(&mut &[u8], usize) -> Result<()>,
    ) -> Result<Self> {
        let (depth, width) = match field.layout {
            Layout::Dense(_) => (0, field.layout.width().unwrap_or(0)),
            Layout::Ragged(depth) => (depth, 1),
            Layout::Sparse(_) => (1, 1),
        };
        let mut shape =
            Self { valid: Vec::new(), levels: vec![vec![0]; depth], indices: Vec::new() };
        for row in rows {
            shape.valid.push(row.split_off_first() == Some(&1));
            let mut items = width;
            for level in &mut shape.levels {
                let start = level[level.len() - 1];
                let mut end = start;
                for _ in 0..items {
                    end += read_varint(row)? as i64;
                    level.push(end);
                }
                items = (end - start) as usize;
            }
            if matches!(field.layout, Layout::Sparse(_)) {
                for _ in 0..items {
                    shape.indices.push(read_varint(row)? as i64);
                }
            }
            take_values(row, items)?;
        }
        Ok(shape)
    }

    fn column(mut self, field: &Field, values: Values) -> Result<Column> {
        let column = match &field.layout {
            Layout::Dense(shape) => Column::dense(values, self.valid.len(), shape),
            Layout::Ragged(_) => {
                self.levels.into_iter().rev().try_fold(Column::scalars(values), Column::nest)
            }
            Layout::Sparse(shape) => {
                Column::sparse(values, self.indices, self.levels.remove(0), shape)
            }
        };
        Ok(column?.with_validity(Validity::from_iter(self.valid)))
    }
}
