//! Record batches to batches of a chosen schema.

use arrow_array::RecordBatch;
use arrow_schema::Schema as ArrowSchema;

use super::layout::{all_null, conform};
use super::place::{Place, places};
use super::spark::SIZES_DIFFER;
use crate::{Batch, Column, Context, Error, ErrorKind, Field, Layout, Result, Schema};

/// Converts record batches of one Arrow schema to batches of one [`Schema`].
///
/// Columns are matched by name, and one that the Arrow schema lacks is null. Values are
/// [cast](Column::cast), and rows that do not fit a layout give [`ErrorKind::SchemaChanged`].
#[derive(Clone, Debug)]
pub struct FromArrow {
    fields: arrow_schema::Fields,
    schema: Schema,
    places: Vec<Option<Place>>,
    context: Context,
}

impl FromArrow {
    /// A converter to `schema`, which usually comes from a [`SchemaFinder`](super::SchemaFinder).
    pub fn new(arrow_schema: &ArrowSchema, schema: &Schema, context: &Context) -> Result<Self> {
        let mut found = vec![None; schema.len()];
        for place in places(arrow_schema) {
            if let Some(index) = schema.index_of(&place.name) {
                place.check()?;
                if found[index].replace(place).is_some() {
                    let error = Error::new(ErrorKind::Schema, "two columns have this name");
                    return Err(error.in_column(&schema[index].name));
                }
            }
        }
        let (fields, schema) = (arrow_schema.fields().clone(), schema.clone());
        Ok(Self { fields, schema, places: found, context: context.clone() })
    }

    /// The Arrow fields without children that are used, numbered depth first as Parquet numbers
    /// its columns, in rising order.
    #[doc(hidden)]
    pub fn leaves(&self) -> Vec<usize> {
        let places = self.places.iter().flatten();
        let mut leaves = Vec::from_iter(places.flat_map(|place| place.leaves.clone()));
        leaves.sort_unstable();
        leaves
    }

    /// Converts a record batch. The record of an error is its row.
    pub fn convert(&self, rows: &RecordBatch) -> Result<Batch> {
        let found = rows.schema_ref().fields();
        let types = |fields: &'_ arrow_schema::Fields| -> Vec<_> {
            fields.iter().map(|field| field.data_type().clone()).collect()
        };
        if *found != self.fields && types(found) != types(&self.fields) {
            let message = format!("expected {:?}, found {:?}", types(&self.fields), types(found));
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let columns = self.schema.iter().zip(&self.places).map(|(field, place)| {
            self.column(field, place.as_ref(), rows).map_err(|error| error.in_column(&field.name))
        });
        Batch::new(self.schema.clone(), columns.collect::<Result<_>>()?, rows.num_rows())
    }

    fn column(&self, field: &Field, place: Option<&Place>, rows: &RecordBatch) -> Result<Column> {
        let Some(place) = place else { return all_null(field, rows.num_rows()) };
        let column = place.read(rows, &self.context)?;
        if matches!(field.layout, Layout::Sparse(_)) && column.layout() != &field.layout {
            let width = super::layout::observe(&column).map(|layout| layout.width());
            if width.is_some_and(|width| width < field.layout.width()) {
                place.note(SIZES_DIFFER, &self.context);
            }
        }
        conform(column, field)
    }
}
