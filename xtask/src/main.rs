//! The project's automation. CI runs the same commands as a contributor does.

mod codegen;

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Generate the tests' prost messages from proto/
    Codegen {
        /// Fail if the committed code differs, and change nothing
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("..")));
    match Task::parse() {
        Task::Codegen { check } => codegen::run(&shell, check),
    }
}
