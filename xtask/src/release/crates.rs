//! The packages for crates.io.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::Stage;
use super::licences::LICENCES;
use crate::workspace;

/// Packages and verifies every crate, and gives the command installed from those packages alone.
pub(super) fn build(stage: &Stage) -> Result<PathBuf> {
    let Stage { shell, version, scratch, target, dist } = stage;
    let names = published(shell)?;
    let packages = selection(&names);
    // Cargo takes them in dependency order. The umbrella is empty without its features.
    cmd!(shell, "cargo package --locked --all-features --target-dir {target} {packages...}")
        .run()?;

    let unpacked = shell.create_dir(scratch.join("crates"))?;
    let mut siblings = String::from("[patch.crates-io]\n");
    for name in &names {
        let package = target.join(format!("package/{name}-{version}.crate"));
        shell.copy_file(&package, dist)?;
        cmd!(shell, "tar -xzf {package} -C {unpacked}").quiet().run()?;
        let folder = format!("{name}-{version}");
        for file in LICENCES.iter().chain(&["README.md"]) {
            ensure!(unpacked.join(&folder).join(file).is_file(), "{folder} lacks {file}");
        }
        if name != "feedline-cli" {
            siblings += &format!("{name}.path = \"{folder}\"\n");
        }
    }
    shell.write_file(unpacked.join(".cargo/config.toml"), siblings)?;

    let (cli, root) = (unpacked.join(format!("feedline-cli-{version}")), scratch.join("installed"));
    cmd!(shell, "cargo install --locked --path {cli} --root {root} --target-dir {target}").run()?;
    let command = root.join("bin/feedline");
    stage.run_main_job(&command)?;
    Ok(command)
}

pub(super) fn upload(stage: &Stage) -> Result<()> {
    let Stage { shell, target, .. } = stage;
    let packages = selection(&published(shell)?);
    // `build` has verified the packages of this commit.
    cmd!(shell, "cargo publish --locked --no-verify --target-dir {target} {packages...}").run()?;
    Ok(())
}

fn published(shell: &Shell) -> Result<Vec<String>> {
    let metadata = workspace::metadata(shell)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    let published = packages.iter().filter(|package| package["publish"].is_null());
    Ok(published.filter_map(|package| Some(package["name"].as_str()?.into())).collect())
}

fn selection(names: &[String]) -> Vec<String> {
    names.iter().map(|name| format!("--package={name}")).collect()
}
