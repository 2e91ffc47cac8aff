//! Batches to record batches.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeListArray, GenericByteArray, LargeListArray, ListArray,
    PrimitiveArray, RecordBatch, RecordBatchOptions,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType as ArrowType, Field as ArrowField, Schema as ArrowSchema, SchemaRef};

use super::decimals::decimals;
use super::layout::to_ragged;
use super::share::lend;
use super::{arrow_error, metadata, scalars, spark_vector_type, sparse_export};
use crate::{
    Batch, BatchBuilder, Buffer, Column, Context, DataType, Error, ErrorKind, Field, Layout,
    Result, Schema, Strings, Values,
};

/// Converts batches of one [`Schema`] to record batches of one Arrow schema.
#[derive(Clone, Debug)]
pub struct ToArrow {
    schema: Schema,
    arrow_schema: SchemaRef,
    context: Context,
}

impl ToArrow {
    /// A converter to the types that the [module](super) lists.
    pub fn new(schema: &Schema, context: &Context) -> Self {
        Self::with_fields(schema, schema.iter().map(arrow_field).collect(), context)
    }

    /// As [`new`](Self::new), but dense vectors too become Spark's vectors, where they fit.
    pub fn for_spark(schema: &Schema, context: &Context) -> Self {
        let fields = schema.iter().map(|field| match &field.layout {
            Layout::Dense(shape) if shape.len() == 1 && fits_spark(field) => spark_vector(field),
            _ => arrow_field(field),
        });
        Self::with_fields(schema, fields.collect(), context)
    }

    fn with_fields(schema: &Schema, fields: Vec<ArrowField>, context: &Context) -> Self {
        let arrow_schema = Arc::new(ArrowSchema::new(fields));
        Self { schema: schema.clone(), arrow_schema, context: context.clone() }
    }

    /// A converter to exactly this Arrow schema, as Spark demands, with a field for each column in
    /// turn.
    ///
    /// Values are [cast](Column::cast), also to decimals. Strings and lists may have 32-bit offsets. A dense row may
    /// become a flat list or nested lists. A row of numbers may become
    /// [Spark's vector](spark_vector_type), or with two dimensions
    /// [Spark's matrix](super::spark_matrix_type).
    pub fn to_schema(schema: &Schema, arrow_schema: SchemaRef, context: &Context) -> Result<Self> {
        let (wanted, found) = (schema.len(), arrow_schema.fields().len());
        if wanted != found {
            let message = format!("expected {wanted} Arrow fields, found {found}");
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let converter = Self { schema: schema.clone(), arrow_schema, context: context.clone() };
        converter.convert(&BatchBuilder::new(schema).finish()?)?;
        Ok(converter)
    }

    /// The schema of every record batch.
    pub fn arrow_schema(&self) -> &SchemaRef {
        &self.arrow_schema
    }

    /// Converts a batch.
    pub fn convert(&self, batch: &Batch) -> Result<RecordBatch> {
        if *batch.schema() != self.schema {
            let message = format!("expected {:?}, found {:?}", self.schema, batch.schema());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let pairs = batch.columns().iter().zip(self.arrow_schema.fields()).enumerate();
        let arrays = pairs.map(|(index, (column, field))| {
            self.array(column, field).map_err(|error| batch.locate_in_column(index, error))
        });
        let (schema, arrays) = (Arc::clone(&self.arrow_schema), arrays.collect::<Result<_>>()?);
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows()));
        RecordBatch::try_new_with_options(schema, arrays, &options).map_err(arrow_error)
    }

    fn array(&self, column: &Column, field: &ArrowField) -> Result<ArrayRef> {
        if let Some(row) = column.first_null().filter(|_| !field.is_nullable()) {
            let error = Error::new(ErrorKind::Value, "the row is null, which its field forbids");
            return Err(error.at_record(row as u64));
        }
        let note = |note: &str| self.context.note(format!("column {:?}: {note}", field.name()));
        match field.data_type() {
            ArrowType::Struct(fields) => sparse_export::structs(column, fields, &note),
            other => array(column, other),
        }
    }
}

fn fits_spark(field: &Field) -> bool {
    let is_exact = !matches!(field.data_type, DataType::I64 | DataType::U64);
    field.data_type.is_numeric() && is_exact && small_width(&field.layout).is_some()
}

pub(super) fn small_width(layout: &Layout) -> Option<i32> {
    layout.width()?.try_into().ok()
}

fn spark_vector(field: &Field) -> ArrowField {
    metadata::describe(ArrowField::new(&field.name, spark_vector_type(), true), field)
}

fn arrow_field(field: &Field) -> ArrowField {
    let named = |arrow| ArrowField::new(&field.name, arrow, true);
    let element = |arrow| Arc::new(ArrowField::new("element", arrow, true));
    let list = |arrow| ArrowType::LargeList(element(arrow));
    let value = arrow_type(field.data_type);
    let described = match (&field.layout, small_width(&field.layout)) {
        (Layout::Dense(shape), _) if shape.is_empty() => return named(value),
        (Layout::Dense(shape), Some(width @ 1..)) => {
            let flat = named(ArrowType::FixedSizeList(element(value), width));
            return if shape.len() == 1 { flat } else { metadata::mark_tensor(flat, shape) };
        }
        (Layout::Dense(_), _) => list(value),
        (Layout::Ragged(depth), _) => (0..*depth).fold(value, |inner, _| list(inner)),
        (Layout::Sparse(_), _) if fits_spark(field) => return spark_vector(field),
        (Layout::Sparse(_), _) => {
            let indices = ArrowField::new("indices", list(ArrowType::Int64), true);
            ArrowType::Struct(vec![indices, ArrowField::new("values", list(value), true)].into())
        }
    };
    metadata::describe(named(described), field)
}

