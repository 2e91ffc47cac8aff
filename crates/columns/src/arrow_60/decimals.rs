//! Numbers as Arrow's decimals.

use std::sync::Arc;

use arrow_array::types::{Decimal128Type, DecimalType};
use arrow_array::{ArrayRef, Decimal128Array};
use arrow_buffer::NullBuffer;

use super::arrow_error;
use crate::cast::Wide;
use crate::values::with_buffer;
use crate::{Column, Element, Error, ErrorKind, Result, Values};

/// The values of a column of numbers. The record of an error is the row.
pub(super) fn decimals(
    column: &Column,
    precision: u8,
    scale: i8,
    nulls: Option<NullBuffer>,
) -> Result<Option<ArrayRef>> {
    let all_digits = with_buffer!(column.values(), values => {
        let of_value = |(index, &value)| match digits(value, precision, scale) {
            Some(digits) => Ok(digits),
            None if !column.is_valid(column.row_of_value(index)) => Ok(0),
            None => {
                let message = format!("{value:?} does not fit decimal({precision}, {scale})");
                let row = column.row_of_value(index) as u64;
                Err(Error::new(ErrorKind::Value, message).at_record(row))
            }
        };
        values.iter().enumerate().map(of_value).collect::<Result<Vec<_>>>()?
    }, _strings => return Ok(None), _ => return Ok(None));
    let array = Decimal128Array::new(all_digits.into(), nulls);
    Ok(Some(Arc::new(array.with_precision_and_scale(precision, scale).map_err(arrow_error)?)))
}

/// The digits of the nearest decimal, if the value is in turn the nearest of its type to that.
fn digits<T: Element>(value: T, precision: u8, scale: i8) -> Option<i128> {
    let unit = 10i128.checked_pow(scale as u32)?;
    let digits = match value.widen() {
        Wide::Signed(whole) => unit.checked_mul(whole.into())?,
        Wide::Unsigned(whole) => unit.checked_mul(whole.into())?,
        Wide::Float(float) => {
            let text = format!("{float:.*}", scale as usize);
            let is_same = T::nearest(Wide::Float(text.parse().ok()?)).0 == value;
            text.replace('.', "").parse().ok().filter(|_| is_same)?
        }
    };
    Decimal128Type::is_valid_decimal_precision(digits, precision).then_some(digits)
}
