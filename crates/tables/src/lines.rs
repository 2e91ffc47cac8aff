//! Lines of plain text, as the one column `text`.
//!
//! ```
//! use feedline_tables::lines::{LinesReadOptions, LinesSource};
//! use feedline_tables::{Context, Input, Source};
//!
//! let (input, context) = (Input::from_read_at("poem", Vec::from("One, two\n\nthree"))?, Context::new());
//! let batch = LinesSource::open(input, &LinesReadOptions::new(), &context)?.read_all(&context)?;
//! assert_eq!(batch.rows(), 3);
//! # Ok::<(), feedline_io::Error>(())
//! ```

use feedline_columns::shared_options::SKIP_LINES;
use feedline_columns::{
    Batch, Column, Cut, DataType, Extent, Field, Layout, RowEncoder, RowSink, Scan, Schema, Sink,
    Source, StringsBuilder, Task, Values,
};
use feedline_io::text::{TextChunk, TextReader};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, InputSet, Result, ShardWriter, Split};

use crate::text::{lines, origin};

feedline_io::options! {
    /// How to read lines of text.
    pub struct LinesReadOptions {
        /// The lines of each input that stand above the data.
        skip_lines: u64 => SKIP_LINES,
    }
}

/// A row for each line, blank ones too, without its line end.
#[derive(Debug)]
pub struct LinesSource {
    inputs: InputSet,
    schema: Schema,
    skip_lines: u64,
    fingerprint: Option<u64>,
}

impl LinesSource {
    /// Takes the inputs. Nothing is read yet.
    pub fn open(
        inputs: impl Into<InputSet>,
        options: &LinesReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let inputs = inputs.into();
        let schema = Schema::new([Field::new("text", DataType::Text, Layout::SCALAR)])?;
        let fingerprint = inputs.fingerprint(&(options, context.encoding()));
        Ok(Self { inputs, schema, skip_lines: options.skip_lines, fingerprint })
    }
}

impl Source for LinesSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let chunks = lines::chunks(&self.inputs, split, self.skip_lines, lines::last_end, context)?;
        let schema = self.schema.clone();
        Ok(Scan::new(chunks.map(move |chunk| {
            let (chunk, schema) = (chunk?, schema.clone());
            let size = chunk.size();
            Ok(Task::new(size, move || decode(&chunk, schema)).making(size * 2))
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

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let cut = if self.skip_lines == 0 { Cut::Bytes(TextReader::can_cut) } else { Cut::Never };
        Ok(Extent::of_inputs(&self.inputs, cut))
    }
}

fn decode(chunk: &TextChunk, schema: Schema) -> Result<Batch> {
    let (mut texts, mut places) = (StringsBuilder::with_capacity(0, chunk.size()), Vec::new());
    for (before, line) in (0u64..).zip(chunk.lines()) {
        texts.push(line.text);
        places.push((before, line.start as u64));
    }
    let batch =
        Batch::new(schema, vec![Column::scalars(Values::Text(texts.finish()))], places.len())?;
    Ok(batch.with_origin(origin(chunk, places)))
}

/// Writes the one column of text that the rows have, a line for each.
#[derive(Debug)]
pub struct LinesSink(RowSink<LineEncoder>);

impl LinesSink {
    /// Starts writing batches of `schema`.
    pub fn new(writer: ShardWriter, schema: &Schema, context: &Context) -> Result<Self> {
        match &schema[..] {
            [] => {}
            [field] if field.data_type == DataType::Text && field.layout == Layout::SCALAR => {}
            [field] => {
                let message = format!("lines hold text, not {}", field.describe());
                let error = Error::new(ErrorKind::Schema, message).in_column(&field.name);
                return Err(error.with_hint("write CSV with no header"));
            }
            fields => {
                let message = format!("lines hold one column, not {}", fields.len());
                return Err(
                    Error::new(ErrorKind::Schema, message).with_hint("choose it with `columns=`")
                );
            }
        }
        Ok(Self(RowSink::new(LineEncoder, writer, context)))
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

impl Sink for LinesSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        self.0.write_all(scan, context)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

#[derive(Debug)]
struct LineEncoder;

impl RowEncoder for LineEncoder {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        let refusal = |row: usize, message: &str| {
            let error = Error::new(ErrorKind::Value, message).with_hint("write JSON Lines instead");
            batch.locate(row, error)
        };
        let column = batch.columns().first();
        let Some(texts) = column.and_then(|column| column.values().as_strings()) else {
            return if batch.rows() == 0 { Ok(()) } else { Err(refusal(0, "the row has no text")) };
        };
        if let Some(row) = column.and_then(Column::first_null) {
            return Err(refusal(row, "a line cannot stand for a null"));
        }
        texts.iter().enumerate().try_for_each(|(row, text)| {
            if memchr::memchr(b'\n', text).is_some() || text.ends_with(b"\r") {
                return Err(refusal(
                    row,
                    "the text has a line end, and would not come back as one row",
                ));
            }
            out.push(|line| {
                line.extend_from_slice(text);
                line.push(b'\n');
                Ok(())
            })
        })
    }
}
