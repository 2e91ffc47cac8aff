//! A fault at each step of writing, through a library that is preloaded into the command.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::{Trial, WRITERS, Writer, with_inputs};
use crate::{Folder, Outcome};

const IO_ERROR: &str = "5";
const INVALID_ARGUMENT: &str = "22";
const DISK_FULL: &str = "28";

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/faults/shim.c");
    let shim = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", "-o"])
        .args([&shim, &source])
        .arg("-ldl")
        .status();
    assert!(built.unwrap().success());
    shim
});

/// See `shim.c`.
fn with_fault(mut command: Command, calls: &str, at: usize, action: &str) -> Command {
    command.env("LD_PRELOAD", &*SHIM).env("FAULT_CALLS", calls);
    command.env("FAULT_AT", at.to_string()).env("FAULT_ACTION", action);
    command
}

impl Trial {
    /// The later run, which syncs its files.
    fn syncing(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_feedline"));
        command.current_dir(&self.folder.0).env("SOURCE_DATE_EPOCH", "0");
        command.args(self.writer.later.split_whitespace());
        command
    }

    /// Runs `command` with the fault at each of these calls in turn, and gives their number.
    fn at_each(
        &self,
        command: impl Fn(&Self) -> Command,
        (calls, action): (&str, &str),
        mut check: impl FnMut(&str, Outcome),
    ) -> usize {
        let reached = (1..).take_while(|&at| {
            self.reset();
            let outcome = Outcome::of(&mut with_fault(command(self), calls, at, action));
            outcome.out.contains("fault\n") && {
                check(&format!("{action} at call {at} of {calls}"), outcome);
                true
            }
        });
        let count = reached.count();
        assert!(count > 0 && self.folder.files("out") == self.new, "{}", self.writer.later);
        count
    }

    #[track_caller]
    fn assert_failed(&self, fault: &str, outcome: &Outcome, cause: &str) {
        let says_why = outcome.errors.contains("error: ") && outcome.errors.contains(cause);
        assert!(
            outcome.status == Some(1) && says_why,
            "{}: {fault}: {outcome:?}",
            self.writer.later
        );
        if outcome.errors.contains("feedline finish") {
            self.assert_no_mixture(fault);
        }
        self.assert_whole_and_tidy(fault);
    }
}

#[test]
fn a_kill_at_each_removal_and_rename_leaves_no_mixture() {
    for trial in WRITERS.map(|writer| writer.trial(12)) {
        trial.at_each(Trial::syncing, ("unlink rename", "kill"), |fault, outcome| {
            assert_eq!(outcome.status, None);
            trial.assert_no_mixture(fault);
        });
    }
}

#[test]
fn ctrl_c_at_each_step_leaves_a_whole_output_and_no_litter() {
    for trial in WRITERS.map(|writer| writer.trial(12)) {
        let fault = ("write unlink rename", "interrupt");
        trial.at_each(Trial::syncing, fault, |fault, _| trial.assert_whole_and_tidy(fault));
    }
}

#[test]
fn a_hangup_or_quit_leaves_no_litter_unless_it_is_ignored_and_ends_nothing() {
    // So few files may be open that the drafts need names.
    let trial = WRITERS[2].trial(12);
    for (setup, signal) in [("", "HUP"), ("", "QUIT"), ("trap '' HUP;", "HUP")] {
        trial.reset();
        // A job in a script's background inherits an ignored QUIT.
        let probe = format!("{setup} ulimit -c 0; kill -{signal} $$");
        let is_ignored = Command::new("sh").args(["-c", &probe]).status().unwrap().success();
        let mut shell = Command::new("sh");
        let script =
            format!("{setup} ulimit -c 0; ulimit -n 24; exec \"$0\" {}", trial.writer.later);
        shell.current_dir(&trial.folder.0).args(["-c", &script, env!("CARGO_BIN_EXE_feedline")]);
        let mut run = paused(shell, "flock", 1);
        assert!(!trial.folder.files(".").is_empty());
        trial.folder.run_after(&format!("kill -{signal} {}; :", run.id()), "");
        // Only a run that outlasts the signal is let go on.
        let _held = run.stdin.take_if(|_| !is_ignored);
        assert_eq!(run.wait().unwrap().success(), is_ignored, "{setup} {signal}");
        trial.assert_whole_and_tidy(signal);
    }
}

