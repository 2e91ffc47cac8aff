//! Samples as batches.

use std::collections::HashMap;
use std::sync::Arc;

use feedline_columns::shared_options::{COLUMNS, INFERENCE};
use feedline_columns::{
    Batch, BatchBuilder, Cut, DataType, Extent, Field, Inference, Layout, Scan, Schema, Source,
    Task,
};
use feedline_io::{Border, Context, Error, ErrorKind, InputSet, Limit, Result, Span, Split};

use super::borders::{can_cut, exact, find_borders};
use super::samples::{Run, Runs};
use super::{KEY, usual_type};
use crate::cells::{Cells, finish_batch};
use crate::shards::{chain, take_across};
use crate::{chosen, malformed, schema_changed};

const SAMPLED_INPUTS: usize = 4;
const SAMPLED_RUNS: usize = 2;

feedline_io::options! {
    /// How a [`WebDatasetSource`] reads.
    pub struct WebDatasetReadOptions {
        /// Decodes only these columns, in this order.
        columns: Option<Vec<String>> => COLUMNS,
        /// How much is read to find the fields.
        inference: Inference => INFERENCE,
        /// Walks over all headers on opening, so that the source knows its rows and can take any.
        /// The inputs must be uncompressed files.
        random_access: bool,
        /// For rows that are copied: a field with a number such as `007` stays bytes.
        as_stored: bool,
        /// The fields that are numbers all the same, since their values are looked at.
        numbers: Vec<String>,
    }
}

/// Tar files, plain or compressed, with a row for each sample.
#[derive(Debug)]
pub struct WebDatasetSource {
    inputs: InputSet,
    decoder: Arc<SampleDecoder>,
    numbered: Option<NumberedSamples>,
    fingerprint: Option<u64>,
    context: Context,
}

#[derive(Debug)]
struct NumberedSamples {
    /// The offset of each sample of each input.
    starts: Vec<Vec<u64>>,
    totals: Vec<u64>,
}

impl WebDatasetSource {
    /// Opens the inputs and finds their fields.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &WebDatasetReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let (inputs, columns): (InputSet, _) = (inputs.into(), options.columns.as_deref());
        let mut all = find_fields(&inputs, options.inference, options, context)?;
        if chosen(&all, columns).is_err() && inputs.size().is_some() {
            // What the sample lacks may come later.
            all = find_fields(&inputs, Inference::All, options, context)?;
        }
        let schema = all.select(&chosen(&all, columns)?)?;
        Ok(Self {
            decoder: Arc::new(SampleDecoder { schema, options: options.clone() }),
            numbered: options.random_access.then(|| number(&inputs, context)).transpose()?,
            fingerprint: inputs.fingerprint(options),
            inputs,
            context: context.clone(),
        })
    }

    fn take(&self, index: usize, starts: &[u64], rows: &[u64]) -> Result<Batch> {
        let (input, mut taken) = (&self.inputs[index], BatchBuilder::new(self.schema()));
        let spans = Vec::from_iter(rows.iter().map(|&record| {
            let start = Border { offset: starts[record as usize], record };
            Span::new(index, start, starts.get(record as usize + 1).copied())
        }));
        let size = input.size().unwrap_or(0);
        let _fetch = input.fetch(spans.iter().map(|it| it.start.offset..it.end.unwrap_or(size)));
        for &span in &spans {
            for run in Runs::open(input, span, &self.context)? {
                taken.push(&self.decoder.decode(run?)?)?;
            }
        }
        taken.finish()
    }
}

fn number(inputs: &InputSet, context: &Context) -> Result<NumberedSamples> {
    let mut numbered = NumberedSamples { starts: Vec::new(), totals: Vec::new() };
    for input in inputs.iter() {
        let mut starts = Vec::new();
        let has_borders = find_borders(input, context, |border| {
            starts.push(border.offset);
            true
        })?;
        if !has_borders {
            let message = "random access needs a tar file that is not compressed";
            return Err(Error::new(ErrorKind::Usage, message).in_file(input.name()));
        }
        numbered.totals.push(numbered.totals.last().unwrap_or(&0) + starts.len() as u64);
        numbered.starts.push(starts);
    }
    Ok(numbered)
}

fn integer(value: &[u8]) -> Option<i64> {
    str::from_utf8(value.trim_ascii()).ok()?.parse().ok()
}

fn fits(field: &Field, value: &[u8], options: &WebDatasetReadOptions) -> bool {
    let is_number = |name: &String| name.eq_ignore_ascii_case(&field.name);
    match field.data_type {
        DataType::I64 if options.as_stored && !options.numbers.iter().any(is_number) => {
            integer(value).is_some_and(|number| number.to_string().as_bytes() == value.trim_ascii())
        }
        DataType::I64 => integer(value).is_some(),
        DataType::Text => str::from_utf8(value).is_ok(),
        _ => true,
    }
}

