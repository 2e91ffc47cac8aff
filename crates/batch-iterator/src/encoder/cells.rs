//! A batch of any types, brought to the two that the encoder works on.
//!
//! Fitting and encoding both start from here, so a table that is held as cells is read only once.

use std::borrow::Cow;

use feedline_columns::{Batch, Column, DataType, Field, Layout, Schema, Validity};
use feedline_io::{Context, Error, ErrorKind, Result, reserve_large};

use super::LEAST_BUDGET;
use super::coded::Coded;
use super::roles::{NumericColumn, Roles};

/// The columns of a batch in the order of its [`Roles`].
pub(crate) struct Cells {
    /// The batch without its columns, to say where a row came from.
    pub(super) origin: Batch,
    pub(super) rows: usize,
    pub(super) categorical: Vec<Coded>,
    /// Column after column, with NaN for a missing value.
    numbers: Vec<f64>,
    pub(super) lists: Vec<Coded>,
    /// Sparse rows of `f64`, with rising indices.
    pub(super) vectors: Vec<Column>,
    pub(super) weights: Option<Vec<f64>>,
    pub(super) changes: Changes,
    /// These are none if the labels get another type.
    pub(super) label_changes: Changes,
}

/// The unscaled numbers that `f32` does not hold. Only encoding knows whether they may change.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) count: u64,
    pub(super) first: Option<Error>,
}

impl Changes {
    fn look_for(&mut self, numbers: &Column, batch: &Batch, at: usize) -> Result<()> {
        if let Err(error) = numbers.cast(DataType::F32) {
            self.first.get_or_insert_with(|| batch.locate_in_column(at, error));
            self.count += numbers.cast_lossy(DataType::F32)?.1;
        }
        Ok(())
    }
}

impl Cells {
    pub(crate) fn read(batch: &Batch, roles: &Roles, context: &Context) -> Result<Self> {
        let (rows, na_values) = (batch.rows(), &roles.na_values[..]);
        let batch = &roles.inputs.apply(batch, na_values)?;
        check_growth(batch, roles.numbers(), context)?;
        let located = |at: usize| move |error| batch.locate_in_column(at, error);
        let dense = |at: usize| plain(&batch.columns()[at])?.to_dense(context);
        let coded = |&at: &Option<usize>| match at {
            Some(at) => Ok(Coded::read(&dense(at).map_err(located(at))?, na_values)),
            None => Ok(Coded::missing(rows)),
        };
        let list = |&at: &Option<usize>| match at {
            Some(at) => {
                let column = plain(&batch.columns()[at]).map_err(located(at))?;
                Ok(Coded::read_lists(&column, na_values))
            }
            None => Ok(Coded::missing(rows)),
        };
        let categorical = roles.categorical.iter().map(coded).collect::<Result<_>>()?;
        let lists = roles.lists.iter().map(list).collect::<Result<_>>()?;
        let mut numbers = Vec::new();
        reserve_large(&mut numbers, rows.saturating_mul(roles.numbers()))?;
        let (mut changes, mut label_changes) = (Changes::default(), Changes::default());
        for &NumericColumn { at, width, is_unscaled } in &roles.numeric {
            let Some(at) = at else {
                numbers.resize(numbers.len() + rows * width, f64::NAN);
                continue;
            };
            let column = dense(at).and_then(|column| as_numbers(column, na_values));
            let column = column.map_err(located(at))?;
            if is_unscaled {
                let changes =
                    if Some(at) == roles.label { &mut label_changes } else { &mut changes };
                changes.look_for(&column, batch, at)?;
            }
            append_numbers(&column, &mut numbers)?;
        }
        let mut vectors = Vec::new();
        for &NumericColumn { at, width, is_unscaled } in &roles.vectors {
            let Some(at) = at else {
                let field = Field::new("", DataType::F64, Layout::Sparse(vec![width]));
                vectors.push(Column::nulls(&field, rows));
                continue;
            };
            let column = as_sparse(&batch.columns()[at], na_values).map_err(located(at))?;
            if is_unscaled {
                changes.look_for(&column, batch, at)?;
            }
            vectors.push(column);
        }
        let weights = roles.weights.map(|at| read_weights(batch, at, context)).transpose()?;
        if let (Some(at), Some(weights)) = (roles.weights, &weights) {
            changes.look_for(&Column::scalars(weights.clone()), batch, at)?;
        }
        let origin = batch.with_columns(Schema::default(), Vec::new())?;
        Ok(Self {
            origin,
            rows,
            categorical,
            numbers,
            lists,
            vectors,
            weights,
            changes,
            label_changes,
        })
    }

