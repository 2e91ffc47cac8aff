//! The table on which saved encoders, states and caches are tried.

use std::sync::{Arc, LazyLock};

use feedline::batch_iterator::{BatchIterator, Dataset, DatasetOptions, Encoder};
use feedline::columns::{Batch, Scan, Schema, Source, Split};
use feedline::io::{Context, Result};
use feedline::tables::csv::{CsvReadOptions, CsvSource};

use crate::seeds::{Seeds, vector};
use crate::{context, file};

static TABLE: LazyLock<Arc<Table>> = LazyLock::new(|| {
    let input = file(&vector("batch-iterator", "data/mixed_train.csv"));
    let source = CsvSource::open(input, &CsvReadOptions::new(), &context()).unwrap();
    Arc::new(Table(source.read_all(&context()).unwrap()))
});

pub static ENCODER: LazyLock<Encoder> = LazyLock::new(|| {
    Encoder::from_json(vector("batch-iterator", "saved/encoder-v1.json")).unwrap()
});

/// Rows with a fingerprint, without which no cache is read.
struct Table(Batch);

impl Source for Table {
    fn schema(&self) -> &Schema {
        self.0.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        self.0.scan(split, context)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(Some(1))
    }
}

pub fn table() -> Arc<dyn Source> {
    TABLE.clone()
}

pub fn dataset(options: &DatasetOptions, context: &Context) -> Result<Dataset> {
    Dataset::new(table(), options, context)
}

pub fn drain(batches: BatchIterator) -> Result<()> {
    batches.take(10).try_for_each(|batch| batch.map(drop))
}

/// A saved document without its checksum, which is optional.
pub fn unsealed(json: &[u8]) -> Vec<u8> {
    let lines = str::from_utf8(json).unwrap().lines().filter(|line| !line.contains("\"checksum\""));
    lines.flat_map(|line| line.trim().bytes()).collect()
}

pub fn saved(name: &str) -> Seeds {
    let json = vector("batch-iterator", name);
    vec![unsealed(&json), json]
}
