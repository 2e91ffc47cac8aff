//! The manual's commands print what it shows.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;

use crate::Folder;

#[test]
fn the_guide_shows_what_its_commands_print() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let folder = Folder::copy_of(&docs.join("samples"));
    let programs = Path::new(env!("CARGO_BIN_EXE_feedline")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let run = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {line}")]).env("PATH", &path).env("LC_ALL", "C");
        String::from_utf8(shell.current_dir(&folder.0).output().unwrap().stdout).unwrap()
    };
    let guide = std::fs::read_to_string(docs.join("guide.md")).unwrap();
    let rerun = |part: &str| match part.strip_prefix("console\n") {
        Some(block) => {
            let commands = block.lines().filter_map(|line| line.strip_prefix("$ "));
            commands.fold("console\n".into(), |all, line| format!("{all}$ {line}\n{}", run(line)))
        }
        None => part.to_owned(),
    };
    let actual = guide.split("```").map(rerun).collect::<Vec<_>>().join("```");
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guide.md");
    std::fs::write(&fresh, &actual).unwrap();
    assert!(actual == guide, "the guide differs from {}", fresh.display());
}
