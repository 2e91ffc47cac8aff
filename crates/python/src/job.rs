//! Working without the interpreter's lock, while Ctrl-C is still heard.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use feedline::io::options::Spelling;
use feedline::{Context, Error, ErrorKind, Result};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::Fallible;

pub(crate) const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// How long cancelled work gets to discard its output. Only a blocked pipe takes longer, and its
/// thread then cleans up by itself when it wakes.
const GRACE: Duration = Duration::from_secs(2);
/// That of a main thread, since parsers of nested data recurse.
const STACK_BYTES: usize = 8 << 20;

/// Does work of any length on another thread. A signal whose handler raises cancels `context`.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    context: &Context,
    work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
) -> Fallible<T> {
    let (sender, receiver) = mpsc::channel();
    let (receiver, shared) = (Mutex::new(receiver), context.clone());
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    let run = move || {
        feedline::io::cancel_waits_with(&shared);
        drop(sender.send(work(&shared)));
    };
    worker.spawn(run).map_err(Error::from)?;
    let wait = |time| py.detach(|| lock(&receiver).recv_timeout(time));
    let outcome = loop {
        match wait(SIGNAL_INTERVAL) {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Disconnected) => {
                break Err(Error::new(ErrorKind::Internal, "a worker panicked"));
            }
            Err(RecvTimeoutError::Timeout) => py.check_signals().inspect_err(|_| {
                context.cancel();
                py.detach(|| drop(lock(&receiver).recv_timeout(GRACE)));
            })?,
        }
    };
    reported(py, context, outcome)
}

/// Does work that is over in a moment, such as one batch, on this thread.
pub(crate) fn step<T: Send>(
    py: Python<'_>,
    context: &Context,
    work: impl FnOnce(&Context) -> Result<T> + Send,
) -> Fallible<T> {
    reported(py, context, py.detach(|| work(context)))
}

/// A [`step`] if the work is known to be brief, which saves starting a thread, and else a [`run`].
pub(crate) fn run_unless<T: Send + 'static>(
    is_brief: bool,
    py: Python<'_>,
    context: &Context,
    work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
) -> Fallible<T> {
    if is_brief { step(py, context, work) } else { run(py, context, work) }
}

/// The outcome of some work, once the notes so far have become warnings.
pub(crate) fn reported<T: Send>(
    py: Python<'_>,
    context: &Context,
    outcome: Result<T>,
) -> Fallible<T> {
    // Objects keep their contexts, and Python warns of a `fork` while there are other threads.
    context.release_threads();
    let warn = |note: String| {
        let note = Spelling::Python.apply(&note);
        py.import("feedline._errors")?.call_method1("warn", (note,)).map(drop)
    };
    if let Err(raised) = context.take_notes().into_iter().try_for_each(warn) {
        py.detach(|| drop(outcome)); // As in `Slot::clear`.
        return Err(raised.into());
    }
    Ok(outcome?)
}

/// Calls Python from any thread. Its exception travels inside the error, to become the cause.
pub(crate) fn attached<T>(action: impl FnOnce(Python<'_>) -> PyResult<T>) -> io::Result<T> {
    let outcome = Python::try_attach(|py| action(py).map_err(io::Error::other));
    outcome.unwrap_or_else(|| Err(shutting_down()))
}

/// Calls a user's function from a thread that is not attached, as Python itself would.
///
/// Within [`attached`], PyO3 would go on believing that it has the lock while a library such as
/// pyarrow lets go of it and calls us back.
#[allow(unsafe_code)]
pub(crate) fn call_user<T>(
    function: &Py<PyAny>,
    arguments: impl FnOnce(Python<'_>) -> PyResult<Bound<'_, PyTuple>>,
    take: impl FnOnce(Bound<'_, PyAny>) -> PyResult<T>,
) -> io::Result<T> {
    struct Held(ffi::PyGILState_STATE);
    impl Drop for Held {
        fn drop(&mut self) {
            // SAFETY: this thread got the state from `PyGILState_Ensure`, and releases it once.
            unsafe { ffi::PyGILState_Release(self.0) }
        }
    }
    // SAFETY: the first may be called at any time, and the second while the interpreter is up.
    let held = unsafe { (ffi::Py_IsInitialized() != 0).then(|| Held(ffi::PyGILState_Ensure())) };
    let _held = held.ok_or_else(shutting_down)?;
    let arguments = attached(|py| arguments(py).map(Bound::unbind))?;
    // SAFETY: this thread holds the lock, and both objects are alive.
    let result = unsafe { ffi::PyObject_CallObject(function.as_ptr(), arguments.as_ptr()) };
    attached(|py| {
        // SAFETY: the call gave a new reference, or else null with an exception set.
        let result = unsafe { Bound::from_owned_ptr_or_err(py, result) };
        drop(arguments);
        take(result?)
    })
}

fn shutting_down() -> io::Error {
    io::Error::other("the interpreter is shutting down")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds a reader or writer between calls. Each call takes it out, and puts it back unless it
/// failed, so that no lock is held during work and nothing goes on after an error.
pub(crate) struct Slot<T: Send> {
    value: Mutex<Option<T>>,
    /// The one process that may use or drop it, if a forked child must not.
    owner: Option<u32>,
}

impl<T: Send> Slot<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Mutex::new(Some(value)), owner: None }
    }

    /// For a writer, whose files and buffers a forked child shares with its parent.
    pub(crate) fn for_this_process(value: T) -> Self {
        Self { value: Mutex::new(Some(value)), owner: Some(std::process::id()) }
    }

    fn is_inherited(&self) -> bool {
        self.owner.is_some_and(|owner| owner != std::process::id())
    }

    pub(crate) fn take(&self) -> Result<T> {
        if self.is_inherited() {
            return Err(Error::new(ErrorKind::Usage, "a writer cannot be used after a fork"));
        }
        lock(&self.value).take().ok_or_else(|| {
            Error::new(ErrorKind::Usage, "it is closed, has failed, or is in use by another thread")
        })
    }

    pub(crate) fn put(&self, value: T) {
        *lock(&self.value) = Some(value);
    }

    /// Drops the value. That may join threads which wait for the interpreter, to read a file object.
    pub(crate) fn clear(&self, py: Python<'_>) {
        if let Ok(value) = self.take() {
            py.detach(|| drop(value));
        }
    }
}

impl<T: Send> Drop for Slot<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.value));
        }
        Python::try_attach(|py| self.clear(py));
    }
}
