//! Reading a table's inputs in runs of whole rows.

use std::sync::Arc;

use feedline_columns::{Batch, Scan, Task};
use feedline_io::text::TextReader;
use feedline_io::{Context, Error, ErrorKind, Input, Result, Span, Split};

use super::file::{CsvChunk, CsvFile};
use super::grid::Grid;
use super::rows::CsvRows;
use super::table::{CsvTable, Part, Place};

/// So much text after a line feed must show that it ends a row, for a scan to start there.
const REACH: usize = 16 << 10;

impl CsvTable {
    /// The batches that `decode` makes of the rows of a split, and of where the `wanted` columns
    /// lie in them.
    pub(super) fn scan(
        self: &Arc<Self>,
        wanted: &Arc<[usize]>,
        split: &Split,
        context: &Context,
        decode: impl Fn(&CsvRows<'_>, &[Place], &Context) -> Result<Batch> + Send + Sync + 'static,
    ) -> Result<Scan> {
        let chunks = Chunks::new(self, wanted, split, context)?;
        let shared = Arc::new((Arc::clone(self), decode, context.clone()));
        Ok(Scan::new(chunks.map(move |next| {
            let ((part, chunk), shared) = (next?, Arc::clone(&shared));
            let weight = part.file.weight(chunk.text.size());
            let task = Task::new(chunk.text.size(), move || {
                let (table, decode, context) = &*shared;
                decode(&table.rows(&part.file, &chunk, context)?, &part.places, context)
            });
            Ok(task.making(weight))
        })))
    }

    /// The rows of a chunk, with a note for what is left out.
    pub(super) fn rows<'a>(
        &self,
        file: &'a CsvFile,
        chunk: &'a CsvChunk,
        context: &Context,
    ) -> Result<CsvRows<'a>> {
        let misfit = |error: Error| {
            if !self.options.salvage || error.kind() == ErrorKind::SchemaChanged {
                return Err(error);
            }
            let (name, line) = (chunk.text.name(), error.position().line.unwrap_or(0));
            context.note(format!("dropped a row: {name}: line {line}: {}", error.message()));
            Ok(())
        };
        CsvRows::new(chunk, file, misfit).inspect(|rows| rows.report(context))
    }
}

/// The chunks of a split, each with its part. Not to be asked again after an error.
pub(super) struct Chunks {
    table: Arc<CsvTable>,
    wanted: Arc<[usize]>,
    /// For each column of the table its place in `wanted`.
    fields: Vec<Option<usize>>,
    spans: Box<dyn Iterator<Item = Span> + Send>,
    open: fn(&Input, Span, &Context) -> Result<TextReader>,
    /// With whether the span reaches the end of its input.
    current: Option<(Arc<Part>, TextReader, bool)>,
    context: Context,
}

impl Chunks {
    pub(super) fn new(
        table: &Arc<CsvTable>,
        wanted: &Arc<[usize]>,
        split: &Split,
        context: &Context,
    ) -> Result<Self> {
        let mut fields = vec![None; table.columns.len()];
        wanted.iter().enumerate().for_each(|(field, &column)| fields[column] = Some(field));
        Ok(Self {
            table: Arc::clone(table),
            wanted: Arc::clone(wanted),
            fields,
            spans: Box::new(table.inputs.spans_ahead(split.spans(table.inputs.len())?, context)),
            open: TextReader::open_span,
            current: None,
            context: context.clone(),
        })
    }

    /// Reads whole inputs without using up a pipe, and fetches none before it is needed.
    pub(super) fn previewed(self) -> Self {
        Self {
            spans: Box::new((0..self.table.inputs.len()).map(Span::whole)),
            open: |input, _, context| TextReader::new(input.preview()?, input.name(), context),
            ..self
        }
    }

    fn read(&mut self) -> Result<Option<(Arc<Part>, CsvChunk)>> {
        let context = &self.context;
        loop {
            if let Some((part, reader, reads_to_end)) = &mut self.current
                && let Some(chunk) = part.file.read_chunk(reader, *reads_to_end, context)?
            {
                return Ok(Some((Arc::clone(part), chunk)));
            }
            let Some(span) = self.spans.next() else { return Ok(None) };
            let input = &self.table.inputs[span.input];
            let part = self.table.part(span.input, &self.fields, &self.wanted, context)?;
            let span = span.exact(input, REACH, |offset, before, after| {
                before == b'\n' && offset >= part.file.head_bytes && starts_row(after, &part.file)
            })?;
            let mut reader = (self.open)(input, span, context)?;
            part.file.skip_to_data(&mut reader)?;
            let reads_to_end = span.end.is_none_or(|end| Some(end) == input.size());
            self.current = Some((Arc::new(part), reader, reads_to_end));
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<(Arc<Part>, CsvChunk)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Whether text that starts at a line reads as rows, so that the line is not within a quoted cell.
/// The end of an input is not cut, since a footer is told by the rows above it.
fn starts_row(text: &[u8], file: &CsvFile) -> bool {
    let syntax = file.syntax;
    let first_quote = syntax.quote.and_then(|quote| memchr::memchr(quote, text));
    if text.len() < REACH || first_quote.is_some_and(|at| !syntax.starts_cell(&text[..at])) {
        return false;
    }
    let Some(end) = syntax.last_row_end(text) else {
        return first_quote.is_some() || !text.contains(&b'\n') && file.row_bytes > REACH / 2;
    };
    let grid = Grid::new(&text[..end], syntax);
    let fitting = grid.rows.iter().filter(|&&row| file.fits(&grid, row)).count();
    let filled = grid.rows.iter().filter(|&&row| grid.extent(row) > 0).count();
    // A few rows may be comments, or damaged.
    grid.bad_quotes.is_empty() && file.fits(&grid, grid.rows[0]) && fitting * 10 >= filled * 9
}
