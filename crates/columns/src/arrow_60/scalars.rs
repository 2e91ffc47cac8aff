//! Arrow's types that have no children, and their values.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, GenericByteArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType as ArrowType, TimeUnit as ArrowUnit};

use super::share::borrow;
use super::{LEAVE_OUT, unsupported};
use crate::logical::decimal::Digits;
use crate::{
    Buffer, DataType, Element, Error, ErrorKind, Logical, Result, Strings, TimeUnit, Values,
};

pub(super) const MILLISECONDS_IN_DAY: i64 = 86_400_000;

const UNITS: [(TimeUnit, ArrowUnit); 4] = [
    (TimeUnit::Second, ArrowUnit::Second),
    (TimeUnit::Milli, ArrowUnit::Millisecond),
    (TimeUnit::Micro, ArrowUnit::Microsecond),
    (TimeUnit::Nano, ArrowUnit::Nanosecond),
];

/// The type that holds the values of an Arrow type without children, as they are.
#[doc(hidden)]
pub fn data_type(arrow: &ArrowType) -> Option<DataType> {
    use ArrowType::*;
    let unit = |unit: &ArrowUnit| UNITS.iter().find(|pair| pair.1 == *unit).map(|pair| pair.0);
    Some(match arrow {
        Boolean => DataType::Bool,
        Int8 => DataType::I8,
        Int16 => DataType::I16,
        Int32 => DataType::I32,
        Int64 => DataType::I64,
        UInt8 => DataType::U8,
        UInt16 => DataType::U16,
        UInt32 => DataType::U32,
        UInt64 => DataType::U64,
        Float16 => DataType::F16,
        Float32 => DataType::F32,
        Float64 => DataType::F64,
        Utf8 | LargeUtf8 | Utf8View => DataType::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => DataType::Bytes,
        Date32 | Date64 => DataType::Date,
        Time32(of) | Time64(of) => DataType::Time(unit(of)?),
        Duration(of) => DataType::Duration(unit(of)?),
        Timestamp(of, zone) => {
            let zone = zone.as_deref().filter(|zone| !zone.is_empty());
            DataType::Timestamp(unit(of)?, zone.map(str::parse).transpose().ok()?)
        }
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => DataType::Decimal(*digits, *scale),
        _ => return None,
    })
}

/// The Arrow type that shares the memory of these values, or else the usual one.
pub(super) fn arrow_type(data_type: DataType) -> ArrowType {
    use ArrowType::*;
    let unit = |unit: TimeUnit| UNITS[unit as usize].1;
    match data_type {
        DataType::Bool => Boolean,
        DataType::I8 => Int8,
        DataType::I16 => Int16,
        DataType::I32 => Int32,
        DataType::I64 => Int64,
        DataType::U8 => UInt8,
        DataType::U16 => UInt16,
        DataType::U32 => UInt32,
        DataType::U64 => UInt64,
        DataType::F16 => Float16,
        DataType::F32 => Float32,
        DataType::F64 => Float64,
        DataType::Text | DataType::Json => LargeUtf8,
        DataType::Bytes => LargeBinary,
        DataType::Date => Date32,
        DataType::Time(of @ (TimeUnit::Second | TimeUnit::Milli)) => Time32(unit(of)),
        DataType::Time(of) => Time64(unit(of)),
        DataType::Timestamp(of, zone) => Timestamp(unit(of), zone.map(|zone| zone.as_str().into())),
        DataType::Duration(of) => Duration(unit(of)),
        DataType::Decimal(digits @ ..=38, scale) => Decimal128(digits, scale),
        DataType::Decimal(digits, scale) => Decimal256(digits, scale),
        DataType::Struct | DataType::Map => Null,
    }
}

/// One value for each slot, null or not. The record of an error is the slot.
pub(super) fn values(array: &dyn Array) -> Result<Values> {
    use ArrowType::*;
    let Some(data_type) = data_type(array.data_type()) else {
        let nulls = array.data_type().is_null().then(|| vec![0.0f64; array.len()].into());
        return nulls.ok_or_else(|| unsupported(array.data_type()));
    };
    let stored = match array.data_type() {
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
        Date32 | Time32(_) => widened(&counts(array)).into(),
        Date64 => {
            let all = counts::<i64>(array);
            let is_whole = |slot: usize| all[slot] % MILLISECONDS_IN_DAY == 0;
            narrowed(array, |slot| is_whole(slot).then(|| all[slot] / MILLISECONDS_IN_DAY))?
        }
        Time64(_) | Timestamp(..) | Duration(_) => borrow(&counts::<i64>(array)).into(),
        _ => decimals(array, data_type)?,
    };
    Ok(if data_type.is_logical() { Logical::new(data_type, stored)?.into() } else { stored })
}

/// The values of any array of fixed width, as integers of that width or as bytes.
fn counts<T: arrow_buffer::ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let (data, width) = (array.to_data(), array.data_type().primitive_width().unwrap_or(0));
    let each = width / size_of::<T>();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset() * each, data.len() * each)
}

fn decimals(array: &dyn Array, data_type: DataType) -> Result<Values> {
    let (bytes, width) = (counts::<u8>(array), array.data_type().primitive_width().unwrap_or(0));
    if data_type.storage() == DataType::I64 {
        return narrowed(array, |slot| {
            Digits::from_bytes(&bytes[slot * width..][..width]).to_i64()
        });
    }
    let offsets = Buffer::from_iter((0..=array.len()).map(|slot| (slot * width) as i64));
    Strings::new(offsets, borrow(&bytes)).map(Values::Bytes)
}

/// The integer of each slot, which only one that is null may lack.
fn narrowed(array: &dyn Array, integer: impl Fn(usize) -> Option<i64>) -> Result<Values> {
    let of_slot = |slot| {
        integer(slot).or_else(|| array.is_null(slot).then_some(0)).ok_or_else(|| {
            let message = format!("the value is not one that {} allows", array.data_type());
            Error::new(ErrorKind::Value, message).at_record(slot as u64).with_hint(LEAVE_OUT)
        })
    };
    Ok((0..array.len()).map(of_slot).collect::<Result<Vec<_>>>()?.into())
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
