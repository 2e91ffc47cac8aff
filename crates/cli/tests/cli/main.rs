//! The command, run as a user runs it, on the files that the originals wrote.

mod containers;
mod csv;
mod damage;
mod encoding;
mod faults;
mod manual;
mod matrices;
mod options;
mod overwriting;
mod records;
mod rows;
mod usage;
mod variants;

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The test vectors of another crate.
fn vectors(of: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(of).join("tests/vectors")
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    out: String,
    errors: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { status: output.status.code(), out, errors }
    }
}

/// A folder to run the command in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with a copy of the files of `original`.
    fn copy_of(original: &Path) -> Self {
        let folder = Self::new();
        for path in original.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_file() {
                std::fs::copy(&path, folder.0.path().join(path.file_name().unwrap())).unwrap();
            }
        }
        folder
    }

    /// The arguments are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_feedline"));
        command.current_dir(&self.0).arg("--no-sync").args(arguments.split_whitespace());
        command.env("SOURCE_DATE_EPOCH", "0");
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    fn ok(&self, arguments: &str) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, Some(0), "{arguments}: {}", outcome.errors);
        outcome.out
    }

    /// Checks that a run ends with this status, and with each of `parts` in its message.
    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, parts: &[&str]) -> Outcome {
        let outcome = self.run(arguments);
        let says_all = parts.iter().all(|part| outcome.errors.contains(part));
        assert!(outcome.status == Some(status) && says_all, "{arguments}: {outcome:?}");
        outcome
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names =
            Vec::from_iter(entries.map(|e| e.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }
}

/// Lines of JSON, with each number rounded to `f32` as the vectors ask.
fn json_lines(text: &str) -> Vec<serde_json::Value> {
    fn round(value: &mut serde_json::Value) {
        match value {
            serde_json::Value::Array(items) => items.iter_mut().for_each(round),
            serde_json::Value::Object(members) => members.values_mut().for_each(round),
            _ => value.as_f64().into_iter().for_each(|number| *value = (number as f32).into()),
        }
    }
    let mut lines: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.iter_mut().for_each(round);
    lines
}
