//! The record in `xtask/api/` of all that users can name, one promise to a line.

mod command_line;
mod rust;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

const FOLDER: &str = "xtask/api";

type Lines = BTreeSet<String>;

/// The lines of each file, by its name.
type Record = BTreeMap<String, Lines>;

/// Rewrites the record, or with `check` fails if that would change it.
pub(crate) fn run(shell: &Shell, check: bool) -> Result<()> {
    let (recorded, current) = (committed(shell)?, current(shell)?);
    let (removed, added) = (only_in(&recorded, &current), only_in(&current, &recorded));
    report("Removed or changed, which breaks users", '-', &removed);
    report("Added", '+', &added);
    if !check {
        shell.remove_path(FOLDER)?;
        for (name, lines) in current {
            let text: String = lines.into_iter().map(|line| line + "\n").collect();
            shell.write_file(Path::new(FOLDER).join(name), text)?;
        }
    } else if !removed.is_empty() {
        bail!("the public API has a break: undo it, or record it with `cargo xtask api`");
    } else if !added.is_empty() {
        bail!("the public API has only grown: record that with `cargo xtask api`");
    }
    Ok(())
}

/// The lines that the record had at `tag`, and has no longer.
pub(crate) fn breaks_since(shell: &Shell, tag: &str) -> Result<Vec<String>> {
    let mut released = Record::new();
    for name in cmd!(shell, "git ls-tree --name-only {tag}:{FOLDER}").read()?.lines() {
        released.insert(name.into(), lines(&cmd!(shell, "git show {tag}:{FOLDER}/{name}").read()?));
    }
    Ok(only_in(&released, &committed(shell)?))
}

fn committed(shell: &Shell) -> Result<Record> {
    let read = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok((name, lines(&shell.read_file(path)?)))
    };
    let files = if shell.path_exists(FOLDER) { shell.read_dir(FOLDER)? } else { Vec::new() };
    files.iter().map(|path| read(path)).collect()
}

fn current(shell: &Shell) -> Result<Record> {
    let mut record = rust::record(shell)?;
    let python = cmd!(shell, "python3 xtask/src/api/python.py crates/python/python").read()?;
    record.insert("python.txt".into(), lines(&python));
    record.insert("command-line.txt".into(), command_line::record(shell)?);
    Ok(record)
}

fn lines(text: &str) -> Lines {
    text.lines().map(String::from).collect()
}

fn only_in(record: &Record, other: &Record) -> Vec<String> {
    let mut found = Vec::new();
    for (name, lines) in record {
        let missing = |line: &&String| !other.get(name).is_some_and(|other| other.contains(*line));
        found.extend(lines.iter().filter(missing).map(|line| format!("{name}: {line}")));
    }
    found
}

fn report(title: &str, mark: char, lines: &[String]) {
    if !lines.is_empty() {
        eprintln!("{title} ({}):", lines.len());
        lines.iter().for_each(|line| eprintln!("  {mark} {line}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_line_and_a_lost_file_are_breaks() {
        let record = |files: &[(&str, &str)]| -> Record {
            files.iter().map(|&(name, text)| (name.into(), lines(text))).collect()
        };
        let old = record(&[("a", "kept\nf(u8)"), ("b", "gone")]);
        let new = record(&[("a", "kept\nf(u16)\nnew")]);
        assert_eq!(only_in(&old, &new), ["a: f(u8)", "b: gone"]);
        assert_eq!(only_in(&new, &old), ["a: f(u16)", "a: new"]);
    }
}
