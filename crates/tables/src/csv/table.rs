//! The inputs as one table: its columns, and its chunks.

use std::collections::HashMap;
use std::sync::Arc;

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, Input, InputSet, Result, Span};

use super::CsvReadOptions;
use super::examine::Examiner;
use super::file::CsvFile;

/// The inputs, and what their starts say.
#[derive(Debug)]
pub(super) struct CsvTable {
    pub(super) inputs: InputSet,
    pub(super) options: CsvReadOptions,
    /// The first input that has columns, and its index. Others are examined as they are reached.
    first: Option<(usize, Arc<CsvFile>)>,
    /// Every column, for its name alone.
    pub(super) columns: Schema,
}

/// An input, and where the wanted columns lie in it.
pub(super) struct Part {
    pub(super) file: Arc<CsvFile>,
    pub(super) places: Vec<Option<usize>>,
}

impl CsvTable {
    pub(super) fn open(
        inputs: InputSet,
        options: &CsvReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let mut table =
            Self { inputs, options: options.clone(), first: None, columns: Schema::default() };
        for index in 0..table.inputs.len() {
            if table.first.is_some() && (options.inference == Inference::Sample || options.matrix) {
                break;
            }
            let file = table.file(index, context)?;
            let known = table.indexes_of(&file.names);
            let new = file.names.iter().zip(&known).filter(|(_, known)| known.is_none());
            if known.iter().all(Option::is_none) && table.first.is_some() {
                continue; // Another table altogether, which reading will say.
            }
            if known.contains(&None) {
                let new = new.map(|(name, _)| Field::new(name, DataType::Text, Layout::SCALAR));
                table.columns = Schema::new(table.columns.iter().cloned().chain(new))?;
                table.first.get_or_insert((index, file));
            }
        }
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

    /// The table's column for each of an input's names, in any letter case if not in its own.
    fn indexes_of(&self, names: &[String]) -> Vec<Option<usize>> {
        let mut indexes: Vec<_> = names.iter().map(|name| self.columns.index_of(name)).collect();
        if indexes.contains(&None) && !self.columns.is_empty() {
            let mut is_taken = vec![false; self.columns.len()];
            indexes.iter().flatten().for_each(|&index| is_taken[index] = true);
            let free = self.columns.iter().enumerate().filter(|(index, _)| !is_taken[*index]);
            let mut free: HashMap<_, _> =
                free.map(|(at, field)| (field.name.to_lowercase(), at)).collect();
            for (index, name) in indexes.iter_mut().zip(names) {
                *index = index.or_else(|| free.remove(&name.to_lowercase()));
            }
        }
        indexes
    }

    fn part(&self, index: usize, wanted: &[usize], context: &Context) -> Result<Part> {
        let (file, name) = (self.file(index, context)?, self.inputs[index].name());
        if self.options.matrix || file.names.is_empty() {
            let (found, width) = (file.names.len(), self.columns.len());
            let message = format!("expected {width} columns as in the first input, found {found}");
            return if found == 0 || found == width {
                Ok(Part { file, places: vec![None; wanted.len()] })
            } else {
                Err(Error::new(ErrorKind::Schema, message).in_file(name))
            };
        }
        let indexes = self.indexes_of(&file.names);
        if indexes.iter().all(Option::is_none) {
            let error = Error::new(ErrorKind::Schema, "it shares no column with the first input");
            return Err(error.in_file(name).with_hint("read it by itself"));
        }
        let mut places = vec![None; self.columns.len()];
        for (place, index) in indexes.into_iter().enumerate() {
            match index {
                Some(index) => places[index] = Some(place),
                None if self.options.columns.is_some() => {}
                None => {
                    let error = Error::new(ErrorKind::SchemaChanged, "the first input lacks it");
                    let error = error.in_file(name).in_column(&file.names[place]);
                    return Err(error.with_hint("use `inference=all`, or choose with `columns=`"));
                }
            }
        }
        if let Some(&absent) = wanted.iter().find(|&&column| places[column].is_none()) {
            let column = &self.columns[absent].name;
            context
                .note(format!("{name}: absent columns, such as {column:?}, are read as missing"));
        }
        Ok(Part { file, places: wanted.iter().map(|&column| places[column]).collect() })
    }
}

/// The chunks of some spans, each with its part. Not to be asked again after an error.
pub(super) struct Chunks {
    table: Arc<CsvTable>,
    wanted: Arc<[usize]>,
    spans: std::vec::IntoIter<Span>,
    open: fn(&Input, Span, &Context) -> Result<TextReader>,
    current: Option<(Arc<Part>, TextReader)>,
    context: Context,
}

impl Chunks {
    pub(super) fn new(
        table: &Arc<CsvTable>,
        wanted: &Arc<[usize]>,
        spans: Vec<Span>,
        context: &Context,
    ) -> Self {
        Self {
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

    fn read(&mut self) -> Result<Option<(Arc<Part>, TextChunk)>> {
        loop {
            if let Some((part, reader)) = &mut self.current
                && let Some(chunk) = part.file.read_chunk(reader, &self.context)?
            {
                return Ok(Some((Arc::clone(part), chunk)));
            }
            let Some(span) = self.spans.next() else { return Ok(None) };
            let part = self.table.part(span.input, &self.wanted, &self.context)?;
            let mut reader = (self.open)(&self.table.inputs[span.input], span, &self.context)?;
            part.file.skip_to_data(&mut reader)?;
            self.current = Some((Arc::new(part), reader));
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<(Arc<Part>, TextChunk)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
