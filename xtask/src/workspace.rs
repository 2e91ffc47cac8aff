//! Where things are, for all tasks.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

/// A shell at the repository's root, in which Spark and AWS clients stay on this machine.
pub(crate) fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("no root")?);
    shell.set_var("SPARK_LOCAL_IP", "127.0.0.1");
    shell.set_var("SPARK_LOCAL_HOSTNAME", "localhost");
    shell.set_var("AWS_EC2_METADATA_DISABLED", "true");
    shell.set_var("PYTHONDONTWRITEBYTECODE", "1");
    Ok(shell)
}

pub(crate) fn metadata(shell: &Shell) -> Result<Value> {
    Ok(serde_json::from_str(&cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?)?)
}

pub(crate) fn target_dir(shell: &Shell) -> Result<PathBuf> {
    Ok(metadata(shell)?["target_directory"].as_str().context("no target directory")?.into())
}

/// A folder outside the repository that outlives a run.
pub(crate) fn cache_dir(name: &str) -> PathBuf {
    let home = || env::home_dir().map(|home| home.join(".cache"));
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(home);
    cache.unwrap_or_else(env::temp_dir).join("feedline").join(name)
}

/// Sets `PEERS`, the folder of the other programs' environments, unless the user has.
pub(crate) fn set_peers_dir(shell: &Shell) -> Result<()> {
    let peers = env::var_os("PEERS").map_or_else(|| cache_dir("peers"), PathBuf::from);
    shell.set_var("PEERS", shell.create_dir(peers)?);
    Ok(())
}

/// Runs the `setup.sh` of a folder of `benches/`, if it has one.
pub(crate) fn install_peers(shell: &Shell, area: &str) -> Result<()> {
    let script = format!("benches/{area}/setup.sh");
    if shell.path_exists(&script) {
        cmd!(shell, "bash {script}").run()?;
    }
    Ok(())
}

/// The `chosen` among `known`, or all of them if none was chosen.
pub(crate) fn choose(known: Vec<String>, chosen: &[String]) -> Result<Vec<String>> {
    for name in chosen {
        ensure!(known.contains(name), "there is no {name:?}: choose from {}", known.join(", "));
    }
    Ok(if chosen.is_empty() { known } else { chosen.to_vec() })
}

pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}
