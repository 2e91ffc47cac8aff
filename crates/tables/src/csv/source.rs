//! CSV as a source of batches.

use std::sync::Arc;

use feedline_columns::{Batch, Scan, Schema, Source, Task};
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, InputSet, Result, Split};

use super::CsvReadOptions;
use super::decode::Decoder;
use super::options::check_delimiter;
use super::plan::Plan;
use super::rows::Rows;
use super::table::{Chunks, Part, Table};

/// One or more CSV files as a table of `int64`, `float64` and text columns, parsed in parallel.
///
/// Columns of several files are matched by name. What is guessed or skipped goes to
/// [`Context::note`].
#[derive(Clone, Debug)]
pub struct CsvSource {
    table: Arc<Table>,
    plan: Arc<Plan>,
}

impl CsvSource {
    /// Finds the dialect, the columns and their types.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &CsvReadOptions,
        context: &Context,
    ) -> Result<Self> {
        options.delimiter.map_or(Ok(()), check_delimiter)?;
        let mut table = Arc::new(Table::open(inputs.into(), options, context)?);
        let plan = Arc::new(Plan::new(&table, context)?);
        if let Some(table) = Arc::get_mut(&mut table) {
            table.share_names(&plan.schema);
        }
        Ok(Self { table, plan })
    }

    fn decode(&self, part: &Part, chunk: &TextChunk, context: &Context) -> Result<Batch> {
        let misfit = |error: Error| match self.table.options.salvage
            && error.kind() == ErrorKind::Malformed
        {
            true => {
                context.note(format!("dropped a row: {error}"));
                Ok(())
            }
            false => Err(error
                .with_hint("check --delimiter and --skip-lines, or drop such rows with --salvage")),
        };
        let rows = Rows::new(chunk, &part.file, misfit)?;
        rows.report(context);
        let decoder = Decoder::new(&self.plan, &rows, context);
        if part.file.is_matrix { decoder.matrix() } else { decoder.table(&part.places) }
    }
}

impl Source for CsvSource {
    fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let spans = split.spans(self.table.inputs.len())?;
        let chunks = Chunks::new(&self.table, &self.plan.wanted, spans, context);
        let shared = Arc::new((self.clone(), context.clone()));
        Ok(Scan::new(chunks.map(move |next| {
            let ((part, chunk), shared) = (next?, Arc::clone(&shared));
            let size = part.file.weight(chunk.size());
            Ok(Task::new(size, move || shared.0.decode(&part, &chunk, &shared.1)))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.table.inputs)
    }

    /// A line feed may be quoted, so this reads each file up to its last cut, though it decodes
    /// nothing. A compressed file, or one that is not in UTF-8, stays whole.
    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        let inputs = &self.table.inputs;
        let mut index = 0;
        Split::plan(inputs, count, |input, cuts| {
            index +=
                inputs[index..].iter().take_while(|other| !std::ptr::eq(*other, input)).count();
            let file = self.table.file(index, context)?;
            let mut reader = TextReader::new(input.preview()?, input.name(), context)?;
            file.skip_to_data(&mut reader)?;
            reader.find_borders(cuts, |text| file.last_row_end(text))
        })
    }
}
