//! Handing the items of Records to the builders of their columns.

use feedline_columns::{Column, Schema};
use feedline_io::{Context, Result, wire};

use super::builder::ColumnBuilder;
use super::infer::{Places, Planned};
use super::names::{Place, PlacePart};
use super::payloads::Decoder;
use super::run::{Run, Visitor};
use super::{RecordReadOptions, schema_changed};
use crate::view::Item;

#[derive(Debug)]
pub(super) struct RecordDecoder {
    schema: Schema,
    columns: Vec<Planned>,
    places: Places,
    /// The chosen columns of each place.
    columns_at: Vec<Vec<usize>>,
    /// Whether nothing may be left out.
    reads_all: bool,
    is_exact: bool,
}

impl RecordDecoder {
    pub(super) fn new(
        all: &[Planned],
        chosen: &[usize],
        options: &RecordReadOptions,
    ) -> Result<Self> {
        let columns: Vec<Planned> = chosen.iter().map(|&index| all[index].clone()).collect();
        let schema = Schema::new(columns.iter().map(|column| column.field.clone()))?;
        let mut places = Places::default();
        let known = all.iter().map(|column| places.add(column.place.clone()) + 1).max();
        let mut columns_at = vec![Vec::new(); known.unwrap_or(0)];
        for (index, column) in columns.iter().enumerate() {
            columns_at[places.add(column.place.clone())].push(index);
        }
        Ok(Self {
            schema,
            columns,
            places,
            columns_at,
            reads_all: options.columns.is_none(),
            is_exact: options.exact,
        })
    }
}

impl Decoder for RecordDecoder {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn columns(&self, run: &Run, context: &Context) -> Result<Vec<Column>> {
        let (rows, size) = (run.rows(), run.size() / self.columns.len().saturating_sub(1).max(1));
        let builder = |column| ColumnBuilder::new(column, self.reads_all, rows, size);
        let (filler, result) = run.visit(self.is_exact, || Filler {
            decoder: self,
            builders: self.columns.iter().map(builder).collect(),
            guess: 0,
        });
        result?;
        filler.builders.into_iter().map(|builder| builder.finish(rows, context)).collect()
    }
}

struct Filler<'a> {
    decoder: &'a RecordDecoder,
    builders: Vec<ColumnBuilder<'a>>,
    guess: usize,
}

impl Visitor for Filler<'_> {
    #[inline]
    fn visit(&mut self, row: usize, item: &Item<'_>) -> Result<()> {
        let Some(place) = self.decoder.places.find(item, self.guess) else {
            return if self.decoder.reads_all { refuse_new_key(item) } else { Ok(()) };
        };
        self.guess = place + 1;
        for &column in &self.decoder.columns_at[place] {
            let pushed = self.builders[column].push(row, &item.value);
            pushed.map_err(|error| error.in_column(&self.decoder.schema[column].name))?;
        }
        Ok(())
    }
}

#[cold]
fn refuse_new_key(item: &Item<'_>) -> Result<()> {
    let place = Place { field: item.field, key: wire::read_str(item.key)?.into() };
    Err(schema_changed("the first records do not have this column")
        .in_column(place.name(PlacePart::Value)))
}
