//! State that a forked child starts afresh.

use std::sync::OnceLock;

/// A value for each process. A child has none of its parent's threads, so it must not wait for
/// their locks or their work, nor use their connections.
pub(crate) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: T,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get(&self) -> &T
    where
        T: Default,
    {
        let (process, mut slot) = (std::process::id(), self);
        let start = || Box::new(Generation { process, value: T::default(), child: Self::new() });
        loop {
            let generation = slot.0.get_or_init(start);
            if generation.process == process && generation.child.0.get().is_none() {
                return &generation.value;
            }
            slot = &generation.child;
        }
    }
}
