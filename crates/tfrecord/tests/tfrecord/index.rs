//! Index files and random access.

use std::fs;

use feedline_io::{Input, Output};
use feedline_tfrecord::{Context, ErrorKind, Index, IndexedReader, IndexedWriter, Result};

use crate::support::{framed, input, records, vector};

const INDEXED: [&str; 5] = [
    "raw/basic.tfrecord",
    "raw/no_records.tfrecord",
    "raw/one_empty_record.tfrecord",
    "raw/lengths_0_to_130.tfrecord",
    "example/criteo.tfrecord",
];

/// The records whose index is `0 16`, `16 17`, `33 25`.
const SMALL: [&[u8]; 3] = [b"", b"a", b"123456789"];

fn read_through(index: impl Into<Vec<u8>>, context: &Context) -> Result<Vec<Vec<u8>>> {
    let index = Index::read(&input(index), context)?;
    let reader = IndexedReader::new(&input(framed(SMALL)), index, context)?;
    (0..reader.len()).map(|record| reader.get(record)).collect()
}

#[test]
fn every_way_of_indexing_gives_the_file_of_the_tfrecord_package() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::new().with_sync(false));
    let (copy, index_path) = (folder.path().join("copy"), folder.path().join("copy.idx"));
    for name in INDEXED {
        let data = Input::from_path(vector(name)).unwrap();
        let expected = fs::read(Index::path_for(vector(name)).path()).unwrap();
        let (index, mut text) = (Index::build(&data, &context).unwrap(), Vec::new());
        index.write(&mut text).unwrap();
        assert_eq!(text, expected);
        assert_eq!(Index::read(&input(text), &context).unwrap(), index);

        let output = Output::create(&index_path, &context).unwrap();
        assert_eq!(Index::build_into(&data, output, &context).unwrap(), index.len() as u64);
        assert_eq!(fs::read(&index_path).unwrap(), expected);

        fs::remove_file(&index_path).unwrap();
        let mut writer = IndexedWriter::create(&copy).unwrap();
        records(name).iter().for_each(|record| writer.write(record).unwrap());
        assert!(!index_path.exists());
        writer.finish().unwrap();
        assert_eq!(fs::read(&copy).unwrap(), fs::read(vector(name)).unwrap());
        assert_eq!(fs::read(&index_path).unwrap(), expected);
    }
    let mut dropped = IndexedWriter::create(folder.path().join("dropped")).unwrap();
    dropped.write(b"a").unwrap();
    drop(dropped);
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn threads_share_a_reader() {
    for name in INDEXED {
        let (reader, expected) = (IndexedReader::open(vector(name)).unwrap(), records(name));
        assert_eq!(reader.len(), expected.len());
        let backwards = || {
            (0..reader.len())
                .rev()
                .for_each(|at| assert_eq!(reader.get(at).unwrap(), expected[at]));
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(backwards))));
        assert_eq!(reader.get(reader.len()).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn the_index_is_found_under_its_usual_names() {
    for name in ["x.tfrecord.idx", "x.idx", "x.tfindex"] {
        let folder = tempfile::tempdir().unwrap();
        let data = folder.path().join("x.tfrecord");
        fs::write(&data, framed(SMALL)).unwrap();
        assert_eq!(IndexedReader::open(&data).unwrap().len(), 3);
        fs::write(folder.path().join(name), "0 16\n").unwrap();
        assert!(IndexedReader::open(&data).unwrap_err().message().contains("covers 16"));
    }
}

#[test]
fn compressed_and_damaged_files_are_not_indexed() {
    for (name, kind) in [
        ("raw/basic.tfrecord.gz", ErrorKind::Unsupported),
        ("raw/basic.tfrecord.zz", ErrorKind::Unsupported),
        ("damaged/cut_in_data.tfrecord", ErrorKind::Truncated),
        ("damaged/flip_data.tfrecord", ErrorKind::Checksum),
    ] {
        let data = Input::from_path(vector(name)).unwrap();
        assert_eq!(Index::build(&data, &Context::new()).unwrap_err().kind(), kind);
    }
    assert_eq!(IndexedWriter::create("x.tfrecord.gz").unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn an_index_as_people_save_it() {
    let clean = "0 16\n16 17\n33 25\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(bytes))
    };
    let separated = ["\t", "  ", ",", ", ", ";", "|", "\u{a0}"].map(|by| clean.replace(' ', by));
    let ended = ["\r\n", "\r", "\n\n", " \n", ",,\n,,\n", "\n  "].map(|by| clean.replace('\n', by));
    let others = [
        format!("\u{feff}{clean}"),
        clean.trim_end().into(),
        "0.0 16.0\n1.600000000000000000e+01 1.7E+01\n33 25\n".into(),
        "\"0\",\"16\"\n\"16\",\"17\"\n\"33\",\"25\"\n".into(),
    ];
    let texts = separated.into_iter().chain(ended).chain(others).map(String::into_bytes);
    for text in texts.chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        assert_eq!(read_through(text.clone(), &Context::new()).unwrap(), SMALL, "{text:?}");
    }
    for noted in [
        format!("sep=;\n{clean}"),
        format!("Index of 3 records\n\noffset,size\n{clean}"),
        "33 25\n0 16\n16 17\n".into(),
    ] {
        let context = Context::new();
        assert_eq!(read_through(noted, &context).unwrap(), SMALL);
        assert_eq!(context.take_notes().len(), 1);
    }
}

#[test]
fn a_wrong_index_is_an_error_that_says_where() {
    for (text, line) in [
        ("0 16\n33 25\n", 2),
        ("NaN 16\n16 17\n33 25\n", 1),
        ("0 16\n16.5 17\n", 2),
        ("0;1016\n1.016;17\n", 2),
        ("0 16\n16 17\n16 17\n33 25\n", 3),
        ("0 16\n16\n", 2),
        ("0 16 1\n", 1),
        ("0 16\n16 -17\n", 2),
        ("0 16\n16 18446744073709551615\n", 2),
        ("0\t0\n1\t16\n", 1),
        ("not an index\n", 1),
    ] {
        let error = read_through(text, &Context::new()).unwrap_err();
        assert_eq!((error.kind(), error.position().line), (ErrorKind::Malformed, Some(line)));
    }
    let error = read_through("0 33\n33 25\n", &Context::new()).unwrap_err();
    assert_eq!((error.position().record, error.position().offset), (Some(0), Some(0)));
}

#[test]
fn every_cut_and_flip_of_an_index_is_an_error_or_harmless() {
    let clean = b"0 16\n16 17\n33 25\n";
    for at in 0..clean.len() {
        let flip = |bit: u8| [&clean[..at], &[clean[at] ^ (1 << bit)], &clean[at + 1..]].concat();
        for text in (0..8).map(flip).chain([clean[..at].to_vec()]) {
            match read_through(text, &Context::new()) {
                Ok(records) => assert_eq!(records, SMALL),
                Err(error) => assert!(error.position().file.is_some(), "{error}"),
            }
        }
    }
}
