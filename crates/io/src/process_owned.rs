//! Values that a forked child must leave to its parent.

use std::io;

/// A value that only the process that made it can use or drop.
pub(crate) struct ProcessOwned<T> {
    value: Option<T>,
    process: u32,
}

impl<T> ProcessOwned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), process: std::process::id() }
    }

    pub(crate) fn get(&mut self) -> io::Result<&mut T> {
        self.value.as_mut().filter(|_| self.process == std::process::id()).ok_or_else(inherited)
    }

    pub(crate) fn into_inner(mut self) -> io::Result<T> {
        self.value.take_if(|_| self.process == std::process::id()).ok_or_else(inherited)
    }
}

impl<T> Drop for ProcessOwned<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}

fn inherited() -> io::Error {
    io::Error::other("the output belongs to the process from which this one was forked")
}
