//! The inputs as one table: its columns, and where they lie in each.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::{Context, Error, ErrorKind, InputSet, Result};

use super::CsvReadOptions;
use super::examine::Examiner;
use super::file::CsvFile;
use super::names::NameIndex;

/// The inputs, and what their starts say.
#[derive(Debug)]
pub(super) struct CsvTable {
    pub(super) inputs: InputSet,
    pub(super) options: CsvReadOptions,
    /// The first input that has columns, and its index. Others are examined as they are reached.
    first: Option<(usize, Arc<CsvFile>)>,
    /// Every column, for its name alone.
    pub(super) columns: Schema,
    /// Empty if there is only one input.
    index: NameIndex,
    /// Whether some inputs that were examined have decimal points, and others decimal commas.
    pub(super) has_mixed_marks: bool,
    has_noted_absence: AtomicBool,
}

/// An input, and where the wanted columns lie in it.
pub(super) struct Part {
    pub(super) file: Arc<CsvFile>,
    /// Those that it has, in the order in which they are wanted.
    pub(super) places: Vec<Place>,
}

/// A field of a source, and its column in an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) field: usize,
    pub(super) column: usize,
}

impl CsvTable {
    pub(super) fn open(
        inputs: InputSet,
        options: &CsvReadOptions,
        context: &Context,
    ) -> Result<Self> {
        options.check()?;
        let mut table = Self {
            has_mixed_marks: false,
            inputs,
            options: options.clone(),
            first: None,
            columns: Schema::default(),
            index: NameIndex::default(),
            has_noted_absence: AtomicBool::new(false),
        };
        let mut fields = Vec::new();
        let (inputs, examines_all) =
            (table.inputs.clone(), options.inference != Inference::Sample && !options.matrix);
        let mut ahead = examines_all.then(|| inputs.heads_ahead(context));
        for index in 0..inputs.len() {
            if ahead.as_mut().and_then(Iterator::next).is_none() && table.first.is_some() {
                break;
            }
            let file = table.file(index, context)?;
            let known = table.index.columns_of(&file.names);
            if known.iter().all(Option::is_none) && (table.first.is_some() || known.is_empty()) {
                continue; // Empty, or another table altogether, which reading will say.
            }
            for (name, _) in file.names.iter().zip(known).filter(|(_, known)| known.is_none()) {
                fields.push(Field::new(name, DataType::Text, Layout::SCALAR));
                if table.inputs.len() > 1 {
                    table.index.push(name);
                }
            }
            let (_, first) = table.first.get_or_insert((index, Arc::clone(&file)));
            table.has_mixed_marks |= !first.has_marks_of(&file);
        }
        table.columns = Schema::new(fields)?;
        Ok(table)
    }

    /// The column that a user means by a name.
    pub(super) fn find(&self, name: &str) -> Result<usize> {
        let first = self.inputs.first().map_or("", |input| input.name());
        self.columns.find(name).map_err(|error| error.in_file(first))
    }

    /// The columns of these names, or else all.
    pub(super) fn find_all(&self, names: Option<&[String]>) -> Result<Arc<[usize]>> {
        match names {
            Some(names) => names.iter().map(|name| self.find(name)).collect(),
            None => Ok((0..self.columns.len()).collect()),
        }
    }

    /// Lets go of its own list of columns if `schema` has the same names: a wide table's is large.
    pub(super) fn share_names(&mut self, schema: &Schema) {
        let [own, other] = [&self.columns, schema].map(|all| all.iter().map(|field| &field.name));
        if own.eq(other) {
            self.columns = schema.clone();
        }
    }

    /// The first input that has columns.
    pub(super) fn first_file(&self) -> Option<&CsvFile> {
        self.first.as_ref().map(|(_, file)| &**file)
    }

    pub(super) fn file(&self, index: usize, context: &Context) -> Result<Arc<CsvFile>> {
        let first = match &self.first {
            Some((first, file)) if *first == index => return Ok(Arc::clone(file)),
            first => first.as_ref().map(|(_, file)| &**file),
        };
        let (input, options) = (&self.inputs[index], &self.options);
        Examiner { input, first, options, context }.examine().map(Arc::new)
    }

    /// `fields` has for each column of the table its field, if it is among the `wanted`.
    pub(super) fn part(
        &self,
        index: usize,
        fields: &[Option<usize>],
        wanted: &[usize],
        context: &Context,
    ) -> Result<Part> {
        let (file, name) = (self.file(index, context)?, self.inputs[index].name());
        if self.options.matrix || file.names.is_empty() {
            let (found, width) = (file.names.len(), self.columns.len());
            let message = format!("expected {width} columns as in the first input, found {found}");
            return if found == 0 || found == width {
                Ok(Part { file, places: Vec::new() })
            } else {
                Err(Error::new(ErrorKind::Schema, message).in_file(name))
            };
        }
        let columns = match self.inputs.len() {
            1 => (0..file.names.len()).map(Some).collect(),
            _ => self.index.columns_of(&file.names),
        };
        if columns.iter().all(Option::is_none) {
            let error = Error::new(ErrorKind::Schema, "it shares no column with the first input");
            return Err(error.in_file(name).with_hint("read it by itself, or state `header=`"));
        }
        let mut places = Vec::new();
        for (column, known) in columns.into_iter().enumerate() {
            match known {
                Some(known) => places.extend(fields[known].map(|field| Place { field, column })),
                None if self.options.columns.is_some() => {}
                None => {
                    let error = Error::new(ErrorKind::SchemaChanged, "the first input lacks it");
                    let error = error.in_file(name).in_column(&file.names[column]);
                    return Err(error.with_hint("use `inference=all`, or choose with `columns=`"));
                }
            }
        }
        places.sort_unstable();
        if places.len() < wanted.len() && !self.has_noted_absence.swap(true, Relaxed) {
            let absent = (0..).zip(&places).take_while(|(at, place)| place.field == *at).count();
            let column = &self.columns[wanted[absent]].name;
            context.note(format!(
                "{name}: absent columns, such as {column:?}, are read as missing in any input"
            ));
        }
        Ok(Part { file, places })
    }
}
