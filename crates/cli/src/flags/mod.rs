//! The flags that several commands share, and the library options that they stand for.

mod context;
mod read;
mod values;
mod write;

pub use context::ContextFlags;
pub use read::ReadFlags;
pub use write::WriteFlags;

/// Lets a builder take the flags that were given, and keep its defaults for the others.
pub trait Given: Sized {
    /// Calls `set` if there is a value.
    fn given<T>(self, flag: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match flag {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<Builder> Given for Builder {}

/// The choice among a `--flag` and its `--no-flag`, if one was made.
fn either(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}
