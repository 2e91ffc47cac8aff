//! Writing JSON Lines.

use std::sync::atomic::Ordering::Relaxed;

use feedline_columns::{Batch, RowEncoder, RowSink, Scan, Schema, Sink};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Result, ShardWriter};

use super::print::{Printer, put_members};

/// How to write NaN and the infinities, which JSON has no numbers for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NonFinite {
    /// As the strings `"NaN"`, `"Infinity"` and `"-Infinity"`, which is valid JSON.
    #[default]
    Quoted,
    /// As those words without quotes. Python, pandas and pyarrow read them as floats, and strict
    /// parsers refuse them.
    Bare,
    /// As `null`, as pandas does. They are counted in a note.
    Null,
}

feedline_io::named!(NonFinite, "way to write NaN",
    Quoted => "quoted",
    Bare => "bare",
    Null => "null",
);

feedline_io::options! {
    /// How to write JSON Lines.
    pub struct JsonlWriteOptions {
        /// How NaN and the infinities are written.
        non_finite: NonFinite => rare("FORM"),
    }
}

/// Writes each row as an object on a line. It takes any column.
///
/// A sparse vector is `{"size":9,"indices":[2],"values":[0.5]}`, and bytes are `{"base64":"AAE="}`.
/// Structs and maps are objects, times are ISO 8601 strings, and decimals have all their digits.
#[derive(Debug)]
pub struct JsonlSink(RowSink<JsonlEncoder>);

impl JsonlSink {
    /// Starts writing batches of `schema`.
    pub fn new(
        writer: ShardWriter,
        schema: &Schema,
        options: &JsonlWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let encoder = JsonlEncoder {
            schema: schema.clone(),
            is_verbatim: false,
            printer: Printer::new(options.non_finite),
        };
        Ok(Self(RowSink::new(encoder, writer, context)))
    }

    /// Starts writing rows whose first column is their text. Any others become further keys.
    #[doc(hidden)]
    pub fn verbatim(writer: ShardWriter, schema: &Schema, context: &Context) -> Self {
        let printer = Printer::new(NonFinite::default());
        let encoder = JsonlEncoder { schema: schema.clone(), is_verbatim: true, printer };
        Self(RowSink::new(encoder, writer, context))
    }

    /// Completes the output and makes it appear.
    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

impl Sink for JsonlSink {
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
struct JsonlEncoder {
    schema: Schema,
    is_verbatim: bool,
    printer: Printer,
}

impl RowEncoder for JsonlEncoder {
    fn encode(&self, batch: &Batch, out: &mut EncodedRows) -> Result<()> {
        if *batch.schema() != self.schema {
            let message = format!("expected {:?}, found {:?}", self.schema, batch.schema());
            return Err(Error::new(ErrorKind::Schema, message));
        }
        let members = self.printer.members(batch)?;
        let texts = batch.columns().first().filter(|_| self.is_verbatim);
        let texts = texts.and_then(|column| column.values().as_strings());
        (0..batch.rows()).try_for_each(|row| {
            out.push(|line| {
                let (start, members) = match texts.map(|texts| texts.get(row)) {
                    Some(whole) if members.len() == 1 => {
                        line.extend_from_slice(whole);
                        line.push(b'\n');
                        return Ok(());
                    }
                    Some(object) => (object.strip_suffix(b"}").unwrap_or(object), &members[1..]),
                    None => (&b"{"[..], &members[..]),
                };
                line.extend_from_slice(start);
                line.extend((start.len() > 1).then_some(b','));
                put_members(line, members, row);
                line.extend_from_slice(b"}\n");
                Ok(())
            })
        })
    }

    fn report(&self, context: &Context) {
        if let count @ 1.. = self.printer.nulled.load(Relaxed) {
            context.note(format!("NaNs and infinities written as null: {count}"));
        }
    }
}
