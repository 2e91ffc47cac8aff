//! Parquet files as a source of batches.

use std::io;
use std::sync::Arc;

use feedline_columns::arrow_60::SchemaFinder;
use feedline_columns::{BatchBuilder, Inference, Scan, Schema, Source, Task};
use feedline_io::{
    Border, Compression, Context, Decompressor, Error, ErrorKind, Input, InputSet, Pipeline,
    Result, Span, Split,
};
use parquet::basic::Type;

use super::ParquetReadOptions;
use super::fault::is_damage;
use super::file::OpenFile;
use super::footer::Footer;
use super::row_group::{RowGroup, Slice};

/// A sample ends sooner once each column has had a row that is not null.
const MOST_SAMPLED_SLICES: usize = 16;

/// The rows of one or more Parquet files. The offsets of its splits are row groups.
///
/// The schema has the columns of all files, in types that hold the values of each.
#[derive(Debug)]
pub struct ParquetSource {
    files: Arc<Files>,
    schema: Schema,
    fingerprint: Option<u64>,
}

/// Footers are read again when their turn comes, so that memory does not grow with the files.
#[derive(Debug)]
struct Files {
    inputs: InputSet,
    /// The rows in each row group of each input.
    group_rows: Vec<Vec<u64>>,
    salvage: bool,
}

impl ParquetSource {
    /// Reads each footer, and some rows if there are lists or vectors whose layout is not stated.
    ///
    /// A pipe or a compressed file is first copied to a temporary file. A pipe cannot be opened
    /// again after [`ErrorKind::SchemaChanged`], so all its rows are used for inference.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &ParquetReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let inputs = inputs.into();
        let fingerprint = inputs.fingerprint(options);
        let inference = if inputs.size().is_some() { options.inference } else { Inference::All };
        let inputs = inputs.iter().map(|input| seekable(input, context)).collect::<Result<_>>()?;
        let mut finder = SchemaFinder::new(context);
        let files = Arc::new(Files::survey(inputs, options.salvage, &mut finder, context)?);
        if let Some(columns) = &options.columns {
            finder.select(columns)?;
        }
        let in_first = |error: Error| match files.inputs.first() {
            Some(input) => error.in_file(input.name()),
            None => error,
        };
        finder.schema().map_err(in_first)?;
        infer(&files, inference, &mut finder, context)?;
        let schema = finder.schema().map_err(in_first)?;
        if options.columns.is_none() && schema.index_of("__index_level_0__").is_some() {
            context.note("column \"__index_level_0__\" is a pandas index, and so no feature");
        }
        Ok(Self { files, schema, fingerprint })
    }

    /// The number of row groups in all files.
    pub fn row_groups(&self) -> usize {
        self.files.group_rows.iter().map(Vec::len).sum()
    }
}

fn seekable(input: &Input, context: &Context) -> Result<Input> {
    match Compression::detect(&input.head(64)?) {
        Compression::None => input.spooled(context),
        _ => Input::from_reader(input.name(), Decompressor::new(input.open(context)?))
            .spooled(context),
    }
}

/// Shows `finder` the rows of the columns that it cannot tell the layout of.
fn infer(
    files: &Arc<Files>,
    inference: Inference,
    finder: &mut SchemaFinder,
    context: &Context,
) -> Result<()> {
    let open = finder.open_columns()?;
    if open.is_empty() {
        return Ok(());
    }
    let slices = files.slices(Split::ALL.spans(files.inputs.len())?, &open, context);
    let decode = |slice: Slice| Ok((slice.record_batch(), slice));
    let add = |finder: &mut SchemaFinder, (rows, slice): (Result<_>, Slice)| {
        let added = rows.and_then(|rows| finder.add_rows(&rows).map_err(|e| slice.locate(e)));
        // The scan meets the same damage, and reports it after the sound rows.
        added.or_else(|error| if is_damage(&error) { Ok(()) } else { Err(error) })
    };
    if inference == Inference::All {
        let pipeline = Pipeline::new(slices, context).weigh(Slice::size);
        return pipeline.run(decode, |decoded| add(finder, decoded));
    }
    for slice in slices.take(MOST_SAMPLED_SLICES) {
        add(finder, decode(slice?)?)?;
        if finder.is_settled() {
            break;
        }
    }
    Ok(())
}

/// Notes what the rows of a file do not show.
fn remark(input: &Input, footer: &Footer, context: &Context) {
    let columns = footer.metadata.file_metadata().schema_descr().columns();
    for column in columns.iter().filter(|column| column.physical_type() == Type::INT96) {
        let name = column.path().string();
        context.note(format!("column {name:?}: INT96 timestamps are read to the microsecond"));
    }
    let folders = input.location().into_iter().flat_map(|file| file.path().ancestors().skip(1));
    let keys = folders.map_while(|folder| Some(folder.file_name()?.to_str()?.split_once('=')?.0));
    for key in keys {
        context.note(format!("the partition {key:?} is only in folder names, and is not a column"));
    }
}

