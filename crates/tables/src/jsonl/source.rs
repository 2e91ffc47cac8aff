//! Reading JSON Lines.

use std::sync::Arc;

use feedline_columns::shared_options::{COLUMN_TYPE, COLUMNS, INFERENCE, NA, SALVAGE, SKIP_LINES};
use feedline_columns::{
    Batch, Cut, DataType, Extent, FEW_ROWS, Inference, MANY_COLUMNS, Scan, Schema, Source, Task,
};
use feedline_io::text::TextReader;
use feedline_io::{
    CHUNK_BYTES, Context, Error, ErrorKind, Input, InputSet, Pipeline, Result, Split,
};

use super::builder::ObjectBuilder;
use super::chunks::{JsonChunk, JsonForm, JsonReader, has_lines};
use super::decode::visit_rows;
use super::infer::{Observer, Seen};
use super::plan::JsonColumns;
use crate::text::lines;

/// The bytes of text that [`Inference::Sample`] looks at.
const SAMPLE: usize = 1 << 20;
/// A pipe cannot be read again if the sample misleads, so it gets a larger one.
const PIPE_SAMPLE: usize = 16 << 20;

feedline_io::options! {
    /// How to read JSON Lines.
    pub struct JsonlReadOptions {
        /// Decodes only these columns, in this order. A dotted name leads into objects.
        columns: Option<Vec<String>> => COLUMNS,
        /// States the type of a column's values; its layout is still inferred.
        ///
        /// Numbers may then be in quotes, and bytes are base64 strings. Text takes any value as it is
        /// written, an object too. A time is an ISO 8601 string, or its units since 1970.
        column_type: Vec<(String, DataType)> => COLUMN_TYPE,
        /// How the rows lie in a JSON file: as lines, objects or an array, or in pandas's forms
        /// columns, index, split, table and series. By default each file's start tells.
        json_form: Option<JsonForm> => rare("FORM"),
        /// Each file is one object, and the rows are the list under this key.
        json_key: Option<String> => rare("KEY"),
        /// Reads a value as null if it is one of these strings, or a number written just so.
        na_values: Vec<String> => NA,
        /// How much of the input the schema is found from.
        inference: Inference => INFERENCE,
        /// The lines of each input that stand above the data.
        skip_lines: u64 => SKIP_LINES,
        /// Skips each line that is not JSON, with a note, instead of failing.
        salvage: bool => SALVAGE,
    }
}

/// Some inputs, and how to find their rows.
#[derive(Debug)]
pub(super) struct JsonFiles {
    pub(super) inputs: InputSet,
    form: Option<JsonForm>,
    key: Option<Arc<str>>,
    skip_lines: u64,
    pub(super) salvage: bool,
}

impl JsonFiles {
    pub(super) fn new(inputs: InputSet, options: &JsonlReadOptions) -> Result<Self> {
        let JsonlReadOptions { json_form, skip_lines, salvage, .. } = *options;
        let key = options.json_key.as_deref().map(Arc::from);
        if key.is_some() && json_form.is_some() {
            return Err(Error::new(ErrorKind::Usage, "`json_key=` does not go with `json_form=`"));
        }
        let form = json_form.or(key.as_ref().map(|_| JsonForm::Table));
        Ok(Self { inputs, form, key, skip_lines, salvage })
    }

    fn preview(&self, input: &Input, context: &Context) -> Result<JsonReader> {
        let text = lines::preview(input, self.skip_lines, context)?;
        Ok(JsonReader::new(text, input.name(), self.form, self.key.clone(), usize::MAX, context))
    }

    fn chunks(
        &self,
        split: &Split,
        most_rows: usize,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<JsonChunk>> + Send + use<>> {
        let mut spans = self.inputs.spans_ahead(split.spans(self.inputs.len())?, context);
        let mut reader = None::<JsonReader>;
        let (inputs, key, context) = (self.inputs.clone(), self.key.clone(), context.clone());
        let Self { form, skip_lines, .. } = *self;
        let mut next = move || loop {
            if let Some(reader) = &mut reader
                && let Some(chunk) = reader.read()?
            {
                return Ok(Some(chunk));
            }
            let Some(span) = spans.next() else { return Ok(None) };
            let input = &inputs[span.input];
            let mut text = TextReader::open_span(input, span, &context)?;
            text.skip_to_line(skip_lines)?;
            // Only lines are ever cut.
            let form = if span.is_whole() { form } else { Some(JsonForm::Lines) };
            reader =
                Some(JsonReader::new(text, input.name(), form, key.clone(), most_rows, &context));
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    /// A task for each chunk of a split, of up to `most_rows`.
    pub(super) fn scan(
        &self,
        split: &Split,
        most_rows: usize,
        context: &Context,
        decode: impl Fn(&JsonChunk, &Context) -> Result<Batch> + Send + Sync + 'static,
    ) -> Result<Scan> {
        let (chunks, shared) =
            (self.chunks(split, most_rows, context)?, Arc::new((decode, context.clone())));
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, shared) = (chunk?, Arc::clone(&shared));
            let size = chunk.size();
            Ok(Task::new(size, move || shared.0(&chunk, &shared.1))
                .making(size.max(CHUNK_BYTES) * 2))
        })))
    }

    /// Adds up what `count` finds in each chunk.
    pub(super) fn count(
        &self,
        context: &Context,
        count: impl Fn(&JsonChunk) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let (chunks, mut all) = (self.chunks(&Split::ALL, usize::MAX, context)?, 0);
        let add = |rows| {
            all += rows;
            Ok(())
        };
        Pipeline::new(chunks, context).weigh(JsonChunk::size).run(|chunk| count(&chunk), add)?;
        Ok(all)
    }

    fn extents(&self) -> Vec<Extent> {
        let cut = match self.form {
            _ if self.skip_lines > 0 => Cut::Never,
            Some(JsonForm::Lines) => Cut::Bytes(TextReader::can_cut),
            Some(_) => Cut::Never,
            None => Cut::Bytes(|input, context| {
                Ok(TextReader::can_cut(input, context)?
                    && has_lines(lines::preview(input, 0, context)?, input.name())?)
            }),
        };
        Extent::of_inputs(&self.inputs, cut)
    }

    pub(super) fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        Split::plan(&self.inputs, count, |input, cuts| {
            let found =
                || has_lines(lines::preview(input, self.skip_lines, context)?, input.name());
            if !self.form.map_or_else(found, |form| Ok(form == JsonForm::Lines))? {
                return Ok(Vec::new());
            }
            lines::preview(input, 0, context)?.find_borders(cuts, lines::last_end)
        })
    }
}

