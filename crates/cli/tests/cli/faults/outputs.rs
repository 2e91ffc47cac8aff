//! Signals, and outputs that cannot be written.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use super::{WRITERS, Writer, with_inputs};
use crate::{Folder, Outcome};

#[test]
fn a_signal_at_any_moment_leaves_the_old_output_or_the_new_and_never_a_mixture() {
    const MOMENTS: u32 = 4;
    for writer in WRITERS {
        let trial = writer.trial(8000);
        let (folder, start) = (&trial.folder, Instant::now());
        folder.ok(writer.later);
        let duration = start.elapsed();
        for (moment, signal) in (1..=MOMENTS)
            .flat_map(|moment| [(moment, ["INT", "TERM"][moment as usize % 2]), (moment, "KILL")])
        {
            trial.reset();
            let mut child = folder.command(writer.later).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(duration * moment / MOMENTS);
            folder.run_after(&format!("kill -{signal} {}; :", child.id()), "");
            child.wait().unwrap();
            match signal {
                "KILL" => trial.assert_no_mixture(signal),
                _ => trial.assert_whole_and_tidy(signal),
            }
        }
    }
}

#[test]
fn a_full_disk_is_an_error_that_leaves_the_old_output_and_no_litter() {
    for writer @ Writer { later, .. } in WRITERS {
        let folder = writer.folder(8000);
        let before = folder.files("");
        // No file may grow at all, which fails a write as a full disk does.
        let outcome = folder.run_after("trap '' XFSZ; ulimit -f 0;", later);
        assert!(
            outcome.status == Some(1) && outcome.errors.contains("too large"),
            "{later}: {outcome:?}"
        );
        assert!(folder.files("") == before, "{later}");
    }
}

#[test]
fn an_output_that_cannot_be_made_is_named() {
    let folder = with_inputs(1);
    folder.fails("convert small.csv absent/out.csv", 1, &["absent/out.csv"]);
    folder.fails("convert small.csv small.csv/out@2.csv", 1, &["small.csv/out"]);
    if cfg!(target_os = "linux") {
        folder.fails("convert small.csv /dev/full --to csv", 1, &["/dev/full", "No space"]);
    }
}

#[test]
fn an_input_is_not_harmed_through_a_link_and_a_folder_keeps_what_is_no_part() {
    let folder = with_inputs(1);
    std::os::unix::fs::symlink("small.csv", folder.0.path().join("link.csv")).unwrap();
    folder.fails("convert small.csv link.csv --columns b", 2, &["its own input"]);
    folder.ok("convert small.csv link.csv --columns b --force");
    assert_eq!(folder.text("small.csv"), "b\n2\n5\n8\n");

    folder.ok("convert small.csv matrix --to ijv --shards 2");
    folder.write("matrix/notes.txt", "mine");
    let before = folder.files("matrix");
    assert_eq!(
        folder.run("convert small.csv matrix --to ijv").status.map(|status| status > 0),
        Some(true)
    );
    assert_eq!(folder.files("matrix"), before);
}

#[test]
fn a_folder_or_an_input_without_permission_is_named_and_nothing_changes() {
    const NOBODY: u32 = 65534;
    // Root may write anywhere, so it runs the command as another user, from where that one can.
    let programs = Folder::new();
    set_permissions(&programs.0, Permissions::from_mode(0o755)).unwrap();
    let is_root = programs.0.path().metadata().unwrap().uid() == 0;
    let program = programs.0.path().join("feedline");
    let copy = Command::new("install").arg(env!("CARGO_BIN_EXE_feedline")).arg(&program).status();
    assert!(copy.unwrap().success());
    let run = |folder: &Folder, modes: &str, arguments: &str| {
        let shell = |script: &str| folder.run_after(&format!("{script}; :"), "").status;
        assert_eq!(shell(&format!("chmod -R a+rwX . && chmod {modes} || exit")), Some(0));
        let mut command = Command::new(&program);
        command.current_dir(&folder.0).args(arguments.split_whitespace());
        let outcome =
            Outcome::of(if is_root { command.uid(NOBODY).gid(NOBODY) } else { &mut command });
        shell("chmod -R u+rwX .");
        outcome
    };
    let refused = |folder: &Folder, modes: &str, arguments: &str, name: &str| {
        let before = folder.files("");
        let outcome = run(folder, modes, arguments);
        let says_why = [name, "Permission denied"].iter().all(|part| outcome.errors.contains(part));
        assert!(outcome.status == Some(1) && says_why, "{arguments}: {outcome:?}");
        assert!(folder.files("") == before, "{arguments}");
    };
    for writer in WRITERS {
        refused(&writer.folder(12), "-R a-w .", writer.later, "error: out");
    }
    let folder = with_inputs(12);
    folder.ok("convert small.csv out --to ijv --shards 2");
    refused(&folder, "a-w out", "convert large.csv out --to ijv --shards 3", "out/part-");
    refused(&folder, "a-r large.csv", "convert large.csv new.pbr", "large.csv");
    // A folder that takes files, but does not list them, cannot show an earlier set.
    refused(&folder, "a-r out", "convert large.csv out/new@2.pbr", "error: out");
}

#[test]
fn a_new_output_follows_the_umask_and_a_replaced_one_keeps_its_mode() {
    for (writer, is_new) in WRITERS.into_iter().flat_map(|writer| [(writer, true), (writer, false)])
    {
        let folder = if is_new { with_inputs(12) } else { writer.folder(12) };
        if writer.later.starts_with("index") {
            writer.earlier.iter().for_each(|run| drop(folder.ok(run)));
        }
        folder.run_after("chmod -R go= .; :", "");
        let (old, outcome) = (folder.files("out"), folder.run_after("umask 027;", writer.later));
        assert_eq!(outcome.status, Some(0));
        let written =
            folder.files("out").into_iter().filter(|(name, new)| old.get(name) != Some(new));
        let modes = written.map(|(name, _)| folder.0.path().join(name).metadata().unwrap().mode());
        let modes = std::collections::BTreeSet::from_iter(modes.map(|mode| mode & 0o777));
        let expected = if is_new || writer.later.starts_with("index") { 0o640 } else { 0o600 };
        assert_eq!(modes, [expected].into(), "{}", writer.later);
    }
}
