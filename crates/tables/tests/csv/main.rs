//! CSV through its public API.

#![cfg(feature = "csv")]

mod as_saved;
mod faults;
mod inputs;
mod properties;
mod published;
mod types;
mod write;

use std::fs;

use feedline_columns::{Batch, Sink, Source, Values};
use feedline_io::{Context, Input, InputSet, Output, Result, ShardWriter};
use feedline_tables::csv::{CsvReadOptions, CsvSink, CsvSource, CsvWriteOptions};

fn options() -> CsvReadOptions {
    CsvReadOptions::new()
}

fn input(bytes: impl AsRef<[u8]>) -> Input {
    Input::from_read_at("t.csv", bytes.as_ref().to_vec()).unwrap()
}

fn vector(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/csv/vectors/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The table, and the notes with a line each.
fn read_noting(inputs: impl Into<InputSet>, options: &CsvReadOptions) -> Result<(Batch, String)> {
    let context = Context::new();
    let table = CsvSource::open(inputs, options, &context)?.read_all(&context)?;
    Ok((table, context.take_notes().join("\n")))
}

fn read(bytes: impl AsRef<[u8]>, options: &CsvReadOptions) -> Result<Batch> {
    read_noting(input(bytes), options).map(|(table, _)| table)
}

/// A table of scalars as `name=[1, -] other=[2.0, "text"]`, in which `-` is a null.
fn show(table: &Batch) -> String {
    let columns = table.schema().iter().zip(table.columns()).map(|(field, column)| {
        let cells = (0..table.rows()).map(|row| match column.values() {
            _ if !column.is_valid(row) => "-".into(),
            Values::Text(texts) => format!("{:?}", str::from_utf8(texts.get(row)).unwrap()),
            Values::I64(values) => values[row].to_string(),
            Values::F64(values) => format!("{:?}", values[row]),
            other => format!("{:?}", other.slice(row..row + 1)),
        });
        format!("{}=[{}]", field.name, cells.collect::<Vec<_>>().join(", "))
    });
    columns.collect::<Vec<_>>().join(" ")
}

/// Checks the table, and that the notes have this phrase, or that there are none.
#[track_caller]
fn check(bytes: impl AsRef<[u8]>, options: &CsvReadOptions, expected: &str, note: &str) {
    let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let (table, notes) =
        read_noting(input(bytes), options).unwrap_or_else(|e| panic!("{text:?}: {e}"));
    assert_eq!(show(&table), expected, "{text:?}");
    assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{text:?}: {notes}");
}

fn write_with(table: &Batch, options: &CsvWriteOptions, context: &Context) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("out.csv");
    let writer = ShardWriter::single(Output::create(&path, context)?, context);
    let mut sink = CsvSink::new(writer, table.schema(), options, context)?;
    sink.write_all(table.scan(&feedline_io::Split::ALL, context)?, context)?;
    sink.finish()?;
    Ok(fs::read_to_string(path)?)
}

fn write(table: &Batch, options: &CsvWriteOptions) -> Result<String> {
    write_with(table, options, &Context::new().with_sync(false))
}

/// So many copies of a line that what follows is beyond any sample.
fn beyond_sample(line: &str) -> String {
    line.repeat((11 << 17) / line.len())
}
