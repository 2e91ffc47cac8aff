//! The ordered parallel pipeline.
//!
//! Threads take turns at the iterator of jobs, and each works on the job that it took, while those
//! bytes are still in its own cache. The caller is one of the threads: it works whenever its next
//! result is not ready.
//!
//! The others are helpers from the context's pool. One that finds no job gives its thread back, and
//! another is asked for when there is work again. The caller waits only for work that is under way,
//! so pipelines that share a pool cannot hold each other up.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::context::{CORES, lock};
use crate::helpers::{Help, Helpers};
use crate::watch::{Part, watched};
use crate::{Context, Error, ErrorKind, Result};

const JOBS_PER_THREAD: usize = 3;
const WEIGHT_PER_THREAD: usize = 6 << 20;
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
        let depth = JOBS_PER_THREAD * context.threads();
        Self { jobs: Box::new(jobs), context: context.clone(), depth, weigh: Box::new(|_| 0) }
    }

    /// Sets how many jobs may be started before their results are taken.
    pub fn depth(mut self, jobs: usize) -> Self {
        self.depth = jobs.max(1);
        self
    }

    /// Gives each job's size in bytes. Large jobs are then started only to keep the threads busy,
    /// and no third one while those in flight fill half of the memory budget.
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
        let running = self.start(Box::new(work));
        running.helpers.admit_during(running.clone(), || {
            let outcome = std::iter::from_fn(|| running.next()).try_for_each(|r| consume(r?));
            running.stop();
            outcome
        })
    }

    fn start<U>(self, work: Work<'a, T, U>) -> Arc<Running<'a, T, U>> {
        let state = RunState {
            jobs: Some(self.jobs),
            promised: 0,
            flight: VecDeque::new(),
            delivered: 0,
            weight: 0,
            ended: false,
            busy_helpers: 0,
            free_helpers: 0,
            caller_sleeps: false,
        };
        Arc::new(Running {
            state: Mutex::new(state),
            changed: Condvar::new(),
            changes: AtomicU64::new(0),
            work,
            weigh: self.weigh,
            depth: self.depth,
            helpers: Helpers::default(),
            context: self.context,
        })
    }
}

impl<T: 'static> Pipeline<'static, T> {
    /// Turns the pipeline into an iterator, which works ahead while the caller is busy.
    pub fn spawn<U: Send + 'static>(
        self,
        work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
    ) -> Ordered<U> {
        let running = self.start(Box::new(work));
        running.helpers.admit(running.clone());
        Ordered(Some(running))
    }
}

impl<T> fmt::Debug for Pipeline<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("depth", &self.depth).finish_non_exhaustive()
    }
}

/// The results of a [`Pipeline`], in order. Dropping it waits for the jobs that are under way.
///
/// Threads do not survive a `fork`: in the child it gives an error and must be made again.
pub struct Ordered<U>(Option<Arc<dyn Results<U> + Send + Sync>>);

impl<U: 'static> Iterator for Ordered<U> {
    type Item = Result<U>;

    fn next(&mut self) -> Option<Result<U>> {
        let results = self.0.as_ref()?;
        if results.helpers().were_lost_in_fork() {
            let error = Error::new(ErrorKind::Usage, "the reader was started before a fork");
            return Some(Err(error.with_hint("open it again in the child process")));
        }
        let next = results.next();
        if next.is_none() {
            *self = Self(None); // An iterator that is kept after its end keeps no pool.
        }
        next
    }
}

impl<U> Drop for Ordered<U> {
    fn drop(&mut self) {
        // In a forked child the locks may be held for ever. The helpers' share then keeps it all.
        if let Some(results) = self.0.as_ref().filter(|all| !all.helpers().were_lost_in_fork()) {
            results.stop();
            results.helpers().dismiss();
        }
    }
}

impl<U> fmt::Debug for Ordered<U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ordered").finish_non_exhaustive()
    }
}

/// The caller's side of a [`Running`], without the type of its jobs.
trait Results<U> {
    /// The next result, working for it if need be.
    fn next(&self) -> Option<Result<U>>;
    fn stop(&self);
    fn helpers(&self) -> &Helpers;
}

/// A running pipeline.
struct Running<'a, T, U> {
    state: Mutex<RunState<'a, T, U>>,
    changed: Condvar,
    changes: AtomicU64,
    work: Work<'a, T, U>,
    weigh: Weigh<'a, T>,
    depth: usize,
    helpers: Helpers,
    context: Context,
}

struct RunState<'a, T, U> {
    /// Absent while a thread has its turn.
    jobs: Option<Jobs<'a, T>>,
    /// How many more jobs are known or likely to come.
    promised: usize,
    /// The weight of each job started and not yet delivered, and its result once there is one.
    flight: VecDeque<(usize, Option<Result<U>>)>,
    delivered: usize,
    weight: usize,
    /// No further job will be started.
    ended: bool,
    busy_helpers: usize,
    /// Those that are on their way, or looking for a job.
    free_helpers: usize,
    caller_sleeps: bool,
}

type Guard<'s, 'a, T, U> = MutexGuard<'s, RunState<'a, T, U>>;

impl<'a, T, U> Running<'a, T, U> {
    fn has_room(&self, state: &RunState<'a, T, U>) -> bool {
        let (jobs, threads) = (state.flight.len(), self.context.threads());
        // Results wait for those before them, so each helper needs a second job to go on with.
        let is_needed = jobs < 2 * (threads - 1) || state.weight < WEIGHT_PER_THREAD * threads;
        let fits = (state.weight as u64) < self.context.memory() / 2;
        !state.ended && jobs < self.depth && (jobs < 2 || (is_needed && fits))
    }

