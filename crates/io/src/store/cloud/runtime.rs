//! The threads that move bytes over the network.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::runtime::{Builder, Runtime};

use super::fault::Fault;
use crate::Context;
use crate::interrupt::{self, CANCELLATION_INTERVAL};
use crate::per_process::PerProcess;

/// Each decrypts about a gigabyte in a second.
const MOST_THREADS: usize = 8;

pub(super) fn runtime() -> Result<&'static Runtime, Fault> {
    static RUNTIME: PerProcess<OnceLock<Result<Runtime, Fault>>> = PerProcess::new();
    let start = || {
        // It fails only if the program has chosen its own. ring is deprecated for its lack of
        // post-quantum key exchange, but the other provider is a far larger build of C.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let threads = Context::new().threads().min(MOST_THREADS);
        let mut builder = Builder::new_multi_thread();
        Ok(builder.worker_threads(threads).thread_name("feedline-net").enable_all().build()?)
    };
    RUNTIME.get().get_or_init(start).as_ref().map_err(Fault::clone)
}

/// Waits for requests that change a store, which are never given up halfway.
pub(super) fn wait<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    block_on(work, None)
}

/// Waits until the work is done, or this thread's job is cancelled.
pub(super) fn wait_unless_cancelled<T>(
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    block_on(work, interrupt::current())
}

/// Unlike the runtime's own, this may be called from a program's asynchronous code.
fn block_on<T>(
    work: impl Future<Output = Result<T, Fault>>,
    job: Option<Context>,
) -> Result<T, Fault> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let _inside = runtime()?.enter();
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut work = pin!(tokio::task::unconstrained(work));
    loop {
        if let Poll::Ready(outcome) = work.as_mut().poll(&mut task::Context::from_waker(&waker)) {
            return outcome;
        }
        if job.as_ref().is_some_and(|job| job.check_cancelled().is_err()) {
            return Err(Fault::Cancelled);
        }
        thread::park_timeout(CANCELLATION_INTERVAL);
    }
}
