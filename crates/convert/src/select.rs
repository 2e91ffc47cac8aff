//! Some columns of a source, and the first rows of a scan.

use std::sync::Arc;

use feedline_columns::{
    Batch, Column, Element, Field, Layout, Scan, Schema, Source, Task, with_element,
};
use feedline_io::{Context, InputSet, Result, Split};

/// The source with just these columns, in this order.
pub(crate) fn columns(source: Arc<dyn Source>, names: &[String]) -> Result<Arc<dyn Source>> {
    let indexes = names.iter().map(|name| source.schema().find(name));
    let indexes = indexes.collect::<Result<Arc<[usize]>>>()?;
    if indexes.iter().copied().eq(0..source.schema().len()) {
        return Ok(source);
    }
    let schema = source.schema().select(&indexes)?;
    let pick =
        move |batch: &Batch| Ok(indexes.iter().map(|&at| batch.columns()[at].clone()).collect());
    Ok(Arc::new(Rearranged { source, schema, columns: Arc::new(pick) }))
}

/// A source that is one vector a row, as `features` and a `label` taken out of them. `position`
/// counts from 1, as the columns of a CSV with no header do, or is `last`.
pub(crate) fn label_at(source: &Arc<dyn Source>, position: &str) -> Option<Arc<dyn Source>> {
    let [field] = &source.schema()[..] else { return None };
    let width = field.layout.width().filter(|_| field.data_type.is_numeric())?;
    let position =
        if position.eq_ignore_ascii_case("last") { width } else { position.parse().ok()? };
    let at = position.checked_sub(1).filter(|&at| at < width && field.layout != Layout::SCALAR)?;
    let is_sparse = matches!(field.layout, Layout::Sparse(_));
    let layout = if is_sparse { Layout::Sparse } else { Layout::Dense }(vec![width - 1]);
    let fields = [("features", layout), ("label", Layout::SCALAR)];
    let schema =
        Schema::new(fields.map(|(name, layout)| Field::new(name, field.data_type, layout)));
    let split = move |batch: &Batch| {
        let vectors = batch.columns()[0].canonical();
        let parts = vectors.and_then(|vectors| {
            with_element!(vectors.data_type(), T => take_out::<T>(&vectors, at, width), _ => Ok(Vec::new()))
        });
        parts.map_err(|error| batch.locate_in_column(0, error))
    };
    Some(Arc::new(Rearranged {
        source: Arc::clone(source),
        schema: schema.ok()?,
        columns: Arc::new(split),
    }))
}

/// The vectors without their element `at`, and those elements.
fn take_out<T: Element>(vectors: &Column, at: usize, width: usize) -> Result<Vec<Column>> {
    let (values, rows) = (vectors.as_slice::<T>()?, vectors.rows());
    let (mut rest, mut labels) = (Vec::with_capacity(values.len()), vec![T::default(); rows]);
    let Some(indices) = vectors.indices() else {
        for (row, label) in values.chunks_exact(width).zip(&mut labels) {
            *label = row[at];
            rest.extend_from_slice(&row[..at]);
            rest.extend_from_slice(&row[at + 1..]);
        }
        return Ok(vec![Column::dense(rest, rows, &[width - 1])?, Column::scalars(labels)]);
    };
    let (mut kept, mut offsets) = (Vec::with_capacity(values.len()), vec![0]);
    for (row, label) in labels.iter_mut().enumerate() {
        for entry in vectors.row_range(row) {
            match indices[entry] {
                index if index == at as i64 => *label = values[entry],
                index => {
                    kept.push(index - i64::from(index > at as i64));
                    rest.push(values[entry]);
                }
            }
        }
        offsets.push(rest.len() as i64);
    }
    Ok(vec![Column::sparse(rest, kept, offsets, &[width - 1])?, Column::scalars(labels)])
}

type Rearrangement = Arc<dyn Fn(&Batch) -> Result<Vec<Column>> + Send + Sync>;

/// The rows of another source in other columns.
struct Rearranged {
    source: Arc<dyn Source>,
    schema: Schema,
    columns: Rearrangement,
}

impl Rearranged {
    fn change(&self) -> impl Fn(Batch) -> Result<Batch> + use<> {
        let (schema, columns) = (self.schema.clone(), Arc::clone(&self.columns));
        move |batch| batch.with_columns(schema.clone(), columns(&batch)?)
    }
}

impl Source for Rearranged {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        Ok(self.source.scan(split, context)?.map_batches(self.change()))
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
        Some(self.source.take_rows(rows)?.and_then(self.change()))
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
