//! Casts to and from the logical types. Most go through text, which is exact.

use feedline_io::{Error, ErrorKind, Result};

use super::{Logical, LogicalBuilder, json, parse_f64, put};
use crate::values::with_buffer;
use crate::{Column, DataType, StringsBuilder, Values, cast_number};

impl Column {
    /// The cast and the number of values that it changed, if there is one between the types.
    pub(crate) fn cast_logical(&self, to: DataType, lossy: bool) -> Result<Option<(Self, u64)>> {
        use DataType::*;
        let from = self.data_type();
        let values = match (&self.values, to) {
            (Values::Struct(_) | Values::Map(_), _) | (_, Struct | Map) => return Ok(None),
            (Values::Logical(json), Text | Bytes) if from == Json => json::unquoted(json, to),
            (Values::Logical(_), Text | Bytes) => self.printed(to),
            (Values::Logical(logical), _) if to.is_numeric() => {
                let numbers = match from {
                    F16 => logical.stored().clone(),
                    Decimal(_, 0) if !to.is_float() => self.integers(logical)?,
                    Decimal(_, scale) => self.doubles(logical, scale)?,
                    Duration(unit) => self.doubles(logical, unit.digits() as i8)?,
                    _ => return Ok(None),
                };
                return self.with_values(numbers).cast_counting(to, lossy).map(Some);
            }
            (_, Date | Time(_) | Timestamp(..)) if from.is_numeric() => {
                Logical::unchecked(to, self.cast(I64)?.values).into()
            }
            (Values::Logical(logical), _) => match rescaled(logical, to) {
                Some(ticks) => Logical::unchecked(to, ticks.into()).into(),
                None if to == Json => return Ok(None),
                None => self.parsed(to)?,
            },
            (Values::Text(_), Json) => Logical::unchecked(to, self.values.clone()).into(),
            (_, Json) => return Ok(None),
            _ => self.parsed(to)?,
        };
        Ok(Some((self.with_values(values), 0)))
    }

    fn at_value(&self, index: usize, error: Error) -> Error {
        error.at_record(self.row_of_value(index) as u64)
    }

    /// Puts the text of a value in `text`, unless it is the filler of a null.
    fn text_of(&self, index: usize, text: &mut Vec<u8>) -> bool {
        text.clear();
        if !self.is_value_valid(index) {
            return false;
        }
        with_buffer!(&self.values, numbers => put(text, numbers[index]),
            strings => text.extend_from_slice(strings.get(index)),
            Values::Logical(logical) => logical.print(index, text),
            _ => {});
        true
    }

    fn printed(&self, to: DataType) -> Values {
        let (mut strings, mut text) = (StringsBuilder::new(), Vec::new());
        for index in 0..self.values.len() {
            self.text_of(index, &mut text);
            strings.push(&text);
        }
        Values::from_strings(to, strings.finish())
    }

    fn parsed(&self, to: DataType) -> Result<Values> {
        let (mut builder, mut text) = (LogicalBuilder::new(to)?, Vec::new());
        for index in 0..self.values.len() {
            if self.text_of(index, &mut text) {
                builder.push_text(&text).map_err(|error| self.at_value(index, error))?;
            } else {
                builder.push_filler();
            }
        }
        Ok(builder.finish())
    }

    fn integers(&self, decimals: &Logical) -> Result<Values> {
        let integer = |index| {
            let mut text = Vec::new();
            match decimals.digits(index).to_i64() {
                None if self.text_of(index, &mut text) => {
                    let message = format!("{} does not fit in int64", text.escape_ascii());
                    Err(self.at_value(index, Error::new(ErrorKind::Value, message)))
                }
                integer => Ok(integer.unwrap_or(0)),
            }
        };
        Ok((0..self.values.len()).map(integer).collect::<Result<Vec<_>>>()?.into())
    }

    /// The nearest doubles. As in any cast, a whole part below 2^63 must not change.
    fn doubles(&self, decimals: &Logical, scale: i8) -> Result<Values> {
        let power = (0..=22).contains(&scale).then(|| 10u128.pow(scale as u32) as f64);
        let mut text = Vec::new();
        let nearest = |index| match (decimals.digits(index).to_i64(), power) {
            // Both are exact as doubles, so their quotient is rounded once.
            (Some(digits), Some(power)) if digits.unsigned_abs() < 1 << 53 => {
                Ok(digits as f64 / power)
            }
            _ if self.text_of(index, &mut text) => {
                let whole = text.split(|&byte| byte == b'.').next().unwrap_or_default();
                let whole = str::from_utf8(whole).ok().and_then(|whole| whole.parse().ok());
                let kept = whole.map(cast_number::<i64, f64>).transpose();
                kept.map_err(|error| self.at_value(index, error))?;
                Ok(parse_f64(&text).unwrap_or(f64::NAN))
            }
            _ => Ok(0.0),
        };
        Ok((0..self.values.len()).map(nearest).collect::<Result<Vec<_>>>()?.into())
    }
}

/// The quick way to a unit that is no coarser, unless a value is then too large.
fn rescaled(times: &Logical, to: DataType) -> Option<Vec<i64>> {
    use DataType::*;
    let (from, to) = match (times.data_type(), to) {
        (Time(from), Time(to)) | (Duration(from), Duration(to)) => (from, to),
        (Timestamp(from, a), Timestamp(to, b)) if a.is_some() == b.is_some() => (from, to),
        _ => return None,
    };
    let factor = (from <= to).then(|| to.per_second() / from.per_second())?;
    times.stored().as_slice::<i64>()?.iter().map(|ticks| ticks.checked_mul(factor)).collect()
}
