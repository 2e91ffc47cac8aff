//! The project's automation. CI runs the same commands as a contributor does.

mod bench;
mod ci;
mod codegen;
mod fuzz;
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
    /// Fuzz the parsers, starting from the test vectors
    Fuzz {
        /// Only these targets of xtask/fuzz/
        targets: Vec<String>,
        /// How long to run each
        #[arg(long, default_value_t = 120)]
        seconds: u64,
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
        Task::Fuzz { targets, seconds } => fuzz::run(&shell, &targets, seconds),
        Task::Bench { areas, publish } => bench::run(&shell, &areas, publish),
    }
}
