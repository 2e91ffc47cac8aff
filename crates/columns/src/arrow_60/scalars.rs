//! The values of Arrow arrays that have no children.

use std::fmt::{Debug, Display, Write};

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_date, as_datetime, as_time};
use arrow_array::types::*;
use arrow_array::{Array, GenericByteArray};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::{DataType as ArrowType, TimeUnit};

use super::share::borrow;
use super::{LEAVE_OUT, unsupported};
use crate::{
    Buffer, DataType, Element, Error, ErrorKind, Result, Strings, StringsBuilder, Values,
    cast_number,
};

/// The type that holds the values of an Arrow type as they are.
pub(super) fn same_type(arrow: &ArrowType) -> Option<DataType> {
    Some(match arrow {
        ArrowType::Boolean => DataType::Bool,
        ArrowType::Int8 => DataType::I8,
        ArrowType::Int16 => DataType::I16,
        ArrowType::Int32 => DataType::I32,
        ArrowType::Int64 => DataType::I64,
        ArrowType::UInt8 => DataType::U8,
        ArrowType::UInt16 => DataType::U16,
        ArrowType::UInt32 => DataType::U32,
        ArrowType::UInt64 => DataType::U64,
        ArrowType::Float32 => DataType::F32,
        ArrowType::Float64 => DataType::F64,
        ArrowType::Utf8 | ArrowType::LargeUtf8 | ArrowType::Utf8View => DataType::Text,
        ArrowType::Binary | ArrowType::LargeBinary | ArrowType::BinaryView => DataType::Bytes,
        ArrowType::FixedSizeBinary(_) => DataType::Bytes,
        _ => return None,
    })
}

/// The type that stands in for an Arrow type that columns lack, and the same in words.
pub(super) fn stand_in(arrow: &ArrowType) -> Option<(DataType, &'static str)> {
    use ArrowType::*;
    Some(match arrow {
        Float16 => (DataType::F32, "float32"),
        Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) => {
            (DataType::I64, "int64")
        }
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
            (DataType::F64, "the nearest float64")
        }
        Timestamp(_, Some(_)) => (DataType::Text, "ISO 8601 text, in UTC"),
        Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) => {
            (DataType::Text, "ISO 8601 text")
        }
        Duration(_) => (DataType::F64, "float64 seconds"),
        _ => return None,
    })
}

/// One value for each slot, null or not. The record of an error is the slot.
pub(super) fn values(array: &dyn Array) -> Result<Values> {
    use ArrowType::*;
    use TimeUnit::*;
    Ok(match array.data_type() {
        Null => vec![f64::NAN; array.len()].into(),
        Boolean => Vec::from_iter(array.as_boolean().values()).into(),
        Int8 => shared::<Int8Type>(array),
        Int16 => shared::<Int16Type>(array),
        Int32 => shared::<Int32Type>(array),
        Int64 => shared::<Int64Type>(array),
        UInt8 => shared::<UInt8Type>(array),
        UInt16 => shared::<UInt16Type>(array),
        UInt32 => shared::<UInt32Type>(array),
        UInt64 => shared::<UInt64Type>(array),
        Float16 => mapped::<Float16Type, _>(array, |half| half.to_f32()),
        Float32 => shared::<Float32Type>(array),
        Float64 => shared::<Float64Type>(array),
        Utf8 => Values::Text(strings(array.as_string::<i32>(), widened)?),
        LargeUtf8 => Values::Text(strings(array.as_string::<i64>(), borrow)?),
        Utf8View => Values::Text(copied(array.as_string_view())),
        Binary => Values::Bytes(strings(array.as_binary::<i32>(), widened)?),
        LargeBinary => Values::Bytes(strings(array.as_binary::<i64>(), borrow)?),
        BinaryView => Values::Bytes(copied(array.as_binary_view())),
        FixedSizeBinary(_) => Values::Bytes(copied(array.as_fixed_size_binary())),
        Decimal32(_, scale) => decimals::<Decimal32Type>(array, *scale, |n| Some(n.into()))?,
        Decimal64(_, scale) => decimals::<Decimal64Type>(array, *scale, |n| Some(n.into()))?,
        Decimal128(_, scale) => decimals::<Decimal128Type>(array, *scale, Some)?,
        Decimal256(_, scale) => decimals::<Decimal256Type>(array, *scale, |n| n.to_i128())?,
        Date32 => iso::<Date32Type, _>(array, as_date::<Date32Type>)?,
        Date64 => iso::<Date64Type, _>(array, as_date::<Date64Type>)?,
        Time32(Second) => times::<Time32SecondType>(array)?,
        Time32(Millisecond) => times::<Time32MillisecondType>(array)?,
        Time64(Microsecond) => times::<Time64MicrosecondType>(array)?,
        Time64(Nanosecond) => times::<Time64NanosecondType>(array)?,
        Timestamp(Second, _) => timestamps::<TimestampSecondType>(array)?,
        Timestamp(Millisecond, _) => timestamps::<TimestampMillisecondType>(array)?,
        Timestamp(Microsecond, _) => timestamps::<TimestampMicrosecondType>(array)?,
        Timestamp(Nanosecond, _) => timestamps::<TimestampNanosecondType>(array)?,
        Duration(Second) => mapped::<DurationSecondType, _>(array, |n| n as f64),
        Duration(Millisecond) => mapped::<DurationMillisecondType, _>(array, |n| n as f64 / 1e3),
        Duration(Microsecond) => mapped::<DurationMicrosecondType, _>(array, |n| n as f64 / 1e6),
        Duration(Nanosecond) => mapped::<DurationNanosecondType, _>(array, |n| n as f64 / 1e9),
        other => return Err(unsupported(other)),
    })
}

