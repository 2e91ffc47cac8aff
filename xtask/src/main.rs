//! The project's automation. CI runs the same commands as a contributor does.

mod bench;
mod ci;
mod codegen;
mod interop;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every check that a change must pass
    Ci {
        /// Only these steps
        steps: Vec<ci::Step>,
    },
    /// Generate the tests' prost messages from proto/
    Codegen {
        /// Fail if the committed code differs, and change nothing
        #[arg(long)]
        check: bool,
    },
    /// Install the originals, and have them read what feedline writes
    Interop {
        /// Only these scripts of xtask/interop/
        areas: Vec<String>,
    },
    /// Install the peers, and time them and feedline on the same files
    Bench {
        /// Only these folders of benches/
        areas: Vec<String>,
        /// Put the results into docs/performance.md and redraw its chart
        #[arg(long)]
        publish: bool,
    },
}

fn main() -> Result<()> {
    let shell = workspace::shell()?;
    match Task::parse() {
        Task::Ci { steps } => ci::run(&shell, &steps),
        Task::Codegen { check } => codegen::run(&shell, check),
        Task::Interop { areas } => interop::run(&shell, &areas),
        Task::Bench { areas, publish } => bench::run(&shell, &areas, publish),
    }
}
