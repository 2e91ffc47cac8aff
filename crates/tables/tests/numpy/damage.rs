//! Cut, flipped and false files.

use feedline_io::ErrorKind::{Checksum, Limit, Malformed, Truncated, Unsupported};

use crate::{file, integers, matrix, npy, npz, pipe, read, vector};

const ARRAYS: [&str; 3] = ["cube_fortran.npy", "structured.npy", "text.npy"];
const ARCHIVES: [&str; 4] = ["table_zip64.npz", "table_deflated.npz", "csr.npz", "coo.npz"];

#[test]
fn every_cut_is_an_error() {
    for name in ARRAYS.into_iter().chain(ARCHIVES) {
        let bytes = vector(name);
        for cut in (0..bytes.len()).map(|length| &bytes[..length]) {
            for input in [file(name, cut), pipe(name, cut)] {
                let error = read(input).unwrap_err();
                assert_eq!(error.kind(), Truncated, "{error}");
                assert!(
                    error.position().file.is_some() && error.position().offset.is_some(),
                    "{error}"
                );
            }
        }
    }
}

#[test]
fn every_flip_in_an_archive_is_an_error_or_harmless() {
    for name in ARCHIVES {
        let mut bytes = vector(name);
        let sound = read(file(name, &bytes)).unwrap();
        for (at, mask) in (0..bytes.len()).flat_map(|at| [(at, 1), (at, 0xff)]) {
            bytes[at] ^= mask;
            match read(file(name, &bytes)) {
                Ok(batch) => assert_eq!(batch, sound, "{name}, byte {at}"),
                Err(error) => assert_eq!(error.position().file.as_deref(), Some(name)),
            }
            bytes[at] ^= mask;
        }
    }
}

#[test]
fn no_flip_in_an_array_loses_rows() {
    for name in ARRAYS {
        let mut bytes = vector(name);
        let rows = read(file(name, &bytes)).unwrap().rows();
        for (at, mask) in (0..bytes.len()).flat_map(|at| [(at, 1), (at, 0x10), (at, 0xff)]) {
            bytes[at] ^= mask;
            for input in [file(name, &bytes), pipe(name, &bytes)] {
                match read(input) {
                    Ok(batch) => assert_eq!(batch.rows(), rows, "{name}, byte {at}"),
                    Err(error) => assert_eq!(error.position().file.as_deref(), Some(name)),
                }
            }
            bytes[at] ^= mask;
        }
    }
}

#[test]
fn false_arrays_are_refused_quickly() {
    let deep = "[('a', ".repeat(1000) + "'|u1'" + &")]".repeat(1000);
    let cases = [
        (npy("'<f8'", true, "(1000000000000, 1000)", &[0; 8]), Truncated),
        (npy("'<f8'", false, "(4294967296, 4294967296)", &[]), Malformed),
        (npy("'<f8'", false, "(1000000000000000, 0)", &[]), Limit),
        (npy("[('a', '|u1', (1000000000000000, 0))]", false, "(1,)", &[]), Limit),
        (npy("'<f8'", false, "(-1,)", &[]), Malformed),
        (npy("'<U1'", false, "(1,)", &0xd800u32.to_le_bytes()), Malformed),
        (npy(&deep, false, "(1,)", &[0]), Malformed),
        (npy("[('a', '|O')]", false, "(1,)", &[0; 8]), Unsupported),
        ([vector("matrix.npy"), vector("matrix.npy")].concat(), Malformed),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), Limit),
        (b"\x93NUMPY\x04\0".to_vec(), Unsupported),
    ];
    for (bytes, kind) in cases {
        for input in [file("x.npy", &bytes), pipe("x.npy", &bytes)] {
            let error = read(input).unwrap_err();
            assert_eq!(error.kind(), kind, "{error}");
        }
    }
}

#[test]
fn false_archives_are_refused() {
    let compressed = |format, shape: &[i64], ends: &[i64], indices: &[i64]| {
        matrix(
            format,
            &[("shape", shape), ("indptr", ends), ("indices", indices), ("data", &[5, 6])],
        )
    };
    let coo = |shape: &[i64], rows: &[i64]| {
        matrix("coo", &[("shape", shape), ("row", rows), ("col", &[0]), ("data", &[5])])
    };
    for format in ["csr", "csc"] {
        assert!(read(file("x.npz", &compressed(format, &[2, 2], &[0, 1, 2], &[0, 1]))).is_ok());
    }
    let mut flipped = npz(&[("x", integers(&[0x55]))]);
    let value = flipped.windows(2).position(|pair| pair == b"\n\x55").unwrap() + 1;
    flipped[value] = 0;
    let mut cases = vec![
        (flipped, Checksum),
        (coo(&[2, 2], &[2]), Malformed),
        (coo(&[2, 2], &[0, 1]), Malformed),
        (coo(&[-2, 2], &[0]), Malformed),
        (coo(&[], &[0]), Malformed),
        (coo(&[1 << 60, 2], &[0]), Limit),
        (npz(&[("x", integers(&[1])), ("x", integers(&[2]))]), Malformed),
        ([vector("table.npz"), vector("csr.npz")].concat(), Malformed),
    ];
    for format in ["csr", "csc"] {
        let faults = [
            (&[0, 1, 2][..], [0, 2]),
            (&[0, 1, 2], [0, -1]),
            (&[0, 2, 1], [0, 1]),
            (&[0, 1, 3], [0, 1]),
            (&[1, 1, 2], [0, 1]),
            (&[0, 2], [0, 1]),
        ];
        cases.extend(
            faults.map(|(ends, indices)| (compressed(format, &[2, 2], ends, &indices), Malformed)),
        );
    }
    for (bytes, kind) in cases {
        let error = read(file("x.npz", &bytes)).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}
