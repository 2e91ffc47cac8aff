//! Parquet: files that other programs wrote, files that we write, and damage to both.
#![cfg(feature = "parquet")]

mod damage;
mod findings;
mod footers;
mod nested;
mod originals;
mod reading;
mod writing;

use std::path::{Path, PathBuf};

use feedline_columns::{
    Batch, Column, Context, Flattening, Sink, Source, Strings, Validity, Values,
};
use feedline_io::{Input, InputSet, Output, Result, ShardWriter};
use feedline_tables::parquet::{
    ParquetReadOptions, ParquetSink, ParquetSource, ParquetWriteOptions,
};

fn vector_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/vectors/parquet/{name}.parquet"))
}

fn vector(name: &str) -> Input {
    Input::from_path(vector_path(name)).unwrap()
}

fn in_memory(bytes: &[u8]) -> Input {
    Input::from_read_at("memory", bytes.to_vec()).unwrap()
}

fn read_with(inputs: impl Into<InputSet>, options: &ParquetReadOptions) -> Result<Batch> {
    let context = Context::new();
    ParquetSource::open(inputs, options, &context)?.read_all(&context)
}

fn read(inputs: impl Into<InputSet>) -> Result<Batch> {
    read_with(inputs, &ParquetReadOptions::new())
}

/// As a flat format gets it.
fn flat(batch: &Batch) -> Batch {
    Flattening::new(batch.schema(), |_| false, &Context::new()).unwrap().apply(batch).unwrap()
}

fn write_to(writer: ShardWriter, batch: &Batch, options: &ParquetWriteOptions, context: &Context) {
    let mut sink = ParquetSink::new(writer, batch.schema(), options, context).unwrap();
    let scan = batch.scan(&feedline_io::Split::ALL, context).unwrap();
    assert_eq!(sink.write_all(scan, context).unwrap(), batch.rows() as u64);
    sink.finish().unwrap();
}

fn written(batch: &Batch, options: &ParquetWriteOptions, threads: usize) -> Vec<u8> {
    let context = Context::new().with_threads(threads).with_sync(false);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.parquet");
    let writer = ShardWriter::single(Output::create(&path, &context).unwrap(), &context);
    write_to(writer, batch, options, &context);
    std::fs::read(path).unwrap()
}

fn text<S: AsRef<[u8]>>(strings: impl IntoIterator<Item = S>) -> Values {
    Values::Text(Strings::from_iter(strings))
}

fn with_null(column: Column, row: usize) -> Column {
    let validity = Validity::from_nulls(column.rows(), [row]);
    column.with_validity(validity)
}

/// Compares all but what lies under nulls.
#[track_caller]
fn assert_same(found: &Batch, expected: &Batch) {
    assert_eq!((found.schema(), found.rows()), (expected.schema(), expected.rows()));
    let columns = found.columns().iter().zip(expected.columns());
    for ((found, expected), field) in columns.zip(expected.schema().iter()) {
        assert_eq!(found.validity(), expected.validity(), "{}", field.name);
        let valid = Vec::from_iter((0..found.rows()).filter(|&row| found.is_valid(row)));
        assert_eq!(found.take(&valid), expected.take(&valid), "{}", field.name);
    }
}

/// The rows of most of the small files.
fn small() -> Batch {
    let vectors = Vec::from_iter((0..12).map(|at| at as f32 / 2.0));
    Batch::from_columns([
        ("id", Column::scalars(Vec::from_iter(0..6i64))),
        ("name", with_null(Column::scalars(text((0..6).map(|i| format!("row {}", i % 3)))), 4)),
        ("vector", Column::dense(vectors, 6, &[2]).unwrap()),
    ])
    .unwrap()
}

/// Numbered rows of about 800 bytes.
fn numbered(rows: usize) -> Batch {
    let values = Vec::from_iter((0..rows * 100).map(|at| (at as f64).sqrt()));
    Batch::from_columns([
        ("id", Column::scalars(Vec::from_iter(0..rows as i64))),
        ("features", Column::dense(values, rows, &[100]).unwrap()),
    ])
    .unwrap()
}
