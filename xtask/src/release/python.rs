//! The wheel and the source package for PyPI.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::cmd;

use super::Stage;

const MATURIN: &str = "maturin>=1.9.4,<2";

const READ_BACK: &str =
    "import sys, feedline; print(feedline.read(sys.argv[1])['features'].shape[0])";

/// Builds both, installs each in an environment of its own, and gives their paths.
pub(super) fn build(stage: &Stage) -> Result<Vec<PathBuf>> {
    let Stage { shell, scratch, target, dist, .. } = stage;
    let (tools, out) = (environment(stage, "maturin")?, scratch.join("python"));
    cmd!(shell, "{tools}/pip install --quiet {MATURIN}").run()?;
    let common = ["--manifest-path", "crates/python/Cargo.toml", "--out"];
    cmd!(shell, "{tools}/maturin sdist {common...} {out}").run()?;
    cmd!(shell, "{tools}/maturin build --release --locked --target-dir {target} {common...} {out}")
        .run()?;

    let files = shell.read_dir(out)?;
    ensure!(files.len() == 2, "expected a wheel and a source package, found {files:?}");
    let mut shipped = Vec::new();
    for file in files {
        try_out(stage, &file)?;
        shell.copy_file(&file, dist)?;
        shipped.push(dist.join(file.file_name().unwrap_or_default()));
    }
    Ok(shipped)
}

fn try_out(stage: &Stage, file: &Path) -> Result<()> {
    let Stage { shell, target, .. } = stage;
    let bin = environment(stage, &format!("{}", file.extension().unwrap_or_default().display()))?;
    // Spares the source package's build the dependencies that the wheel's has compiled.
    let build = format!("--config-settings=build-args=--target-dir '{}'", target.display());
    cmd!(shell, "{bin}/pip install --quiet {build} {file}").run()?;
    let written = stage.run_main_job(&bin.join("feedline"))?;
    stage.ensure_all_rows(&cmd!(shell, "{bin}/python -I -c {READ_BACK} {written}").read()?)
}

pub(super) fn upload(stage: &Stage, files: &[PathBuf]) -> Result<()> {
    let tools = environment(stage, "twine")?;
    cmd!(stage.shell, "{tools}/pip install --quiet twine").run()?;
    Ok(cmd!(stage.shell, "{tools}/twine upload --non-interactive {files...}").run()?)
}

/// The `bin` folder of a new, empty environment.
fn environment(stage: &Stage, name: &str) -> Result<PathBuf> {
    let folder = stage.scratch.join("environments").join(name);
    cmd!(stage.shell, "python3 -m venv {folder}").run()?;
    Ok(folder.join("bin"))
}
