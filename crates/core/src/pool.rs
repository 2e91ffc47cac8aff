//! A context's rayon pool, and how long its threads live.
//!
//! Threads start one at a time as tasks need them, so a short job on a large machine starts few.
//! A pool lives while a pipeline uses it. The one that was used last lives on as long as its
//! context, and so a process has at most one idle pool, however many contexts it holds.

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::{mem, process};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::context::lock;
use crate::{Error, ErrorKind, Result};

/// Short pipelines would else leave any number of tasks in the queue of a pool that is busy.
const TASKS_PER_THREAD: usize = 16;

/// The lock is only ever tried, so one that was held during a `fork` cannot hang the child.
static LAST_USED: Mutex<Option<Arc<LazyPool>>> = Mutex::new(None);

/// Where the clones of a context find their pool.
pub(crate) struct PoolSlot {
    process: u32,
    given: Option<Arc<LazyPool>>,
    made: Mutex<Weak<LazyPool>>,
    /// A forked child has none of the threads, and may find the lock held, so it uses this slot.
    after_fork: OnceLock<Box<Self>>,
}

impl PoolSlot {
    pub(crate) fn new() -> Self {
        let (made, after_fork) = Default::default();
        Self { process: process::id(), given: None, made, after_fork }
    }

    pub(crate) fn holding(pool: Arc<ThreadPool>) -> Self {
        let mut slot = Self::new();
        slot.given = Some(LazyPool::new(pool, Vec::new()));
        slot
    }

    pub(crate) fn is_given(&self) -> bool {
        self.given.is_some()
    }

    fn in_this_process(&self) -> &Self {
        if self.process == process::id() {
            return self;
        }
        self.after_fork.get_or_init(|| Box::new(Self::new())).in_this_process()
    }

    /// The pool, which is made with this many threads if there is none. One pipeline needs one
    /// less, but the caller of stacked ones may be asleep while the inner one has work.
    pub(crate) fn get(&self, threads: usize) -> Result<Arc<LazyPool>> {
        let slot = self.in_this_process();
        if let Some(given) = &slot.given {
            return Ok(Arc::clone(given));
        }
        let mut made = lock(&slot.made);
        let pool = made.upgrade().map_or_else(|| LazyPool::with_threads(threads), Ok)?;
        *made = Arc::downgrade(&pool);
        drop(made);
        // Its threads are joined with no lock held.
        let replaced = LAST_USED.try_lock().ok().and_then(|mut last| last.replace(pool.clone()));
        drop(replaced);
        Ok(pool)
    }

    /// Lets the threads end as soon as no pipeline uses them.
    pub(crate) fn release(&self) {
        let is_ours = |pool: &mut Arc<LazyPool>| {
            Arc::as_ptr(pool) == lock(&self.in_this_process().made).as_ptr()
        };
        let released = LAST_USED.try_lock().ok().and_then(|mut last| last.take_if(is_ours));
        drop(released);
    }
}

impl Drop for PoolSlot {
    fn drop(&mut self) {
        if self.made.get_mut().is_ok_and(|made| made.strong_count() > 0) {
            self.release();
        }
    }
}

/// Dropping it joins the threads that it started.
pub(crate) struct LazyPool {
    rayon: Arc<ThreadPool>,
    /// Each task that is queued or running holds a clone.
    tickets: Arc<()>,
    // After `rayon`, whose drop tells the threads to end.
    threads: Mutex<Threads>,
    process: u32,
}

#[derive(Default)]
struct Threads {
    /// The next one to start is the last.
    unstarted: Vec<ThreadBuilder>,
    started: Vec<JoinHandle<()>>,
}

impl LazyPool {
    fn new(rayon: Arc<ThreadPool>, unstarted: Vec<ThreadBuilder>) -> Arc<Self> {
        let threads = Mutex::new(Threads { unstarted, started: Vec::new() });
        Arc::new(Self { rayon, tickets: Arc::default(), threads, process: process::id() })
    }

    fn with_threads(threads: usize) -> Result<Arc<Self>> {
        let mut unstarted = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(threads).spawn_handler(|thread| {
            unstarted.push(thread);
            Ok(())
        });
        let rayon = builder.build().map_err(|e| Error::new(ErrorKind::Internal, e.to_string()))?;
        unstarted.reverse();
        Ok(Self::new(Arc::new(rayon), unstarted))
    }

    pub(crate) fn was_lost_in_fork(&self) -> bool {
        self.process != process::id()
    }

    /// Queues a task, unless the queue is long. Nothing may depend on its being run. It gets a
    /// ticket, to drop as soon as its thread is about to be free.
    pub(crate) fn offer(&self, task: impl FnOnce(Arc<()>) + Send + 'static) -> bool {
        let ticket = Arc::clone(&self.tickets);
        let (tasks, threads) = (Arc::strong_count(&ticket) - 1, self.rayon.current_num_threads());
        if tasks > TASKS_PER_THREAD * threads || self.start(tasks).is_err() {
            return false;
        }
        self.rayon.spawn(|| task(ticket));
        true
    }

    pub(crate) fn install<R: Send>(&self, action: impl FnOnce() -> R + Send) -> Result<R> {
        self.start(usize::MAX)?;
        Ok(self.rayon.install(action))
    }

    /// Starts threads until there are `count`, or all.
    fn start(&self, count: usize) -> Result<()> {
        let mut threads = lock(&self.threads);
        while threads.started.len() < count
            && let Some(worker) = threads.unstarted.pop()
        {
            threads.started.push(thread::Builder::new().spawn(|| worker.run())?);
        }
        Ok(())
    }
}

impl Drop for LazyPool {
    fn drop(&mut self) {
        if self.was_lost_in_fork() {
            // Its locks may be held for ever, and the handles name threads that are not here.
            mem::forget((Arc::clone(&self.rayon), mem::take(&mut self.threads)));
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let this_thread = thread::current().id();
        for other in self.started.drain(..).filter(|other| other.thread().id() != this_thread) {
            let _ = other.join(); // A pipeline catches the panics of its work.
        }
    }
}
