//! A column as an Arrow array of a given type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray, GenericByteArray,
    LargeListArray, ListArray, MapArray, NullArray, PrimitiveArray, StructArray, make_array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType as ArrowType, Field as ArrowField};

use super::decimals::decimals;
use super::layout::{padded_items, reshaped};
use super::scalars::{self, MILLISECONDS_IN_DAY};
use super::share::lend;
use super::{arrow_error, sparse_export};
use crate::{Buffer, Column, Context, DataType, Error, ErrorKind, Layout, Result, Strings, Values};

/// What a column is made of, one level down in an Arrow type.
#[derive(Debug)]
#[doc(hidden)]
pub enum Parts {
    /// Rows whose [items](Column::items) are the elements.
    Lists(Column),
    /// A column for each field.
    Fields(Vec<Column>),
    /// The column itself, which has one value in each row.
    Values,
}

fn element_of(arrow: &ArrowType) -> Option<&ArrowField> {
    use ArrowType::*;
    match arrow {
        List(inner) | LargeList(inner) | FixedSizeList(inner, _) | Map(inner, _) => Some(inner),
        ListView(inner) | LargeListView(inner) => Some(inner),
        _ => None,
    }
}

/// Takes a column apart as `field` is. A dense row or a lone value may be one flat list, and a row of numbers
/// Spark's vector.
#[doc(hidden)]
pub fn parts(column: &Column, field: &ArrowField, context: &Context) -> Result<Parts> {
    let arrow = field.data_type();
    let parts = match (element_of(arrow), arrow, column.layout()) {
        (Some(element), _, Layout::Dense(shape)) if shape.len() > 1 => {
            let is_flat = element_of(element.data_type()).is_none();
            let flat = is_flat.then(|| reshaped(column, &[shape.iter().product()]));
            Some(Parts::Lists(flat.unwrap_or_else(|| column.clone())))
        }
        (Some(element), ..) if column.is_scalar() => {
            element_of(element.data_type()).is_none().then(|| Parts::Lists(reshaped(column, &[1])))
        }
        (Some(_), _, Layout::Dense(_) | Layout::Ragged(_)) => Some(Parts::Lists(column.clone())),
        (None, ArrowType::Struct(fields), _) => match column.values().as_batch() {
            Some(batch) => (column.is_scalar() && batch.columns().len() == fields.len())
                .then(|| Parts::Fields(batch.columns().to_vec())),
            None => {
                let note = |note: &str| context.note(format!("column {:?}: {note}", field.name()));
                sparse_export::fields(column, arrow, &note)?.map(Parts::Fields)
            }
        },
        (element, ..) => (element.is_none() && column.is_scalar()).then_some(Parts::Values),
    };
    parts.ok_or_else(|| impossible(column, arrow))
}

fn impossible(column: &Column, arrow: &ArrowType) -> Error {
    Error::new(ErrorKind::Schema, format!("{} cannot become {arrow}", column.field("").describe()))
}

fn nulls(column: &Column) -> Option<NullBuffer> {
    let bits = arrow_buffer::Buffer::from(column.validity()?.bits());
    Some(BooleanBuffer::new(bits, 0, column.rows()).into())
}

/// The record of an error is the row.
pub(super) fn array(column: &Column, field: &ArrowField, context: &Context) -> Result<ArrayRef> {
    let (rows, nulls) = (column.rows(), nulls(column));
    let made = match (parts(column, field, context)?, field.data_type()) {
        (Parts::Fields(columns), ArrowType::Struct(fields)) => {
            let arrays = columns.iter().zip(fields).map(|(one, field)| array(one, field, context));
            let arrays = arrays.collect::<Result<_>>()?;
            StructArray::try_new_with_length(fields.clone(), arrays, nulls, rows).map(shared)
        }
        (Parts::Lists(lists), ArrowType::FixedSizeList(element, size)) => {
            let items = padded_items(&lists, *size as usize, context)?;
            let items = array(&items, element, context).map_err(|mut error| {
                let row = error.take_record().map(|item| item / (*size).max(1) as u64);
                row.into_iter().fold(error, Error::at_record)
            });
            FixedSizeListArray::try_new_with_length(element.clone(), *size, items?, nulls, rows)
                .map(shared)
        }
        (Parts::Lists(lists), arrow) => {
            let lists = lists.into_lists();
            let items = |element| {
                array(&lists.items(), element, context).map_err(|error| lists.locate_item(error))
            };
            let offsets = &lists.offsets()[0];
            match arrow {
                ArrowType::List(element) => {
                    ListArray::try_new(element.clone(), narrowed(offsets)?, items(element)?, nulls)
                        .map(shared)
                }
                ArrowType::LargeList(element) => {
                    let offsets = OffsetBuffer::new(lend(offsets));
                    LargeListArray::try_new(element.clone(), offsets, items(element)?, nulls)
                        .map(shared)
                }
                ArrowType::Map(entry, is_sorted) => {
                    let entries = items(entry)?.as_struct_opt().cloned();
                    let entries = entries.ok_or_else(|| impossible(column, arrow))?;
                    MapArray::try_new(entry.clone(), narrowed(offsets)?, entries, nulls, *is_sorted)
                        .map(shared)
                }
                _ => return Err(impossible(column, arrow)),
            }
        }
        (_, arrow) => return scalar_array(column, arrow)?.ok_or_else(|| impossible(column, arrow)),
    };
    made.map_err(arrow_error)
}

