//! Runs the scripts in which the originals read feedline's files, and feedline theirs.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace;

/// Scripts that borrow the peers of other benchmark areas than the one of their own name.
const BORROWED: [(&str, &[&str]); 4] = [
    ("arrays", &["tables"]),
    ("parquet", &["tables", "recordio"]),
    ("python", &[".", "recordio"]),
    ("text", &["tables"]),
];

pub(crate) fn run(shell: &Shell, chosen: &[String]) -> Result<()> {
    let mut scripts = shell.read_dir("xtask/interop")?;
    scripts.retain(|path| path.extension().is_some_and(|suffix| suffix == "sh"));
    let areas =
        workspace::choose(scripts.iter().map(|path| workspace::stem(path)).collect(), chosen)?;

    workspace::set_peers_dir(shell)?;
    cmd!(shell, "cargo build --package feedline-cli").run()?;
    shell.set_var("FEEDLINE", workspace::target_dir(shell)?.join("debug/feedline"));
    let mut failed = Vec::new();
    for area in &areas {
        let own = [area.as_str()];
        let borrowed = BORROWED.iter().find(|(name, _)| name == area);
        for peers in borrowed.map_or(&own[..], |(_, peers)| peers) {
            workspace::install_peers(shell, peers)?;
        }
        let work = tempfile::tempdir()?;
        if cmd!(shell, "bash xtask/interop/{area}.sh").env("WORK", work.path()).run().is_err() {
            failed.push(area.as_str());
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    println!("passed: {}", areas.join(", "));
    Ok(())
}
