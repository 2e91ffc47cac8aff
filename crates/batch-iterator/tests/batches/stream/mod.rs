//! The stream, over tables in memory that are laid out like files.

mod mixing;
mod promises;
mod recipes;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_batch_iterator::{
    ShuffleOptions, Stream, StreamBatchOptions, StreamBatches, StreamOptions, StreamState,
};
use feedline_columns::{Batch, Column, Context, Cut, Extent, Result, Scan, Schema, Source, Split};

use crate::context;

/// Rows in parts, of which some can be entered at any row and others only at their start.
struct Parts {
    rows: Batch,
    extents: Vec<Extent>,
    /// How many rows have been scanned.
    read: AtomicU64,
}

impl Parts {
    /// Each part is its number of rows and whether it can be cut.
    fn new(rows: Batch, parts: &[(u64, bool)], is_counted: bool) -> Arc<Self> {
        let (mut first, row_size) = (0, (rows.size() / rows.rows().max(1)) as u64);
        let extent = |&(count, can_cut): &(u64, bool)| {
            let extent = Extent::of_rows(0, first, count, count * row_size);
            first += count;
            let extent = if can_cut { extent } else { extent.with_cut(Cut::Never) };
            if is_counted { extent } else { extent.uncounted() }
        };
        Arc::new(Self {
            rows,
            extents: parts.iter().map(extent).collect(),
            read: AtomicU64::new(0),
        })
    }

    fn take_read(&self) -> u64 {
        self.read.swap(0, Relaxed)
    }
}

impl Source for Parts {
    fn schema(&self) -> &Schema {
        self.rows.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        for span in split.spans(1)? {
            self.read.fetch_add(span.end.unwrap_or(0) - span.start.offset, Relaxed);
        }
        self.rows.scan(split, context)
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        Ok(self.extents.clone())
    }
}

/// The length of a document, which is sometimes 0 and sometimes longer than a packed row.
fn length_of(id: i64) -> i64 {
    id * 7 % 23
}

/// Rows with an `id`, and `tokens` that are 100 times that plus their place in the list.
fn table(ids: std::ops::Range<i64>) -> Batch {
    let tokens =
        Vec::from_iter(ids.clone().flat_map(|id| (0..length_of(id)).map(move |at| 100 * id + at)));
    let ends =
        ids.clone().scan(0, |end, id| Some(*end + length_of(id)).inspect(|next| *end = *next));
    let tokens = Column::ragged(tokens, Vec::from_iter([0].into_iter().chain(ends))).unwrap();
    Batch::from_columns([("id", Column::scalars(Vec::from_iter(ids))), ("tokens", tokens)]).unwrap()
}

fn stream_of(source: Arc<dyn Source>) -> Stream {
    Stream::new(source, &StreamOptions::new(), &context()).unwrap()
}

/// Runs have a few rows, so that windows slide even over a small table.
fn shuffled(stream: &Stream, seed: u64, lanes: u64) -> Stream {
    stream.shuffle(&ShuffleOptions::new().seed(seed).memory(64 << 10).lanes(lanes)).unwrap()
}

fn numbers(batch: &Batch, column: &str) -> Vec<i64> {
    batch.column(column).unwrap().values().as_slice().unwrap().to_vec()
}

fn sorted(numbers: impl IntoIterator<Item = i64>) -> Vec<i64> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers
}

fn all(stream: &Stream, options: StreamBatchOptions, column: &str) -> Vec<i64> {
    let batches = stream.batches(&options, &context()).unwrap();
    batches.flat_map(|batch| numbers(&batch.unwrap(), column)).collect()
}

/// The iterators of all ranks.
struct World(Vec<StreamBatches>);

impl World {
    /// `options` has the global batch size.
    fn new(stream: &Stream, global: usize, options: &StreamBatchOptions, ranks: usize) -> Self {
        let rank = |rank| {
            let options = options.clone().batch_size(global / ranks).rank(rank, ranks);
            stream.batches(&options, &context().with_threads(1 + rank % 2)).unwrap()
        };
        Self((0..ranks).map(rank).collect())
    }

    fn restored(mut self, states: &[StreamState]) -> Self {
        self.0.iter_mut().for_each(|rank| rank.restore(states).unwrap());
        self
    }

    fn states(&self) -> Vec<StreamState> {
        let through_json = |rank: &StreamBatches| StreamState::from_json(rank.state()?.to_json());
        self.0.iter().map(through_json).collect::<Result<_>>().unwrap()
    }

    /// The sorted values of a column in up to `most` global batches. All ranks must end together.
    fn steps(&mut self, most: usize, column: &str) -> Vec<Vec<i64>> {
        let mut step = || {
            let batches = Vec::from_iter(self.0.iter_mut().flat_map(|rank| rank.next()));
            assert!(batches.is_empty() || batches.len() == self.0.len(), "a rank has ended early");
            let values = batches.into_iter().map(|batch| numbers(&batch.unwrap(), column));
            values.reduce(|a, b| [a, b].concat()).map(sorted)
        };
        std::iter::from_fn(&mut step).take(most).collect()
    }
}
