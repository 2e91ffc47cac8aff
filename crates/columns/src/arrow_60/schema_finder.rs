//! Choosing one schema for Arrow data.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType as ArrowType, FieldRef, Schema as ArrowSchema};
use feedline_io::Limit;

use super::layout::{observe, widen};
use super::place::{Form, Place, places};
use super::{FromArrow, LEAVE_OUT, Origin, Selection, StoredAs, metadata, unsupported};
use crate::schema::Stored;
use crate::{Column, Context, DataType, Error, ErrorKind, Field, Layout, Result, Schema};

/// Finds the [`Schema`] for data of one or more Arrow schemas.
///
/// Add each schema, [`select`](Self::select) if not all columns are wanted, and then add rows: only
/// they tell whether lists have one length and whether vectors are sparse. The result has the
/// columns of all the schemas, in types and layouts that hold all that was seen.
#[derive(Debug)]
pub struct SchemaFinder {
    guesses: Guesses,
    selected: Option<Vec<String>>,
    as_stored: bool,
    context: Context,
}

/// The columns of a table, or the fields of a struct.
#[derive(Clone, Debug, Default)]
struct Guesses {
    in_order: Vec<Guess>,
    by_name: HashMap<String, usize>,
    /// The number of schemas that have the table or the struct.
    schemas: usize,
}

#[derive(Clone, Debug)]
struct Guess {
    name: String,
    data_type: Option<DataType>,
    layout: Option<Layout>,
    children: Guesses,
    /// How deep its lists nest, if a schema leaves their layout open.
    open_depth: Option<usize>,
    /// The number of schemas that have it.
    schemas: usize,
    /// A fault that matters only if the column is wanted.
    conflict: Option<Conflict>,
    /// How it is stored, if that is alike in all schemas.
    stored: Option<(FieldRef, Arc<Origin>, Option<usize>)>,
    form: Form,
    forbids_nulls: bool,
}

#[derive(Clone, Debug)]
enum Conflict {
    Unsupported(ArrowType),
    Mixed(String),
}

impl SchemaFinder {
    /// Nothing seen yet.
    pub fn new(context: &Context) -> Self {
        let (guesses, context) = (Guesses::default(), context.clone());
        Self { guesses, selected: None, as_stored: false, context }
    }

    /// For rows that are only passed on: lists stay lists, and Spark's vectors stay structs.
    #[doc(hidden)]
    #[must_use]
    pub fn keeping_stored_forms(mut self, keeps: bool) -> Self {
        self.as_stored = keeps;
        self
    }

    /// Adds the columns of a schema.
    pub fn add_schema(&mut self, schema: &ArrowSchema) {
        self.add_schema_from(schema, Origin { metadata: schema.metadata().clone(), detail: None });
    }

    /// The same, with more of their origin than the schema says.
    #[doc(hidden)]
    pub fn add_schema_from(&mut self, schema: &ArrowSchema, origin: Origin) {
        let all = places(schema.fields(), !self.as_stored);
        self.guesses.add(&all, None, &Arc::new(origin), self.as_stored);
    }

    /// Makes it an error to read a column, because the inputs disagree on what its values mean.
    #[doc(hidden)]
    pub fn add_conflict(&mut self, name: &str, message: String) {
        if let Some(&index) = self.guesses.by_name.get(name) {
            self.guesses.in_order[index].conflict = Some(Conflict::Mixed(message));
        }
    }

    /// Keeps these columns, in this order. Of a struct whose fields are named, as in `user.id`, it
    /// keeps those fields.
    pub fn select(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let (all, mut selected) = (self.guesses.schema(&|_| true)?, Vec::new());
        let mut paths = Vec::new();
        for name in names {
            let (name, before) = (name.as_ref(), paths.len());
            match all.find_path(name) {
                Ok(path) => paths.push(path),
                // A struct that was flattened before it was stored.
                Err(error) => {
                    let prefix = format!("{name}.");
                    let flat = all.iter().filter(|field| field.name.starts_with(&prefix));
                    paths.extend(flat.filter_map(|field| all.find_path(&field.name).ok()));
                    if paths.len() == before {
                        return Err(error);
                    }
                }
            }
        }
        selected.extend(paths.iter().map(|path| path.field().name.clone()));
        self.guesses.keep(&Vec::from_iter(paths.iter().map(|path| path.indexes())));
        self.selected = Some(selected);
        Ok(())
    }

    /// The columns whose layout depends on their rows. [`add_rows`](Self::add_rows) needs no other.
    #[doc(hidden)]
    pub fn open_columns(&self) -> Result<Schema> {
        self.guesses.schema(&|guess| guess.any(&|guess| guess.open_depth.is_some()))
    }

