//! The manual's commands print what it shows, and its links lead somewhere.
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

#[test]
fn every_link_leads_to_a_file() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders = ["", "docs", "docs/formats"].map(|folder| root.join(folder).read_dir().unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut links = 0;
    for page in files.filter(|path| path.extension().is_some_and(|suffix| suffix == "md")) {
        for rest in std::fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let target = rest.split([')', '#']).next().unwrap();
            let is_there = target.contains("://") || page.with_file_name(target).exists();
            assert!(is_there, "{} links to {target}", page.display());
            links += 1;
        }
    }
    assert!(links > 0);
}
