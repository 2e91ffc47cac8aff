//! The batches of a stream.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use feedline::batch_iterator::{StreamBatches, StreamState};
use feedline::{Context, Result};
use pyo3::prelude::*;

use crate::errors::Fallible;
use crate::exported::Exported;
use crate::job::{self, Slot};

struct Running {
    batches: StreamBatches,
    context: Context,
    process: u32,
    /// Whether the next batch is likely to come at once, as the last one did.
    is_quick: bool,
}

/// Where the caller is, which Ctrl-C cannot lose and a signal's handler can ask for at any time.
struct Reached {
    batches: StreamBatches,
    /// That of the threads, to stop them by.
    context: Context,
}

#[pyclass(frozen, name = "StreamBatches", module = "feedline._native")]
pub(super) struct NativeBatches {
    /// It is empty after an error, and the threads are then started again.
    running: Slot<Option<Running>>,
    reached: Mutex<Reached>,
    /// The contexts that the sources were opened in, to which they may go on sending notes.
    openers: Vec<Context>,
}

impl NativeBatches {
    pub(super) fn new(batches: StreamBatches, context: Context, openers: Vec<Context>) -> Self {
        let reached = Mutex::new(Reached { batches: batches.paused(), context: context.clone() });
        let running = Running { batches, context, process: std::process::id(), is_quick: false };
        Self { running: Slot::new(Some(running)), reached, openers }
    }

    fn reached(&self) -> MutexGuard<'_, Reached> {
        self.reached.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does something to the running iterator, on another thread unless `is_brief` says that it is.
    fn with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        is_brief: impl FnOnce(&Running) -> bool,
        action: impl FnOnce(&mut StreamBatches) -> Result<T> + Send + 'static,
    ) -> Fallible<T> {
        let left = self.running.take()?;
        let attempt = || {
            let mut running = match left.filter(|it| it.process == std::process::id()) {
                Some(running) => running,
                None => self.started_again(py)?,
            };
            let (context, start, is_brief) =
                (running.context.clone(), Instant::now(), is_brief(&running));
            let work = move |_: &Context| Ok((action(&mut running.batches)?, running));
            let mut done = job::run_unless(is_brief, py, &context, work)?;
            for opener in &self.openers {
                done = job::reported(py, opener, Ok(done))?;
            }
            done.1.is_quick = start.elapsed() < job::SIGNAL_INTERVAL;
            Fallible::Ok(done)
        };
        let (outcome, running) = match attempt() {
            Ok((done, running)) => (Ok(done), Some(running)),
            Err(raised) => (Err(raised), None),
        };
        if let Some(running) = &running {
            self.reached().batches = running.batches.paused();
        }
        self.running.put(running);
        outcome
    }

    fn started_again(&self, py: Python<'_>) -> Fallible<Running> {
        let (paused, context) = (self.reached().batches.paused(), self.openers[0].for_new_job());
        let batches = job::step(py, &context, |context| paused.moved_to(context))?;
        self.reached().context = context.clone();
        Ok(Running { batches, context, process: std::process::id(), is_quick: false })
    }
}

#[pymethods]
impl NativeBatches {
    fn next(&self, py: Python<'_>) -> Fallible<Option<Exported>> {
        let is_brief = |running: &Running| running.is_quick && !running.batches.may_stall();
        Ok(self.with(py, is_brief, |batches| batches.next().transpose())?.map(Exported))
    }

    fn state(&self, py: Python<'_>) -> Fallible<String> {
        let paused = self.reached().batches.paused();
        Ok(py.detach(move || paused.state().map(|state| state.to_json()))?)
    }

    fn restore(&self, py: Python<'_>, states: Vec<String>) -> Fallible<()> {
        let states = states.iter().map(StreamState::from_json).collect::<Result<Vec<_>>>()?;
        self.with(py, |_| false, move |batches| batches.restore(&states))
    }

    fn epoch(&self) -> u64 {
        self.reached().batches.epoch()
    }

    /// Counts, and each stage's seconds.
    fn stats(&self) -> (Vec<(&'static str, u64)>, BTreeMap<&'static str, f64>) {
        let stats = self.reached().batches.stats();
        let counts = vec![
            ("batches", stats.batches),
            ("rows", stats.rows),
            ("bytes", stats.traffic.bytes),
            ("requests", stats.traffic.requests),
            ("cached_bytes", stats.traffic.cached_bytes),
        ];
        (counts, stats.times.into_iter().map(|(stage, time)| (stage, time.as_secs_f64())).collect())
    }

    fn close(&self, py: Python<'_>) {
        self.reached().context.cancel();
        // Python may collect garbage inside a stream's function, whose thread must not wait for itself.
        if feedline::io::rayon::current_thread_index().is_none() {
            self.running.clear(py);
        } else if let Ok(running) = self.running.take() {
            std::thread::spawn(move || drop(running));
        }
    }
}
