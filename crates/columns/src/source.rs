//! Where batches come from.

use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use feedline_io::{Border, CHUNK_BYTES, Context, InputSet, Ordered, Pipeline, Result, Span, Split};

use crate::rebatch::Rebatched;
use crate::{Batch, BatchBuilder, Cut, Extent, Pruner, Schema};

/// How much of its input a source reads to find its schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inference {
    /// The start. Later data that needs another column or a wider type is never dropped or bent:
    /// it fails with [`ErrorKind::SchemaChanged`](crate::ErrorKind::SchemaChanged).
    #[default]
    Sample,
    /// All of it, in a pass of its own. The inputs cannot be pipes.
    All,
}

feedline_io::named!(Inference, "inference", Sample => "sample", All => "all");

/// A way in which a source's files are written, which the files do not state but which decides
/// their values: a decimal mark, or the index of the first feature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Convention {
    /// The name of the read option that states it.
    pub option: &'static str,
    /// The value of that option, as text.
    pub value: String,
    /// Whether the caller gave it. Otherwise it was found from the data.
    pub is_stated: bool,
}

impl Convention {
    /// The delimiter of a table with decimal commas. Another table's is compared with it, and not set.
    pub const DELIMITER: &str = "delimiter";
    /// The number of cells in a row, where columns have no names. It is only compared too.
    pub const CELLS: &str = "cells";

    /// What the caller stated, or else what was found, if there is either.
    pub fn settled<T: ToString>(
        option: &'static str,
        stated: Option<T>,
        found: Option<T>,
    ) -> Option<Self> {
        let is_stated = stated.is_some();
        stated.or(found).map(|value| Self { option, value: value.to_string(), is_stated })
    }
}

/// With more columns than this, [`Source::scan_present`] is worth a schema for each batch.
#[doc(hidden)]
pub const MANY_COLUMNS: usize = 1024;
/// The rows of such a batch. Each column that one of them has takes room for all.
#[doc(hidden)]
pub const FEW_ROWS: usize = 256;

/// Rows of one schema: a file in any format, a set of them, or a [`Batch`] in memory.
///
/// An implementation gives the [`schema`](Self::schema), a [`scan`](Self::scan) and its
/// [`inputs`](Self::inputs), and whatever else it can.
pub trait Source: Send + Sync {
    /// The schema of every batch.
    fn schema(&self) -> &Schema;

    /// Starts reading a split, or [`Split::ALL`].
    ///
    /// Where batches end depends on the data alone, never on the number of threads.
    fn scan(&self, split: &Split, context: &Context) -> Result<Scan>;

    /// As [`scan`](Self::scan), but it may leave out parts, such as row groups, in which the pruner
    /// wants no row.
    fn scan_pruned(
        &self,
        split: &Split,
        _pruner: &Arc<dyn Pruner>,
        context: &Context,
    ) -> Result<Scan> {
        self.scan(split, context)
    }

    /// Reads all rows, in batches that may lack the columns which none of their rows has. Where keys
    /// are many and rare, that costs only as much as the values.
    #[doc(hidden)]
    fn scan_present(&self, context: &Context) -> Result<Scan> {
        self.scan(&Split::ALL, context)
    }

    /// The files behind the source. If one is a pipe, the source can be scanned only once.
    fn inputs(&self) -> Option<&InputSet> {
        None
    }

    /// Exactly `count` splits that together hold each row once, in order. Some may be empty.
    ///
    /// Unless a source knows better, each split is some whole inputs.
    fn splits(&self, count: usize, _context: &Context) -> Result<Vec<Split>> {
        match self.inputs() {
            Some(inputs) => Split::plan(inputs, count, |_, _| Ok(Vec::new())),
            None => {
                Ok((0..count).map(|at| if at == 0 { Split::ALL } else { vec![].into() }).collect())
            }
        }
    }

