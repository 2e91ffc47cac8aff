//! The tasks by which a pipeline borrows threads of the pool.
//!
//! A task that is still queued when its pipeline ends finds nothing to do. So the end waits only
//! for work under way, and never for a free thread, as the end of a `rayon::scope` would.

use std::sync::{Arc, PoisonError, RwLock};

use crate::Context;

/// What a helper does. It must return once there is no work, and never wait for more.
pub(crate) trait Help: Send + Sync {
    #[cfg_attr(not(feature = "rayon"), allow(dead_code))]
    fn help(&self);
}

#[derive(Default)]
pub(crate) struct Helpers {
    /// Each helper holds a read lock while it works.
    work: Arc<RwLock<Option<Arc<dyn Help>>>>,
    #[cfg(feature = "rayon")]
    pool: std::sync::OnceLock<Option<Arc<crate::pool::LazyPool>>>,
}

impl Helpers {
    /// Lets helpers do `work` until they are [dismissed](Self::dismiss).
    pub(crate) fn admit(&self, work: Arc<dyn Help>) {
        *self.work.write().unwrap_or_else(PoisonError::into_inner) = Some(work);
    }

    /// Lets helpers do `work`, which may borrow, while `body` runs.
    #[allow(unsafe_code)]
    pub(crate) fn admit_during<'a, R>(
        &self,
        work: Arc<dyn Help + 'a>,
        body: impl FnOnce() -> R,
    ) -> R {
        struct DismissOnExit<'a>(&'a Helpers);

        impl Drop for DismissOnExit<'_> {
            fn drop(&mut self) {
                self.0.dismiss();
            }
        }

        let _dismiss = DismissOnExit(self);
        // SAFETY: only the lifetime changes. Helpers reach `work` under the read lock alone, and
        // never clone it. `dismiss` takes the write lock and drops it before this function returns
        // or unwinds, so nothing uses it after `'a`.
        self.admit(unsafe { std::mem::transmute::<Arc<dyn Help + 'a>, Arc<dyn Help>>(work) });
        body()
    }

    /// Waits for the helpers at work, and lets no more in.
    pub(crate) fn dismiss(&self) {
        let work = self.work.write().unwrap_or_else(PoisonError::into_inner).take();
        drop(work);
    }
}

#[cfg(feature = "rayon")]
impl Helpers {
    /// Asks for one more helper. False if none will come.
    pub(crate) fn request(&self, context: &Context) -> bool {
        let Some(pool) = self.pool.get_or_init(|| context.pool().ok()) else { return false };
        let work = Arc::clone(&self.work);
        pool.offer(move |ticket| {
            if let Ok(Some(work)) = work.try_read().as_deref() {
                work.help();
                drop(ticket); // Before the pipeline can end, so that the next reuses the thread.
            }
        })
    }

    pub(crate) fn were_lost_in_fork(&self) -> bool {
        matches!(self.pool.get(), Some(Some(pool)) if pool.was_lost_in_fork())
    }
}

#[cfg(not(feature = "rayon"))]
impl Helpers {
    pub(crate) fn request(&self, _: &Context) -> bool {
        false
    }

    pub(crate) fn were_lost_in_fork(&self) -> bool {
        false
    }
}
