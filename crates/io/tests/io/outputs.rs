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