    /// The stretches that a scan can start at, which together hold each row once, in order. Finding
    /// them reads no rows. A stream cuts its blocks from them.
    ///
    /// Unless a source knows better, each is a whole input, or all rows if there are no inputs.
    fn extents(&self, _context: &Context) -> Result<Vec<Extent>> {
        Ok(match self.inputs() {
            Some(inputs) => Extent::of_inputs(inputs, Cut::Never),
            None => vec![Extent::new(Span::whole(0), 0, self.known_rows())],
        })
    }

    /// What another table of the same origin, such as a test set, must be read by as well.
    fn conventions(&self) -> Vec<Convention> {
        Vec::new()
    }

    /// The number of rows, if that is known without reading them.
    fn known_rows(&self) -> Option<u64> {
        None
    }

    /// These rows, in this order, if the source has random access.
    fn take_rows(&self, _rows: &[u64]) -> Option<Result<Batch>> {
        None
    }

    /// A number that changes with the data and with the options that it is read by, as
    /// [`InputSet::fingerprint`] does. Without one, a cache of the rows is never trusted.
    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// All rows, in batches decoded ahead on the context's threads.
    fn batches(&self, context: &Context) -> Result<Ordered<Batch>> {
        Ok(self.scan(&Split::ALL, context)?.batches(context))
    }

    /// All rows, as one batch.
    fn read_all(&self, context: &Context) -> Result<Batch> {
        let mut builder = BatchBuilder::new(self.schema());
        let stored = self.inputs().and_then(InputSet::size).unwrap_or(0);
        self.scan(&Split::ALL, context)?.pipeline(context).run(
            |task| Ok((task.stored, task.run()?)),
            |(size, batch)| {
                if builder.rows() == 0 {
                    // Growing a large array by doubling costs more than decoding into it.
                    let by_rows =
                        self.known_rows().map(|rows| rows as f64 / batch.rows().max(1) as f64);
                    builder.expect(
                        &batch,
                        1.1 * by_rows.unwrap_or(stored as f64 / size.max(1) as f64),
                    );
                }
                builder.push(&batch)
            },
        )?;
        builder.finish()
    }

    /// Decodes and so checks all rows, and counts them.
    fn count_rows(&self, context: &Context) -> Result<u64> {
        let mut count = 0;
        self.scan(&Split::ALL, context)?.pipeline(context).run(
            |task| Ok(task.run()?.rows() as u64),
            |rows| {
                count += rows;
                Ok(())
            },
        )?;
        Ok(count)
    }
}

/// A batch whose bytes have been found but not decoded. Any thread may run it.
pub struct Task {
    size: usize,
    /// The bytes of its input that it stands for.
    stored: usize,
    decode: Box<dyn FnOnce() -> Result<Batch> + Send>,
    kept: Option<Arc<dyn Kept>>,
}

/// What a scan keeps in memory from one task to the next but could read again, such as a page and a
/// dictionary of each column. Whoever has many scans open can ask it to let go.
pub trait Kept: Send + Sync {
    /// The most that it takes.
    fn bytes(&self) -> u64;

    /// Frees it, until another task is run.
    fn release(&self);
}

impl Task {
    /// A task that holds, or will make, about `size` bytes.
    pub fn new(size: usize, decode: impl FnOnce() -> Result<Batch> + Send + 'static) -> Self {
        Self { size, stored: size, decode: Box::new(decode), kept: None }
    }

    /// The same task, if it makes more or less than the bytes that it was given.
    #[must_use]
    pub fn making(self, size: usize) -> Self {
        Self { size, ..self }
    }

    /// The same task, after which its scan keeps this.
    #[must_use]
    pub fn keeping(self, kept: Arc<dyn Kept>) -> Self {
        Self { kept: Some(kept), ..self }
    }

    /// What its scan keeps after it, if that can be released.
    pub fn kept(&self) -> Option<Arc<dyn Kept>> {
        self.kept.clone()
    }

    /// About how many bytes the task holds or will make.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Decodes the batch.
    pub fn run(self) -> Result<Batch> {
        (self.decode)()
    }
}

