//! CSV as a source of batches.

use std::sync::Arc;

use feedline_columns::{Convention, Cut, Extent, Scan, Schema, Source};
use feedline_io::text::TextReader;
use feedline_io::{Context, InputSet, Pipeline, Result, Split};

use super::CsvReadOptions;
use super::chunks::Chunks;
use super::decode::CsvDecoder;
use super::file::CsvChunk;
use super::plan::CsvColumns;
use super::table::{CsvTable, Part};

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
        let mut table = Arc::new(CsvTable::open(inputs.into(), options, context)?);
        let plan = Arc::new(if options.matrix {
            CsvColumns::of_matrix(&table)?
        } else {
            CsvColumns::new(&table, table.find_all(options.columns.as_deref())?, context)?
        });
        if let Some(table) = Arc::get_mut(&mut table) {
            table.share_names(&plan.schema);
        }
        Ok(Self { table, plan })
    }
}

impl Source for CsvSource {
    fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let plan = Arc::clone(&self.plan);
        self.table.scan(&self.plan.wanted, split, context, move |rows, places, context| {
            let decoder = CsvDecoder::new(&plan, rows, context);
            if rows.file.is_matrix { decoder.matrix() } else { decoder.table(places) }
        })
    }

    /// A table can be entered at any row, unless nothing shows where one starts or the rows end.
    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let can_cut = self.table.first_file().is_some_and(|file| {
            file.names.len() > 1
                && file.skip_footer.unwrap_or(0) == 0
                && file.syntax.bare_escape().is_none()
        });
        let cut = if can_cut { Cut::Bytes(TextReader::can_cut) } else { Cut::Never };
        Ok(Extent::of_inputs(&self.table.inputs, cut))
    }

    /// Decodes only the columns that each input has, which may be few of all.
    fn count_rows(&self, context: &Context) -> Result<u64> {
        let count = |(part, chunk): (Arc<Part>, CsvChunk)| {
            let rows = self.table.rows(&part.file, &chunk, context)?;
            let mut decoder = CsvDecoder::new(&self.plan, &rows, context);
            if part.file.is_matrix {
                decoder.matrix()?;
            } else {
                decoder.columns(&part.places)?;
            }
            Ok(rows.len() as u64)
        };
        let mut total = 0;
        let pipeline = Pipeline::new(
            Chunks::new(&self.table, &self.plan.wanted, &Split::ALL, context)?,
            context,
        );
        pipeline.weigh(|(part, chunk)| part.file.weight(chunk.text.size())).run(count, |rows| {
            total += rows;
            Ok(())
        })?;
        Ok(total)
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
        let decimal_comma = options.stated_marks().map(|marks| marks.point() == b',');
        let lacks_header = first.is_some_and(|file| !file.has_header);
        let is_padded = first.is_some_and(|file| file.is_padded && !file.syntax.is_aligned);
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
            reader.find_borders(cuts, |text| file.last_border(text))
        })
    }
}
