use std::fs;
use std::io::{self, Write};
use std::path::Path;

use feedline_io::{EncodedRows, ErrorKind, Output, Publication, ShardWriter, Sharding};
use tempfile::tempdir;

use crate::{context, names_in};

fn started(path: &Path, content: &str) -> Output {
    let mut output = Output::create(path, &context(1)).unwrap();
    output.write_all(content.as_bytes()).unwrap();
    output.flush().unwrap();
    output
}

fn contents(folder: &Path) -> Vec<String> {
    names_in(folder).iter().map(|name| fs::read_to_string(folder.join(name)).unwrap()).collect()
}

fn sharded(path: &Path, sharding: Sharding, rows: &[&str]) -> ShardWriter {
    let writer = ShardWriter::sharded(path, sharding, &context(1)).unwrap();
    let mut writer = writer.with_header(b"#".to_vec());
    for pair in rows.chunks(2) {
        let mut encoded = EncodedRows::new();
        pair.iter().for_each(|row| encoded.push(|out| Ok(out.write_all(row.as_bytes())?)).unwrap());
        writer.write(&encoded).unwrap();
    }
    writer
}

#[test]
fn an_output_appears_on_finish_and_vanishes_on_drop() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    drop(started(&path, "dropped"));
    assert_eq!(contents(folder.path()), ["old"]);
    let output = started(&path, "new");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    output.finish().unwrap();
    assert_eq!(contents(folder.path()), ["new"]);
}

#[test]
fn of_two_runs_on_one_target_the_last_to_finish_wins_whole() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out");
    let (first, second) = (started(&path, "the first"), started(&path, "second"));
    first.finish().unwrap();
    second.finish().unwrap();
    assert_eq!(contents(folder.path()), ["second"]);
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_the_mode_follows_the_umask() {
    let folder = tempdir().unwrap();
    let [link, target, plain] = ["link", "target", "plain"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink("target", &link).unwrap();
    started(&link, "new").finish().unwrap();
    fs::write(&plain, "").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&target).unwrap(), b"new");
    assert_eq!(target.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
}

#[test]
fn a_writer_that_fails_at_any_call_fails_the_output() {
    struct FailsAt(usize);
    impl Write for FailsAt {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.flush().map(|()| bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            self.0 = self.0.wrapping_sub(1);
            if self.0 == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        }
    }
    // Three writes and a flush, of which one fails and the later ones would succeed.
    for call in 1..=4 {
        let mut output = Output::from_writer("full", FailsAt(call), &context(1));
        (0..3).for_each(|_| drop(output.write_all(&[0; 1 << 16])));
        let error = output.finish().unwrap_err();
        assert_eq!((error.kind(), error.position().file.as_deref()), (ErrorKind::Io, Some("full")));
    }
}

#[test]
fn a_publication_removes_stale_files_and_checksums() {
    let folder = tempdir().unwrap();
    for name in ["data", ".data.crc", "data.idx", "other"] {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let mut publication = Publication::new(&context(1));
    publication.add(started(&folder.path().join("data"), "new").stage().unwrap());
    publication.remove(folder.path().join("data.idx"));
    publication.publish().unwrap();
    assert_eq!(contents(folder.path()), ["new", "other"]);
}

#[test]
fn shards_are_runs_of_rows_by_count_or_size() {
    let rows = ["a", "b", "cccccc", "d", "e"];
    let cases: [(Sharding, &[&str]); 3] = [
        (Sharding::Count { shards: 2, rows: 5 }, &["#abcccccc", "#de"]),
        (Sharding::Count { shards: 6, rows: 5 }, &["#a", "#b", "#cccccc", "#d", "#e", "#"]),
        (Sharding::Size(3), &["#ab", "#cccccc", "#de"]),
    ];
    // One folder, so that each set must remove the one before.
    let folder = tempdir().unwrap();
    for (sharding, expected) in cases {
        sharded(&folder.path().join("x.csv"), sharding, &rows).finish().unwrap();
        assert_eq!(contents(folder.path()), expected);
        assert_eq!(names_in(folder.path())[1], format!("x-00001-of-0000{}.csv", expected.len()));
    }
    drop(sharded(&folder.path().join("x.csv"), Sharding::Size(1), &rows));
    assert_eq!(contents(folder.path()), cases[2].1);
}

#[cfg(unix)]
mod access {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    use super::*;

    fn modes(folder: &Path) -> Vec<u32> {
        let mode = |name| folder.join(name).metadata().unwrap().mode() & 0o777;
        names_in(folder).into_iter().map(mode).collect()
    }

    fn chmod(folder: &Path, mode: u32) {
        for name in names_in(folder) {
            fs::set_permissions(folder.join(name), Permissions::from_mode(mode)).unwrap();
        }
    }

    #[test]
    fn a_replaced_file_keeps_its_mode_and_owner_and_a_private_one_has_its_own() {
        let folder = tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "old").unwrap();
        let _ = chown(&path, Some(4321), Some(1234)); // Only root may.
        let owner = || path.metadata().map(|file| (file.uid(), file.gid())).unwrap();
        for (mode, before) in [0o600, 0o640, 0o775].map(|mode| (mode, owner())) {
            chmod(folder.path(), mode);
            started(&path, "new").finish().unwrap();
            assert_eq!((modes(folder.path()), owner()), (vec![mode], before));
        }
        Output::create_private(&path, &context(1)).unwrap().finish().unwrap();
        assert_eq!(modes(folder.path()), [0o600]);
    }

    #[test]
    fn a_set_keeps_its_mode_at_any_count_and_no_draft_is_more_open() {
        let folder = tempdir().unwrap();
        let write =
            |shards| sharded(&folder.path().join("x"), Sharding::Count { shards, rows: 1 }, &["a"]);
        write(2).finish().unwrap();
        chmod(folder.path(), 0o640);
        let publication = write(300).stage().unwrap();
        assert!(modes(folder.path()).iter().all(|mode| mode & !0o640 == 0));
        publication.publish().unwrap();
        assert_eq!(modes(folder.path()), [0o640; 300]);
    }

    #[test]
    fn a_read_only_file_or_shard_is_refused() {
        let folder = tempdir().unwrap();
        let (path, set) = (folder.path().join("out"), folder.path().join("x"));
        let two = Sharding::Count { shards: 2, rows: 2 };
        started(&path, "old").finish().unwrap();
        sharded(&set, two, &["a", "b"]).finish().unwrap();
        let under_way = (started(&path, "new"), sharded(&set, two, &["c", "d"]));
        chmod(folder.path(), 0o444);
        for error in [
            Output::create(&path, &context(1)).unwrap_err(),
            ShardWriter::sharded(&set, Sharding::Size(9), &context(1)).unwrap_err(),
            under_way.0.finish().unwrap_err(),
            under_way.1.finish().unwrap_err(),
        ] {
            assert!(error.message().contains("read-only"), "{error}");
        }
        assert_eq!(contents(folder.path()), ["old", "#a", "#b"]);
    }
}