fn shared<T: ArrowPrimitiveType<Native: Element>>(array: &dyn Array) -> Values {
    borrow(array.as_primitive::<T>().values()).into()
}

fn mapped<T: ArrowPrimitiveType, U: Element>(array: &dyn Array, map: fn(T::Native) -> U) -> Values {
    Vec::from_iter(array.as_primitive::<T>().values().iter().copied().map(map)).into()
}

fn widened(offsets: &ScalarBuffer<i32>) -> Buffer<i64> {
    offsets.iter().copied().map(i64::from).collect()
}

fn strings<T: ByteArrayType>(
    array: &GenericByteArray<T>,
    offsets: fn(&ScalarBuffer<T::Offset>) -> Buffer<i64>,
) -> Result<Strings> {
    let bytes = ScalarBuffer::<u8>::from(array.values().clone());
    Strings::new(offsets(array.offsets().inner()), borrow(&bytes))
}

fn copied<S: AsRef<[u8]> + Default>(strings: impl IntoIterator<Item = Option<S>>) -> Strings {
    strings.into_iter().map(Option::unwrap_or_default).collect()
}

fn out_of_range(slot: usize, message: String) -> Error {
    Error::new(ErrorKind::Value, message).at_record(slot as u64).with_hint(LEAVE_OUT)
}

fn decimals<T: ArrowPrimitiveType<Native: Display>>(
    array: &dyn Array,
    scale: i8,
    narrow: fn(T::Native) -> Option<i128>,
) -> Result<Values> {
    let all_digits = array.as_primitive::<T>().iter().map(Option::unwrap_or_default);
    if scale == 0 {
        let integers = all_digits.enumerate().map(|(slot, digits)| {
            let integer = narrow(digits).and_then(|digits| i64::try_from(digits).ok());
            integer.ok_or_else(|| out_of_range(slot, format!("{digits} does not fit in int64")))
        });
        return Ok(integers.collect::<Result<Vec<_>>>()?.into());
    }
    let power = (0..=22).contains(&scale).then(|| 10u128.pow(scale as u32) as f64);
    let mut text = String::new();
    let nearest = all_digits.enumerate().map(|(slot, digits)| match (narrow(digits), power) {
        // Both are exact as doubles, so their quotient is rounded once.
        (Some(digits), Some(power)) if digits.unsigned_abs() < 1 << 53 => Ok(digits as f64 / power),
        (narrowed, _) => {
            let whole = narrowed.and_then(|digits| whole_part(digits, scale));
            let kept = whole.map(cast_number::<i64, f64>).transpose();
            kept.map_err(|error| out_of_range(slot, error.message().into()))?;
            text.clear();
            let _ = write!(text, "{digits}e{}", -i32::from(scale));
            Ok(text.parse().unwrap_or(f64::NAN))
        }
    });
    Ok(nearest.collect::<Result<Vec<_>>>()?.into())
}

/// The whole part of a decimal, if it is below 2^63 in size.
fn whole_part(digits: i128, scale: i8) -> Option<i64> {
    let power = 10i128.checked_pow(scale.unsigned_abs().into())?;
    (if scale < 0 { digits.checked_mul(power)? } else { digits / power }).try_into().ok()
}

fn times<T: ArrowPrimitiveType>(array: &dyn Array) -> Result<Values> {
    iso::<T, _>(array, as_time::<T>)
}

fn timestamps<T: ArrowPrimitiveType>(array: &dyn Array) -> Result<Values> {
    iso::<T, _>(array, as_datetime::<T>)
}

/// The `Debug` forms of chrono's dates and times are documented to be those of ISO 8601.
fn iso<T: ArrowPrimitiveType, M: Debug>(
    array: &dyn Array,
    moment: fn(i64) -> Option<M>,
) -> Result<Values> {
    let zone = if matches!(array.data_type(), ArrowType::Timestamp(_, Some(_))) { "Z" } else { "" };
    let (mut strings, mut text) = (StringsBuilder::new(), String::new());
    for (slot, ticks) in array.as_primitive::<T>().iter().enumerate() {
        text.clear();
        if let Some(ticks) = ticks {
            let moment = ticks.to_i64().and_then(moment).ok_or_else(|| {
                out_of_range(slot, format!("{ticks:?} is out of range for {}", array.data_type()))
            })?;
            let _ = write!(text, "{moment:?}{zone}");
        }
        strings.push(text.as_bytes());
    }
    Ok(Values::Text(strings.finish()))
}