type Slices = Box<dyn Iterator<Item = Result<Slice>> + Send>;

impl Files {
    fn survey(
        inputs: InputSet,
        salvage: bool,
        finder: &mut SchemaFinder,
        context: &Context,
    ) -> Result<Self> {
        let mut group_rows = Vec::with_capacity(inputs.len());
        Pipeline::new(inputs.iter().map(Ok), context).depth(context.threads()).run(
            |input| {
                let footer = Footer::read(input, context);
                Ok((input, footer))
            },
            |(input, footer)| {
                group_rows.push(match footer {
                    Ok(footer) => {
                        remark(input, &footer, context);
                        finder.add_schema(&footer.schema);
                        footer.group_rows()
                    }
                    Err(error) if salvage && is_damage(&error) => {
                        context.note(format!("dropped a whole file: {error}"));
                        Vec::new()
                    }
                    Err(error) => return Err(error),
                });
                Ok(())
            },
        )?;
        Ok(Self { inputs, group_rows, salvage })
    }

    fn slices(self: &Arc<Self>, spans: Vec<Span>, schema: &Schema, context: &Context) -> Slices {
        let (files, schema, context) = (Arc::clone(self), schema.clone(), context.clone());
        Box::new(spans.into_iter().flat_map(move |span| {
            files.slices_of(span, &schema, &context).unwrap_or_else(only_error)
        }))
    }

    fn slices_of(&self, span: Span, schema: &Schema, context: &Context) -> Result<Slices> {
        let (input, group_rows) = (&self.inputs[span.input], &self.group_rows[span.input]);
        let end = span.end.unwrap_or(group_rows.len() as u64);
        let Some(wanted) = group_rows.get(span.start.offset as usize..end as usize) else {
            return Err(Error::new(ErrorKind::Usage, "the split was made for other inputs"));
        };
        if wanted.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        let file = Arc::new(OpenFile::new(input, schema, context)?);
        if file.footer.group_rows() != *group_rows {
            return Err(Error::from(io::Error::other("the file changed while it was being read"))
                .in_file(input.name()));
        }
        let (salvage, first) = (self.salvage, span.start.offset as usize);
        let mut next_row = group_rows[..first].iter().sum::<u64>();
        let groups = (first..).zip(wanted.to_vec()).filter(|&(_, rows)| rows > 0);
        Ok(Box::new(groups.flat_map(move |(index, count)| -> Slices {
            let rows = next_row..next_row + count;
            next_row = rows.end;
            match RowGroup::slices(&file, index, rows.clone()) {
                Ok(slices) => Box::new(slices.map(Ok)),
                Err(error) if salvage && is_damage(&error) => {
                    note_dropped(rows, &error, &file.context);
                    Box::new(std::iter::empty())
                }
                Err(error) => only_error(error),
            }
        })))
    }

    fn rows(&self) -> u64 {
        self.group_rows.iter().flatten().fold(0, |sum, &rows| sum.saturating_add(rows))
    }
}

fn only_error(error: Error) -> Slices {
    Box::new(std::iter::once(Err(error)))
}

fn note_dropped(rows: std::ops::Range<u64>, error: &Error, context: &Context) {
    context.note(format!("dropped records {} to {}: {error}", rows.start, rows.end - 1));
}

impl Source for ParquetSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let slices =
            self.files.slices(split.spans(self.files.inputs.len())?, &self.schema, context);
        let salvage = self.files.salvage.then(|| (self.schema.clone(), context.clone()));
        Ok(Scan::new(slices.map(move |slice| {
            let (slice, salvage) = (slice?, salvage.clone());
            Ok(Task::new(slice.size(), move || match (slice.batch(), salvage) {
                (Err(error), Some((schema, context))) if is_damage(&error) => {
                    note_dropped(slice.rows(), &error, &context);
                    BatchBuilder::new(&schema).finish()
                }
                (result, _) => result,
            }))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.files.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    /// A row group goes to the split whose share of all rows holds its middle.
    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        if count == 0 {
            return Err(Error::new(ErrorKind::Usage, "the number of splits must be at least 1"));
        }
        let (total, mut before) = (u128::from(self.files.rows().max(1)), 0);
        let mut splits = vec![Vec::<Span>::new(); count];
        for (input, group_rows) in self.files.group_rows.iter().enumerate() {
            let mut record = 0;
            for (offset, &rows) in (0..).zip(group_rows) {
                let owner = (before + u128::from(rows / 2)) * count as u128 / total;
                let (spans, end) = (&mut splits[(owner as usize).min(count - 1)], Some(offset + 1));
                match spans.last_mut() {
                    Some(span) if span.input == input => span.end = end,
                    _ => spans.push(Span::new(input, Border { offset, record }, end)),
                }
                (before, record) = (before + u128::from(rows), record + rows);
            }
        }
        Ok(splits.into_iter().map(Split::from).collect())
    }

    fn known_rows(&self) -> Option<u64> {
        (!self.files.salvage).then(|| self.files.rows())
    }
}
