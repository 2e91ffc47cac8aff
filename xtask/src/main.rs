//! The project's automation. CI runs the same commands as a contributor does.

mod api;
mod bench;
mod ci;
mod codegen;
mod fuzz;
mod interop;
mod release;
mod workspace;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every check that a change must pass
    Ci {
        /// Only these steps
        steps: Vec<ci::Step>,
        /// Every step but this one
        #[arg(long, value_name = "STEP", conflicts_with = "steps")]
        except: Option<ci::Step>,
    },
    /// Generate the crates' prost messages from proto/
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
    Bench(bench::Bench),
    /// Check that the names that released manuals show are all there
    Api,
    /// Check the dependencies' licences and sources with cargo-deny
    Licences,
    /// Build and try everything that a release ships. A dry run, unless --tag or --upload is given
    Release(release::Release),
}

fn main() -> Result<()> {
    let shell = workspace::shell()?;
    match Task::parse() {
        Task::Ci { steps, except: None } => ci::run(&shell, &steps),
        Task::Ci { except: Some(step), .. } => ci::run(&shell, &all_but(step)),
        Task::Codegen { check } => codegen::run(&shell, check),
        Task::Interop { areas } => interop::run(&shell, &areas),
        Task::Fuzz { targets, seconds } => fuzz::run(&shell, &targets, seconds),
        Task::Bench(bench) => bench.run(&shell),
        Task::Api => api::check(&shell),
        Task::Licences => release::check_licences(&shell),
        Task::Release(release) => release.run(&shell),
    }
}

fn all_but(left_out: ci::Step) -> Vec<ci::Step> {
    let steps = ci::Step::value_variants().iter().copied();
    steps.filter(|step| *step as usize != left_out as usize).collect()
}
