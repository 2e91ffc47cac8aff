//! A batch of any types, brought to the two that the encoder works on.
//!
//! Fitting and encoding both start from here, so a table that is held as cells is read only once.

use std::io::Write;

use feedline_columns::{Batch, Column, DataType, Element, Validity, with_element};
use feedline_io::{Context, Error, ErrorKind, Result, reserve_large};

use super::dictionary::{Dictionary, Shortcuts, StringList};
use super::roles::Roles;
use super::{LEAST_BUDGET, Levels};

/// The room that the levels of a batch get at first.
const USUAL_LEVELS: usize = 50;

/// The columns of a batch in the order of its [`Roles`].
pub(crate) struct Cells {
    pub(super) rows: usize,
    pub(super) categorical: Vec<Coded>,
    /// Column after column, with NaN for a missing value.
    numbers: Vec<f64>,
    pub(super) weights: Option<Vec<f64>>,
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
        for &(at, width) in &roles.numeric {
            match at {
                Some(at) => dense(at)
                    .and_then(|column| append_numbers(&column, &roles.na_values, &mut numbers))
                    .map_err(|error| batch.locate_in_column(at, error))?,
                None => numbers.resize(numbers.len() + rows * width, f64::NAN),
            }
        }
        let weights = roles.weights.map(|at| read_weights(batch, at, context)).transpose()?;
        Ok(Self { rows, categorical, numbers, weights })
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
        let numbers = self.numbers.len() + self.weights.as_ref().map_or(0, Vec::len);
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
    let hint = "leave wide sparse columns out with --ignore, or raise --memory";
    Err(batch.locate(0, Error::new(ErrorKind::Limit, message).with_hint(hint)))
}

/// A categorical column of one batch. Each level is looked up once, however many rows have it.
#[derive(Default)]
pub(super) struct Coded {
    /// The texts that mean a missing value, and then the levels.
    strings: StringList,
    na_values: usize,
    is_bool: bool,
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
        let is_bool = column.data_type() == DataType::Bool;
        Self { strings: dictionary.into_strings(), na_values, is_bool, codes }
    }

    /// The index of each level among `known`. A `bool` has no spelling, so it matches any.
    pub(super) fn find_in(&self, known: &Levels) -> Vec<Option<usize>> {
        let in_any_case = |level: &[u8]| {
            let is_same = |other: &str| level.eq_ignore_ascii_case(other.as_bytes());
            self.is_bool.then(|| known.iter().position(is_same))?
        };
        self.levels().map(|level| known.index_of(level).or_else(|| in_any_case(level))).collect()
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

/// Appends a dense column, element after element. An error's record is the row.
fn append_numbers(column: &Column, na_values: &[String], numbers: &mut Vec<f64>) -> Result<()> {
    let (start, rows) = (numbers.len(), column.rows());
    let width = column.layout().width().unwrap_or(1);
    let mut append = |values: &[f64]| match width {
        1 => numbers.extend_from_slice(values),
        _ => (0..width).for_each(|at| numbers.extend(values.iter().skip(at).step_by(width))),
    };
    if let Some(strings) = column.values().as_strings() {
        let parse = |(at, text): (usize, &[u8])| {
            let is_missing = text.is_empty() || na_values.iter().any(|na| na.as_bytes() == text);
            match is_missing || !column.is_valid(at / width) {
                true => Ok(f64::NAN),
                false => parse_number(text)
                    .ok_or_else(|| not_a_number(text).at_record((at / width) as u64)),
            }
        };
        append(&strings.iter().enumerate().map(parse).collect::<Result<Vec<_>>>()?);
    } else {
        // An integer beyond 2^53 is rounded here, and much further on its way to `f32`.
        append(column.cast_lossy(DataType::F64)?.0.values().as_slice().unwrap_or_default());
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
        append_numbers(&batch.columns()[at].to_dense(context)?, &[], &mut weights)?;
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
