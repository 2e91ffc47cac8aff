//! Arrow files and streams as a source of batches.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::arrow_60::arrow_array::RecordBatch;
use feedline_columns::arrow_60::{FromArrow, SchemaFinder, Selection};
use feedline_columns::{
    Batch, BatchBuilder, Buffer, Column, Extent, Inference, Scan, Schema, Source, Task,
};
use feedline_io::{
    BufferPool, Context, Error, ErrorKind, Fetch, InputSet, Limit, Pipeline, Result, Split,
    fetch_ahead,
};

use super::ArrowIpcReadOptions;
use super::decode::{Dictionaries, Message, add_dictionary, record_batch};
use super::index::{Block, Index};
use crate::class_names::ClassNames;
use crate::list_lengths::ListLengths;
use crate::row_groups::{RowGroups, seekable};

/// A sample ends sooner once each column has had a row that is not null.
const MOST_SAMPLED_BATCHES: usize = 16;

/// The rows of one or more Arrow files or streams. The offsets of its splits are record batches.
///
/// The schema has the columns of all files, in types that hold the values of each.
#[derive(Clone, Debug)]
pub struct ArrowIpcSource {
    files: Arc<Files>,
    selection: Arc<Selection>,
    fingerprint: Option<u64>,
    /// For rows that are asked for by number.
    context: Context,
}

#[derive(Debug)]
struct Files {
    inputs: InputSet,
    indexes: Vec<Index>,
    groups: RowGroups,
    /// An input, and what so many of its dictionary messages amount to.
    last_dictionaries: Mutex<(usize, usize, Arc<Dictionaries>)>,
    bodies: Arc<BufferPool<u8>>,
}

/// A record batch that is to be read.
struct Stored {
    files: Arc<Files>,
    input: usize,
    index: usize,
    /// Counted from the start of the input.
    rows: Range<u64>,
}

impl ArrowIpcSource {
    /// Reads the header of each message, and some rows if there are lists or vectors whose layout is
    /// not stated. A stream that lacks its end marker is an error.
    ///
    /// A pipe or a compressed file is first copied to a temporary file. A pipe cannot be opened
    /// again after [`ErrorKind::SchemaChanged`], so all its rows are used for inference.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &ArrowIpcReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let inputs = inputs.into();
        let fingerprint = inputs.fingerprint(options);
        let inference = if inputs.size().is_some() { options.inference } else { Inference::All };
        let mut finder = SchemaFinder::new(context).keeping_stored_forms(options.as_stored);
        let (mut all, mut indexes, mut groups) = (Vec::new(), Vec::new(), RowGroups::default());
        let (mut classes, mut lengths) = (ClassNames::default(), ListLengths::default());
        Pipeline::new(inputs.heads_ahead(context).map(Ok), context).run(
            |input| {
                seekable(input, context)
                    .and_then(|input| Ok((Index::read(&input, context)?, input)))
            },
            |((mut index, rows), input)| {
                index.tell_lengths(all.len(), &mut lengths);
                finder.add_schema(&index.schema);
                classes.check(&index.schema, &mut finder);
                all.push(input);
                indexes.push(index);
                groups.0.push(rows);
                Ok(())
            },
        )?;
        let (inputs, last_dictionaries) = (all.into_iter().collect(), Mutex::default());
        let files =
            Arc::new(Files { inputs, indexes, groups, last_dictionaries, bodies: Arc::default() });
        if let Some(columns) = &options.columns {
            finder.select(columns)?;
        }
        let in_first = |error| {
            files.inputs.first().iter().fold(error, |e: Error, first| e.in_file(first.name()))
        };
        finder.schema().map_err(in_first)?;
        let open = finder.open_columns()?;
        let most = if inference == Inference::All { usize::MAX } else { MOST_SAMPLED_BATCHES };
        let stored = if open.is_empty() { Vec::new() } else { files.stored(&Split::ALL)? };
        let add = |stored: &Stored, finder: &mut SchemaFinder| {
            let (rows, _) = stored.read(&*stored.dictionaries(context)?, &open, context)?;
            finder.add_rows(&rows).map_err(|error| stored.locate(error))
        };
        for stored in stored.iter().take(most) {
            add(stored, &mut finder)?;
            if inference != Inference::All && finder.is_settled() {
                break;
            }
        }
        let doubts = lengths.doubts(&finder.open_columns()?);
        for stored in stored.iter().filter(|it| doubts.contains(&(it.input, it.index))) {
            add(stored, &mut finder)?;
        }
        let selection = Arc::new(finder.selection().map_err(in_first)?);
        Ok(Self { files, selection, fingerprint, context: context.clone() })
    }

    fn task(&self, stored: Stored, fetched: Fetch, context: &Context) -> Result<Task> {
        fetched.wait(context)?;
        let (dictionaries, body) = (stored.dictionaries(context)?, &stored.block().body);
        let (size, selection, context) =
            (body.end - body.start, Arc::clone(&self.selection), context.clone());
        Ok(Task::new(size as usize, move || {
            let _fetched = fetched;
            let (rows, body) = stored.read(&dictionaries, selection.stored(), &context)?;
            let converted = FromArrow::new(rows.schema_ref(), selection.stored(), &context)
                .and_then(|converter| {
                    // A column that this input lacks is filled in.
                    let missing = converter.least_values().saturating_mul(rows.num_rows() as u64);
                    context.check_limit(
                        Limit::BlockSize,
                        missing.saturating_sub(rows.get_array_memory_size() as u64 * 8),
                    )?;
                    converter.convert(&rows)
                });
            let batch = converted.map_err(|error| stored.locate(error))?;
            let own = |column: &Column| match column.values().held_by(&body) {
                Some(values) => column.with_values(values),
                None => column.clone(),
            };
            let columns = batch.columns().iter().map(own).collect();
            let batch = batch.with_columns(batch.schema().clone(), columns)?;
            selection
                .apply(batch.with_origin(move |row, error| stored.locate_row(row as u64, error)))
        }))
    }

    fn take(&self, rows: &[u64]) -> Result<Batch> {
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by_key(|&at| rows[at]);
        let (mut rest, mut found, mut first) = (&order[..], BatchBuilder::new(self.schema()), 0);
        for (input, counts) in self.files.groups.0.iter().enumerate() {
            let start = first;
            for (index, &count) in counts.iter().enumerate() {
                let within;
                (within, rest) =
                    rest.split_at(rest.partition_point(|&at| rows[at] < first + count));
                if !within.is_empty() {
                    let (files, own) =
                        (Arc::clone(&self.files), first - start..first - start + count);
                    let task = self.task(
                        Stored { files, input, index, rows: own },
                        Fetch::default(),
                        &self.context,
                    );
                    let within =
                        Vec::from_iter(within.iter().map(|&at| (rows[at] - first) as usize));
                    found.push(&task?.run()?.take(&within))?;
                }
                first += count;
            }
        }
        if let Some(&at) = rest.first() {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("there is no row {} among {first}", rows[at]),
            ));
        }
        let mut places = vec![0; rows.len()];
        order.iter().enumerate().for_each(|(place, &at)| places[at] = place);
        Ok(found.finish()?.take(&places))
    }
}