#[test]
fn a_failure_of_each_write_leaves_the_old_output() {
    for trial in WRITERS.map(|writer| writer.trial(12)) {
        trial.at_each(Trial::syncing, ("write", DISK_FULL), |fault, outcome| {
            trial.assert_failed(fault, &outcome, "No space");
            assert!(trial.folder.files("out") == trial.old, "{}: {fault}", trial.writer.later);
        });
    }
}

#[test]
fn a_failure_of_each_sync_is_an_error() {
    for trial in WRITERS.map(|writer| writer.trial(12)) {
        let mut left_old = 0;
        let syncs = trial.at_each(Trial::syncing, ("fsync", IO_ERROR), |fault, outcome| {
            trial.assert_failed(fault, &outcome, "Input/output error");
            left_old += usize::from(trial.folder.files("out") == trial.old);
        });
        // Each file is synced before any appears, and each folder afterwards.
        let written = trial.new.iter().filter(|&(name, new)| trial.old.get(name) != Some(new));
        assert!(written.count() <= left_old && left_old < syncs, "{}", trial.writer.later);

        // Some file systems cannot sync a folder at all.
        let outcome =
            Outcome::of(&mut with_fault(trial.syncing(), "fsync", syncs, INVALID_ARGUMENT));
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
    }
}

#[test]
fn a_failure_of_each_rename_leaves_the_old_output_or_says_how_to_finish() {
    for trial in WRITERS.map(|writer| writer.trial(12)) {
        trial.at_each(Trial::syncing, ("rename", IO_ERROR), |fault, outcome| {
            trial.assert_failed(fault, &outcome, "Input/output error");
        });
    }
}

/// Starts a run, and returns once it waits before this call.
fn paused(command: Command, call: &str, at: usize) -> Child {
    let mut command = with_fault(command, call, at, "wait");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut line) = (command.spawn().unwrap(), String::new());
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "fault\n", "{command:?}");
    child
}

#[test]
fn of_two_runs_on_one_set_the_last_to_finish_wins_whole() {
    let pairs = [
        ["convert small.csv out@3.pbr", "convert large.csv out@3.pbr"],
        ["convert small.csv out@3.pbr", "convert large.csv out@2.pbr"],
        ["convert small.csv out --to ijv --shards 3", "convert large.csv out --to ijv --shards 2"],
    ];
    for [first, last] in pairs {
        let alone = with_inputs(12);
        alone.ok(last);
        // The last run is ready to publish before the other starts, or while it is halfway.
        for is_halfway in [false, true] {
            let folder = with_inputs(12);
            let mut last_run = paused(folder.command(last), "flock", 1);
            let mut first_run = paused(folder.command(first), "rename", 2);
            if is_halfway {
                drop(last_run.stdin.take());
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            assert!(first_run.wait().unwrap().success() && last_run.wait().unwrap().success());
            assert!(
                folder.files("") == alone.files(""),
                "{last}: {:?}",
                folder.files("out").keys()
            );
        }
    }
}

/// No command writes data and its index together, so this test runs itself to do that.
#[test]
fn a_kill_never_leaves_an_indexed_writers_data_with_another_index() {
    const NAME: &str =
        "faults::steps::a_kill_never_leaves_an_indexed_writers_data_with_another_index";
    if std::env::var_os("FAULT_AT").is_some() {
        return write_indexed(Path::new(&std::env::var_os("OUTPUT").unwrap()), b"new records");
    }
    for name in ["out.rec", "out.tfrecord"] {
        let folder = Folder::new();
        let path = folder.0.path().join(name);
        write_indexed(&path, b"old");
        let trial =
            Trial::new(Writer::new(&[], name), folder, |_| write_indexed(&path, b"new records"));
        let this_test = |_: &Trial| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args(["--exact", NAME]).env("OUTPUT", &path);
            command
        };
        trial.at_each(this_test, ("unlink rename", "kill"), |fault, _| {
            trial.assert_no_mixture(fault);
            assert!(path.exists());
        });
    }
}

fn write_indexed(path: &Path, payload: &[u8]) {
    if path.ends_with("out.rec") {
        let mut writer = feedline::recordio::IndexedWriter::create(path).unwrap();
        (0..2).try_for_each(|_| writer.write(payload)).and_then(|()| writer.finish()).unwrap();
    } else {
        let mut writer = feedline::tfrecord::IndexedWriter::create(path).unwrap();
        (0..2).try_for_each(|_| writer.write(payload)).and_then(|()| writer.finish()).unwrap();
    }
}
