//! Arrow record batches to and from [`Batch`], with no copy where the layouts agree.
//!
//! ```
//! use feedline_columns::arrow_60::{from_record_batch, to_record_batch};
//! use feedline_columns::{Batch, Column, Context, ndarray::array};
//!
//! let context = Context::new();
//! let batch = Batch::from_columns([("features", Column::from(array![[1.0f32, 2.0]]))])?;
//! let record_batch = to_record_batch(&batch, &context)?;
//! assert_eq!(record_batch.num_rows(), 1);
//! assert_eq!(from_record_batch(&record_batch, &context)?, batch);
//! # Ok::<(), feedline_columns::Error>(())
//! ```
//!
//! For many batches, [`ArrowSource`] reads a stream and [`ToArrow`] makes one. Under the former,
//! [`SchemaFinder`] chooses a schema and [`FromArrow`] converts to it. [`StatedReader`] reads a source
//! in an Arrow schema that was settled elsewhere.
//!
//! # From Arrow
//!
//! | Arrow | Column |
//! |---|---|
//! | Numbers, decimals, dates, times, timestamps, durations; strings and binary in any form | The same type |
//! | `arrow.json` | `json` |
//! | Null | `float64`, all null |
//! | Dictionary, run-end encoded | Their values |
//! | Fixed-size list, `arrow.fixed_shape_tensor` | Dense |
//! | Other lists | Dense if they hold numbers and all have one length; else ragged |
//! | Struct, map | The same, with fields by these rules |
//! | Spark's vector and matrix structs | Sparse if any row is; else as lists, row-major |
//! | Interval, union | An error, unless the column is left out |
//!
//! Nulls stay where they are, at any level.
//!
//! # To Arrow
//!
//! | Column | Arrow |
//! |---|---|
//! | Numbers, decimals, times, structs, maps | The same type |
//! | Text, bytes | Large string, large binary |
//! | Dense vector; more dimensions | Fixed-size list; `arrow.fixed_shape_tensor` |
//! | Ragged | Large lists |
//! | Sparse, under 2^31 wide, of a type that a double holds exactly | Spark's vector struct |
//! | Any other sparse | A struct of the lists `indices` and `values` |
//!
//! The field metadata `feedline.layout`, `feedline.shape` and `feedline.type` carry what the Arrow
//! type does not say, so that a column comes back as it left. A [`Field`](crate::Field) that came
//! from Arrow also remembers its exact type, which [`ToArrow::as_stored`] gives it again.

mod arrays;
mod decimals;
mod export;
mod import;
mod items;
mod layout;
mod metadata;
mod place;
mod scalars;
mod schema_finder;
mod share;
mod source;
mod spark;
mod sparse_export;
mod stated;
mod stored;

use arrow_array::{Array, RecordBatch};
pub use export::ToArrow;
pub use import::FromArrow;
pub use schema_finder::SchemaFinder;
pub use source::ArrowSource;
pub use spark::{SparkColumn, spark_matrix_type, spark_vector_type};
pub use stated::{StatedReader, holds_decimals, stated_schema};
#[doc(hidden)]
pub use {
    arrays::{Parts, parts},
    import::Selection,
    items::structs,
    layout::conform,
    scalars::data_type,
    stored::{Origin, StoredAs, map_types},
};
pub use {arrow_array, arrow_buffer, arrow_schema};

use crate::{Batch, Column, Context, Error, ErrorKind, Result};

const LEAVE_OUT: &str = "leave the column out with `columns=`";

/// One record batch as a [`Batch`], with the schema that suits its rows.
pub fn from_record_batch(rows: &RecordBatch, context: &Context) -> Result<Batch> {
    let mut finder = SchemaFinder::new(context);
    finder.add_schema(rows.schema_ref());
    finder.add_rows(rows)?;
    FromArrow::new(rows.schema_ref(), &finder.schema()?, context)?.convert(rows)
}

/// An array of numbers or decimals, which must have no null. The record of an error is the row.
pub fn numbers(array: &dyn Array) -> Result<Column> {
    let column = items::Items::new(array).column(None)?;
    let column = column.cast(column.data_type().stand_in())?;
    let Some(row) = column.first_null() else { return Ok(column) };
    let error = Error::new(ErrorKind::Value, "the value is null").at_record(row as u64);
    Err(error.with_hint("drop or fill such rows first"))
}

/// One [`Batch`] as a record batch.
pub fn to_record_batch(batch: &Batch, context: &Context) -> Result<RecordBatch> {
    ToArrow::new(batch.schema(), context).convert(batch)
}

/// Turns the row of a record batch in an error into the row of a stream, with `before` rows so far.
#[doc(hidden)]
pub fn after_rows(before: u64, mut error: Error) -> Error {
    match error.take_record() {
        Some(row) => error.at_record(before + row),
        None => error,
    }
}

fn arrow_error(error: arrow_schema::ArrowError) -> Error {
    Error::new(ErrorKind::Schema, error.to_string())
}

fn unsupported(arrow_type: &arrow_schema::DataType) -> Error {
    Error::new(ErrorKind::Unsupported, format!("no column can hold the type {arrow_type}"))
        .with_hint(LEAVE_OUT)
}
