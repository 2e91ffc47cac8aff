//! The inputs as one table: its columns, and its chunks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::text::TextReader;
use feedline_io::{Context, Error, ErrorKind, Input, InputSet, Result, Span};

use super::CsvReadOptions;
use super::examine::Examiner;
use super::file::{CsvChunk, CsvFile};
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
        let mut table = Self {
            inputs,
            options: options.clone(),
            first: None,
            columns: Schema::default(),
            index: NameIndex::default(),
            has_noted_absence: AtomicBool::new(false),
        };
        let mut fields = Vec::new();
        for index in 0..table.inputs.len() {
            if table.first.is_some() && (options.inference == Inference::Sample || options.matrix) {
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
            table.first.get_or_insert((index, file));
        }
        table.columns = Schema::new(fields)?;
        Ok(table)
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
    fn part(&self, index: usize, fields: &[Option<usize>], wanted: &[usize], context: &Context) -> Result<Part> {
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
            context.note(format!("{name}: absent columns, such as {column:?}, are read as missing in any input"));
        }
        Ok(Part { file, places })
    }
}

/// The chunks of some spans, each with its part. Not to be asked again after an error.
pub(super) struct Chunks {
    table: Arc<CsvTable>,
    wanted: Arc<[usize]>,
    fields: Vec<Option<usize>>,
    spans: std::vec::IntoIter<Span>,
    open: fn(&Input, Span, &Context) -> Result<TextReader>,
    /// With whether the span reaches the end of its input.
    current: Option<(Arc<Part>, TextReader, bool)>,
    context: Context,
}

impl Chunks {
    pub(super) fn new(
        table: &Arc<CsvTable>,
        wanted: &Arc<[usize]>,
        spans: Vec<Span>,
        context: &Context,
    ) -> Self {
        let mut fields = vec![None; table.columns.len()];
        wanted.iter().enumerate().for_each(|(field, &column)| fields[column] = Some(field));
        Self {
            fields,
            table: Arc::clone(table),
            wanted: Arc::clone(wanted),
            spans: spans.into_iter(),
            open: TextReader::open_span,
            current: None,
            context: context.clone(),
        }
    }

    /// Reads whole inputs without using up a pipe.
    pub(super) fn previewed(self) -> Self {
        Self {
            open: |input, _, context| TextReader::new(input.preview()?, input.name(), context),
            ..self
        }
    }

    fn read(&mut self) -> Result<Option<(Arc<Part>, CsvChunk)>> {
        loop {
            if let Some((part, reader, reads_to_end)) = &mut self.current
                && let Some(chunk) = part.file.read_chunk(reader, *reads_to_end, &self.context)?
            {
                return Ok(Some((Arc::clone(part), chunk)));
            }
            let Some(span) = self.spans.next() else { return Ok(None) };
            let part = self.table.part(span.input, &self.fields, &self.wanted, &self.context)?;
            let mut reader = (self.open)(&self.table.inputs[span.input], span, &self.context)?;
            part.file.skip_to_data(&mut reader)?;
            self.current = Some((Arc::new(part), reader, span.end.is_none()));
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<(Arc<Part>, CsvChunk)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
