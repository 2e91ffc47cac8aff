use std::fs;
use std::io::Read;
use std::path::Path;

use feedline_io::{Border, Error, ErrorKind, Input, InputSet, ShardSpec, Split, Window};
use proptest::prelude::*;
use tempfile::{TempDir, tempdir};

use crate::{Trickle, context, seeded};

feedline_io::companions!(".idx");

fn folder_with(names: &[&str]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, path) in names.iter().map(|name| (name, folder.path().join(name))) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, name)).unwrap();
    }
    folder
}

fn resolve(folder: &TempDir, name: &str) -> Result<Vec<String>, Error> {
    let name_of = |input: &Input| input.location().unwrap().file_name().display().to_string();
    Ok(InputSet::resolve(folder.path().join(name))?.iter().map(name_of).collect())
}

#[test]
fn a_spec_a_glob_and_a_folder_give_the_shards_in_order() {
    let shards = ["x-00000-of-00002.gz", "x-00001-of-00002.gz"];
    let others = ["_SUCCESS", ".x.crc", "x-00000-of-00002.gz.idx", ".feedline-1.tmp"];
    let folder = folder_with(&[&[shards[1], shards[0]], &others[..]].concat());
    for name in ["x@2.gz", "x@02.gz", "x-*", "*", "x-?????-of-00002.gz", ""] {
        assert_eq!(resolve(&folder, name).unwrap(), shards, "{name}");
    }
}

