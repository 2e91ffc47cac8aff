//! Record batches to batches of a chosen schema.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema as ArrowSchema;

use super::items::Items;
use super::layout::{all_null, conform, least_values, observe};
use super::place::{Place, places};
use super::spark::SIZES_DIFFER;
use crate::{
    Batch, Column, Context, DataType, Error, ErrorKind, Field, FieldPath, Layout, Result, Schema,
};

/// Converts record batches of one Arrow schema to batches of one [`Schema`].
///
/// Columns and the fields of structs are matched by name, and one that the Arrow schema lacks is
/// null. Values are [cast](Column::cast), and rows that do not fit a layout give
/// [`ErrorKind::SchemaChanged`].
#[derive(Clone, Debug)]
pub struct FromArrow {
    fields: arrow_schema::Fields,
    schema: Schema,
    places: Vec<Option<Place>>,
    context: Context,
}

/// Whether a vector in Spark's struct has been asked for as that struct.
fn is_struct_anywhere(place: &Place, field: &Field) -> bool {
    let child_is = |child: &Place| {
        let index = field.fields.index_of(place.name_of(child));
        index.is_some_and(|index| is_struct_anywhere(child, &field.fields[index]))
    };
    field.data_type == DataType::Struct && !place.is_nested() && !place.children.is_empty()
        || place.children.iter().any(child_is)
}

impl FromArrow {
    /// A converter to `schema`, which usually comes from a [`SchemaFinder`](super::SchemaFinder).
    pub fn new(arrow_schema: &ArrowSchema, schema: &Schema, context: &Context) -> Result<Self> {
        let (fields, mut found) = (arrow_schema.fields().clone(), vec![None; schema.len()]);
        let index_of = |place: &Place| schema.index_of(place.arrow.name());
        let mut all = places(&fields, true);
        if all
            .iter()
            .any(|one| index_of(one).is_some_and(|at| is_struct_anywhere(one, &schema[at])))
        {
            all = places(&fields, false);
        }
        for mut place in all {
            let Some(index) = index_of(&place) else { continue };
            place.keep_for(&schema[index]).map_err(|error| error.in_column(&schema[index].name))?;
            if found[index].replace(place).is_some() {
                let error = Error::new(ErrorKind::Schema, "two columns have this name");
                return Err(error.in_column(&schema[index].name));
            }
        }
        Ok(Self { fields, schema: schema.clone(), places: found, context: context.clone() })
    }

    /// The Arrow fields without children that are used, numbered depth first as Parquet numbers
    /// its columns, in rising order.
    #[doc(hidden)]
    pub fn leaves(&self) -> Vec<usize> {
        let mut leaves = Vec::new();
        self.places.iter().flatten().for_each(|place| place.push_leaves(&mut leaves));
        leaves.sort_unstable();
        leaves
    }

    /// The values that each row takes, even if it is null.
    #[doc(hidden)]
    pub fn least_values(&self) -> u64 {
        self.schema.iter().map(least_values).fold(0, u64::saturating_add)
    }

    /// Converts a record batch. The record of an error is its row.
    pub fn convert(&self, rows: &RecordBatch) -> Result<Batch> {
        self.conform(self.read(rows)?, rows.num_rows())
    }

    /// The first half of a conversion: each column that the input has, in the layout of its rows.
    pub(super) fn read(&self, rows: &RecordBatch) -> Result<Vec<Option<Column>>> {
        let found = rows.schema_ref().fields();
        let types = |fields: &'_ arrow_schema::Fields| -> Vec<_> {
            fields.iter().map(|field| field.data_type().clone()).collect()
        };
        if *found != self.fields && types(found) != types(&self.fields) {
            let message = format!("expected {:?}, found {:?}", types(&self.fields), types(found));
            return Err(Error::new(ErrorKind::Schema, message));
        }
        self.read_with(|place| Items::new(rows.column(place.index)).column(Some(place)).map(Some))
    }

    /// The same for a reader that decodes lists and structs itself. `stored` has a place for each
    /// Arrow field, and a column of those that hold the [`leaves`](Self::leaves).
    #[doc(hidden)]
    pub fn read_stored(&self, mut stored: Vec<Option<Column>>) -> Result<Vec<Option<Column>>> {
        self.read_with(|place| Ok(stored.get_mut(place.index).and_then(Option::take)))
    }

    fn read_with(
        &self,
        mut stored: impl FnMut(&Place) -> Result<Option<Column>>,
    ) -> Result<Vec<Option<Column>>> {
        let mut read = |place: &Place| {
            let column = stored(place)?.map(|stored| place.read(stored, &self.context));
            column.transpose()
        };
        let mut named = |place: &Place| read(place).map_err(|e| e.in_column(place.arrow.name()));
        self.places.iter().map(|place| place.as_ref().map_or(Ok(None), &mut named)).collect()
    }

    /// The second half: those columns in the schema.
    #[doc(hidden)]
    pub fn conform(&self, columns: Vec<Option<Column>>, rows: usize) -> Result<Batch> {
        let columns = self.schema.iter().zip(columns).map(|(field, column)| {
            self.column(field, column, rows).map_err(|error| error.in_column(&field.name))
        });
        Batch::new(self.schema.clone(), columns.collect::<Result<_>>()?, rows)
    }

    fn column(&self, field: &Field, column: Option<Column>, rows: usize) -> Result<Column> {
        let Some(column) = column else { return all_null(field, rows, &self.context) };
        if matches!(field.layout, Layout::Sparse(_)) && column.layout() != &field.layout {
            let width = observe(&column).map(|layout| layout.width());
            if width.is_some_and(|width| width < field.layout.width()) {
                self.context.note(format!("column {:?}: {SIZES_DIFFER}", field.name));
            }
        }
        conform(column, field, &self.context)
    }
}

/// The columns that were [selected](super::SchemaFinder::select), out of those that hold them.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Selection {
    /// None if they are the same.
    pub(super) paths: Option<Arc<[FieldPath]>>,
    pub(super) stored: Schema,
    pub(super) schema: Schema,
}

impl Selection {
    /// The columns to convert to.
    pub fn stored(&self) -> &Schema {
        &self.stored
    }

    /// The columns that were asked for.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Those of a converted batch.
    pub fn apply(&self, batch: Batch) -> Result<Batch> {
        let Some(paths) = &self.paths else { return Ok(batch) };
        let columns = paths.iter().map(|path| path.column(&batch)).collect::<Result<_>>()?;
        batch.with_columns(self.schema.clone(), columns)
    }
}
