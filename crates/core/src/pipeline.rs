//! The ordered parallel pipeline.
//!
//! Threads take turns at the iterator of jobs, and each works on the job that it took, while those
//! bytes are still in its own cache. The caller is one of the threads: it works whenever its next
//! result is not ready.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::context::{CORES, lock};
use crate::{Context, Error, ErrorKind, Result};

/// Jobs in flight at any thread count, so that memory is bounded too.
const MOST_JOBS: usize = 48;
/// No job is started while two or more in flight weigh this much.
const MOST_WEIGHT: usize = 12 << 20;
/// A turn at the iterator is often shorter than falling asleep and being woken.
const SPIN: Duration = Duration::from_micros(100);

type Jobs<'a, T> = Box<dyn Iterator<Item = Result<T>> + Send + 'a>;
type Weigh<'a, T> = Box<dyn Fn(&T) -> usize + Send + Sync + 'a>;
type Work<'a, T, U> = Box<dyn Fn(T) -> Result<U> + Send + Sync + 'a>;

/// Maps jobs to results on many threads, and gives the results in the order of the jobs.
///
/// The iterator is the serial part, such as reading and finding record borders. The first error,
/// from the iterator or the work, arrives in its place and ends the pipeline; so does a panic, as
/// [`ErrorKind::Internal`]. A single job starts no thread.
///
/// ```
/// use feedline_core::{Context, Pipeline};
///
/// let mut squares = Vec::new();
/// Pipeline::new((1..=4).map(Ok), &Context::new()).run(|n| Ok(n * n), |n| Ok(squares.push(n)))?;
/// assert_eq!(squares, [1, 4, 9, 16]);
/// # Ok::<(), feedline_core::Error>(())
/// ```
#[must_use]
pub struct Pipeline<'a, T> {
    jobs: Jobs<'a, T>,
    context: Context,
    depth: usize,
    weigh: Weigh<'a, T>,
}

impl<'a, T: 'a> Pipeline<'a, T> {
    /// A pipeline over `jobs` on the context's threads.
    pub fn new(jobs: impl Iterator<Item = Result<T>> + Send + 'a, context: &Context) -> Self {
        let depth = context.threads().saturating_mul(3).min(MOST_JOBS);
        Self { jobs: Box::new(jobs), context: context.clone(), depth, weigh: Box::new(|_| 0) }
    }

    /// Sets how many jobs may be started before their results are taken.
    pub fn depth(mut self, jobs: usize) -> Self {
        self.depth = jobs.max(1);
        self
    }

    /// Gives each job's size in bytes, so that only a few large ones are in flight.
    pub fn weigh(mut self, weigh: impl Fn(&T) -> usize + Send + Sync + 'a) -> Self {
        self.weigh = Box::new(weigh);
        self
    }

    /// Runs to the end. `work` runs on any thread and `consume` on the caller's, in order.
    pub fn run<U: Send + 'a>(
        self,
        work: impl Fn(T) -> Result<U> + Send + Sync + 'a,
        mut consume: impl FnMut(U) -> Result<()>,
    ) -> Result<()> {
        let core = self.into_core(Box::new(work));
        thread::scope(|scope| {
            let _stop = StopOnExit(&core);
            let mut start_helper = || {
                // With fewer threads than asked for, the work is still done.
                let _ = thread::Builder::new().spawn_scoped(scope, || core.help());
            };
            while let Some(result) = core.next(&mut start_helper) {
                consume(result?)?;
            }
            Ok(())
        })
    }

    fn into_core<U>(self, work: Work<'a, T, U>) -> Core<'a, T, U> {
        let state = State {
            jobs: Some(self.jobs),
            flight: VecDeque::new(),
            delivered: 0,
            weight: 0,
            ended: false,
            helpers: 0,
            sleepers: 0,
        };
        Core {
            state: Mutex::new(state),
            changed: Condvar::new(),
            changes: AtomicU64::new(0),
            work,
            weigh: self.weigh,
            depth: self.depth,
            context: self.context,
        }
    }
}

impl<T: 'static> Pipeline<'static, T> {
    /// Turns the pipeline into an iterator, which works ahead while the caller is busy.
    pub fn spawn<U: Send + 'static>(
        self,
        work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
    ) -> Ordered<U> {
        let core = Arc::new(self.into_core(Box::new(work)));
        Ordered { core, helpers: Vec::new(), process: std::process::id() }
    }
}

impl<T> fmt::Debug for Pipeline<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("depth", &self.depth).finish_non_exhaustive()
    }
}

/// The results of a [`Pipeline`], in order. Dropping it stops and joins its threads.
///
/// Threads do not survive a `fork`: in the child it gives an error and must be made again.
pub struct Ordered<U> {
    core: Arc<dyn Schedule<U> + Send + Sync>,
    helpers: Vec<JoinHandle<()>>,
    process: u32,
}

impl<U> Ordered<U> {
    fn lost_its_threads(&self) -> bool {
        !self.helpers.is_empty() && self.process != std::process::id()
    }
}

impl<U: 'static> Iterator for Ordered<U> {
    type Item = Result<U>;

    fn next(&mut self) -> Option<Result<U>> {
        if self.lost_its_threads() {
            let error = Error::new(ErrorKind::Usage, "the reader was started before a fork");
            return Some(Err(error.with_hint("open it again in the child process")));
        }
        self.core.next(&mut || {
            let core = Arc::clone(&self.core);
            self.process = std::process::id();
            self.helpers.extend(thread::Builder::new().spawn(move || core.help()));
        })
    }
}

impl<U> Drop for Ordered<U> {
    fn drop(&mut self) {
        if self.lost_its_threads() {
            // The lock may be held for ever, and the handles name threads that are not here.
            return std::mem::forget(std::mem::take(&mut self.helpers));
        }
        self.core.stop();
        for helper in self.helpers.drain(..) {
            let _ = helper.join(); // A helper catches its own panics.
        }
    }
}