impl Files {
    fn stored(self: &Arc<Self>, split: &Split) -> Result<Vec<Stored>> {
        let mut all = Vec::new();
        for span in split.spans(self.inputs.len())? {
            let stored =
                |(index, rows)| Stored { files: Arc::clone(self), input: span.input, index, rows };
            all.extend(self.groups.within(span)?.into_iter().map(stored));
        }
        Ok(all)
    }
}

impl Stored {
    fn block(&self) -> &Block {
        &self.files.indexes[self.input].batches[self.index].0
    }

    fn locate_row(&self, row: u64, error: Error) -> Error {
        error.in_file(self.files.inputs[self.input].name()).at_record(self.rows.start + row)
    }

    /// Places an error whose record, if it has one, is a row of the batch.
    fn locate(&self, mut error: Error) -> Error {
        self.locate_row(error.take_record().unwrap_or(0), error)
    }

    /// A stream may replace or extend a dictionary, so its messages are replayed in order.
    fn dictionaries(&self, context: &Context) -> Result<Arc<Dictionaries>> {
        let (input, index) = (&self.files.inputs[self.input], &self.files.indexes[self.input]);
        let wanted = index.batches[self.index].1;
        let mut last = self.files.last_dictionaries.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != self.input || last.1 > wanted {
            *last = (self.input, 0, Arc::default());
        }
        for block in &index.dictionaries[last.1..wanted] {
            let added = add_dictionary(input, index, block, Arc::make_mut(&mut last.2), context);
            added.map_err(|error| self.locate(error.at_offset(block.header.start)))?;
            last.1 += 1;
        }
        Ok(Arc::clone(&last.2))
    }

    /// The fields that `schema` has, and the bytes that they lie in.
    fn read(
        &self,
        dictionaries: &Dictionaries,
        schema: &Schema,
        context: &Context,
    ) -> Result<(RecordBatch, Buffer<u8>)> {
        let (input, index) = (&self.files.inputs[self.input], &self.files.indexes[self.input]);
        let fields = index.schema.fields();
        let wanted = Vec::from_iter(
            (0..fields.len()).filter(|&at| schema.index_of(fields[at].name()).is_some()),
        );
        let rows =
            Message::read(input, self.block(), &self.files.bodies, context).and_then(|stored| {
                Ok((record_batch(&stored, index, (dictionaries, &wanted), context)?, stored.body))
            });
        rows.map_err(|error| self.locate(error.at_offset(self.block().header.start)))
    }
}

impl Source for ArrowIpcSource {
    fn schema(&self) -> &Schema {
        self.selection.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let message = |stored: &Stored| {
            let (input, Block { header, body }) =
                (&stored.files.inputs[stored.input], stored.block());
            vec![(input.clone(), header.start..body.end)]
        };
        let fetched = fetch_ahead(self.files.stored(split)?, message, context);
        let (source, context) = (self.clone(), context.clone());
        Ok(Scan::new(fetched.map(move |(stored, fetched)| source.task(stored, fetched, &context))))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.files.inputs)
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        self.files.groups.splits(count)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let extents = self.files.indexes.iter().enumerate().flat_map(|(input, index)| {
            let batches = self.files.groups.spans(input).zip(&index.batches);
            batches.map(|((span, rows), (Block { body, .. }, _))| {
                Extent::new(span, body.end - body.start, Some(rows))
            })
        });
        Ok(extents.collect())
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.files.groups.rows())
    }

    /// Each record batch that holds one of the rows is read whole.
    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        Some(self.take(rows))
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }
}