    /// Whether a row has been seen, or none is needed, for each column.
    #[doc(hidden)]
    pub fn is_settled(&self) -> bool {
        let is_unseen = |guess: &Guess| guess.layout.is_none() && guess.open_depth.is_some();
        !self.guesses.in_order.iter().any(|guess| guess.any(&is_unseen))
    }

    /// Widens the layouts to hold these rows. The record of an error is its row.
    pub fn add_rows(&mut self, rows: &RecordBatch) -> Result<()> {
        let open = self.open_columns()?;
        if !open.is_empty() {
            let columns = FromArrow::new(rows.schema_ref(), &open, &self.context)?.read(rows)?;
            self.add_columns(&open, &columns);
        }
        Ok(())
    }

    /// The same, for what [`FromArrow::read_stored`] gives for some columns of the schema.
    #[doc(hidden)]
    pub fn add_columns(&mut self, schema: &Schema, columns: &[Option<Column>]) {
        for (field, column) in schema.iter().zip(columns) {
            column.iter().for_each(|column| self.guesses.add_column(&field.name, column));
        }
    }

    /// The schema.
    pub fn schema(&self) -> Result<Schema> {
        self.context.check_limit(Limit::Columns, self.guesses.in_order.len() as u64)?;
        self.guesses.check("", &self.context)?;
        self.guesses.schema(&|_| true)
    }

    /// The schema, and the selected columns in it.
    #[doc(hidden)]
    pub fn selection(&self) -> Result<Selection> {
        let stored = self.schema()?;
        let is_other = |names: &&Vec<String>| !names.iter().eq(stored.iter().map(|f| &f.name));
        let Some(names) = self.selected.as_ref().filter(is_other) else {
            return Ok(Selection { paths: None, schema: stored.clone(), stored });
        };
        let paths =
            names.iter().map(|name| stored.find_path(name)).collect::<Result<Arc<[_]>>>()?;
        let schema = Schema::new(paths.iter().map(|path| path.field().clone()))?;
        Ok(Selection { paths: Some(paths), stored, schema })
    }
}

impl Guesses {
    /// If it `keeps_lists`, none of them is taken for dense. Those within other lists never are.
    fn add(
        &mut self,
        all: &[Place],
        parent: Option<&Place>,
        origin: &Arc<Origin>,
        keeps_lists: bool,
    ) {
        self.schemas += 1;
        for place in all {
            let name = parent.map_or(&**place.arrow.name(), |parent| parent.name_of(place));
            let index = self.by_name.get(name).copied().unwrap_or_else(|| {
                let root = parent.is_none().then_some(place.index);
                self.by_name.insert(name.into(), self.in_order.len());
                self.in_order.push(Guess::new(name, place, origin, root));
                self.in_order.len() - 1
            });
            let guess = &mut self.in_order[index];
            guess.add_place(place, keeps_lists);
            if place.is_nested() {
                guess.children.add(
                    &place.children,
                    Some(place),
                    origin,
                    keeps_lists || place.depth > 0,
                );
            }
        }
    }

    fn add_column(&mut self, name: &str, column: &Column) {
        let Some(&index) = self.by_name.get(name) else { return };
        let guess = &mut self.in_order[index];
        if guess.open_depth.is_some() {
            guess.add_layout(observe(column));
        }
        if let (Some(DataType::Timestamp(unit, _)), DataType::Timestamp(found, _)) =
            (&mut guess.data_type, column.data_type())
        {
            *unit = found.max(*unit);
        }
        if let Some(batch) = column.values().as_batch() {
            for (field, child) in batch.schema().iter().zip(batch.columns()) {
                guess.children.add_column(&field.name, child);
            }
        }
    }

    /// Keeps what these paths lead to, in the order in which they first do.
    fn keep(&mut self, paths: &[&[usize]]) {
        let (mut order, mut rests) = (Vec::new(), HashMap::<usize, Vec<&[usize]>>::new());
        for (&first, rest) in paths.iter().filter_map(|path| path.split_first()) {
            order.extend((!rests.contains_key(&first)).then_some(first));
            rests.entry(first).or_default().push(rest);
        }
        let kept = order.into_iter().map(|index| {
            let (mut guess, rests) = (self.in_order[index].clone(), &rests[&index]);
            // Half a map is no map.
            if guess.data_type == Some(DataType::Struct) && rests.iter().all(|r| !r.is_empty()) {
                guess.children.keep(rests);
                guess.stored = None;
            }
            guess
        });
        self.in_order = kept.collect();
        self.by_name = self.in_order.iter().map(|guess| guess.name.clone()).zip(0..).collect();
    }