impl<U> fmt::Debug for Ordered<U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ordered").field("helpers", &self.helpers.len()).finish_non_exhaustive()
    }
}

/// A running pipeline, without the type of its jobs.
trait Schedule<U> {
    /// The caller's side: the next result, working for it if need be.
    fn next(&self, start_helper: &mut dyn FnMut()) -> Option<Result<U>>;
    /// A helper's side: works until there are no more jobs.
    fn help(&self);
    fn stop(&self);
}

struct StopOnExit<'a, U>(&'a dyn Schedule<U>);

impl<U> Drop for StopOnExit<'_, U> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

struct Core<'a, T, U> {
    state: Mutex<State<'a, T, U>>,
    changed: Condvar,
    changes: AtomicU64,
    work: Work<'a, T, U>,
    weigh: Weigh<'a, T>,
    depth: usize,
    context: Context,
}

struct State<'a, T, U> {
    /// Absent while a thread has its turn.
    jobs: Option<Jobs<'a, T>>,
    /// The weight of each job started and not yet delivered, and its result once there is one.
    flight: VecDeque<(usize, Option<Result<U>>)>,
    delivered: usize,
    weight: usize,
    /// No further job will be started.
    ended: bool,
    helpers: usize,
    sleepers: usize,
}

type Guard<'s, 'a, T, U> = MutexGuard<'s, State<'a, T, U>>;

impl<'a, T, U> Core<'a, T, U> {
    /// Takes a job and does it, or waits for a change if none can be started.
    fn step<'s>(
        &'s self,
        mut state: Guard<'s, 'a, T, U>,
        start_helper: Option<&mut dyn FnMut()>,
    ) -> Guard<'s, 'a, T, U> {
        let heavy = state.flight.len() >= 2 && state.weight >= MOST_WEIGHT;
        let has_room = !state.ended && !heavy && state.flight.len() < self.depth;
        let Some(mut jobs) = state.jobs.take_if(|_| has_room) else {
            return self.wait(state);
        };
        drop(state);
        let job = guarded(|| self.context.check_cancelled().and_then(|()| jobs.next().transpose()));
        let more_promised = jobs.size_hint().0 > 0;

        let mut state = lock(&self.state);
        state.jobs = Some(jobs);
        let Some(job) = job.transpose().filter(|_| !state.ended) else {
            state.ended = true;
            return self.announce(state);
        };
        let number = state.delivered + state.flight.len();
        let weight = job.as_ref().map_or(0, &self.weigh);
        state.ended = job.is_err();
        state.weight = state.weight.saturating_add(weight);
        state.flight.push_back((weight, None));
        let worth_threads = !state.ended && (number > 0 || more_promised);
        let helpers = match start_helper {
            Some(_) if worth_threads => self.hire(&mut state, weight),
            _ => 0,
        };
        drop(self.announce(state));
        start_helper.into_iter().for_each(|start| (0..helpers).for_each(|_| start()));

        let result = job.and_then(|job| guarded(|| (self.work)(job)));
        let mut state = lock(&self.state);
        let place = number - state.delivered;
        if let Some((_, slot)) = state.flight.get_mut(place) {
            *slot = Some(result);
        }
        self.announce(state)
    }

    /// How many more helpers jobs of this weight can keep busy. An idle one would still cost
    /// memory, since the allocator keeps what each thread has freed.
    fn hire(&self, state: &mut State<'a, T, U>, weight: usize) -> usize {
        let useful = (MOST_WEIGHT / weight.max(1)).clamp(1, self.depth);
        let hired = useful.min(self.context.threads() - 1).saturating_sub(state.helpers);
        state.helpers += hired;
        hired
    }

    fn announce<'s>(&self, state: Guard<'s, 'a, T, U>) -> Guard<'s, 'a, T, U> {
        self.changes.fetch_add(1, Relaxed);
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
        state
    }

    fn wait<'s>(&'s self, mut state: Guard<'s, 'a, T, U>) -> Guard<'s, 'a, T, U> {
        let seen = self.changes.load(Relaxed);
        let unchanged = || self.changes.load(Relaxed) == seen;
        if self.context.threads() <= *CORES {
            drop(state);
            let start = Instant::now();
            while unchanged() && start.elapsed() < SPIN {
                std::hint::spin_loop();
            }
            state = lock(&self.state);
        }
        state.sleepers += 1;
        state = (self.changed.wait_while(state, |_| unchanged()))
            .unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        state
    }
}

impl<T, U> Schedule<U> for Core<'_, T, U> {
    fn next(&self, start_helper: &mut dyn FnMut()) -> Option<Result<U>> {
        let mut state = lock(&self.state);
        loop {
            match state.flight.front_mut().map(|(weight, slot)| (*weight, slot.take())) {
                Some((_, Some(Err(error)))) => {
                    state.ended = true;
                    state.flight.clear();
                    drop(self.announce(state));
                    return Some(Err(error));
                }
                Some((weight, Some(result))) => {
                    state.flight.pop_front();
                    state.delivered += 1;
                    state.weight = state.weight.saturating_sub(weight);
                    drop(self.announce(state));
                    return Some(result);
                }
                None if state.ended => return None,
                _ => state = self.step(state, Some(start_helper)),
            }
        }
    }

    fn help(&self) {
        let mut state = lock(&self.state);
        while !state.ended {
            state = self.step(state, None);
        }
    }

    fn stop(&self) {
        let mut state = lock(&self.state);
        state.ended = true;
        drop(self.announce(state));
    }
}

fn guarded<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::new(ErrorKind::Internal, format!("a worker panicked: {text}")))
    })
}
