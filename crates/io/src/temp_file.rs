//! Room on disk for what does not fit in memory.

use std::fs::File;

use crate::{Context, Error, Result};

/// A file to spill into, in the context's temporary folder. It has no name, so nothing is left
/// behind even by a kill.
pub fn temp_file(context: &Context) -> Result<File> {
    let folder = context.temp_dir();
    tempfile::tempfile_in(&folder).map_err(|error| {
        Error::from(error).in_file(folder.display()).with_hint("choose another with `temp_dir=`")
    })
}
