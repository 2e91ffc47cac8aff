//! Which keys each column becomes, and the message of each row.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use feedline_columns::{Batch, Column, DataType, Field, Layout, RowEncoder, Schema};
use feedline_io::records::Framing as _;
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Limit, Result, wire};

use super::entry::{ColumnPart, KeyValues, WrittenKey};
use crate::framing::OVERHEAD;
use crate::{ExampleWriteOptions, Framing, MessageKind, keys};

/// No protobuf library reads a larger message.
const LARGEST_MESSAGE: usize = i32::MAX as usize;

/// Makes a framed message of each row.
#[derive(Debug)]
pub struct ExampleEncoder {
    schema: Schema,
    features: Vec<WrittenKey>,
    /// `None` for Examples.
    feature_lists: Option<Vec<WrittenKey>>,
    lossy: bool,
    context: Context,
    changed: AtomicU64,
    has_rows: AtomicBool,
    /// For each column, whether any row was not null.
    has_values: Vec<AtomicBool>,
}

fn refusal(field: &Field, holder: &str, hint: &str) -> Error {
    let message = format!("{holder} cannot hold {}", field.describe());
    Error::new(ErrorKind::Schema, message).in_column(&field.name).with_hint(hint)
}

impl ExampleEncoder {
    /// An encoder for batches of `schema`.
    pub fn new(schema: &Schema, options: &ExampleWriteOptions, context: &Context) -> Result<Self> {
        let mut is_list: Vec<_> = schema.iter().map(|f| f.layout == Layout::Ragged(2)).collect();
        for name in &options.feature_lists {
            is_list[schema.find(name)?] = true;
        }
        let (mut features, mut lists) = (Vec::new(), Vec::new());
        for (column, field) in schema.iter().enumerate() {
            check_field(field, is_list[column], options.message)?;
            if is_list[column] {
                let is_in_context = |key: &str| schema.index_of(key).is_some_and(|at| !is_list[at]);
                lists.push(WrittenKey::new(
                    keys::of_list(&field.name, is_in_context),
                    column,
                    ColumnPart::Steps,
                ));
            } else if let Layout::Sparse(shape) = &field.layout {
                let shape = ColumnPart::Shape(shape.iter().map(|&size| size as i64).collect());
                let parts = keys::of_sparse(&field.name).into_iter();
                let parts = parts.zip([ColumnPart::Indices, ColumnPart::Values, shape]);
                features.extend(parts.map(|(key, part)| WrittenKey::new(&key, column, part)));
            } else {
                features.push(WrittenKey::new(&field.name, column, ColumnPart::Values));
            }
        }
        check_distinct(&features, schema)?;
        let is_sequence =
            !lists.is_empty() || options.message == Some(MessageKind::SequenceExample);
        Ok(Self {
            schema: schema.clone(),
            features,
            feature_lists: is_sequence.then_some(lists),
            lossy: options.lossy,
            context: context.clone(),
            changed: AtomicU64::new(0),
            has_rows: AtomicBool::new(false),
            has_values: schema.iter().map(|_| AtomicBool::new(false)).collect(),
        })
    }

    /// The column in one of the three types that a feature can hold.
    fn storable(&self, column: &Column) -> Result<Column> {
        let to = match column.data_type() {
            float if float.is_float() => DataType::F32,
            whole if whole.is_numeric() => DataType::I64,
            strings => strings,
        };
        let (column, changed) = column.cast_counting(to, self.lossy).map_err(|error| {
            error.with_hint("an Example has no wider type; accept that with `lossy=true`")
        })?;
        if changed > 0 {
            self.changed.fetch_add(changed, Relaxed);
        }
        Ok(column)
    }

    fn track_nulls(&self, batch: &Batch) {
        self.has_rows.fetch_or(batch.rows() > 0, Relaxed);
        for (column, has_values) in batch.columns().iter().zip(&self.has_values) {
            let nulls = || column.validity().map_or(0, |validity| validity.null_count());
            if !has_values.load(Relaxed) && nulls() < column.rows() {
                has_values.store(true, Relaxed);
            }
        }
    }

    fn check_size(&self, frame: usize) -> Result<()> {
        let payload = frame - OVERHEAD;
        if payload > LARGEST_MESSAGE {
            let message = format!("the row takes {payload} bytes, but protobuf allows under 2 GiB");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        self.context.check_limit(Limit::RecordSize, frame as u64)
    }
}

fn check_field(field: &Field, is_list: bool, message: Option<MessageKind>) -> Result<()> {
    let has_no_steps = matches!(field.layout, Layout::Sparse(_)) || field.layout == Layout::SCALAR;
    if matches!(field.layout, Layout::Ragged(3..)) {
        Err(refusal(field, "a SequenceExample", "leave it out with `columns=`"))
    } else if is_list && has_no_steps {
        Err(refusal(field, "a feature list", "leave it out of `feature_lists=`"))
    } else if is_list && message == Some(MessageKind::Example) {
        Err(refusal(field, "an Example", "write SequenceExamples, or leave it out with `columns=`"))
    } else {
        Ok(())
    }
}

/// A column may have the name of a part of a sparse one.
fn check_distinct(keys: &[WrittenKey], schema: &Schema) -> Result<()> {
    let mut seen = HashSet::new();
    let Some(key) = keys.iter().find(|key| !seen.insert(&key.name)) else { return Ok(()) };
    Err(Error::new(ErrorKind::Schema, format!("two columns need the key {:?}", key.name))
        .in_column(&schema[key.column].name)
        .with_hint("leave one out with `columns=`"))
}

fn put_map(out: &mut Vec<u8>, number: u32, entries: &[KeyValues<'_>], row: usize) {
    wire::put_message(out, number, |out| entries.iter().for_each(|entry| entry.put(out, row)));
}

impl RowEncoder for ExampleEncoder {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        if *batch.schema() != self.schema {
            let message = format!("expected {:?}, found {:?}", self.schema, batch.schema());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let storable =
            |(at, column)| self.storable(column).map_err(|e| batch.locate_in_column(at, e));
        let columns: Vec<_> =
            batch.columns().iter().enumerate().map(storable).collect::<Result<_>>()?;
        let features = KeyValues::all(&self.features, &columns);
        let lists = self.feature_lists.as_ref().map(|keys| KeyValues::all(keys, &columns));
        self.track_nulls(batch);
        for row in 0..batch.rows() {
            let message = |out: &mut Vec<u8>| {
                put_map(out, 1, &features, row);
                lists.iter().for_each(|lists| put_map(out, 2, lists, row));
            };
            out.push(|out| {
                let start = out.len();
                Framing.encode(out, message)?;
                self.check_size(out.len() - start)
            })
            .map_err(|error| batch.locate(row, error))?;
        }
        Ok(())
    }

    fn report(&self, context: &Context) {
        if let changed @ 1.. = self.changed.load(Relaxed) {
            context.note(format!("{changed} values changed to fit int64 or float32"));
        }
        for (field, has_values) in self.schema.iter().zip(&self.has_values) {
            if self.has_rows.load(Relaxed) && !has_values.load(Relaxed) {
                context.note(format!("column {:?} is all null, so no record has it", field.name));
            }
        }
    }
}
