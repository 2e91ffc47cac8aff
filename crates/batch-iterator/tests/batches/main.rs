//! Tests of the public API.

mod cache;
mod clicks;
mod columns;
mod encoder;
mod h2o;
mod order;
mod parse;
mod resume;
mod saved;
mod stream;
mod values;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use feedline_batch_iterator::{
    BatchOptions, Dataset, DatasetOptions, EncodeOptions, EncodedSource, Encoder, FitOptions,
    TrainingBatch,
};
use feedline_columns::{Batch, Column, Context, Error, ErrorKind, Result, Source, Values};
use feedline_io::{Input, InputSet};
use feedline_tables::csv::{CsvReadOptions, CsvSource};

fn vectors(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors").join(path)
}

fn context() -> Context {
    Context::new().with_sync(false)
}

fn open_csv(path: &Path, options: &CsvReadOptions) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(CsvSource::open(InputSet::resolve(path)?, options, &context())?))
}

/// A table with a header, called `t.csv`.
fn csv(text: &str) -> Arc<dyn Source> {
    let input = Input::from_read_at("t.csv", text.as_bytes().to_vec()).unwrap();
    Arc::new(CsvSource::open(input, &CsvReadOptions::new().header(true), &context()).unwrap())
}

fn texts(cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Column {
    Column::scalars(Values::Text(cells.into_iter().collect()))
}

fn fit(table: &str, options: FitOptions) -> Result<Encoder> {
    Encoder::fit(&*csv(table), &options, &context())
}

fn encode(source: Arc<dyn Source>, encoder: &Encoder, options: EncodeOptions) -> Result<Batch> {
    EncodedSource::new(source, encoder, &options, &context())?.read_all(&context())
}

/// Rows whose one feature is their id, and whose label is twice that.
fn numbered(rows: u32) -> Dataset {
    let column = |times| Column::scalars(Vec::from_iter((0..rows).map(|row| row * times)));
    let table = Batch::from_columns([("x", column(1)), ("label", column(2))]).unwrap();
    Dataset::new(Arc::new(table), &DatasetOptions::new(), &context()).unwrap()
}

fn batches(dataset: &Dataset, options: &BatchOptions) -> Vec<TrainingBatch> {
    dataset.batches(options, &context()).unwrap().map(Result::unwrap).collect()
}

/// All rows in their order, as one batch.
fn whole(dataset: &Dataset) -> TrainingBatch {
    batches(dataset, &BatchOptions::new(dataset.rows() as usize).shuffle(false)).remove(0)
}

fn ids(batch: &TrainingBatch) -> Vec<u64> {
    batch.row_ids().as_slice().unwrap().to_vec()
}

fn all_ids(dataset: &Dataset, options: &BatchOptions) -> Vec<Vec<u64>> {
    batches(dataset, options).iter().map(ids).collect()
}

/// The features of encoded rows.
fn features(rows: &Batch) -> &[f32] {
    floats(rows.column("features").unwrap())
}

fn floats(column: &Column) -> &[f32] {
    column.as_slice().unwrap()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}

/// Every cut of `bytes`, and a flip of a low and of a high bit in every byte.
fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let flip = |at: usize, bit: u8| {
        let mut flipped = bytes.to_vec();
        flipped[at] ^= bit;
        flipped
    };
    (0..bytes.len()).flat_map(move |at| [bytes[..at].to_vec(), flip(at, 1), flip(at, 0x80)])
}
