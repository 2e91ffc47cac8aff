//! From the cells of some keys to a column. The record of each error is a row.

use feedline_columns::{Column, DataType, Element, StringsBuilder, Validity, Values, with_element};
use feedline_io::{Context, Error, Result, reserve_large};

use super::cells::{KeyCells, ranges};
use super::mismatch;
use super::partition::partitioned;
use super::plan::{Absent, ColumnPlan, Length, Rule};

impl ColumnPlan {
    pub(super) fn shape(
        &self,
        slots: &[KeyCells],
        rows: usize,
        context: &Context,
    ) -> Result<Column> {
        let cells = &slots[self.slot];
        if let (Absent::Refused, Some(&row)) = (&self.absent, cells.absent.first()) {
            let error = mismatch("the feature is required, but the record has no value for it");
            return Err(error.at_record(row as u64).with_hint(match cells.steps {
                Some(_) => "let its spec allow missing values",
                None => "give its spec a default",
            }));
        }
        let mut column = match &self.rule {
            Rule::Dense { shape, needs_kind } => {
                if let Some(row) = cells.first_without_kind.filter(|_| *needs_kind) {
                    return Err(mismatch("the feature has no kind").at_record(row as u64));
                }
                Column::dense(self.filled(cells, rows, shape.iter().product())?, rows, shape)?
            }
            Rule::Lists(length) => check_lengths(cells, *length).and_then(|()| cells.lists())?,
            Rule::Partitioned(partitions) => partitioned(cells, partitions, slots, context)?,
            Rule::Coordinates { shape, indices } => {
                sorted_sparse(cells, flat_indices(cells, shape, indices, slots)?, shape)?
            }
            Rule::Sparse { shape, indices, stored_shape } => {
                check_stored_shape(&slots[*stored_shape], shape)?;
                check_paired(cells, &slots[*indices])?;
                let indices = i64::buffer(&slots[*indices].values).cloned().unwrap_or_default();
                Column::sparse(cells.values.clone(), indices, cells.offsets(), shape)?
            }
        };
        if let Some(steps) = &cells.steps {
            column = column.nest(steps.clone())?;
        }
        if matches!(self.absent, Absent::Null) && !cells.absent.is_empty() {
            column = column.with_validity(Validity::from_nulls(rows, cells.absent.iter().copied()));
        }
        Ok(column)
    }

    /// The values of a dense column, with those that stand in for absent rows.
    fn filled(&self, cells: &KeyCells, rows: usize, width: usize) -> Result<Values> {
        if width == 1 && cells.are_single_values() {
            return Ok(cells.values.clone());
        }
        let mut absent = cells.absent.iter().peekable();
        for (row, values) in ranges(&cells.offsets()).enumerate() {
            if absent.next_if_eq(&&row).is_none() && values.len() != width {
                return Err(
                    wrong_length(Length::Exactly(width), values.len()).at_record(row as u64)
                );
            }
        }
        if cells.absent.is_empty() {
            return Ok(cells.values.clone());
        }
        let (filler, repeats) = match &self.absent {
            Absent::Default(default) => (default.clone(), 1),
            _ => (zero(cells.values.data_type()), width),
        };
        let gaps = cells.absent.iter().enumerate();
        let gaps = gaps.map(|(earlier, row)| ((row - earlier) * width, repeats));
        splice(&cells.values, &filler, gaps, rows.saturating_mul(width))
    }
}

fn wrong_length(expected: Length, found: usize) -> Error {
    mismatch(match expected {
        Length::MultipleOf(count) => {
            format!("expected a multiple of {count} values, found {found}")
        }
        Length::Exactly(count @ (0 | 2..)) => format!("expected {count} values, found {found}"),
        _ => format!("expected 1 value, found {found}"),
    })
}

fn check_lengths(cells: &KeyCells, expected: Length) -> Result<()> {
    let fits = |found: usize| match expected {
        Length::Any => true,
        Length::Exactly(count) => found == count,
        Length::MultipleOf(count) => found.is_multiple_of(count),
    };
    let offsets = cells.offsets();
    let misfit = ranges(&offsets).enumerate().find(|(_, values)| !fits(values.len()));
    misfit.map_or(Ok(()), |(cell, v)| Err(cells.locate(cell, wrong_length(expected, v.len()))))
}

