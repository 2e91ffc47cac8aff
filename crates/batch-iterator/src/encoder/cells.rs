//! A batch of any types, brought to the two that the encoder works on.
//!
//! Fitting and encoding both start from here, so a table that is held as cells is read only once.

use std::io::Write;

use feedline_columns::{Batch, Column, DataType, Element, Schema, Validity, with_element};
use feedline_io::{Context, Error, ErrorKind, Result, reserve_large};

use super::LEAST_BUDGET;
use super::dictionary::{Dictionary, Shortcuts, StringList};
use super::roles::{NumericColumn, Roles};

/// The room that the levels of a batch get at first.
const USUAL_LEVELS: usize = 50;

/// The columns of a batch in the order of its [`Roles`].
pub(crate) struct Cells {
    /// The batch without its columns, to say where a row came from.
    pub(super) origin: Batch,
    pub(super) rows: usize,
    pub(super) categorical: Vec<Coded>,
    /// Column after column, with NaN for a missing value.
    numbers: Vec<f64>,
    pub(super) weights: Option<Vec<f64>>,
    pub(super) changes: Changes,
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
        let rows = batch.rows();
        check_growth(batch, roles.numbers(), context)?;
        let dense = |at: usize| batch.columns()[at].to_dense(context);
        let coded = |&at: &Option<usize>| match at {
            Some(at) => dense(at)
                .map(|column| Coded::read(&column, &roles.na_values))
                .map_err(|error| batch.locate_in_column(at, error)),
            None => Ok(Coded { codes: vec![0; rows], ..Coded::default() }),
        };
        let categorical = roles.categorical.iter().map(coded).collect::<Result<_>>()?;
        let mut numbers = Vec::new();
        reserve_large(&mut numbers, rows.saturating_mul(roles.numbers()))?;
        let mut changes = Changes::default();
        for &NumericColumn { at, width, is_unscaled } in &roles.numeric {
            let Some(at) = at else {
                numbers.resize(numbers.len() + rows * width, f64::NAN);
                continue;
            };
            let column = dense(at).and_then(|column| as_numbers(column, &roles.na_values));
            let column = column.map_err(|error| batch.locate_in_column(at, error))?;
            if is_unscaled {
                changes.look_for(&column, batch, at)?;
            }
            append_numbers(&column, &mut numbers)?;
        }
        let weights = roles.weights.map(|at| read_weights(batch, at, context)).transpose()?;
        if let (Some(at), Some(weights)) = (roles.weights, &weights) {
            changes.look_for(&Column::scalars(weights.clone()), batch, at)?;
        }
        let origin = batch.with_columns(Schema::default(), Vec::new())?;
        Ok(Self { origin, rows, categorical, numbers, weights, changes })
    }

    /// One numeric column, or one element of a vector.
    pub(super) fn numbers(&self, column: usize) -> &[f64] {
        &self.numbers[column * self.rows..][..self.rows]
    }

    /// Which rows lack one of the first so many categorical and numeric values.
    pub(super) fn incomplete(&self, categorical: usize, numeric: usize) -> Vec<bool> {
        let mut incomplete = vec![false; self.rows];
        for column in &self.categorical[..categorical] {
            incomplete.iter_mut().zip(&column.codes).for_each(|(any, &code)| *any |= code == 0);
        }
        for column in (0..numeric).map(|column| self.numbers(column)) {
            incomplete.iter_mut().zip(column).for_each(|(any, value)| *any |= value.is_nan());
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
        let coded = |c: &Coded| size_of::<Coded>() + c.strings.size() + size_of_val(&*c.codes);
        // The origin of a text table has a line and an offset for each row.
        let numbers = self.numbers.len() + self.weights.as_ref().map_or(0, Vec::len) + self.rows;
        self.categorical.iter().map(coded).sum::<usize>() + numbers * size_of::<f64>()
    }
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

/// A categorical column of one batch. Each level is looked up once, however many rows have it.
#[derive(Default)]
pub(super) struct Coded {
    /// The texts that mean a missing value, and then the levels.
    strings: StringList,
    na_values: usize,
    /// 0 for a missing value, and from 1 up for the levels in the order of their first rows.
    pub(super) codes: Vec<u32>,
}

impl Coded {
    fn read(column: &Column, na_values: &[String]) -> Self {
        let mut dictionary = Dictionary::with_capacity(column.rows().min(USUAL_LEVELS), 0);
        for text in na_values {
            dictionary.intern(text.as_bytes());
        }
        let na_values = dictionary.len();
        let mut codes = with_element!(column.data_type(), T => {
            intern_numbers::<T>(column, &mut dictionary)
        }, _ => intern_strings(column, &mut dictionary));
        codes.iter_mut().for_each(|code| *code = code.saturating_sub(na_values as u32));
        Self { strings: dictionary.into_strings(), na_values, codes }
    }

    /// The levels, from code 1 up.
    pub(super) fn levels(&self) -> impl Iterator<Item = &[u8]> {
        (self.na_values..self.strings.len()).map(|number| self.strings.get(number))
    }

    /// How many rows have each code.
    pub(super) fn frequencies(&self) -> Vec<u64> {
        let mut frequencies = vec![0; 1 + self.strings.len() - self.na_values];
        self.codes.iter().for_each(|&code| frequencies[code as usize] += 1);
        frequencies
    }

    pub(super) fn first_row(&self, code: usize) -> u64 {
        self.codes.iter().position(|&other| other as usize == code).unwrap_or(0) as u64
    }
}

/// One more than the number of each row's level, and 0 for a null.
#[inline(never)]
fn intern_strings(column: &Column, dictionary: &mut Dictionary) -> Vec<u32> {
    let mut codes = vec![0; column.rows()];
    let Some(strings) = column.values().as_strings() else { return codes };
    let (validity, bytes, mut shortcuts) =
        (column.validity(), &**strings.bytes(), Shortcuts::new(codes.len()));
    for (row, (code, ends)) in codes.iter_mut().zip(strings.offsets().windows(2)).enumerate() {
        if validity.is_none_or(|validity| validity.is_valid(row)) {
            *code = shortcuts.intern(bytes, ends[0] as usize..ends[1] as usize, dictionary) + 1;
        }
    }
    codes
}

/// A number's level is its shortest text, so that it is the same level in a table of any format.
fn intern_numbers<T: Element>(column: &Column, dictionary: &mut Dictionary) -> Vec<u32> {
    let (values, mut text) = (column.values().as_slice::<T>().unwrap_or_default(), Vec::new());
    let coded = |(row, value): (usize, &T)| {
        text.clear();
        let _ = write!(text, "{value}"); // A vector takes every write.
        match &text[..] {
            _ if !column.is_valid(row) => 0,
            b"NaN" => 0,
            b"-0" => dictionary.intern(b"0") + 1,
            level => dictionary.intern(level) + 1,
        }
    };
    values.iter().enumerate().map(coded).collect()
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
    let (start, rows) = (numbers.len(), column.rows());
    let width = column.layout().width().unwrap_or(1);
    // An integer beyond 2^53 is rounded here, which scaling may do.
    let doubles = column.cast_lossy(DataType::F64)?.0;
    let values = doubles.values().as_slice::<f64>().unwrap_or_default();
    match width {
        1 => numbers.extend_from_slice(values),
        _ => (0..width).for_each(|at| numbers.extend(values.iter().skip(at).step_by(width))),
    }
    for row in column.validity().into_iter().flat_map(Validity::nulls) {
        (0..width).for_each(|element| numbers[start + element * rows + row] = f64::NAN);
    }
    Ok(())
}

/// Reads and checks a column of weights.
pub(crate) fn read_weights(batch: &Batch, at: usize, context: &Context) -> Result<Vec<f64>> {
    let read = || {
        let mut weights = Vec::new();
        append_numbers(&as_numbers(batch.columns()[at].to_dense(context)?, &[])?, &mut weights)?;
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