/// The key, and then the fields in the order in which they first come.
fn find_fields(
    inputs: &InputSet,
    inference: Inference,
    options: &WebDatasetReadOptions,
    context: &Context,
) -> Result<Schema> {
    let mut fields = vec![Field::new(KEY, DataType::Text, Layout::SCALAR)];
    let mut places = HashMap::from([(KEY.to_owned(), 0)]);
    let mut add = |run: Run| {
        for (name, value) in (0..run.samples.len()).flat_map(|sample| run.members(sample)) {
            let at = places.get(name).copied().unwrap_or_else(|| {
                places.insert(name.into(), fields.len());
                fields.push(Field::new(name, usual_type(name), Layout::SCALAR));
                fields.len() - 1
            });
            if at > 0 && !fits(&fields[at], value, options) {
                fields[at].data_type = DataType::Bytes;
            }
        }
        context.check_limit(Limit::Columns, fields.len() as u64)
    };
    if inference == Inference::Sample {
        for input in inputs.iter().step_by(inputs.len().div_ceil(SAMPLED_INPUTS).max(1)) {
            // Reading will report damage in its place, after the sound rows.
            let runs = Runs::new(input.preview()?, input, Span::whole(0), context);
            runs.take(SAMPLED_RUNS).map_while(Result::ok).try_for_each(&mut add)?;
        }
    } else {
        for input in inputs.iter() {
            Runs::open(input, Span::whole(0), context)?.try_for_each(|run| add(run?))?;
        }
    }
    Schema::new(fields)
}

#[derive(Debug)]
struct SampleDecoder {
    schema: Schema,
    options: WebDatasetReadOptions,
}

impl SampleDecoder {
    fn decode(&self, mut run: Run) -> Result<Batch> {
        let (file, borders) = (Arc::clone(&run.file), std::mem::take(&mut run.samples.borders));
        let origin = move |row: usize, error: Error| match borders.get(row) {
            Some(at) => error.in_file(&file).at_record(at.record).at_offset(at.offset),
            None => error.in_file(&file),
        };
        let mut columns = Vec::from_iter(self.schema.iter().map(Cells::new));
        // The number of rows that each column has.
        let (mut filled, rows) = (vec![0; columns.len()], run.samples.len());
        for row in 0..rows {
            let key = run.samples.key(row);
            for (name, value) in [(KEY, key.as_bytes())].into_iter().chain(run.members(row)) {
                let locate = |error: Error| origin(row, error.in_column(name));
                let Some(at) = self.schema.index_of(name) else {
                    if self.options.columns.is_none() {
                        return Err(locate(schema_changed(format!("key {key:?} has this field"))));
                    }
                    continue;
                };
                let cells = &mut columns[at];
                if filled[at] > row {
                    return Err(locate(malformed(format!("key {key:?} has this field twice"))));
                }
                (filled[at]..row).for_each(|lacking| cells.push_null(lacking));
                filled[at] = row + 1;
                match cells.field.data_type {
                    data_type if !fits(cells.field, value, &self.options) => {
                        let message = format!("key {key:?} has no {data_type} here");
                        return Err(locate(schema_changed(message)));
                    }
                    DataType::I64 => cells.push(&integer(value).unwrap_or(0).to_le_bytes()),
                    _ => cells.push(value),
                }
            }
        }
        for (cells, filled) in columns.iter_mut().zip(filled) {
            (filled..rows).for_each(|lacking| cells.push_null(lacking));
        }
        finish_batch(&self.schema, columns, rows, origin)
    }
}

impl Source for WebDatasetSource {
    fn schema(&self) -> &Schema {
        &self.decoder.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let spans = self.inputs.spans_ahead(split.spans(self.inputs.len())?, context);
        let (inputs, decoder) = (self.inputs.clone(), Arc::clone(&self.decoder));
        let context = context.clone();
        Ok(chain(spans, move |span| {
            let (input, decoder) = (&inputs[span.input], Arc::clone(&decoder));
            let runs = exact(input, span, &context)?.map(|span| Runs::open(input, span, &context));
            Ok(Scan::new(runs.transpose()?.into_iter().flatten().map(move |run| {
                let (run, decoder) = (run?, Arc::clone(&decoder));
                Ok(Task::new(run.bytes.len(), move || decoder.decode(run)))
            })))
        }))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        Split::plan(&self.inputs, count, |input, cuts| {
            let mut borders = Vec::new();
            find_borders(input, context, |border| {
                while cuts.get(borders.len()).is_some_and(|&cut| cut <= border.offset) {
                    borders.push(border);
                }
                borders.len() < cuts.len()
            })?;
            Ok(borders)
        })
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        Ok(Extent::of_inputs(&self.inputs, Cut::Bytes(can_cut)))
    }

    fn known_rows(&self) -> Option<u64> {
        self.numbered.as_ref().map(|numbered| numbered.totals.last().copied().unwrap_or(0))
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        let NumberedSamples { starts, totals } = self.numbered.as_ref()?;
        let take = |input: usize, rows: &[u64]| self.take(input, &starts[input], rows);
        Some(take_across(self.schema(), totals, rows, take))
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }
}
