//! When a pool's threads start and end. It is a program of its own, as it counts them all.
#![cfg(all(feature = "rayon", target_os = "linux"))]

use std::cell::OnceCell;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use feedline_core::{Context, Pipeline};

static STARTED: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

struct CountEnd;

impl Drop for CountEnd {
    fn drop(&mut self) {
        ENDED.fetch_add(1, SeqCst);
    }
}

fn count_this_thread() {
    thread_local!(static COUNTED: OnceCell<CountEnd> = const { OnceCell::new() });
    COUNTED.with(|counted| {
        counted.get_or_init(|| {
            STARTED.fetch_add(1, SeqCst);
            CountEnd
        });
    });
}

/// Runs a job on each of the context's threads. Gives how many threads were started, and are alive.
fn use_all_threads(context: &Context) -> (usize, usize) {
    let (before, all) = (STARTED.load(SeqCst), Barrier::new(context.threads()));
    let work = |_| {
        count_this_thread();
        Ok(all.wait())
    };
    Pipeline::new((0..context.threads()).map(Ok), context).run(work, |_| Ok(())).unwrap();
    (STARTED.load(SeqCst) - before, alive())
}

/// Besides the caller.
fn alive() -> usize {
    STARTED.load(SeqCst) - ENDED.load(SeqCst) - 1
}

fn threads_in_process() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[allow(unsafe_code)]
fn holds_in_a_forked_child(check: impl FnOnce() -> bool) -> bool {
    let mut status = -1;
    // SAFETY: the child runs only our own code, which is made for that, and exits without
    // returning. `status` outlives the call that fills it.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(i32::from(!check())),
            child => libc::waitpid(child, &raw mut status, 0),
        };
    }
    status == 0
}

#[test]
fn a_pool_is_made_on_first_use_and_after_a_fork_and_only_one_is_kept_idle() {
    count_this_thread();
    let (before, large) = (threads_in_process(), Context::new().with_threads(192));
    Pipeline::new([Ok(1)].into_iter(), &large).run(Ok, |_| Ok(())).unwrap();
    assert_eq!(threads_in_process(), before, "one job needs no thread");
    Pipeline::new((0..2).map(Ok), &large).run(Ok, |_| Ok(())).unwrap();
    assert!(threads_in_process() <= before + 4, "few jobs need few");

    let (first, second) = (Context::new().with_threads(4), Context::new().with_threads(3));
    assert_eq!(use_all_threads(&first), (3, 3));
    assert_eq!(use_all_threads(&first.for_new_job()), (0, 3));
    assert_eq!(use_all_threads(&second), (2, 2));

    let mut running = Pipeline::new((0..9).map(Ok), &second).spawn(Ok);
    running.next();
    assert!(holds_in_a_forked_child(|| {
        running.next().is_some_and(|next| next.is_err()) && use_all_threads(&second).0 == 2
    }));
    second.release_threads();
    assert_eq!((alive(), running.by_ref().count(), alive()), (2, 8, 0));

    assert_eq!(use_all_threads(&first), (3, 3));
    drop(first);
    assert_eq!(alive(), 0);
}
