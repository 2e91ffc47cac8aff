//! The rows of a source in other columns.

use std::sync::Arc;

use feedline_columns::{
    Batch, Column, Convention, Element, Field, Layout, Scan, Schema, Source, with_element,
};
use feedline_io::{Context, InputSet, Result, Split};

use crate::stage::{self, SourceRef};

/// Just these columns of `source`, in this order.
///
/// The source still decodes the others. A format that can skip them takes `columns` in its options.
pub fn select<'a>(
    source: impl SourceRef + 'a,
    names: &[impl AsRef<str>],
) -> Result<Arc<dyn Source + 'a>> {
    let indexes = names.iter().map(|name| source.schema().find(name.as_ref()));
    let indexes = indexes.collect::<Result<Arc<[usize]>>>()?;
    let schema = source.schema().select(&indexes)?;
    let settings = ("select", indexes.to_vec());
    let pick =
        move |batch: &Batch| Ok(indexes.iter().map(|&at| batch.columns()[at].clone()).collect());
    Ok(Arc::new(Rearranged { source, schema, columns: Arc::new(pick), settings }))
}

/// A source that is one vector a row, as `features` and a `label` taken out of them. `position`
/// counts from 1, as the columns of a CSV with no header do, or is `last`.
pub fn label_at<'a>(source: impl SourceRef + 'a, position: &str) -> Option<Arc<dyn Source + 'a>> {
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
    let settings = ("label", vec![at]);
    Some(Arc::new(Rearranged { source, schema: schema.ok()?, columns: Arc::new(split), settings }))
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
struct Rearranged<S> {
    source: S,
    schema: Schema,
    columns: Rearrangement,
    /// What tells one rearrangement of a source from another.
    settings: (&'static str, Vec<usize>),
}

impl<S> Rearranged<S> {
    fn change(&self) -> Box<dyn Fn(Batch) -> Result<Batch> + Send + Sync> {
        let (schema, columns) = (self.schema.clone(), Arc::clone(&self.columns));
        Box::new(move |batch| batch.with_columns(schema.clone(), columns(&batch)?))
    }
}

impl<S: SourceRef> Source for Rearranged<S> {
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

    fn conventions(&self) -> Vec<Convention> {
        self.source.conventions()
    }

    fn known_rows(&self) -> Option<u64> {
        self.source.known_rows()
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        Some(self.source.take_rows(rows)?.and_then(self.change()))
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        stage::fingerprint(&self.source, &self.settings)
    }
}
