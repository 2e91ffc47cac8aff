//! What a write leaves on disk: over old outputs, after a failure, and in place.

use std::fs;
use std::path::Path;

use feedline_io::Sharding;
use feedline_sparse_matrix::*;

use crate::support::*;

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn in_parts(shards: u64) -> MatrixWriteOptions {
    MatrixWriteOptions::new().block_size(4, 4).sharding(Sharding::Count { shards, rows: 20 })
}

#[test]
fn a_new_output_leaves_nothing_stale() {
    let folder = tempfile::tempdir().unwrap();
    let (array, path) = (random_array((20, 6), 50), folder.path().join("m"));
    let write = |options: MatrixWriteOptions| {
        write_dense(array.view(), &path, &options, &context()).unwrap();
        assert_eq!(Matrix::at(&path).unwrap(), Matrix::from_array(array.view()));
    };
    let litter = |names: &[&str]| {
        names.iter().for_each(|n| fs::write(folder.path().join(n), "old").unwrap())
    };

    litter(&["m", ".m.crc", ".m.mtd.crc"]);
    write(in_parts(3));
    assert_eq!(names_in(folder.path()), ["m", "m.mtd"]);
    assert_eq!(names_in(&path), ["part-00000", "part-00001", "part-00002"]);

    litter(&["m/_SUCCESS", "m/._SUCCESS.crc", "m/.part-00000.crc", "m/0-m-00007"]);
    write(in_parts(2));
    assert_eq!(names_in(&path), ["part-00000", "part-00001"]);

    write(MatrixWriteOptions::new());
    assert!(path.is_file());
    litter(&[".m.crc", ".m.mtd.crc"]);
    write(MatrixWriteOptions::new().format(MatrixFormat::MatrixMarket));
    assert_eq!(names_in(folder.path()), ["m"]);
}

#[test]
fn a_folder_never_loses_what_is_not_a_part() {
    let folder = tempfile::tempdir().unwrap();
    let (array, path) = (random_array((20, 6), 50), folder.path().join("m"));
    write_dense(array.view(), &path, &in_parts(2), &context()).unwrap();
    fs::write(path.join(".hidden"), "mine").unwrap();
    write_dense(array.view(), &path, &MatrixWriteOptions::new(), &context()).unwrap();
    assert_eq!(names_in(&path), [".hidden", "part-00000"]);

    fs::write(path.join("thesis.txt"), "mine").unwrap();
    for options in [in_parts(2), MatrixWriteOptions::new()] {
        let error = write_dense(array.view(), &path, &options, &context()).unwrap_err();
        assert!(error.message().contains("thesis.txt"));
        assert_eq!(names_in(&path), [".hidden", "part-00000", "thesis.txt"]);
    }
}

#[test]
fn a_failed_or_cancelled_run_leaves_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    let (array, path) = (random_array((20, 6), 50), folder.path().join("m"));
    write_dense(array.view(), &path, &MatrixWriteOptions::new(), &context()).unwrap();
    let cancelled = context();
    cancelled.cancel();
    for options in [in_parts(2), MatrixWriteOptions::new().format(MatrixFormat::MatrixMarket)] {
        // This fault shows only after the last row.
        let source = open(&vector("bad/nnz-zero.bin")).unwrap();
        assert!(write_matrix(&source, &path, &options, &context()).is_err());
        let error = write_dense(array.t(), &path, &options, &cancelled).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert_eq!(names_in(folder.path()), ["m", "m.mtd"]);
        assert_eq!(Matrix::at(&path).unwrap(), Matrix::from_array(array.view()));
    }
}

#[test]
fn a_matrix_can_be_rewritten_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let (array, path) = (random_array((20, 6), 50), folder.path().join("m"));
    write_dense(array.view(), &path, &MatrixWriteOptions::new(), &context()).unwrap();
    let packed = in_parts(1).codec(Codec::Zlib);
    for options in [in_parts(4), packed, MatrixWriteOptions::new().format(MatrixFormat::Ijv)] {
        write_matrix(&open(&path).unwrap(), &path, &options, &context()).unwrap();
        assert_eq!(Matrix::at(&path).unwrap(), Matrix::from_array(array.view()));
    }
}