fn arrow_type(data_type: DataType) -> ArrowType {
    match data_type {
        DataType::Bool => ArrowType::Boolean,
        DataType::I8 => ArrowType::Int8,
        DataType::I16 => ArrowType::Int16,
        DataType::I32 => ArrowType::Int32,
        DataType::I64 => ArrowType::Int64,
        DataType::U8 => ArrowType::UInt8,
        DataType::U16 => ArrowType::UInt16,
        DataType::U32 => ArrowType::UInt32,
        DataType::U64 => ArrowType::UInt64,
        DataType::F32 => ArrowType::Float32,
        DataType::F64 => ArrowType::Float64,
        DataType::Text => ArrowType::LargeUtf8,
        _ => ArrowType::LargeBinary,
    }
}

pub(super) fn impossible(column: &Column, arrow: &ArrowType) -> Error {
    let from = Field::new("", column.data_type(), column.layout().clone()).describe();
    Error::new(ErrorKind::Schema, format!("{from} cannot become {arrow}"))
}

pub(super) fn nulls(column: &Column) -> Option<NullBuffer> {
    let bits = arrow_buffer::Buffer::from(column.validity()?.bits());
    Some(BooleanBuffer::new(bits, 0, column.rows()).into())
}

/// A dense or ragged column as an array of a type without structs.
pub(super) fn array(column: &Column, arrow: &ArrowType) -> Result<ArrayRef> {
    let (mut lists, mut leaf) = (Vec::new(), arrow);
    while let ArrowType::List(inner)
    | ArrowType::LargeList(inner)
    | ArrowType::FixedSizeList(inner, _) = leaf
    {
        lists.push(leaf);
        leaf = inner.data_type();
    }
    let cannot = || impossible(column, arrow);
    let is_decimal = matches!(leaf, ArrowType::Decimal128(_, 0..));
    let data_type = scalars::same_type(leaf).or(is_decimal.then(|| column.data_type()));
    let column = &column.cast(data_type.ok_or_else(cannot)?)?;
    let flat = |nulls| {
        let values = match leaf {
            ArrowType::Decimal128(digits, scale) => decimals(column, *digits, *scale, nulls)?,
            _ => flat_array(column.values(), leaf, nulls)?,
        };
        values.ok_or_else(cannot)
    };
    let ragged = match (column.layout(), &lists[..]) {
        (_, []) if column.is_scalar() => return flat(nulls(column)),
        (Layout::Dense(_), [ArrowType::FixedSizeList(element, size)])
            if small_width(column.layout()) == Some(*size) =>
        {
            let (element, rows) = (Arc::clone(element), column.rows());
            let lists = FixedSizeListArray::try_new_with_length(
                element,
                *size,
                flat(None)?,
                nulls(column),
                rows,
            );
            return Ok(Arc::new(lists.map_err(arrow_error)?));
        }
        (Layout::Dense(shape), [_]) => to_ragged(column, &[shape.iter().product()])?,
        (Layout::Dense(shape), _) if shape.len() == lists.len() => to_ragged(column, shape)?,
        (Layout::Ragged(depth), _) if *depth == lists.len() => column.clone(),
        _ => return Err(cannot()),
    };
    let mut levels = lists.into_iter().zip(ragged.offsets()).enumerate();
    levels.try_rfold(flat(None)?, |values, (level, (list, offsets))| {
        let nulls = if level == 0 { nulls(column) } else { None };
        Ok(match list {
            ArrowType::List(element) => {
                let lists =
                    ListArray::try_new(Arc::clone(element), narrowed(offsets)?, values, nulls);
                Arc::new(lists.map_err(arrow_error)?) as ArrayRef
            }
            ArrowType::LargeList(element) => {
                let offsets = OffsetBuffer::new(lend(offsets));
                let lists = LargeListArray::try_new(Arc::clone(element), offsets, values, nulls);
                Arc::new(lists.map_err(arrow_error)?)
            }
            _ => return Err(cannot()),
        })
    })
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

/// The values as an array of their own type, if it is a form that can be made.
fn flat_array(
    values: &Values,
    arrow: &ArrowType,
    nulls: Option<NullBuffer>,
) -> Result<Option<ArrayRef>> {
    Ok(Some(match (values, arrow) {
        (Values::Bool(values), _) => Arc::new(BooleanArray::new((&**values).into(), nulls)),
        (Values::I8(values), _) => numbers::<Int8Type>(values, nulls),
        (Values::I16(values), _) => numbers::<Int16Type>(values, nulls),
        (Values::I32(values), _) => numbers::<Int32Type>(values, nulls),
        (Values::I64(values), _) => numbers::<Int64Type>(values, nulls),
        (Values::U8(values), _) => numbers::<UInt8Type>(values, nulls),
        (Values::U16(values), _) => numbers::<UInt16Type>(values, nulls),
        (Values::U32(values), _) => numbers::<UInt32Type>(values, nulls),
        (Values::U64(values), _) => numbers::<UInt64Type>(values, nulls),
        (Values::F32(values), _) => numbers::<Float32Type>(values, nulls),
        (Values::F64(values), _) => numbers::<Float64Type>(values, nulls),
        (Values::Text(text), ArrowType::Utf8) => small::<Utf8Type>(text, nulls)?,
        (Values::Text(text), ArrowType::LargeUtf8) => large::<LargeUtf8Type>(text, nulls)?,
        (Values::Bytes(bytes), ArrowType::Binary) => small::<BinaryType>(bytes, nulls)?,
        (Values::Bytes(bytes), ArrowType::LargeBinary) => large::<LargeBinaryType>(bytes, nulls)?,
        _ => return Ok(None),
    }))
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
