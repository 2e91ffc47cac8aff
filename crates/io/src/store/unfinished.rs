//! The temporary files that a signal would leave behind.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard};

use feedline_core::lock;

pub(super) struct Unfinished {
    pub(super) drafts: BTreeSet<PathBuf>,
    publications: usize,
}

static UNFINISHED: Mutex<Unfinished> =
    Mutex::new(Unfinished { drafts: BTreeSet::new(), publications: 0 });
static PUBLISHED: Condvar = Condvar::new();

/// The list, unless it is that of a parent process, one of whose threads may have held its lock.
pub(super) fn unfinished() -> Option<MutexGuard<'static, Unfinished>> {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    let owner = OWNER.compare_exchange(0, process, Relaxed, Relaxed).err().unwrap_or(process);
    (owner == process).then(|| lock(&UNFINISHED))
}

/// Deletes the temporary file of every unfinished output or aborts its upload, and blocks all
/// further output.
///
/// For a process that is about to exit on a signal. It first waits for a set being published.
pub fn discard_unfinished_outputs() {
    let Some(list) = unfinished() else { return };
    let Ok(list) = PUBLISHED.wait_while(list, |list| list.publications > 0) else { return };
    for path in &list.drafts {
        let _ = std::fs::remove_file(path);
    }
    #[cfg(feature = "object-stores")]
    super::cloud::abort_all_uploads();
    std::mem::forget(list);
}

/// Holds off [`discard_unfinished_outputs`].
pub(super) struct Publishing(());

impl Publishing {
    pub(super) fn start() -> Option<Self> {
        unfinished()?.publications += 1;
        Some(Self(()))
    }
}

impl Drop for Publishing {
    fn drop(&mut self) {
        if let Some(mut list) = unfinished() {
            list.publications -= 1;
            PUBLISHED.notify_all();
        }
    }
}
