//! The command for this platform, with its completions, man pages and licences.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use super::Stage;
use super::licences::{self, LICENCES, THIRD_PARTY};

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "feedline.bash"), ("fish", "feedline.fish"), ("zsh", "_feedline")];

pub(super) fn build(stage: &Stage, command: &Path) -> Result<()> {
    let Stage { shell, version, scratch, dist, .. } = stage;
    let host = cmd!(shell, "rustc --print host-tuple").read()?;
    let name = format!("feedline-{version}-{host}");
    let folder = shell.create_dir(scratch.join(&name))?;
    shell.copy_file(command, &folder)?;
    for file in LICENCES.iter().chain(&["CHANGELOG.md", "crates/cli/README.md"]) {
        shell.copy_file(file, &folder)?;
    }
    shell
        .write_file(folder.join(THIRD_PARTY), licences::of_dependencies(shell, "feedline-cli")?)?;
    for (kind, file) in COMPLETIONS {
        let script = cmd!(shell, "{command} completions {kind}").read()?;
        shell.write_file(folder.join("completions").join(file), script + "\n")?;
    }
    cmd!(shell, "{command} man {folder}/man").run()?;
    let archive = dist.join(format!("{name}.tar.gz"));
    cmd!(shell, "tar -czf {archive} -C {scratch} {name}").run()?;

    let unpacked = shell.create_dir(scratch.join("archive"))?;
    cmd!(shell, "tar -xzf {archive} -C {unpacked}").run()?;
    stage.run_main_job(&unpacked.join(name).join("feedline"))?;
    Ok(())
}
