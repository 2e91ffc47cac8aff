//! `finish`.

use std::path::PathBuf;

use feedline::io::Publication;
use feedline::{Context, Result};

/// Complete an output that was interrupted while its files were moved into place
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline finish matrix.bin.feedline-unfinished")]
pub(crate) struct Finish {
    /// The file that the interrupted run has left beside its output
    marker: PathBuf,
}

impl Finish {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        Publication::resume(self.marker, context)
    }
}