fn shared(array: impl arrow_array::Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// An array without children, if the column can be of that type.
fn scalar_array(column: &Column, arrow: &ArrowType) -> Result<Option<ArrayRef>> {
    use ArrowType::*;
    if column.data_type() == DataType::Json {
        return scalar_array(&column.with_values(column.values().stored().clone()), arrow);
    }
    let (rows, nulls) = (column.rows(), nulls(column));
    let Some(data_type) = scalars::data_type(arrow) else {
        let is_null = arrow.is_null() && nulls.map_or(0, |nulls| nulls.null_count()) == rows;
        return Ok(is_null.then(|| shared(NullArray::new(rows))));
    };
    if let Decimal128(precision, scale @ 0..) = *arrow
        && let Some(digits) = decimals(column, precision, scale)?
    {
        let array = PrimitiveArray::<Decimal128Type>::new(digits.into(), nulls);
        return Ok(Some(shared(array.with_data_type(arrow.clone()))));
    }
    // Nothing says what a number would count.
    if column.data_type().is_numeric() && data_type.is_logical() && !data_type.prints_as_number() {
        return Ok(None);
    }
    let column = &column.cast(data_type)?;
    let retyped = |array: ArrayRef| {
        let data = array.to_data().into_builder().data_type(arrow.clone()).build();
        data.map(make_array).map_err(arrow_error)
    };
    let stored = || column.with_values(column.values().stored().clone());
    Ok(Some(match (column.values(), column.values().stored(), arrow) {
        (
            Values::Logical(digits),
            _,
            Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..),
        ) => {
            let width = arrow.primitive_width().unwrap_or(0);
            let mut bytes = arrow_buffer::MutableBuffer::new(rows * width);
            (0..rows).for_each(|row| bytes.extend_from_slice(&digits.decimal_bytes(row)[..width]));
            let array = FixedSizeBinaryArray::try_new(width as i32, bytes.into(), nulls);
            retyped(shared(array.map_err(arrow_error)?))?
        }
        (_, Values::F32(floats), Float16) => {
            let halves = floats.iter().map(|&float| half::f16::from_f32(float));
            shared(PrimitiveArray::<Float16Type>::new(halves.collect(), nulls))
        }
        (_, Values::I64(days), Date64) => {
            let counts = days.iter().map(|days| days.saturating_mul(MILLISECONDS_IN_DAY));
            shared(PrimitiveArray::<Date64Type>::new(counts.collect(), nulls))
        }
        (Values::Logical(_), ..) => {
            let integers = if arrow.primitive_width() == Some(4) { Int32 } else { Int64 };
            return scalar_array(&stored(), &integers)?.map(retyped).transpose();
        }
        (Values::Bool(values), ..) => shared(BooleanArray::new((&**values).into(), nulls)),
        (Values::I8(values), ..) => numbers::<Int8Type>(values, nulls),
        (Values::I16(values), ..) => numbers::<Int16Type>(values, nulls),
        (Values::I32(values), ..) => numbers::<Int32Type>(values, nulls),
        (Values::I64(values), ..) => numbers::<Int64Type>(values, nulls),
        (Values::U8(values), ..) => numbers::<UInt8Type>(values, nulls),
        (Values::U16(values), ..) => numbers::<UInt16Type>(values, nulls),
        (Values::U32(values), ..) => numbers::<UInt32Type>(values, nulls),
        (Values::U64(values), ..) => numbers::<UInt64Type>(values, nulls),
        (Values::F32(values), ..) => numbers::<Float32Type>(values, nulls),
        (Values::F64(values), ..) => numbers::<Float64Type>(values, nulls),
        (Values::Text(text), _, Utf8) => small::<Utf8Type>(text, nulls)?,
        (Values::Text(text), _, LargeUtf8) => large::<LargeUtf8Type>(text, nulls)?,
        (Values::Bytes(bytes), _, Binary) => small::<BinaryType>(bytes, nulls)?,
        (Values::Bytes(bytes), _, LargeBinary) => large::<LargeBinaryType>(bytes, nulls)?,
        (Values::Bytes(bytes), _, FixedSizeBinary(size)) => {
            let all =
                bytes.iter().enumerate().map(|(row, one)| column.is_valid(row).then_some(one));
            let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(all, *size);
            shared(array.map_err(arrow_error)?)
        }
        _ => return Ok(None),
    }))
}

/// Offsets in 32 bits, from 0.
fn narrowed(offsets: &[i64]) -> Result<OffsetBuffer<i32>> {
    let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
    if i32::try_from(last - first).is_err() {
        let message = format!("{} items in one batch do not fit 32-bit offsets", last - first);
        return Err(Error::new(ErrorKind::Limit, message).with_hint("use smaller batches"));
    }
    Ok(OffsetBuffer::new(offsets.iter().map(|offset| (offset - first) as i32).collect()))
}

fn numbers<T: ArrowPrimitiveType>(
    values: &Buffer<T::Native>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(lend(values), nulls))
}

fn small<T: ByteArrayType<Offset = i32>>(
    all: &Strings,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    strings::<T>(all, narrowed(all.offsets())?, nulls)
}

fn large<T: ByteArrayType<Offset = i64>>(
    all: &Strings,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let offsets = match all.offsets()[0] {
        0 => lend(all.offsets()),
        first => all.offsets().iter().map(|offset| offset - first).collect(),
    };
    strings::<T>(all, OffsetBuffer::new(offsets), nulls)
}

/// Arrow checks all the bytes that it is given, so a slice hands over only its own.
fn strings<T: ByteArrayType>(
    all: &Strings,
    offsets: OffsetBuffer<T::Offset>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let start = all.offsets()[0] as usize;
    let bytes = lend(&all.bytes().slice(start..start + all.content().len())).into_inner();
    Ok(Arc::new(GenericByteArray::<T>::try_new(offsets, bytes, nulls).map_err(arrow_error)?))
}
