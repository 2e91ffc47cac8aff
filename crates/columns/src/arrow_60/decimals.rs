//! Numbers as Arrow's decimals.

use arrow_array::types::{Decimal128Type, DecimalType};

use crate::cast::Wide;
use crate::values::with_buffer;
use crate::{Column, Element, Error, ErrorKind, Result, Values};

/// The digits of each row, if the rows are numbers. The record of an error is the row.
pub(super) fn decimals(column: &Column, precision: u8, scale: i8) -> Result<Option<Vec<i128>>> {
    with_buffer!(column.values(), values => {
        let of_value = |(row, &value)| match digits(value, precision, scale) {
            Some(digits) => Ok(digits),
            None if !column.is_valid(row) => Ok(0),
            None => {
                let message = format!("{value:?} does not fit decimal({precision}, {scale})");
                Err(Error::new(ErrorKind::Value, message).at_record(row as u64))
            }
        };
        values.iter().enumerate().map(of_value).collect::<Result<_>>().map(Some)
    }, _strings => Ok(None), _ => Ok(None))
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
