//! Reading: from stored files to bands of rows, and from those to whatever the caller wants.

mod arrays;
mod as_stored;
mod csr;
mod index;
mod measure;
mod member;
mod options;
mod records;
mod region;
mod sort;
mod source;
mod stored;
mod strips;
mod summary;
mod tiles;
mod verify;

pub use options::{MatrixReadOptions, Storage};
pub use source::MatrixSource;
pub use summary::MatrixSummary;
pub use verify::verify;

use crate::{Context, Error, ErrorKind, Result, items_or_error};

/// Whether the fault lies in the data, so that salvage may go on past it.
pub(crate) fn is_damage(error: &Error) -> bool {
    use ErrorKind::{Checksum, Malformed, Truncated, Value};
    matches!(error.kind(), Truncated | Checksum | Malformed | Value)
}

/// Under salvage, notes that `what` was dropped for this damage. Otherwise fails with it.
#[cold]
pub(crate) fn drop_or_fail(
    error: Error,
    what: &str,
    salvage: bool,
    context: &Context,
) -> Result<()> {
    if !salvage || !is_damage(&error) {
        return Err(error);
    }
    context.note(format!("dropped {what} at {error}"));
    Ok(())
}

/// The items of each group in turn. A group is opened only when it is reached.
fn chain_lazily<'a, G: Send + 'a, T: Send + 'a>(
    groups: Vec<G>,
    mut open: impl FnMut(G) -> Result<crate::Results<'a, T>> + Send + 'a,
) -> crate::Results<'a, T> {
    Box::new(groups.into_iter().flat_map(move |group| items_or_error(open(group))))
}
