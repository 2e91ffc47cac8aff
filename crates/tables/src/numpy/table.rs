//! What both sources do alike: one schema for all inputs, and batches of it.

use std::collections::HashMap;

use feedline_columns::{Batch, Column, Field, Schema};
use feedline_io::{Context, Error, ErrorKind, Result};

use super::item::Item;

/// Joins the schemas of the inputs. Their columns may differ in order and in the type of number.
#[derive(Default)]
pub(super) struct CommonSchema {
    first: Option<(String, Schema)>,
    fields: Vec<Field>,
    /// Of the first input's columns, by name.
    is_complex: HashMap<String, bool>,
}

impl CommonSchema {
    /// Adds an input's columns, and gives the index among them of each common one.
    pub(super) fn add(&mut self, name: &str, own: Vec<Field>) -> Result<Vec<usize>> {
        let own = Schema::new(own)?;
        let (first_name, first) = self.first.get_or_insert_with(|| {
            self.fields = own.to_vec();
            (name.into(), own.clone())
        });
        let differs = |column: &str, wanted: Option<&Field>, found: Option<&Field>| {
            let [wanted, found] = [wanted, found].map(|f| f.map_or("none".into(), Field::describe));
            Error::new(
                ErrorKind::Schema,
                format!("expected {wanted} as in {first_name}, found {found}"),
            )
            .in_column(column)
        };
        if let Some(extra) = own.iter().find(|field| first.index_of(&field.name).is_none()) {
            return Err(
                differs(&extra.name, None, Some(extra)).with_hint("leave it out with `columns=`")
            );
        }
        let places = self.fields.iter_mut().map(|field| {
            let place =
                own.index_of(&field.name).ok_or_else(|| differs(&field.name, Some(field), None))?;
            let common = field.data_type.common(own[place].data_type);
            let common = common.filter(|_| field.layout == own[place].layout);
            field.data_type =
                common.ok_or_else(|| differs(&field.name, Some(field), Some(&own[place])))?;
            Ok(place)
        });
        places.collect()
    }

    /// Notes a column of complex numbers, which must be such in all inputs or in none.
    pub(super) fn remark(&mut self, column: &str, item: &Item, context: &Context) -> Result<()> {
        if *self.is_complex.entry(column.into()).or_insert(item.is_complex()) != item.is_complex() {
            let message = "some inputs have complex numbers, and some pairs of floats";
            return Err(Error::new(ErrorKind::Schema, message).in_column(column));
        }
        if item.is_complex() {
            context.note(format!("column {column:?}: complex numbers are read as pairs of floats"));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Schema> {
        Schema::new(self.fields)
    }
}

/// The indexes of the wanted ones among `fields`, or of all.
pub(super) fn select(fields: &[Field], wanted: Option<&[String]>) -> Result<Vec<usize>> {
    let Some(wanted) = wanted else { return Ok((0..fields.len()).collect()) };
    let schema = Schema::new(fields.iter().cloned())?;
    wanted.iter().map(|name| schema.find(name)).collect()
}

/// A batch of `columns`, whose errors have rows for records. `origin` places a row in its input.
pub(super) fn batch(
    schema: &Schema,
    columns: impl Iterator<Item = Result<Column>>,
    rows: usize,
    origin: impl Fn(usize, Error) -> Error + Send + Sync + 'static,
) -> Result<Batch> {
    let columns = columns.zip(schema.iter()).map(|(column, field)| {
        column.and_then(|column| column.cast(field.data_type)).map_err(|mut error| {
            let row = error.take_record().unwrap_or(0);
            origin(row as usize, error.in_column(&field.name))
        })
    });
    let columns = columns.collect::<Result<_>>()?;
    Ok(Batch::new(schema.clone(), columns, rows)?.with_origin(origin))
}

/// The tasks that `tasks_of` makes of each span in turn, so that one input is open at a time.
pub(super) fn one_after_another<S, T, I: Iterator<Item = Result<T>>>(
    spans: Vec<S>,
    mut tasks_of: impl FnMut(S) -> Result<I>,
) -> impl Iterator<Item = Result<T>> {
    spans.into_iter().flat_map(move |span| {
        let (tasks, error) = match tasks_of(span) {
            Ok(tasks) => (Some(tasks), None),
            Err(error) => (None, Some(Err(error))),
        };
        tasks.into_iter().flatten().chain(error)
    })
}