fn check_paired(values: &KeyCells, indices: &KeyCells) -> Result<()> {
    let (values, indices) = (values.offsets(), indices.offsets());
    let mut rows = ranges(&values).zip(ranges(&indices)).enumerate();
    let Some((row, (values, indices))) = rows.find(|(_, (a, b))| a != b) else { return Ok(()) };
    let message = format!("there are {} indices for {} values", indices.len(), values.len());
    Err(mismatch(message).at_record(row as u64))
}

fn check_stored_shape(stored: &KeyCells, shape: &[usize]) -> Result<()> {
    for (row, sizes) in ranges(&stored.offsets()).enumerate() {
        let found = &stored.ints()[sizes];
        if !found.is_empty() && !found.iter().copied().eq(shape.iter().map(|&size| size as i64)) {
            let message = format!("expected the shape {shape:?}, found {found:?}");
            return Err(mismatch(message).at_record(row as u64));
        }
    }
    Ok(())
}

/// The row-major index of each value.
fn flat_indices(
    values: &KeyCells,
    shape: &[usize],
    indices: &[usize],
    slots: &[KeyCells],
) -> Result<Vec<i64>> {
    let mut flat = vec![0i64; values.values.len()];
    for (&size, indices) in shape.iter().zip(indices.iter().map(|&slot| &slots[slot])) {
        check_paired(values, indices)?;
        for (at, (flat, &index)) in flat.iter_mut().zip(indices.ints()).enumerate() {
            if index < 0 || index as usize >= size {
                let row = values.offsets().partition_point(|&start| start as usize <= at) - 1;
                let error = mismatch(format!("index {index} is outside the size {size}"));
                return Err(error.at_record(row as u64));
            }
            *flat = *flat * size as i64 + index;
        }
    }
    Ok(flat)
}

fn sorted_sparse(cells: &KeyCells, indices: Vec<i64>, shape: &[usize]) -> Result<Column> {
    let offsets = cells.offsets();
    if ranges(&offsets).all(|row| indices[row].is_sorted()) {
        return Column::sparse(cells.values.clone(), indices, offsets, shape);
    }
    let mut order = Vec::from_iter(0..indices.len());
    ranges(&offsets).for_each(|row| order[row].sort_by_key(|&at| indices[at]));
    let (values, ..) = Column::scalars(cells.values.clone()).take(&order).into_parts();
    Column::sparse(values, Vec::from_iter(order.iter().map(|&at| indices[at])), offsets, shape)
}

/// One zero, or one empty string.
pub(super) fn zero(data_type: DataType) -> Values {
    with_element!(data_type, T => vec![T::default()].into(), _ => {
        Values::Bytes([""].into_iter().collect())
    })
}

/// The values with gaps filled, which makes `total`. A gap is the number of values before it, and
/// how often `filler` is repeated there.
pub(super) fn splice(
    values: &Values,
    filler: &Values,
    gaps: impl Iterator<Item = (usize, usize)>,
    total: usize,
) -> Result<Values> {
    let (gaps, mut done) = (gaps.chain([(values.len(), 0)]), 0);
    let runs = gaps.map(|(at, repeats)| (std::mem::replace(&mut done, at)..at, repeats));
    with_element!(values.data_type(), T => {
        let [values, filler] = [values, filler].map(|v| v.as_slice::<T>().unwrap_or_default());
        let mut spliced = Vec::new();
        reserve_large(&mut spliced, total)?;
        for (run, repeats) in runs {
            spliced.extend_from_slice(&values[run]);
            match filler {
                [one] => spliced.resize(spliced.len() + repeats, *one),
                many => (0..repeats).for_each(|_| spliced.extend_from_slice(many)),
            }
        }
        Ok(spliced.into())
    }, _ => {
        let (Some(values), Some(filler)) = (values.as_strings(), filler.as_strings()) else {
            return Err(mismatch("expected strings"));
        };
        // The builder would abort where this fails.
        reserve_large(&mut Vec::<i64>::new(), total)?;
        let mut spliced = StringsBuilder::with_capacity(total, values.bytes().len());
        for (run, repeats) in runs {
            run.for_each(|at| spliced.push(values.get(at)));
            (0..repeats).for_each(|_| spliced.extend(filler));
        }
        Ok(Values::Bytes(spliced.finish()))
    })
}
