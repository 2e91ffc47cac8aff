//! The wheel and the source package for PyPI, and the command that runs wherever the wheel does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::Stage;
use super::licences::{self, THIRD_PARTY};

/// zig 0.15 cannot compile libdeflate's AVX-512 code.
const TOOLS: [&str; 2] = ["maturin==1.16.0", "ziglang==0.17.1"];
/// zig links against the glibc of 2012, whatever this machine has.
const PORTABLE: &[&str] =
    if cfg!(target_os = "linux") { &["--zig", "--compatibility=manylinux_2_17"] } else { &[] };

const READ_BACK: &str =
    "import sys, feedline; print(feedline.read(sys.argv[1])['features'].shape[0])";

/// Builds both packages and tries each in an environment of its own. Gives the command.
pub(super) fn build(stage: &Stage) -> Result<PathBuf> {
    let Stage { shell, scratch, target, dist, .. } = stage;
    let tools = environment(shell, &scratch.join("maturin"), &TOOLS)?;
    // maturin looks for zig through the first Python on the path.
    let _path = shell.push_env("PATH", format!("{}:{}", tools.display(), shell.var("PATH")?));
    let build = |folder: &str, out: &Path| {
        cmd!(shell, "maturin build --release --locked --target-dir {target} {PORTABLE...}")
            .args(["--manifest-path", &format!("crates/{folder}/Cargo.toml"), "--out"])
            .arg(out)
    };
    cmd!(shell, "maturin sdist --manifest-path crates/python/Cargo.toml --out {dist}").run()?;
    let licences = licences::of_dependencies(shell, "feedline-python")?;
    shell.write_file(Path::new("crates/python").join(THIRD_PARTY), licences)?;
    build("python", dist).run()?;

    let mut files = shell.read_dir(dist)?;
    files.retain(|file| is_package(file));
    ensure!(files.len() == 2, "expected a wheel and a source package, found {files:?}");
    files.iter().try_for_each(|file| try_out(stage, file))?;

    let out = scratch.join("command");
    build("cli", &out).arg("--bindings=bin").run()?;
    let wheel = shell.read_dir(&out)?.pop().context("the command was not built")?;
    Ok(environment(shell, &out.join("installed"), &[&wheel.to_string_lossy()])?.join("feedline"))
}

/// Whether a file of a release is for PyPI. The command's archive has a platform after its version.
pub(super) fn is_package(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".whl") || name.ends_with(".tar.gz") && name.matches('-').count() == 1
}

fn try_out(stage: &Stage, file: &Path) -> Result<()> {
    let Stage { shell, scratch, target, .. } = stage;
    // The source package need only prove that it builds.
    let build =
        format!("--config-settings=build-args=--profile dev --target-dir '{}'", target.display());
    let folder = tempfile::tempdir_in(scratch)?;
    let bin = environment(shell, folder.path(), &[&build, &file.to_string_lossy()])?;
    let written = stage.run_main_job(&bin.join("feedline"))?;
    stage.ensure_all_rows(&cmd!(shell, "{bin}/python -I -c {READ_BACK} {written}").read()?)?;
    if file.extension().is_some_and(|suffix| suffix == "whl") {
        let names = cmd!(shell, "{bin}/python -m zipfile --list {file}").read()?;
        ensure!(names.contains(THIRD_PARTY), "the wheel lacks its dependencies' licences");
    }
    Ok(())
}

/// Makes an environment in which pip has been given `arguments`, and gives its `bin` folder.
pub(super) fn environment(shell: &Shell, folder: &Path, arguments: &[&str]) -> Result<PathBuf> {
    cmd!(shell, "python3 -m venv {folder}").run()?;
    cmd!(shell, "{folder}/bin/pip install --quiet {arguments...}").run()?;
    Ok(folder.join("bin"))
}
