//! Choosing one schema for Arrow data.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_schema::Schema as ArrowSchema;
use feedline_io::Limit;

use super::LEAVE_OUT;
use super::layout::{observe, widen};
use super::place::{Place, places};
use crate::{Context, DataType, Error, ErrorKind, Field, Layout, Result, Schema};

/// Finds the [`Schema`] for data of one or more Arrow schemas.
///
/// Add each schema, [`select`](Self::select) if not all columns are wanted, and then add rows: only
/// they tell whether lists have one length and whether vectors are sparse. The result has the
/// columns of all the schemas, in types and layouts that hold all that was seen.
#[derive(Debug)]
pub struct SchemaFinder {
    guesses: Vec<Guess>,
    by_name: HashMap<String, usize>,
    schemas: usize,
    context: Context,
}

#[derive(Clone, Debug)]
struct Guess {
    /// The first place with this name, or else one that cannot be read.
    place: Place,
    data_type: Option<DataType>,
    layout: Option<Layout>,
    /// How deep its lists nest, if a schema leaves their layout open.
    open_depth: Option<usize>,
    /// The number of schemas that have it.
    schemas: usize,
    /// A fault that matters only if the column is wanted.
    conflict: Option<String>,
}

impl SchemaFinder {
    /// Nothing seen yet.
    pub fn new(context: &Context) -> Self {
        Self { guesses: Vec::new(), by_name: HashMap::new(), schemas: 0, context: context.clone() }
    }

    /// Adds the columns of a schema.
    pub fn add_schema(&mut self, schema: &ArrowSchema) {
        self.schemas += 1;
        for place in places(schema) {
            let index = *self.by_name.entry(place.name.clone()).or_insert(self.guesses.len());
            if index == self.guesses.len() {
                self.guesses.push(Guess::new(place.clone()));
            }
            self.guesses[index].add_place(place);
        }
    }

    /// Keeps these columns, in this order. The name of a struct stands for all its fields.
    pub fn select(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let all = Schema::new(self.guesses.iter().map(Guess::field))?;
        let mut chosen = Vec::new();
        for name in names {
            let (name, before) = (name.as_ref(), chosen.len());
            match all.find(name) {
                Ok(index) => chosen.push(index),
                Err(error) => {
                    let prefix = format!("{name}.");
                    chosen.extend((0..all.len()).filter(|&at| all[at].name.starts_with(&prefix)));
                    if chosen.len() == before {
                        return Err(error);
                    }
                }
            }
        }
        let names = all.select(&chosen)?;
        self.by_name = names.iter().map(|field| field.name.clone()).zip(0..).collect();
        self.guesses = chosen.iter().map(|&index| self.guesses[index].clone()).collect();
        Ok(())
    }

    /// The columns whose layout depends on their rows. [`add_rows`](Self::add_rows) needs no other.
    #[doc(hidden)]
    pub fn open_columns(&self) -> Result<Schema> {
        Schema::new(
            self.guesses.iter().filter(|guess| guess.open_depth.is_some()).map(Guess::field),
        )
    }

    /// Whether a row has been seen, or none is needed, for each column.
    #[doc(hidden)]
    pub fn is_settled(&self) -> bool {
        self.guesses.iter().all(|guess| guess.layout.is_some() || guess.open_depth.is_none())
    }

    /// Widens the layouts to hold these rows. The record of an error is its row.
    pub fn add_rows(&mut self, rows: &RecordBatch) -> Result<()> {
        for place in places(rows.schema_ref()).into_iter().filter(Place::is_open) {
            let Some(&index) = self.by_name.get(&place.name) else { continue };
            let column = place.read(rows, &self.context).map_err(|e| e.in_column(&place.name))?;
            self.guesses[index].add_layout(observe(&column));
        }
        Ok(())
    }

    /// The schema. Types that change on the way are noted.
    pub fn schema(&self) -> Result<Schema> {
        self.context.check_limit(Limit::Columns, self.guesses.len() as u64)?;
        let fields = self
            .guesses
            .iter()
            .map(|guess| self.checked(guess).map_err(|error| error.in_column(&guess.place.name)));
        Schema::new(fields.collect::<Result<Vec<_>>>()?)
    }

    fn checked(&self, guess: &Guess) -> Result<Field> {
        guess.place.check()?;
        let field = guess.field();
        let is_mixed = guess.open_depth.is_some() && field.layout == Layout::SCALAR;
        let mixed = is_mixed.then_some("some inputs have lists and others single values");
        if let Some(conflict) = guess.conflict.as_deref().or(mixed) {
            return Err(Error::new(ErrorKind::Schema, conflict).with_hint(LEAVE_OUT));
        }
        // A null row is filled to this width, with nothing in the input to back it.
        if matches!(field.layout, Layout::Dense(_)) {
            let width = field.layout.width().map_or(u64::MAX, |width| width as u64);
            self.context.check_limit(Limit::Columns, width)?;
        }
        if let Some(remark) = &guess.place.remark {
            guess.place.note(remark, &self.context);
        }
        if guess.schemas < self.schemas {
            guess.place.note("it is null in the inputs that lack it", &self.context);
        }
        Ok(field)
    }
}

impl Guess {
    fn new(place: Place) -> Self {
        Self { place, data_type: None, layout: None, open_depth: None, schemas: 0, conflict: None }
    }

    fn add_place(&mut self, place: Place) {
        self.schemas += 1;
        self.data_type = match (self.data_type, place.data_type) {
            (Some(old), Some(new)) => old.common(new).or_else(|| {
                self.conflict = Some(format!("some inputs have {old} and others {new}"));
                Some(old)
            }),
            (old, new) => old.or(new),
        };
        self.open_depth = self.open_depth.or(place.is_open().then_some(place.depth));
        self.add_layout(place.layout.clone());
        if place.check().is_err() || place.remark.is_some() && self.place.check().is_ok() {
            self.place = place;
        }
    }

    fn add_layout(&mut self, layout: Option<Layout>) {
        let (Some(old), Some(new)) = (&self.layout, &layout) else {
            self.layout = self.layout.take().or(layout);
            return;
        };
        match widen(old, new) {
            Some(wider) => self.layout = Some(wider),
            None => {
                let new = Field { layout: new.clone(), ..self.field() }.describe();
                let old = self.field().describe();
                self.conflict = Some(format!("some rows are {old} and others {new}"));
            }
        }
    }

    fn field(&self) -> Field {
        let layout = self.layout.clone().or(self.open_depth.map(Layout::Ragged));
        let data_type = self.data_type.unwrap_or(DataType::F64);
        Field::new(&self.place.name, data_type, layout.unwrap_or(Layout::SCALAR))
    }
}
