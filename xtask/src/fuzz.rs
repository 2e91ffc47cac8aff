//! Runs the fuzzers.

pub(crate) fn run(_: &xshell::Shell, _: &[String], _: u64) -> anyhow::Result<()> {
    anyhow::bail!("there is no target")
}
