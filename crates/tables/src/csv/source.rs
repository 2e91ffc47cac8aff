//! CSV as a source of batches.

use std::sync::Arc;

use feedline_columns::{Batch, Convention, Scan, Schema, Source, Task};
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, Error, ErrorKind, InputSet, Result, Split};

use super::CsvReadOptions;
use super::cell::Marks;
use super::decode::CsvDecoder;
use super::options::check_delimiter;
use super::plan::CsvColumns;
use super::rows::CsvRows;
use super::table::{Chunks, CsvTable, Part};

/// One or more CSV files as a table of `int64`, `float64` and text columns, parsed in parallel.
///
/// Columns of several files are matched by name. What is guessed or skipped goes to
/// [`Context::note`].
#[derive(Clone, Debug)]
pub struct CsvSource {
    table: Arc<CsvTable>,
    plan: Arc<CsvColumns>,
}

impl CsvSource {
    /// Finds the dialect, the columns and their types.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &CsvReadOptions,
        context: &Context,
    ) -> Result<Self> {
        options.delimiter.map_or(Ok(()), check_delimiter)?;
        let mut table = Arc::new(CsvTable::open(inputs.into(), options, context)?);
        let plan = Arc::new(CsvColumns::new(&table, context)?);
        if let Some(table) = Arc::get_mut(&mut table) {
            table.share_names(&plan.schema);
        }
        Ok(Self { table, plan })
    }

    fn decode(&self, part: &Part, chunk: &TextChunk, context: &Context) -> Result<Batch> {
        let misfit = |error: Error| {
            if self.table.options.salvage && error.kind() == ErrorKind::Malformed {
                context.note(format!("dropped a row: {error}"));
                Ok(())
            } else {
                Err(error.with_hint(
                    "check `delimiter=` and `skip_lines=`, or drop such rows with `salvage=true`",
                ))
            }
        };
        let rows = CsvRows::new(chunk, &part.file, misfit)?;
        rows.report(context);
        let decoder = CsvDecoder::new(&self.plan, &rows, context);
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

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.table.inputs.fingerprint(&self.table.options))
    }

    /// A header and a lack of padding are left out unless stated, since each file shows its own.
    fn conventions(&self) -> Vec<Convention> {
        let (options, first) = (&self.table.options, self.table.first_file());
        let decimal_comma = options.marks().map(|marks| marks == Marks::DecimalComma);
        let lacks_header = first.is_some_and(|file| !file.has_header);
        let is_padded = first.is_some_and(|file| file.is_padded);
        let switches = [
            ("decimal_comma", decimal_comma, self.plan.decimal_comma),
            ("header", options.header, lacks_header.then_some(false)),
            ("trim", options.trim, is_padded.then_some(true)),
            ("literal_quotes", options.literal_quotes.then_some(true), None),
            ("keep_formula_guards", options.keep_formula_guards.then_some(true), None),
        ];
        let settled = |(option, stated, found)| Convention::settled(option, stated, found);
        let has_decimal_comma = decimal_comma.or(self.plan.decimal_comma) == Some(true);
        let delimiter = first.map(|file| file.syntax.delimiter).filter(|_| has_decimal_comma);
        let is_stated = options.delimiter.is_some();
        let delimiter = delimiter.map(|byte| Convention {
            option: Convention::DELIMITER,
            value: char::from(byte).into(),
            is_stated,
        });
        let cells = lacks_header.then(|| self.table.columns.len());
        let cells = Convention::settled(Convention::CELLS, None, cells);
        switches.into_iter().filter_map(settled).chain(delimiter).chain(cells).collect()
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