#[cfg(unix)]
mod forks {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    /// Whether `child` holds in a forked process. One that hangs is ended by an alarm.
    #[allow(unsafe_code)]
    fn holds_in_child(child: impl FnOnce() -> bool) -> bool {
        // SAFETY: the child runs only the closure, and leaves without returning to the harness.
        unsafe {
            let process = libc::fork();
            if process == 0 {
                libc::alarm(120);
                libc::_exit(i32::from(!catch_unwind(AssertUnwindSafe(child)).unwrap_or(false)));
            }
            let mut status = 1;
            libc::waitpid(process, &mut status, 0) == process && status == 0
        }
    }

    #[test]
    fn a_child_neither_writes_nor_discards_its_parents_output() {
        let folder = tempdir().unwrap();
        let own = io::BufWriter::new(fs::File::create(folder.path().join("own")).unwrap());
        let mut outputs = vec![
            started(&folder.path().join("file"), ""),
            Output::from_writer("own", own, &context(1)),
        ];
        outputs.iter_mut().for_each(|output| output.write_all(b"once").unwrap());
        let set =
            sharded(&folder.path().join("x"), Sharding::Count { shards: 2, rows: 2 }, &["a", "b"]);
        let mut held = Some((outputs, set.stage().unwrap()));
        assert!(holds_in_child(|| held.take().is_some()));
        assert!(holds_in_child(|| {
            let (outputs, set) = held.take().unwrap();
            outputs.into_iter().all(|output| output.finish().is_err()) && set.publish().is_err()
        }));
        let (outputs, set) = held.unwrap();
        outputs.into_iter().try_for_each(Output::finish).and_then(|()| set.publish()).unwrap();
        assert_eq!(contents(folder.path()), ["once", "once", "#a", "#b"]);
    }

    #[test]
    fn a_child_forked_during_a_publication_can_publish_beside_it() {
        let (folder, done) = (tempdir().unwrap(), AtomicBool::new(false));
        let publish = |name| {
            let sharding = Sharding::Count { shards: 8, rows: 1 };
            sharded(&folder.path().join(name), sharding, &[]).finish().is_ok()
        };
        assert!(publish("parent"));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    assert!(publish("parent"))
                }
            });
            let all_hold = (0..20).all(|_| holds_in_child(|| publish("child")));
            done.store(true, Relaxed);
            assert!(all_hold);
        });
        assert_eq!(names_in(folder.path()).len(), 16);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_unfinished_file_has_no_name_that_a_kill_could_leave() {
    use rustix::fs::{Mode, OFlags, open};

    let folder = tempdir().unwrap();
    let is_possible = open(folder.path(), OFlags::TMPFILE | OFlags::WRONLY, Mode::RUSR).is_ok();
    let _output = started(&folder.path().join("out"), "new");
    assert_eq!(names_in(folder.path()).len(), usize::from(!is_possible));
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_file_is_whole_and_holds_no_more_of_the_disk_than_it_needs() {
    use std::os::unix::fs::MetadataExt;

    let folder = tempdir().unwrap();
    let path = folder.path().join("large");
    let mut bytes = Vec::from_iter((0..10_000_019u32).map(|at| (at % 251) as u8));
    let mut output = Output::create(&path, &context(1)).unwrap();
    bytes.chunks(100_003).for_each(|piece| output.write_all(piece).unwrap());
    output.patch(5, b"head").unwrap();
    output.finish().unwrap();

    bytes[5..9].copy_from_slice(b"head");
    assert!(fs::read(&path).unwrap() == bytes);
    assert!(path.metadata().unwrap().blocks() * 512 < bytes.len() as u64 + (1 << 20));
}