    /// One numeric column, or one element of a vector.
    pub(super) fn numbers(&self, column: usize) -> &[f64] {
        &self.numbers[column * self.rows..][..self.rows]
    }

    /// Which rows lack one of the first so many categorical and numeric values, or any in a list or a
    /// vector.
    pub(super) fn incomplete(&self, categorical: usize, numeric: usize) -> Vec<bool> {
        let mut incomplete = vec![false; self.rows];
        for column in &self.categorical[..categorical] {
            incomplete.iter_mut().zip(&column.codes).for_each(|(any, &code)| *any |= code == 0);
        }
        for column in (0..numeric).map(|column| self.numbers(column)) {
            incomplete.iter_mut().zip(column).for_each(|(any, value)| *any |= value.is_nan());
        }
        for (row, any) in incomplete.iter_mut().enumerate() {
            *any |= self.lists.iter().any(|list| list.codes_of(row).contains(&0));
            *any |= self.vectors.iter().any(|vectors| {
                !vectors.is_valid(row) || entries_of(vectors, row).any(|(_, value)| value.is_nan())
            });
        }
        incomplete
    }

    /// Puts the categorical features in a new order. A label stays last.
    pub(crate) fn reorder(&mut self, order: &[usize]) {
        let moved: Vec<_> =
            order.iter().map(|&at| std::mem::take(&mut self.categorical[at])).collect();
        self.categorical.splice(..order.len(), moved);
    }

    pub(crate) fn size(&self) -> usize {
        let coded = self.categorical.iter().chain(&self.lists).map(Coded::size);
        // The origin of a text table has a line and an offset for each row.
        let numbers = self.numbers.len() + self.weights.as_ref().map_or(0, Vec::len) + self.rows;
        coded.chain(self.vectors.iter().map(Column::size)).sum::<usize>()
            + numbers * size_of::<f64>()
    }
}

/// The indices and the values in a row of [`Cells::vectors`].
pub(super) fn entries_of(
    vectors: &Column,
    row: usize,
) -> impl ExactSizeIterator<Item = (usize, f64)> {
    let (range, values) = (vectors.row_range(row), vectors.values().as_slice().unwrap_or_default());
    let indices = vectors.indices().map_or(&[][..], |indices| &indices[range.clone()]);
    indices.iter().zip(&values[range]).map(|(&index, &value)| (index as usize, value))
}

/// Times as text, and decimals as numbers.
fn plain(column: &Column) -> Result<Column> {
    column.cast(column.data_type().stand_in())
}

/// A column of any layout with a width, for [`Cells::vectors`]. An error's record is the row.
fn as_sparse(column: &Column, na_values: &[String]) -> Result<Column> {
    let doubles = as_numbers(plain(column)?.canonical()?, na_values)?.cast_lossy(DataType::F64)?.0;
    if doubles.indices().is_some() {
        return Ok(doubles);
    }
    let (values, width) = (with_nan_for_nulls(&doubles), doubles.layout().width().unwrap_or(1));
    let indices = Vec::from_iter((0..values.len()).map(|at| (at % width) as i64));
    let offsets = Vec::from_iter((0..=doubles.rows()).map(|row| (row * width) as i64));
    Column::sparse(values.into_owned(), indices, offsets, &[width])
}

/// The values of a dense column of `f64`.
fn with_nan_for_nulls(doubles: &Column) -> Cow<'_, [f64]> {
    let mut values = Cow::Borrowed(doubles.values().as_slice().unwrap_or_default());
    for row in doubles.validity().into_iter().flat_map(Validity::nulls) {
        values.to_mut()[doubles.row_range(row)].fill(f64::NAN);
    }
    for level in 0..doubles.layout().depth() {
        for item in doubles.item_validity(level).into_iter().flat_map(Validity::nulls) {
            let size = values.len() / doubles.item_count(level);
            values.to_mut()[item * size..][..size].fill(f64::NAN);
        }
    }
    values
}

