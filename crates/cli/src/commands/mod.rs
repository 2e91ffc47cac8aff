//! The commands. Each translates its arguments into one or two library calls.

mod convert;
mod encoding;
mod examine;
mod finish;
mod manual;
mod postprocess;
mod variants;

use std::io::{IsTerminal, Write, stdout};

use feedline::{Context, Result};

pub(crate) use self::postprocess::respelled;
use crate::terminal::Terminal;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Inspect(examine::Inspect),
    Count(examine::Count),
    Verify(examine::Verify),
    Cat(examine::Cat),
    Index(examine::Index),
    Convert(convert::Convert),
    Cumulative(convert::Cumulative),
    /// Call, merge and convert variants: DeepVariant's records, VCF and BCF
    #[command(subcommand)]
    Variants(variants::Variants),
    Fit(encoding::Fit),
    Encode(encoding::Encode),
    Finish(finish::Finish),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    pub(crate) fn run(self, context: &Context, terminal: &Terminal) -> Result<()> {
        match self {
            Self::Inspect(command) => command.run(context, terminal),
            Self::Count(command) => command.run(context, terminal),
            Self::Verify(command) => command.run(context, terminal),
            Self::Cat(command) => command.run(context),
            Self::Index(command) => command.run(context, terminal),
            Self::Convert(command) => command.run(context, terminal),
            Self::Cumulative(command) => command.run(context, terminal),
            Self::Variants(command) => command.run(context, terminal),
            Self::Fit(command) => command.run(context, terminal),
            Self::Encode(command) => command.run(context, terminal),
            Self::Finish(command) => command.run(context),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }

    /// Whether data would scroll through a progress bar.
    pub(crate) fn prints_to_terminal(&self) -> bool {
        matches!(self, Self::Cat(_)) && stdout().is_terminal()
    }
}

/// Unlike `print!`, this does not panic on a closed pipe.
fn print(bytes: &[u8]) -> Result<()> {
    let mut out = stdout().lock();
    Ok(out.write_all(bytes).and_then(|()| out.flush())?)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
