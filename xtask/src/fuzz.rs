//! Runs the targets of `xtask/fuzz/`, which needs a nightly toolchain and cargo-fuzz.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace;

/// The parsers are safe Rust, so overflow checks find more than a sanitizer would.
const BUILD: [&str; 4] =
    ["--fuzz-dir=xtask/fuzz", "--sanitizer=none", "--debug-assertions", "--codegen-units=64"];

/// Ten seconds for one input of 16 KiB is a hang.
const RUN: [&str; 6] = [
    "-max_len=16384",
    "-timeout=10",
    // With so much code, the bookkeeping of these two takes most of a short run.
    "-entropic=0",
    "-reduce_inputs=0",
    "-verbosity=0",
    "-print_final_stats=1",
];

pub(crate) fn run(shell: &Shell, chosen: &[String], seconds: u64) -> Result<()> {
    ensure!(seconds > 0, "--seconds must be at least 1");
    let known = shell.read_dir("xtask/fuzz/targets")?;
    let targets =
        workspace::choose(known.iter().map(|path| workspace::stem(path)).collect(), chosen)?;
    let version = cmd!(shell, "cargo +nightly fuzz --version").quiet().read();
    version.context(
        "run `rustup toolchain install nightly` and `cargo install --locked cargo-fuzz`",
    )?;

    let (time, mut failed) = (format!("-max_total_time={seconds}"), Vec::new());
    for target in &targets {
        let corpus = shell.create_dir(format!("xtask/fuzz/corpus/{target}"))?;
        let scratch = tempfile::tempdir()?;
        let fuzz = cmd!(shell, "cargo +nightly fuzz run {BUILD...} {target} -- {RUN...} {time}");
        if fuzz.env("FEEDLINE_FUZZ_CORPUS", corpus).env("TMPDIR", scratch.path()).run().is_err() {
            failed.push(target.as_str());
        }
    }
    ensure!(failed.is_empty(), "failed: {}; see xtask/fuzz/artifacts/", failed.join(", "));
    println!("passed: {}", targets.join(", "));
    Ok(())
}
