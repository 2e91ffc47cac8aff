//! The work of a merge as the jobs of one pipeline: reading shards ahead, and encoding batches.
//!
//! Only the choice of records is serial. A batch ends by the bytes that it holds, so the thread
//! count never changes the output.

use std::sync::Arc;

use feedline_io::Pipeline;

use super::merger::{Merger, ShardCursor};
use super::shard::{Shard, ShardRun, SortKey};
use crate::{Context, Error, Result};

/// A batch is deflated alone, so a smaller one would fill its BGZF blocks less well.
const BATCH_BYTES: usize = 768 << 10;

/// A record of a batch.
#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Message(&'a [u8]),
    Line(&'a [u8], SortKey),
}

impl<'a> Payload<'a> {
    pub(crate) fn bytes(self) -> &'a [u8] {
        let (Self::Message(bytes) | Self::Line(bytes, _)) = self;
        bytes
    }
}

/// Records in their final order, each with a `T` that says how to write it. They stay in their runs.
pub(crate) struct MergedRecords<T = ()> {
    runs: Vec<Arc<ShardRun>>,
    /// The run, the record in it, and its `T`.
    items: Vec<(u32, u32, T)>,
    bytes: usize,
}

impl<T> Default for MergedRecords<T> {
    fn default() -> Self {
        Self { runs: Vec::new(), items: Vec::new(), bytes: 0 }
    }
}

impl<T> MergedRecords<T> {
    #[inline]
    pub(crate) fn push(&mut self, ShardCursor { run, index }: &ShardCursor, how: T) {
        if self.runs.last().is_none_or(|last| !Arc::ptr_eq(last, run)) {
            self.runs.push(Arc::clone(run));
        }
        self.items.push((self.runs.len() as u32 - 1, *index as u32, how));
        self.bytes += run.payload(*index).len();
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    /// The size of the payloads.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it is time to hand the batch on.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    /// The records so far, if there are any.
    pub(crate) fn take(&mut self) -> Option<Self> {
        let next = Self { items: Vec::with_capacity(self.len() * 9 / 8), ..Self::default() };
        Some(std::mem::replace(self, next)).filter(|batch| batch.len() > 0)
    }

    /// The run of a record, and its index there.
    #[inline]
    pub(crate) fn get(&self, item: usize) -> (&ShardRun, usize) {
        let (run, index, _) = self.items[item];
        (&self.runs[run as usize], index as usize)
    }

    /// Hands each payload to `visit`. Any error gets the record's place in its shard.
    #[inline]
    pub(crate) fn for_each<'a>(
        &'a self,
        mut visit: impl FnMut(Payload<'a>, &T) -> Result<()>,
    ) -> Result<()> {
        self.items.iter().enumerate().try_for_each(|(item, (_, _, how))| {
            let (run, index) = self.get(item);
            let bytes = run.payload(index);
            let payload = if run.has_lines {
                Payload::Line(bytes, run.key(index))
            } else {
                Payload::Message(bytes)
            };
            visit(payload, how).map_err(|error| run.locate(index, error))
        })
    }
}

/// The serial part of a merge.
pub(crate) trait MergeSteps: Send + 'static {
    type Task: Send + 'static;

    fn next_task(&mut self) -> Result<Option<Self::Task>>;
    fn shard_to_read(&mut self) -> Option<Arc<Shard>>;
    /// The bytes that a task holds.
    fn weigh(task: &Self::Task) -> usize;
}

pub(crate) enum Job<T> {
    ReadAhead(Arc<Shard>),
    Task(T),
}

impl<T> Job<T> {
    pub(crate) fn run<U>(self, work: impl FnOnce(T) -> Result<U>) -> Result<Option<U>> {
        match self {
            Self::Task(task) => work(task).map(Some),
            Self::ReadAhead(shard) => {
                shard.read_ahead();
                Ok(None)
            }
        }
    }
}

pub(crate) fn pipeline<'a, P: MergeSteps>(
    mut plan: P,
    context: &Context,
) -> Pipeline<'a, Job<P::Task>> {
    let jobs = std::iter::from_fn(move || match plan.shard_to_read() {
        Some(shard) => Some(Ok(Job::ReadAhead(shard))),
        None => plan.next_task().map(|task| task.map(Job::Task)).transpose(),
    });
    // Most jobs are short reads, which must not wait for the result of a long task before them.
    let depth = 16 * context.threads();
    Pipeline::new(jobs, context).depth(depth).weigh(|job| match job {
        Job::ReadAhead(_) => 0,
        Job::Task(task) => P::weigh(task),
    })
}

/// Does `work` for each task on any thread, and hands the results to `consume` in order.
pub(crate) fn run<P: MergeSteps, U: Send>(
    plan: P,
    context: &Context,
    work: impl Fn(P::Task) -> Result<U> + Sync,
    mut consume: impl FnMut(U) -> Result<()>,
) -> Result<()> {
    pipeline(plan, context).run(|job| job.run(&work), |done| done.map_or(Ok(()), &mut consume))
}

/// All the records of a merge, as they come.
pub(crate) struct InOrder {
    merger: Merger,
    batch: MergedRecords,
    /// Follows the records before it.
    fault: Option<Error>,
}

impl InOrder {
    pub(crate) fn new(merger: Merger) -> Self {
        Self { merger, batch: MergedRecords::default(), fault: None }
    }
}

impl MergeSteps for InOrder {
    type Task = MergedRecords;

    fn next_task(&mut self) -> Result<Option<MergedRecords>> {
        while let Some(record) = self.merger.peek().filter(|_| !self.batch.is_full()) {
            self.batch.push(record, ());
            if let Err(error) = self.merger.advance() {
                self.fault = Some(error);
            }
        }
        match self.batch.take() {
            None => self.fault.take().map_or(Ok(None), Err),
            batch => Ok(batch),
        }
    }

    fn shard_to_read(&mut self) -> Option<Arc<Shard>> {
        self.merger.shard_to_read()
    }

    fn weigh(batch: &MergedRecords) -> usize {
        batch.bytes()
    }
}