    fn schema(&self, wants: &dyn Fn(&Guess) -> bool) -> Result<Schema> {
        let wanted = self.in_order.iter().filter(|guess| wants(guess));
        let fields = wanted.map(|guess| guess.field(self.schemas, wants));
        Schema::new(fields.collect::<Result<Vec<_>>>()?)
    }

    fn check(&self, prefix: &str, context: &Context) -> Result<()> {
        for guess in &self.in_order {
            let name = || format!("{prefix}{}", guess.name);
            guess.check(context).map_err(|error| error.in_column(name()))?;
            let note = |note: &str| context.note(format!("column {:?}: {note}", name()));
            if guess.stored.as_ref().is_some_and(|(arrow, ..)| metadata::is_permuted(arrow)) {
                note("the tensor's axes are read in their stored order");
            }
            if guess.schemas < self.schemas {
                note("it is null in the inputs that lack it");
            }
            if !guess.children.in_order.is_empty() {
                guess.children.check(&(name() + "."), context)?;
            }
        }
        Ok(())
    }
}

impl Guess {
    fn new(name: &str, place: &Place, origin: &Arc<Origin>, root: Option<usize>) -> Self {
        Self {
            name: name.into(),
            data_type: None,
            layout: None,
            children: Guesses::default(),
            open_depth: None,
            schemas: 0,
            conflict: None,
            stored: Some((place.arrow.clone(), Arc::clone(origin), root)),
            form: place.form.clone(),
            forbids_nulls: true,
        }
    }

    fn any(&self, holds: &dyn Fn(&Self) -> bool) -> bool {
        holds(self) || self.children.in_order.iter().any(|child| child.any(holds))
    }

    fn add_place(&mut self, place: &Place, keeps_lists: bool) {
        self.schemas += 1;
        self.forbids_nulls &= !place.arrow.is_nullable();
        self.stored.take_if(|(first, ..)| {
            first.data_type() != place.arrow.data_type()
                || first.metadata() != place.arrow.metadata()
        });
        self.data_type = match (self.data_type, place.data_type) {
            (Some(old), Some(new)) => old.common(new).or_else(|| {
                let mixed = format!("some inputs have {old} and others {new}");
                self.conflict = Some(Conflict::Mixed(mixed));
                Some(old)
            }),
            (old, new) => old.or(new),
        };
        if place.is_open() && keeps_lists && place.form == Form::Plain {
            self.add_layout(Some(Layout::Ragged(place.depth)));
        } else {
            self.open_depth = self.open_depth.or(place.is_open().then_some(place.depth));
            self.add_layout(place.layout.clone());
        }
        if let Form::Unsupported(arrow) = &place.form {
            self.conflict = Some(Conflict::Unsupported(arrow.clone()));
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
                let data_type = self.data_type.unwrap_or(DataType::F64);
                let [old, new] =
                    [old, new].map(|of| Field::new("", data_type, of.clone()).describe());
                let mixed = format!("some rows are {old} and others {new}");
                self.conflict = Some(Conflict::Mixed(mixed));
            }
        }
    }

    fn layout(&self) -> Layout {
        self.layout.clone().or(self.open_depth.map(Layout::Ragged)).unwrap_or(Layout::SCALAR)
    }

    fn check(&self, context: &Context) -> Result<()> {
        let mixed =
            |message: &str| Err(Error::new(ErrorKind::Schema, message).with_hint(LEAVE_OUT));
        match (&self.conflict, self.layout()) {
            (Some(Conflict::Unsupported(arrow)), _) => Err(unsupported(arrow)),
            (Some(Conflict::Mixed(message)), _) => mixed(message),
            (_, layout) if self.open_depth.is_some() && layout == Layout::SCALAR => {
                mixed("some inputs have lists and others single values")
            }
            // A null row is filled to this width, with nothing in the input to back it.
            (_, layout @ Layout::Dense(_)) => {
                context.check_limit(Limit::Columns, layout.width().map_or(u64::MAX, |n| n as u64))
            }
            _ => Ok(()),
        }
    }

    fn field(&self, schemas: usize, wants: &dyn Fn(&Self) -> bool) -> Result<Field> {
        let (data_type, layout) = (self.data_type.unwrap_or(DataType::F64), self.layout());
        let fields =
            if data_type.is_nested() { self.children.schema(wants)? } else { Schema::default() };
        // Spark's matrices cannot be made of lists again.
        let can_return = self.form != Form::SparkMatrix || layout.width().is_some();
        let form = self.stored.clone().filter(|_| can_return).map(|(arrow, origin, root)| {
            let was = (data_type, layout.clone(), fields.clone());
            Arc::new(StoredAs { arrow, origin, root, was }) as _
        });
        let stored = Stored { form, forbids_nulls: self.forbids_nulls && self.schemas == schemas };
        Ok(Field { name: self.name.clone(), data_type, layout, fields, stored })
    }
}