/// The rows of JSON files, which may be lines, arrays or the tables of pandas.
///
/// Nested objects are structs, or maps if their keys are many and rare. Lists of scalars are dense if
/// all have one shape, and other lists are ragged. Values that fit no one type are kept as JSON.
#[derive(Debug)]
pub struct JsonlSource {
    pub(super) files: JsonFiles,
    pub(super) plan: Arc<JsonColumns>,
    fingerprint: Option<u64>,
}

impl JsonlSource {
    /// Finds the schema of the inputs.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &JsonlReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let mut inputs = inputs.into();
        let sample = match (options.inference, inputs.size()) {
            (Inference::Sample, Some(_)) => SAMPLE,
            (Inference::Sample, None) => PIPE_SAMPLE,
            _ => {
                inputs = inputs.spooled(context)?;
                usize::MAX
            }
        };
        let files = JsonFiles::new(inputs, options)?;
        let (seen, is_all) = survey(&files, sample, options, context)?;
        match JsonColumns::new(&seen, is_all, options, context) {
            Ok(plan) => {
                let fingerprint = files.inputs.fingerprint(options);
                Ok(Self { files, plan: Arc::new(plan), fingerprint })
            }
            // A key that the options name may yet come.
            Err(error) if error.kind() == ErrorKind::Schema && !is_all => {
                Self::open(files.inputs, &options.clone().inference(Inference::All), context)
            }
            Err(error) => Err(match &files.inputs[..] {
                [only] => error.in_file(only.name()),
                _ => error,
            }),
        }
    }
}

/// Looks at about `sample` bytes, and says whether those were all.
///
/// Damage is left for the scan to report in its place, unless no key is found beside it.
fn survey(
    files: &JsonFiles,
    sample: usize,
    options: &JsonlReadOptions,
    context: &Context,
) -> Result<(Seen, bool)> {
    let (mut seen, mut bytes) = (Seen::default(), 0);
    // Reading will note what salvage skips.
    let quiet = context.for_new_job();
    let look = |chunk: &JsonChunk, salvage| {
        let (mut seen, mut observer) = (Seen::default(), Observer::new(&options.na_values));
        let outcome =
            visit_rows(chunk, salvage, &quiet, |_, cursor, _| observer.row(cursor, &mut seen));
        (seen, outcome.map(drop))
    };
    let observe = |chunk: JsonChunk| {
        let first = look(&chunk, files.salvage);
        // A stream may mask a broken line, and then needs the keys of the lines after it.
        let second = first.1.is_err().then(|| look(&chunk, true));
        Ok(second.filter(|(seen, _)| !seen.members().is_empty()).unwrap_or(first))
    };
    for input in files.inputs.iter() {
        if bytes >= sample {
            break;
        }
        let mut reader = files.preview(input, context)?;
        let chunks = std::iter::from_fn(|| {
            let chunk = (bytes < sample).then(|| reader.read().transpose())??;
            Some(chunk.inspect(|chunk| bytes += chunk.size()))
        });
        let surveyed = Pipeline::new(chunks, context)
            .weigh(JsonChunk::size)
            .run(observe, |(more, outcome)| seen.merge(&more, context).and(outcome));
        if let Err(error) = surveyed {
            let is_damage = matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Truncated);
            let can_wait = is_damage && !seen.members().is_empty() && options.columns.is_none();
            return if can_wait { Ok((seen, true)) } else { Err(error.in_file(input.name())) };
        }
    }
    Ok((seen, bytes < sample))
}

impl Source for JsonlSource {
    fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (plan, salvage) = (Arc::clone(&self.plan), self.files.salvage);
        let decode =
            move |chunk: &JsonChunk, context: &Context| plan.decode(chunk, salvage, context);
        self.files.scan(split, self.plan.most_rows(), context, decode)
    }

    fn scan_present(&self, context: &Context) -> Result<Scan> {
        if self.schema().len() <= MANY_COLUMNS || self.plan.chosen.is_some() {
            return self.scan(&Split::ALL, context);
        }
        let (plan, salvage) = (Arc::clone(&self.plan), self.files.salvage);
        self.files.scan(&Split::ALL, FEW_ROWS, context, move |chunk, context| {
            plan.decode_with(ObjectBuilder::finish_present, chunk, salvage, context)
        })
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.files.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        self.files.splits(count, context)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        Ok(self.files.extents())
    }

    fn count_rows(&self, context: &Context) -> Result<u64> {
        if self.plan.has_stated_types {
            return self.batches(context)?.map(|batch| Ok(batch?.rows() as u64)).sum();
        }
        self.files.count(context, |chunk| self.plan.check(chunk, self.files.salvage, context))
    }
}
