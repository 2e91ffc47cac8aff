//! The packages for crates.io.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::Stage;
use super::licences::LICENCES;
use crate::workspace;

/// Packages and verifies every crate, and tries the command installed from those packages alone.
pub(super) fn build(stage: &Stage) -> Result<()> {
    let Stage { shell, version, scratch, target, dist } = stage;
    let names = in_dependency_order(shell)?;
    let packages = names.iter().map(|name| format!("--package={name}"));
    // The umbrella is empty without its features.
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
    cmd!(shell, "cargo install --locked --debug --path {cli} --root {root} --target-dir {target}")
        .run()?;
    stage.run_main_job(&root.join("bin/feedline")).map(drop)
}

/// The crates that are published, each after those that it needs.
pub(super) fn in_dependency_order(shell: &Shell) -> Result<Vec<String>> {
    let metadata = workspace::metadata(shell)?;
    let mut waiting = Vec::from_iter(metadata["packages"].as_array().context("no packages")?);
    waiting.retain(|package| package["publish"].is_null());
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        // A sibling that is named without a version is for tests, and is left out of the package.
        let is_waiting = |needed: &Value| {
            needed["req"] != "*" && waiting.iter().any(|it| it["name"] == needed["name"])
        };
        let is_ready =
            |it: &&Value| !it["dependencies"].as_array().into_iter().flatten().any(is_waiting);
        let next = waiting.iter().position(is_ready).context("the crates need each other")?;
        ordered.push(waiting.remove(next)["name"].as_str().context("no name")?.into());
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_comes_after_those_that_it_needs() {
        let names = in_dependency_order(&workspace::shell().unwrap()).unwrap();
        assert_eq!(names[..3], ["feedline-core", "feedline-io", "feedline-columns"]);
        assert_eq!(names[names.len() - 2..], ["feedline", "feedline-cli"]);
    }
}
