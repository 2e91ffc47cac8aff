//! From `proto/CRATE/*.proto` to `crates/CRATE/src/generated/`, with no protoc.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::Shell;

pub(crate) fn run(shell: &Shell, check: bool) -> Result<()> {
    for protos in shell.read_dir("proto")?.into_iter().filter(|path| path.is_dir()) {
        let name = protos.file_name().unwrap_or_default();
        let committed = Path::new("crates").join(name).join("src/generated");
        let fresh = tempfile::tempdir()?;
        prost_build::Config::new()
            .btree_map(["."])
            // An indented comment would become a doctest.
            .disable_comments(["."])
            .out_dir(fresh.path())
            .compile_fds(protox::compile(shell.read_dir(&protos)?, [&protos])?)?;
        let fresh = files(shell, fresh.path())?;
        if files(shell, &committed).is_ok_and(|files| files == fresh) {
            continue;
        }
        ensure!(!check, "{} is out of date: run `cargo xtask codegen`", committed.display());
        shell.remove_path(&committed)?;
        for (name, code) in fresh {
            shell.write_file(committed.join(name), code)?;
        }
    }
    Ok(())
}

fn files(shell: &Shell, folder: &Path) -> Result<BTreeMap<OsString, String>> {
    let read =
        |path: &Path| Ok((path.file_name().unwrap_or_default().into(), shell.read_file(path)?));
    shell.read_dir(folder)?.iter().map(|path| read(path)).collect()
}