impl From<Batch> for Task {
    fn from(batch: Batch) -> Self {
        Self::new(batch.size(), || Ok(batch))
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task({} bytes)", self.size)
    }
}

/// One pass over a source: the serial part, which yields [`Task`]s for the parallel part.
///
/// A consumer that runs its own work right after each task finds the batch still in cache.
#[must_use]
pub struct Scan(Box<dyn Iterator<Item = Result<Task>> + Send>);

impl Scan {
    /// A scan of these tasks. It is not asked for more after an error.
    pub fn new(tasks: impl Iterator<Item = Result<Task>> + Send + 'static) -> Self {
        Self(Box::new(tasks))
    }

    /// Applies `change` to each batch, as part of its task.
    pub fn map_batches(
        self,
        change: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static,
    ) -> Self {
        let change = Arc::new(change);
        Self::new(self.map(move |task| {
            let (task, change) = (task?, Arc::clone(&change));
            Ok(Task { decode: Box::new(move || change((task.decode)()?)), ..task })
        }))
    }

    /// The tasks as the jobs of a pipeline, with their weights.
    pub fn pipeline<'a>(self, context: &Context) -> Pipeline<'a, Task> {
        Pipeline::new(self.0, context).weigh(Task::size)
    }

    /// The batches in order, decoded ahead on the context's threads.
    pub fn batches(self, context: &Context) -> Ordered<Batch> {
        self.pipeline(context).spawn(Task::run)
    }

    /// As [`batches`](Self::batches), cut and joined so that each but the last has `rows` rows.
    pub fn batches_of(
        self,
        rows: NonZero<usize>,
        context: &Context,
    ) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        Rebatched::new(self.batches(context), rows)
    }
}

impl Iterator for Scan {
    type Item = Result<Task>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scan")
    }
}

/// Arrays in memory. The offsets of its splits are rows.
impl Source for Batch {
    fn schema(&self) -> &Schema {
        Batch::schema(self)
    }

    fn scan(&self, split: &Split, _: &Context) -> Result<Scan> {
        let (whole, rows) = (Arc::new(self.clone()), self.rows());
        let step = (CHUNK_BYTES / (self.size() / rows.max(1)).max(8)).max(1);
        let ranges: Vec<_> = (split.spans(1)?.into_iter())
            .flat_map(|span| {
                let end = span.end.map_or(rows, |end| rows.min(end as usize));
                (span.start.offset as usize..end)
                    .step_by(step)
                    .map(move |at| at..end.min(at + step))
            })
            .collect();
        Ok(Scan::new(ranges.into_iter().map(move |range| {
            let whole = Arc::clone(&whole);
            Ok(Task::new(CHUNK_BYTES, move || Ok(whole.slice(range))))
        })))
    }

    fn splits(&self, count: usize, _: &Context) -> Result<Vec<Split>> {
        let row = |split: usize| (self.rows() as u128 * split as u128 / count as u128) as u64;
        let span = |split| {
            let start = Border { offset: row(split), record: row(split) };
            Span::new(0, start, Some(row(split + 1)))
        };
        Ok((0..count).map(|split| vec![span(split)].into()).collect())
    }

    fn extents(&self, _: &Context) -> Result<Vec<Extent>> {
        Ok(vec![Extent::of_rows(0, 0, self.rows() as u64, self.size() as u64)])
    }

    fn known_rows(&self) -> Option<u64> {
        Some(self.rows() as u64)
    }

    fn take_rows(&self, rows: &[u64]) -> Option<Result<Batch>> {
        let within = |&row: &u64| match usize::try_from(row) {
            Ok(row) if row < self.rows() => Ok(row),
            _ => {
                let message = format!("there is no row {row} among {}", self.rows());
                Err(crate::Error::new(crate::ErrorKind::Usage, message))
            }
        };
        Some(rows.iter().map(within).collect::<Result<Vec<_>>>().map(|rows| self.take(&rows)))
    }
}
