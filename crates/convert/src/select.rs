//! Some columns of a source, and the first rows of a scan.

use std::sync::Arc;

use feedline_columns::{Batch, Scan, Schema, Source, Task};
use feedline_io::{Context, InputSet, Result, Split};

/// The source with just these columns, in this order.
pub(crate) fn columns(source: Arc<dyn Source>, names: &[String]) -> Result<Arc<dyn Source>> {
    let indexes = names.iter().map(|name| source.schema().find(name));
    let indexes = indexes.collect::<Result<Arc<[usize]>>>()?;
    if indexes.iter().copied().eq(0..source.schema().len()) {
        return Ok(source);
    }
    let selection = Selection { schema: source.schema().select(&indexes)?, indexes };
    Ok(Arc::new(Selected { source, selection }))
}

struct Selected {
    source: Arc<dyn Source>,
    selection: Selection,
}

#[derive(Clone)]
struct Selection {
    schema: Schema,
    indexes: Arc<[usize]>,
}

impl Selection {
    fn of(&self, batch: &Batch) -> Result<Batch> {
        let columns = self.indexes.iter().map(|&at| batch.columns()[at].clone());
        batch.with_columns(self.schema.clone(), columns.collect())
    }
}

impl Source for Selected {
    fn schema(&self) -> &Schema {
        &self.selection.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let selection = self.selection.clone();
        Ok(self.source.scan(split, context)?.map_batches(move |batch| selection.of(&batch)))
    }

    fn inputs(&self) -> Option<&InputSet> {
        self.source.inputs()
    }

    fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
        self.source.splits(count, context)
    }

    fn known_rows(&self) -> Option<u64> {
        self.source.known_rows()
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        Some(self.source.take_rows(rows)?.and_then(|batch| self.selection.of(&batch)))
    }
}

/// The first `limit` rows. Nothing is read much beyond them.
pub(crate) fn first_rows(scan: Scan, limit: Option<u64>, context: &Context) -> Scan {
    let Some(mut left) = limit else { return scan };
    let mut batches = scan.batches(context);
    Scan::new(std::iter::from_fn(move || {
        let batch = (left > 0).then(|| batches.next())??;
        Some(batch.map(|batch| {
            let rows = left.min(batch.rows() as u64);
            left -= rows;
            Task::from(batch.slice(0..rows as usize))
        }))
    }))
}