/// Scaling fills in the zeros of a sparse column, which can make a batch far larger.
fn check_growth(batch: &Batch, numbers: usize, context: &Context) -> Result<()> {
    /// A few batches are in flight, and each is copied on its way.
    const SHARE_OF_BUDGET: u64 = 8;
    let cells = batch.rows().saturating_mul(numbers);
    let bytes = (cells as u64).saturating_mul(size_of::<f64>() as u64);
    if cells <= batch.size() || bytes <= LEAST_BUDGET.max(context.memory() / SHARE_OF_BUDGET) {
        return Ok(());
    }
    let message = format!("{} rows of {numbers} numbers take {bytes} bytes to scale", batch.rows());
    let hint = "leave wide sparse columns out with `ignore=`, or raise `memory=`";
    Err(batch.locate(0, Error::new(ErrorKind::Limit, message).with_hint(hint)))
}

pub(super) fn parse_number(text: &[u8]) -> Option<f64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

pub(super) fn not_a_number(text: &[u8]) -> Error {
    let text = String::from_utf8_lossy(text);
    Error::new(
        ErrorKind::Value,
        format!("expected a number, found \"{:.80}\"", text.escape_debug().to_string()),
    )
}

/// A dense column, parsed if it is text. An error's record is the row.
fn as_numbers(column: Column, na_values: &[String]) -> Result<Column> {
    let Some(strings) = column.values().as_strings() else { return Ok(column) };
    let width = column.layout().width().unwrap_or(1);
    let parse = |(at, text): (usize, &[u8])| {
        let is_missing = text.is_empty() || na_values.iter().any(|na| na.as_bytes() == text);
        if is_missing || !column.is_valid(at / width) {
            return Ok(f64::NAN);
        }
        parse_number(text).ok_or_else(|| not_a_number(text).at_record((at / width) as u64))
    };
    let numbers = strings.iter().enumerate().map(parse).collect::<Result<Vec<_>>>()?;
    Column::dense(numbers, column.rows(), &[width])
}

/// Appends a dense column of numbers, element after element.
fn append_numbers(column: &Column, numbers: &mut Vec<f64>) -> Result<()> {
    let width = column.layout().width().unwrap_or(1);
    // An integer beyond 2^53 is rounded here, which scaling may do.
    let doubles = column.cast_lossy(DataType::F64)?.0;
    let values = with_nan_for_nulls(&doubles);
    match width {
        1 => numbers.extend_from_slice(&values),
        _ => (0..width).for_each(|at| numbers.extend(values.iter().skip(at).step_by(width))),
    }
    Ok(())
}

/// Reads and checks a column of weights.
pub(crate) fn read_weights(batch: &Batch, at: usize, context: &Context) -> Result<Vec<f64>> {
    let read = || {
        let mut weights = Vec::new();
        append_numbers(
            &as_numbers(plain(&batch.columns()[at])?.to_dense(context)?, &[])?,
            &mut weights,
        )?;
        let is_valid = |weight: &f64| (0.0..=f64::from(f32::MAX)).contains(weight);
        // A row with no value at all is a gap in the table, and not a weight that was forgotten.
        for (row, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| weight.is_nan()) {
            if batch.columns().iter().all(|column| !column.is_valid(row)) {
                *weight = 0.0;
            }
        }
        let Some(row) = weights.iter().position(|weight| !is_valid(weight)) else {
            return Ok(weights);
        };
        let message = match weights[row] {
            weight if weight.is_nan() => "the weight is missing".into(),
            weight if weight < 0.0 => format!("the weight {weight:?} is negative"),
            weight => format!("the weight {weight:?} is too large for float32"),
        };
        let error = Error::new(ErrorKind::Value, message).at_record(row as u64);
        Err(error.with_hint("a weight is a number from 0 up, and 0 leaves the row out"))
    };
    read().map_err(|error| batch.locate_in_column(at, error))
}
