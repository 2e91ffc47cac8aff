//! Arrow record batches to and from batches.
#![cfg(feature = "arrow-60")]

mod export;
mod import;
mod sharing;
mod spark;

use std::sync::Arc;

use feedline_columns::arrow_60::arrow_array::types::*;
use feedline_columns::arrow_60::arrow_array::*;
use feedline_columns::arrow_60::arrow_buffer::{NullBuffer, OffsetBuffer};
use feedline_columns::arrow_60::arrow_schema::{
    DataType as ArrowType, Field as ArrowField, FieldRef, Schema as ArrowSchema,
};
use feedline_columns::arrow_60::*;
use feedline_columns::{Batch, Column, Context, ErrorKind, Result, Strings, Validity, Values};

fn record_batch(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap()
}

fn import(array: impl Array + 'static) -> Result<Column> {
    Ok(from_record_batch(&record_batch(array), &Context::new())?.into_columns().remove(0))
}

fn batch(column: Column) -> Batch {
    Batch::from_columns([("x", column)]).unwrap()
}

fn export(column: &Column) -> ArrayRef {
    to_record_batch(&batch(column.clone()), &Context::new()).unwrap().column(0).clone()
}

fn export_as(column: &Column, arrow: ArrowType) -> Result<ArrayRef> {
    let (batch, schema) = (batch(column.clone()), ArrowSchema::new([field("x", arrow)]));
    let converter = ToArrow::to_schema(batch.schema(), Arc::new(schema), &Context::new())?;
    Ok(converter.convert(&batch)?.column(0).clone())
}

fn field(name: &str, arrow: ArrowType) -> FieldRef {
    Arc::new(ArrowField::new(name, arrow, true))
}

fn text<const N: usize>(strings: [&str; N]) -> Values {
    Values::Text(Strings::from_iter(strings))
}

fn with_null(column: Column, row: usize) -> Column {
    let validity = Validity::from_nulls(column.rows(), [row]);
    column.with_validity(validity)
}

fn nulls<const N: usize>(valid: [u8; N]) -> Option<NullBuffer> {
    Some(valid.map(|valid| valid == 1).into_iter().collect())
}

fn lists<const N: usize>(
    values: impl Array + 'static,
    offsets: [i32; N],
    nulls: Option<NullBuffer>,
) -> ListArray {
    let element = field("item", values.data_type().clone());
    ListArray::new(element, OffsetBuffer::new(offsets.to_vec().into()), Arc::new(values), nulls)
}

fn fixed(values: impl Array + 'static, size: i32, nulls: Option<NullBuffer>) -> FixedSizeListArray {
    FixedSizeListArray::new(
        field("item", values.data_type().clone()),
        size,
        Arc::new(values),
        nulls,
    )
}

/// The kind, row and column of an error.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, row: Option<u64>) {
    let error = result.unwrap_err();
    let place = error.position();
    assert_eq!((error.kind(), place.record, place.column.as_deref()), (kind, row, Some("x")));
}
