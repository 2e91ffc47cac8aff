//! What the formats with an index share: splits by rows, and random access.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use feedline_columns::{Batch, BatchBuilder, Cut, Extent, Scan, Schema, Source};
use feedline_io::{Border, Context, Error, ErrorKind, InputSet, Result, Span, Split};

/// Shards whose rows can be read by number.
pub(crate) trait Shards: Send + Sync {
    fn schema(&self) -> &Schema;

    fn inputs(&self) -> &InputSet;

    /// The number of shards.
    fn count(&self) -> usize {
        self.inputs().len()
    }

    fn rows(&self, shard: usize) -> Result<u64>;

    /// The rows of each shard.
    fn all_rows(&self) -> Result<Vec<u64>> {
        (0..self.count()).map(|shard| self.rows(shard)).collect()
    }

    /// How a shard of so many rows is best cut.
    fn extent(&self, shard: usize, rows: u64) -> Extent {
        Extent::of_rows(shard, 0, rows, self.inputs()[shard].size().unwrap_or(0))
    }

    /// Reads a span of the shard `span.input`.
    fn scan(self: Arc<Self>, span: Span, context: &Context) -> Result<Scan>;

    /// Reads rows that are there, and come in rising order.
    fn take(&self, shard: usize, rows: &[u64], context: &Context) -> Result<Batch>;
}

/// The rows of a span in a shard of `count` rows.
pub(crate) fn within(span: Span, count: u64) -> Range<u64> {
    let end = span.end.map_or(count, |end| end.min(count));
    span.start.offset.min(end)..end
}

/// Says that the rows of a batch are the records of a file from `first` on.
pub(crate) fn origin(
    file: &str,
    first: u64,
) -> impl Fn(usize, Error) -> Error + Send + Sync + use<> {
    let file = file.to_owned();
    move |row, error| error.in_file(&file).at_record(first + row as u64)
}

/// The same for any records.
pub(crate) fn origin_of_taken(
    file: &str,
    records: &[u64],
) -> impl Fn(usize, Error) -> Error + Send + Sync + use<> {
    let (file, records) = (file.to_owned(), records.to_vec());
    move |row, error| {
        records.get(row).copied().into_iter().fold(error.in_file(&file), Error::at_record)
    }
}

/// The scans of `parts` in turn. Each is started when it is reached.
pub(crate) fn chain<T>(
    parts: impl Iterator<Item = T> + Send + 'static,
    mut start: impl FnMut(T) -> Result<Scan> + Send + 'static,
) -> Scan {
    Scan::new(parts.flat_map(move |part| {
        start(part).unwrap_or_else(|error| Scan::new(std::iter::once(Err(error))))
    }))
}

/// The first batch of a scan, or what is sound of its first records. Reading will report damage in
/// its place.
#[cfg(any(feature = "arrayrecord", feature = "examples"))]
pub(crate) fn first_sound(
    scan: impl Fn(&Context) -> Result<Scan>,
    context: &Context,
) -> Vec<Batch> {
    const MOST_SINGLE: usize = 256;
    let sound = |context: Context, tasks| {
        let tasks = scan(&context).into_iter().flatten().map_while(Result::ok).take(tasks);
        let mut size = 0;
        let batches = tasks.filter_map(|task| task.run().ok()).take_while(|batch| {
            let before = size;
            size += batch.size();
            before < feedline_io::CHUNK_BYTES
        });
        Vec::from_iter(batches)
    };
    let first = sound(context.for_new_job(), 1);
    if first.is_empty() {
        sound(context.for_new_job().with_chunk_bytes(1), MOST_SINGLE)
    } else {
        first
    }
}

/// The source of any [`Shards`]. The offsets of its spans are rows.
pub(crate) struct ShardedSource {
    pub(crate) shards: Arc<dyn Shards>,
    /// The number of rows up to the end of each shard.
    totals: OnceLock<Vec<u64>>,
    fingerprint: Option<u64>,
    context: Context,
}

impl ShardedSource {
    pub(crate) fn new(
        shards: Arc<dyn Shards>,
        options: &dyn std::fmt::Debug,
        context: &Context,
    ) -> Self {
        let fingerprint = shards.inputs().fingerprint(&(options, shards.schema()));
        Self { shards, totals: OnceLock::new(), fingerprint, context: context.clone() }
    }

    pub(crate) fn totals(&self) -> Result<&[u64]> {
        if let Some(totals) = self.totals.get() {
            return Ok(totals);
        }
        let mut total = 0u64;
        let totals = Vec::from_iter(self.shards.all_rows()?.into_iter().map(|rows| {
            total = total.saturating_add(rows);
            total
        }));
        Ok(self.totals.get_or_init(|| totals))
    }
}

impl std::fmt::Debug for ShardedSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} shards of {:?}", self.shards.count(), self.shards.schema())
    }
}

impl Source for ShardedSource {
    fn schema(&self) -> &Schema {
        self.shards.schema()
    }

    fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
        let (shards, context) = (Arc::clone(&self.shards), context.clone());
        Ok(chain(split.spans(shards.count())?.into_iter(), move |span| {
            Arc::clone(&shards).scan(span, &context)
        }))
    }

    fn inputs(&self) -> Option<&InputSet> {
        Some(self.shards.inputs())
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        if count == 0 {
            return Err(Error::new(ErrorKind::Usage, "the number of splits must be at least 1"));
        }
        let totals = self.totals()?;
        let step = totals.last().map_or(1, |total| total.div_ceil(count as u64).max(1));
        let (mut splits, mut before) = (vec![Vec::new(); count], 0);
        for (shard, &total) in totals.iter().enumerate() {
            let can_cut = matches!(self.shards.extent(shard, total - before).cut, Cut::Rows { .. });
            let mut row = before;
            loop {
                let owner = ((row / step) as usize).min(count - 1);
                let next = (owner as u64 + 1).saturating_mul(step);
                let end = (next < total && can_cut).then(|| next - before);
                let start = Border { offset: row - before, record: row - before };
                splits[owner].push(Span::new(shard, start, end));
                row = next;
                if end.is_none() {
                    break;
                }
            }
            before = total;
        }
        Ok(splits.into_iter().map(Split::from).collect())
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        let rows = self.shards.all_rows()?.into_iter().enumerate();
        Ok(rows.map(|(shard, rows)| self.shards.extent(shard, rows)).collect())
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.totals().ok()?.last().copied().unwrap_or(0))
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        let take = |shard, rows: &[u64]| self.shards.take(shard, rows, &self.context);
        Some(self.totals().and_then(|totals| take_across(self.schema(), totals, rows, take)))
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(self.fingerprint)
    }
}

/// Takes rows shard by shard, each shard's in rising order, and gives them in the order asked for.
pub(crate) fn take_across(
    schema: &Schema,
    totals: &[u64],
    rows: &[u64],
    take: impl Fn(usize, &[u64]) -> Result<Batch>,
) -> Result<Batch> {
    let total = totals.last().copied().unwrap_or(0);
    if let Some(row) = rows.iter().find(|&&row| row >= total) {
        return Err(Error::new(ErrorKind::Usage, format!("there is no row {row} among {total}")));
    }
    let mut sorted = rows.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let shard_of = |row: u64| totals.partition_point(|&total| total <= row);
    let mut all = BatchBuilder::new(schema);
    for group in sorted.chunk_by(|a, b| shard_of(*a) == shard_of(*b)) {
        let shard = shard_of(group[0]);
        let before = shard.checked_sub(1).map_or(0, |before| totals[before]);
        all.push(&take(shard, &Vec::from_iter(group.iter().map(|row| row - before)))?)?;
    }
    let places = rows.iter().map(|row| sorted.partition_point(|sorted| sorted < row));
    Ok(all.finish()?.take(&Vec::from_iter(places)))
}

/// Implements `Source` for a struct by its field `source`.
macro_rules! impl_source {
    ($type:ty) => {
        const _: () = {
            use feedline_columns::{Batch, Extent, Scan, Schema, Source};
            use feedline_io::{Context, InputSet, Result, Split};

            impl Source for $type {
                fn schema(&self) -> &Schema {
                    self.source.schema()
                }

                fn scan(&self, split: &Split, context: &Context) -> Result<Scan> {
                    self.source.scan(split, context)
                }

                fn inputs(&self) -> Option<&InputSet> {
                    self.source.inputs()
                }

                fn splits(&self, count: usize, context: &Context) -> Result<Vec<Split>> {
                    self.source.splits(count, context)
                }

                fn extents(&self, context: &Context) -> Result<Vec<Extent>> {
                    self.source.extents(context)
                }

                fn known_rows(&self) -> Option<u64> {
                    self.source.known_rows()
                }

                fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
                    self.source.take_rows(rows)
                }

                fn fingerprint(&self) -> Result<Option<u64>> {
                    self.source.fingerprint()
                }
            }
        };
    };
}
pub(crate) use impl_source;

/// What was loaded of the shards that were last read in part, within a quarter of the budget.
pub(crate) struct ShardCache<T> {
    /// Each with its shard and its size, the one used last at the back.
    kept: Mutex<VecDeque<(usize, usize, Arc<T>)>>,
    most_bytes: u64,
}

impl<T> ShardCache<T> {
    pub(crate) fn new(context: &Context) -> Self {
        Self { kept: Mutex::default(), most_bytes: context.memory() / 4 }
    }

    /// What is kept of a shard, or else what `load` gives with its size. That is kept if `is_part`.
    pub(crate) fn get(
        &self,
        shard: usize,
        is_part: bool,
        load: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        let lock = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let found = {
            let mut kept = lock();
            let found = kept.iter().rposition(|it| it.0 == shard).and_then(|at| kept.remove(at));
            found.inspect(|found| kept.push_back(found.clone()))
        };
        if let Some((.., loaded)) = found {
            return Ok(loaded);
        }
        let (loaded, size) = load().map(|(loaded, size)| (Arc::new(loaded), size))?;
        if is_part {
            let mut kept = lock();
            let mut held = size + kept.iter().map(|it| it.1).sum::<usize>();
            while held as u64 > self.most_bytes
                && let Some((_, size, _)) = kept.pop_front()
            {
                held -= size;
            }
            kept.push_back((shard, size, Arc::clone(&loaded)));
        }
        Ok(loaded)
    }
}
