//! A seeded shuffle of any number of rows: a sort by a pseudo-random key.
//!
//! The key depends on the seed and the row's number alone, so neither the memory budget nor the
//! threads change the order.

use std::sync::Arc;

use feedline_columns::{Convention, Scan, Schema, Source};
use feedline_io::{Border, Context, Result, Span, Split};

use crate::sorted_rows::{SORT_KEYS, SortedRows};
use crate::stage::{self, SourceRef};

/// Reads all of `source`, and gives its rows in an order that depends only on `seed` and their
/// number, and is the same in every release.
///
/// The rows are held in half of the context's memory budget, and beyond that in a temporary file.
/// The result can be read any number of times, and in splits.
pub fn shuffle<'a>(
    source: impl SourceRef + 'a,
    seed: u64,
    context: &Context,
) -> Result<Arc<dyn Source + 'a>> {
    let codec = SortedRows::codec(source.schema());
    let packed = source.scan(&Split::ALL, context)?.pipeline(context).spawn(move |task| {
        let batch = task.run()?;
        codec.pack(batch.columns(), batch.rows())
    });
    // A row's number, and so its key, is known only once the batches before it are decoded.
    let mut rows = 0;
    let keyed = packed.map(|packed| {
        let (first, packed) = (rows, packed?);
        rows += packed.ends.len() as u64;
        Ok((packed, (first..rows).map(move |row| stage::random(seed, row))))
    });
    let sorted = SortedRows::new(source.schema(), keyed, context)?;
    Ok(Arc::new(Shuffled { source, seed, sorted, rows }))
}

/// The offsets of its splits are the sort's keys.
struct Shuffled<S> {
    source: S,
    seed: u64,
    sorted: SortedRows,
    rows: u64,
}

impl<S: SourceRef> Source for Shuffled<S> {
    fn schema(&self) -> &Schema {
        self.source.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let keys = |span: &Span| span.start.offset..span.end.unwrap_or(SORT_KEYS);
        Ok(self.sorted.scan(split.spans(1)?.iter().map(keys).collect(), context))
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        stage::check_split_count(count)?;
        let key = |split: usize| (u128::from(SORT_KEYS) * split as u128 / count as u128) as u64;
        let span = |at| Span::new(0, Border { offset: key(at), record: 0 }, Some(key(at + 1)));
        Ok((0..count).map(|at| vec![span(at)].into()).collect())
    }

    fn conventions(&self) -> Vec<Convention> {
        self.source.conventions()
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        stage::fingerprint(&self.source, ("shuffle", self.seed))
    }
}
