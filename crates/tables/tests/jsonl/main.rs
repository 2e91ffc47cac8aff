//! JSON Lines and lines of plain text, read and written.
#![cfg(feature = "jsonl")]

mod damage;
mod forms;
mod nested;
#[cfg(feature = "lines")]
mod plain_lines;
mod reading;
mod saved;
mod verbatim;
mod writing;

use feedline_columns::{Batch, Sink, Source};
use feedline_io::{Context, Input, Output, Result, ShardWriter};
use feedline_tables::jsonl::{JsonlReadOptions, JsonlSink, JsonlSource, JsonlWriteOptions};

fn input(text: impl AsRef<[u8]>) -> Input {
    Input::from_read_at("rows.jsonl", text.as_ref().to_vec()).unwrap()
}

fn read_with(
    text: impl AsRef<[u8]>,
    options: &JsonlReadOptions,
    context: &Context,
) -> Result<Batch> {
    JsonlSource::open(input(text), options, context)?.read_all(context)
}

fn read(text: impl AsRef<[u8]>) -> Result<Batch> {
    read_with(text, &JsonlReadOptions::new(), &Context::new())
}

fn write_with(batch: &Batch, options: &JsonlWriteOptions, context: &Context) -> String {
    let (folder, context) = (tempfile::tempdir().unwrap(), context.clone().with_sync(false));
    let path = folder.path().join("rows.jsonl");
    let writer = ShardWriter::single(Output::create(&path, &context).unwrap(), &context);
    let mut sink = JsonlSink::new(writer, batch.schema(), options, &context).unwrap();
    sink.write_all(batch.scan(&feedline_io::Split::ALL, &context).unwrap(), &context).unwrap();
    sink.finish().unwrap();
    std::fs::read_to_string(path).unwrap()
}

fn write(batch: &Batch) -> String {
    write_with(batch, &JsonlWriteOptions::new(), &Context::new())
}

/// Rows with the one key `a`, from its values with bars between them.
fn rows_of(values: &str) -> String {
    values.split('|').map(|value| format!("{{\"a\":{value}}}\n")).collect()
}

fn describe(batch: &Batch) -> String {
    let fields = batch.schema().iter().map(|field| format!("{}: {}", field.name, field.describe()));
    fields.collect::<Vec<_>>().join(", ")
}