#[test]
fn a_missing_shard_is_an_error_however_the_set_is_named() {
    let folder = folder_with(&["x-00000-of-00003", "x-00002-of-00003"]);
    for name in ["x@3", "x-*", ""] {
        let error = resolve(&folder, name).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains("x-00001-of-00003"), "{error}");
        let (present, missing) = InputSet::resolve_present(folder.path().join(name)).unwrap();
        assert_eq!((present.len(), missing.len()), (2, 1));
    }
    assert_eq!(resolve(&folder, "x-0000[02]-*").unwrap().len(), 2);
    assert_eq!(resolve(&folder, "x@4000000000").unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn some_shards_of_a_set_and_a_repeated_file_are_noted() {
    let names = ["x-00000-of-00003", "x-00001-of-00003", "x-00002-of-00003"];
    let folder = folder_with(&names);
    for (given, expected) in [
        (&[0, 1, 2][..], None),
        (&[1], None),
        (&[0, 2], Some("only 2 of 3 shards are given, and not ")),
        (&[1, 1], Some("x-00001-of-00003 is given more than once")),
    ] {
        let (paths, context) = (given.iter().map(|&at| folder.path().join(names[at])), context(1));
        InputSet::resolve_all(paths).unwrap().check_shards(false, &context).unwrap();
        let notes = context.take_notes();
        assert_eq!(notes.len(), expected.iter().len(), "{notes:?}");
        assert!(expected.is_none_or(|part| notes[0].contains(part)), "{notes:?}");
    }
    let other_count = resolve(&folder, "x@8").unwrap_err();
    assert_eq!(other_count.hint(), Some("there are shards of a set of 3"));
}

#[test]
fn an_existing_name_is_never_a_pattern() {
    let names = ["a@2", "b,c", "d[1]"];
    let folder = folder_with(&names);
    names.iter().for_each(|name| assert_eq!(resolve(&folder, name).unwrap(), [*name]));
}

#[test]
fn a_glob_goes_through_folders() {
    let folder = folder_with(&["a/x.csv", "a/b/y.csv", "a/b/c/z.csv", "a/.git/h.csv", "d/w.txt"]);
    for (glob, expected) in [
        ("*/*.csv", &["x.csv"][..]),
        ("**/*.csv", &["z.csv", "y.csv", "x.csv"]),
        ("a/**/y.csv", &["y.csv"]),
        ("a/b/**", &["z.csv", "y.csv"]),
        ("a/**/*", &["z.csv", "y.csv", "x.csv"]),
        ("?/b/c", &["z.csv"]),
        ("[d]/", &["w.txt"]),
    ] {
        assert_eq!(resolve(&folder, glob).unwrap(), expected, "{glob}");
    }
    assert_eq!(resolve(&folder, "*/*.bin").unwrap_err().message(), "no file matches");
}

#[test]
fn a_set_that_is_being_copied_is_not_read() {
    let folder = folder_with(&["a.csv", "b.csv._COPYING_", "c.txt"]);
    for name in ["", "*.csv", "b*", "b.csv._COPYING_"] {
        let error = resolve(&folder, name).unwrap_err();
        assert_eq!(error.message(), "the file is still being copied", "{name}");
    }
    assert_eq!(resolve(&folder, "*.txt").unwrap(), ["c.txt"]);
}

#[test]
fn a_table_whose_log_removes_rows_is_refused_by_name() {
    let logs = [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ];
    for (log, kind) in logs {
        let part = if kind == "Iceberg" { "t/data/k=1/x.parquet" } else { "t/k=1/x.parquet" };
        let folder = folder_with(&[&format!("t/{log}"), part]);
        let partition = part.trim_end_matches("x.parquet");
        for name in ["", "t", "t/**/*.parquet", partition, &format!("{partition}*")] {
            let error = resolve(&folder, name).unwrap_err();
            assert!(error.message().contains(kind), "{name}: {error}");
        }
        assert_eq!(resolve(&folder, part).unwrap(), ["x.parquet"]);
    }
    assert_eq!(resolve(&folder_with(&["data/x", "metadata/y"]), "").unwrap(), ["x", "y"]);
}

#[test]
fn a_spec_is_anchored() {
    for name in ["a@2x", "a@0", "a@", "a@+2", "b@2/a"] {
        assert_eq!(ShardSpec::parse(name), None, "{name}");
    }
    let path = |spec: &str| ShardSpec::parse(spec).unwrap().path(3);
    assert_eq!(path("me@home@4.gz"), Path::new("me@home-00003-of-00004.gz"));
    assert_eq!(path("x@100000"), Path::new("x-000003-of-100000"));
}

#[test]
fn a_pipe_can_be_previewed_often_and_opened_once() {
    let input = Input::from_reader("pipe", Trickle(&b"abcdef"[..], false));
    assert_eq!(input.head(2).unwrap(), b"ab");
    assert_eq!(input.head(4).unwrap(), b"abcd");
    let spooled = input.spooled(&context(1)).unwrap();
    assert_eq!((spooled.size(), spooled.head(9).unwrap()), (Some(6), b"abcdef".to_vec()));
    assert!(input.open(&context(1)).is_err());
}

#[test]
fn a_file_that_shrinks_while_it_is_read_is_an_error() {
    let folder = folder_with(&["shrinking"]);
    let input = Input::from_path(folder.path().join("shrinking")).unwrap();
    let mut stream = input.open(&context(1)).unwrap();
    fs::write(input.location().unwrap().path(), "shr").unwrap();
    let error = Error::from(stream.read_to_end(&mut Vec::new()).unwrap_err());
    assert_eq!(error.message(), "the file has changed since it was listed");
}

#[test]
fn the_fingerprint_follows_the_versions_and_the_options() {
    let folder = tempfile::tempdir().unwrap();
    let [path, other] = ["a", "b"].map(|name| folder.path().join(name));
    let of = |options: &str| InputSet::resolve(&path).unwrap().fingerprint(&options).unwrap();
    fs::write(&path, "abc").unwrap();
    let first = of("plain");
    assert!(first == of("plain") && first != of("salvage"));
    fs::write(&other, "abd").unwrap();
    fs::rename(&other, &path).unwrap();
    assert_ne!(first, of("plain"));
    assert_eq!(InputSet::from(Input::from_read_at("x", vec![1]).unwrap()).fingerprint(&()), None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_window_gives_each_byte_once(steps in prop::collection::vec((0..700usize, any::<bool>()), 0..30)) {
        let bytes: Vec<u8> = (0..9000u32).map(|at| (at % 251) as u8).collect();
        let (mut window, mut seen) = (Window::new(&bytes[..]).with_capacity(64), Vec::new());
        for (count, detach) in steps {
            let count = if window.fill(count).unwrap() { count } else { window.unread().len() };
            if detach { seen.extend_from_slice(&window.detach(count).unwrap()) } else { seen.extend_from_slice(window.consume(count)) }
            prop_assert_eq!(window.offset(), seen.len() as u64);
        }
        window.read_to_end(&mut seen).unwrap();
        prop_assert_eq!(seen, bytes);
    }

    #[test]
    fn splits_travel_as_text_and_hold_each_record_once(
        records in prop::collection::vec(0..20u64, 0..5),
        count in 1..40usize,
    ) {
        const SIZE: u64 = 12;
        let input = |records: &u64| Input::from_read_at("x", vec![0; (records * SIZE) as usize]);
        let inputs: InputSet = records.iter().map(|records| input(records).unwrap()).collect();
        let splits = Split::plan(&inputs, count, |input, cuts| {
            let border = |cut: &u64| Border { offset: cut.next_multiple_of(SIZE), record: cut.div_ceil(SIZE) };
            Ok(cuts.iter().map(border).filter(|b| Some(b.offset) < input.size()).collect())
        }).unwrap();
        prop_assert_eq!(splits.len(), count);
        let mut seen = Vec::new();
        for split in splits {
            prop_assert_eq!(&split.to_string().parse::<Split>().unwrap(), &split);
            for span in split.spans(inputs.len()).unwrap() {
                let end = span.end.map_or(records[span.input], |end| end / SIZE);
                seen.extend((span.start.record..end).map(|record| (span.input, record)));
            }
        }
        let all = (0..records.len()).flat_map(|input| (0..records[input]).map(move |r| (input, r)));
        prop_assert_eq!(seen, all.collect::<Vec<_>>());
    }
}

#[test]
fn partitions_are_listed_as_spark_lists_them() {
    let data = ["t/_d=1/a", "t/_d=2.idx/b"];
    let others = ["t/_d=1_$folder$", "t/_d=3/_SUCCESS", "t/x_$folder$", "t/_temporary/c", "t/_e=1"];
    let folder = folder_with(&[&data[..], &others].concat());
    for name in ["t", "t/*", "t/*/*", "t/**/*", "t/_d={1,2.idx}"] {
        assert_eq!(resolve(&folder, name).unwrap(), ["a", "b"], "{name}");
    }
    assert_eq!(resolve(&folder, "t/_d=3").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(resolve(&folder, "t/_d={1,4}").unwrap_err().kind(), ErrorKind::NotFound);
    for (name, found) in [("", 2), ("t", 1), ("t/*/a", 1), ("t/_d=1", 0), ("t/_d=1/a", 0)] {
        let inputs = InputSet::resolve(folder.path().join(name)).unwrap();
        assert_eq!(inputs[0].found_folders(), found, "{name}");
    }
}
