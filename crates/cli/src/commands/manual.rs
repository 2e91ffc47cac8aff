//! `completions` and `man`.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;
use feedline::{Error, Result};

use super::print;
use crate::Arguments;

/// Print a shell's completions
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline completions bash > ~/.local/share/bash-completion/completions/feedline")]
pub(crate) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "feedline", &mut script);
        print(&script)
    }
}

/// Write a man page for each command
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  feedline man ~/.local/share/man/man1")]
pub(crate) struct Man {
    folder: PathBuf,
}

impl Man {
    pub(super) fn run(self) -> Result<()> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &self.folder))
            .map_err(|error| Error::from(error).in_file(self.folder.display()))
    }
}