    /// The turn at the iterator, if it is free and a job may be started.
    fn take_turn(&self, state: &mut RunState<'a, T, U>) -> Option<Jobs<'a, T>> {
        if self.has_room(state) { state.jobs.take() } else { None }
    }

    /// Takes a job, gives up the turn, and does the job.
    fn do_job<'s>(&'s self, mut jobs: Jobs<'a, T>) -> Guard<'s, 'a, T, U> {
        let job = guarded(Part::Turn, || {
            self.context.check_cancelled()?;
            let job = jobs.next().transpose()?;
            Ok(job.map(|job| ((self.weigh)(&job), jobs.size_hint().0, job)))
        });

        let mut state = lock(&self.state);
        state.jobs = Some(jobs);
        let Some(job) = job.transpose().filter(|_| !state.ended) else {
            state.ended = true;
            self.announce(&state);
            return state;
        };
        let number = state.delivered + state.flight.len();
        let (weight, promised) = job.as_ref().map_or((0, 0), |job| (job.0, job.1));
        state.promised = promised.max(usize::from(number > 0));
        state.ended = job.is_err();
        state.weight = state.weight.saturating_add(weight);
        state.flight.push_back((weight, None));
        self.offer_jobs(state);

        let result = job.and_then(|(.., job)| guarded(Part::Work, || (self.work)(job)));
        let mut state = lock(&self.state);
        let place = number - state.delivered;
        if let Some((_, slot)) = state.flight.get_mut(place) {
            *slot = Some(result);
        }
        self.announce(&state);
        state
    }

    /// Announces that a job may be started, and asks for helpers if too few are free. Their number
    /// grows only as they become busy, since each thread costs time to start and memory to keep.
    fn offer_jobs(&self, mut state: Guard<'_, 'a, T, U>) {
        self.announce(&state);
        if state.jobs.is_none() || !self.has_room(&state) {
            return;
        }
        let allowed = self.context.threads() - 1 - state.busy_helpers;
        let useful = state.promised.min(self.depth - state.flight.len());
        let wanted = state.busy_helpers.max(1).min(useful).min(allowed);
        let missing = wanted.saturating_sub(state.free_helpers);
        state.free_helpers += missing;
        drop(state);
        for _ in 0..missing {
            // With fewer threads than asked for, the work is still done.
            if !self.helpers.request(&self.context) {
                lock(&self.state).free_helpers -= 1;
            }
        }
    }

    fn announce(&self, state: &RunState<'a, T, U>) {
        self.changes.fetch_add(1, Relaxed);
        if state.caller_sleeps {
            self.changed.notify_one();
        }
    }

    /// When a thread that starts to spin now should stop. It must not keep another off its core.
    fn end_of_spin(&self) -> Instant {
        Instant::now() + if self.context.threads() <= *CORES { SPIN } else { Duration::ZERO }
    }

    /// Waits for a change, or until `end`, without sleeping.
    fn spin<'s>(&'s self, state: Guard<'s, 'a, T, U>, end: Instant) -> Guard<'s, 'a, T, U> {
        let seen = self.changes.load(Relaxed);
        drop(state);
        while self.changes.load(Relaxed) == seen && Instant::now() < end {
            std::hint::spin_loop();
        }
        lock(&self.state)
    }

    fn wait<'s>(&'s self, state: Guard<'s, 'a, T, U>) -> Guard<'s, 'a, T, U> {
        let seen = self.changes.load(Relaxed);
        let mut state = self.spin(state, self.end_of_spin());
        state.caller_sleeps = true;
        state = (self.changed.wait_while(state, |_| self.changes.load(Relaxed) == seen))
            .unwrap_or_else(PoisonError::into_inner);
        state.caller_sleeps = false;
        state
    }
}

impl<T, U> Results<U> for Running<'_, T, U> {
    fn next(&self) -> Option<Result<U>> {
        let mut state = lock(&self.state);
        loop {
            match state.flight.front_mut().map(|(weight, slot)| (*weight, slot.take())) {
                Some((_, Some(Err(error)))) => {
                    state.ended = true;
                    state.flight.clear();
                    self.announce(&state);
                    return Some(Err(error));
                }
                Some((weight, Some(result))) => {
                    state.flight.pop_front();
                    state.delivered += 1;
                    state.weight = state.weight.saturating_sub(weight);
                    self.offer_jobs(state);
                    return Some(result);
                }
                None if state.ended => return None,
                _ => {}
            }
            state = if let Some(jobs) = self.take_turn(&mut state) {
                drop(state);
                self.do_job(jobs)
            } else {
                self.wait(state)
            };
        }
    }

    fn stop(&self) {
        let mut state = lock(&self.state);
        state.ended = true;
        self.announce(&state);
    }

    fn helpers(&self) -> &Helpers {
        &self.helpers
    }
}

impl<T, U: Send> Help for Running<'_, T, U> {
    fn help(&self) {
        let (mut state, mut end_of_spin) = (lock(&self.state), None);
        while !state.ended {
            if let Some(jobs) = self.take_turn(&mut state) {
                state.free_helpers -= 1;
                state.busy_helpers += 1;
                drop(state);
                state = self.do_job(jobs);
                state.busy_helpers -= 1;
                state.free_helpers += 1;
                end_of_spin = None;
                continue;
            }
            let end = *end_of_spin.get_or_insert_with(|| self.end_of_spin());
            if Instant::now() >= end {
                break;
            }
            state = self.spin(state, end);
        }
        state.free_helpers -= 1;
    }
}

fn guarded<T>(part: Part, action: impl FnOnce() -> Result<T>) -> Result<T> {
    watched(part, || catch_unwind(AssertUnwindSafe(action))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::new(ErrorKind::Internal, format!("a worker panicked: {text}")))
    })
}
