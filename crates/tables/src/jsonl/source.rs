//! Reading JSON Lines.

use std::sync::Arc;

use feedline_columns::shared_options::{COLUMN_TYPE, COLUMNS, INFERENCE, NA, SALVAGE, SKIP_LINES};
use feedline_columns::{DataType, Inference, Scan, Schema, Source, Task};
use feedline_io::text::TextChunk;
use feedline_io::{CHUNK_BYTES, Context, Error, ErrorKind, InputSet, Pipeline, Result, Split};

use super::cursor::JsonCursor;
use super::decode::decode;
use super::forms;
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
        /// Decodes only these columns, in this order. The name of an object stands for all its keys.
        columns: Option<Vec<String>> => COLUMNS,
        /// States the type of a column's values; its layout is still inferred.
        ///
        /// Numbers may then be in quotes, and bytes are base64 strings. Text takes any value as it is
        /// written, an object too.
        column_type: Vec<(String, DataType)> => COLUMN_TYPE,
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

/// The rows of JSON Lines files.
///
/// The keys of nested objects are columns with dotted names. Lists are dense if all have one shape,
/// and ragged otherwise. Values that fit no one column are kept as their JSON text, with a note.
#[derive(Debug)]
pub struct JsonlSource {
    inputs: InputSet,
    plan: Arc<JsonColumns>,
    skip_lines: u64,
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
        let (seen, is_all) = survey(&inputs, sample, options, context)?;
        match JsonColumns::new(&seen, is_all, options, context) {
            Ok(plan) => {
                let (skip_lines, fingerprint) = (options.skip_lines, inputs.fingerprint(options));
                Ok(Self { inputs, plan: Arc::new(plan), skip_lines, fingerprint })
            }
            // A key that the options name may yet come.
            Err(error) if error.kind() == ErrorKind::Schema && !is_all => {
                Self::open(inputs, &options.clone().inference(Inference::All), context)
            }
            Err(error) => Err(match &inputs[..] {
                [only] => error.in_file(only.name()),
                _ => error,
            }),
        }
    }
}

/// Looks at about `sample` bytes, and says whether those were all.
///
/// Damage is left for the scan to report in its place, unless no row comes before it.
fn survey(
    inputs: &InputSet,
    sample: usize,
    options: &JsonlReadOptions,
    context: &Context,
) -> Result<(Seen, bool)> {
    let (mut seen, mut bytes) = (Seen::default(), 0);
    for input in inputs.iter() {
        if bytes >= sample {
            break;
        }
        let mut reader = lines::preview(input, options.skip_lines, context)?;
        let chunks = std::iter::from_fn(|| {
            let chunk = (bytes < sample).then(|| reader.next())??;
            Some(chunk.inspect(|chunk| bytes += chunk.size()))
        });
        let surveyed = Pipeline::new(chunks, context).weigh(TextChunk::size).run(
            |chunk| Ok(observe(&chunk, options, context)),
            |(more, fault)| {
                seen.merge(more, context)?;
                fault.map_or(Ok(()), Err)
            },
        );
        if let Err(error) = surveyed {
            let is_damage = matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Truncated);
            let can_wait = is_damage && !seen.members().is_empty() && options.columns.is_none();
            return if can_wait { Ok((seen, true)) } else { Err(error.in_file(input.name())) };
        }
    }
    Ok((seen, bytes < sample))
}

/// What the lines hold, up to the first broken one.
fn observe(
    chunk: &TextChunk,
    options: &JsonlReadOptions,
    context: &Context,
) -> (Seen, Option<Error>) {
    let (mut seen, mut observer) = (Seen::default(), Observer::new(&options.na_values));
    for line in chunk.lines() {
        let Some(text) = forms::row_text(line.text) else { continue };
        let cursor = JsonCursor::new(text, context);
        let mut checked = cursor;
        if let Err(error) = checked.check_row().and_then(|()| observer.row(cursor, &mut seen))
            && !options.salvage
        {
            let indent = text.as_ptr().addr() - line.text.as_ptr().addr();
            return (seen, Some(chunk.locate(line.start + indent + checked.offset(), error)));
        }
    }
    (seen, None)
}

impl Source for JsonlSource {
    fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (plan, most_rows) = (Arc::clone(&self.plan), self.plan.most_rows());
        let cut = move |text: &[u8]| end_of_lines(text, most_rows);
        let chunks = lines::chunks(&self.inputs, split, self.skip_lines, cut, context)?;
        let context = context.clone();
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, plan, context) = (chunk?, Arc::clone(&plan), context.clone());
            let size = chunk.size().max(CHUNK_BYTES) * 2;
            Ok(Task::new(size, move || decode(&chunk, &plan, &context)))
        })))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(&self.inputs)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        lines::splits(&self.inputs, count, context)
    }
}

/// The end of the last whole line in `text`, but of no more than `most` lines.
fn end_of_lines(text: &[u8], most: usize) -> Option<usize> {
    let mut ends = memchr::memchr_iter(b'\n', text);
    let end = if ends.clone().count() > most { ends.nth(most - 1) } else { ends.next_back() };
    end.map(|end| end + 1)
}
