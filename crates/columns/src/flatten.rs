//! Any columns as those that a flat format holds.

use std::fmt;
use std::sync::Arc;

use feedline_io::{Context, Result};

use crate::{Batch, Column, DataType, Field, FieldPath, Scan, Schema, Sink};

/// The one rule by which rows reach a target that has no nesting, and perhaps few types.
///
/// | Column | Becomes |
/// |---|---|
/// | Struct | A column `parent.child` for each field, null where the struct is |
/// | List of structs | A column of lists for each field |
/// | Map | The columns of lists `parent.key` and `parent.value` |
/// | A logical type that the target lacks | Its [stand-in](DataType::stand_in), with a note |
/// | A null within a row | NaN among floats, with a note; otherwise an error |
#[derive(Clone, Debug)]
pub struct Flattening {
    /// None if the columns stay as they are, but for their null items.
    paths: Option<Arc<[FieldPath]>>,
    schema: Schema,
    context: Context,
}

impl Flattening {
    /// Plans it for batches of `schema`. The target `keeps` some logical types, or none.
    pub fn new(
        schema: &Schema,
        keeps: impl Fn(DataType) -> bool,
        context: &Context,
    ) -> Result<Self> {
        let stays = |data_type: DataType| {
            data_type.is_plain() || data_type.is_logical() && keeps(data_type)
        };
        if schema.iter().all(|field| stays(field.data_type)) {
            return Ok(Self { paths: None, schema: schema.clone(), context: context.clone() });
        }
        let mut paths = Vec::new();
        for index in 0..schema.len() {
            push_leaves(FieldPath::top(schema, index), &mut paths)?;
        }
        let fields = paths.iter().map(FieldPath::field).map(|field| {
            if stays(field.data_type) {
                return field.clone();
            }
            let (name, from) = (&field.name, field.data_type);
            context.note(format!("column {name:?}: {from} becomes {}", stand_in_words(from)));
            Field::new(name, from.stand_in(), field.layout.clone())
        });
        Ok(Self {
            schema: Schema::new(fields)?,
            paths: Some(paths.into()),
            context: context.clone(),
        })
    }

    /// The schema of the flat batches.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A batch of the schema that it was planned for, made flat.
    pub fn apply(&self, batch: &Batch) -> Result<Batch> {
        if !self.changes(batch) {
            return Ok(batch.clone());
        }
        let columns = self.schema.iter().enumerate().map(|(index, field)| {
            self.column(batch, index, field).map_err(|mut error| match error.take_record() {
                Some(row) => batch.locate(row as usize, error.in_column(&field.name)),
                None => error.in_column(&field.name),
            })
        });
        batch.with_columns(self.schema.clone(), columns.collect::<Result<_>>()?)
    }

    /// Asking first spares a wide batch the copy of its list of columns.
    pub(crate) fn changes(&self, batch: &Batch) -> bool {
        self.paths.is_some() || batch.columns().iter().any(Column::has_null_items)
    }

    fn column(&self, batch: &Batch, index: usize, field: &Field) -> Result<Column> {
        let column = match &self.paths {
            Some(paths) => paths[index].column(batch)?,
            None => batch.columns()[index].clone(),
        };
        let hint = "leave the column out with `columns=`, or write Parquet or JSON Lines";
        let column = column.cast(field.data_type).map_err(|error| error.with_hint(hint))?;
        column.without_null_items(&|_| {
            self.context.note(format!("column {:?}: nulls inside lists become NaN", field.name));
        })
    }
}

fn push_leaves(path: FieldPath, leaves: &mut Vec<FieldPath>) -> Result<()> {
    if !path.field().data_type.is_nested() {
        leaves.push(path);
        return Ok(());
    }
    (0..path.field().fields.len()).try_for_each(|index| push_leaves(path.child(index)?, leaves))
}

fn stand_in_words(data_type: DataType) -> String {
    match data_type {
        DataType::Timestamp(_, Some(_)) => "ISO 8601 text, in UTC".into(),
        DataType::Date | DataType::Time(_) | DataType::Timestamp(..) => "ISO 8601 text".into(),
        DataType::Duration(_) => "float64 seconds".into(),
        DataType::Decimal(_, scale) if scale != 0 => "the nearest float64".into(),
        other => other.stand_in().to_string(),
    }
}

/// A sink for any columns, in front of one that was made for the [flat schema](Flattening::schema).
pub struct FlatSink {
    flattening: Flattening,
    sink: Box<dyn Sink>,
}

impl FlatSink {
    /// Sends what `flattening` makes to `sink`.
    pub fn new(flattening: Flattening, sink: Box<dyn Sink>) -> Self {
        Self { flattening, sink }
    }
}

impl Sink for FlatSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.sink.write(&self.flattening.apply(batch)?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let flattening = self.flattening.clone();
        let flat = move |batch| {
            if flattening.changes(&batch) { flattening.apply(&batch) } else { Ok(batch) }
        };
        self.sink.write_all(scan.map_batches(flat), context)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}

impl fmt::Debug for FlatSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlatSink").field("flattening", &self.flattening).finish_non_exhaustive()
    }
}
