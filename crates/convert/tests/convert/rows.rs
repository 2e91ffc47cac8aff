//! Limits, shuffles, shards, and schemas that change late.

use std::fs;

use feedline_columns::{Batch, Column, Strings, Validity, Values};
use feedline_convert::{Content, DataFiles, ErrorKind, ReadOptions, Target, WriteOptions};
use feedline_io::Input;

use crate::{Folder, context, convert, open, read};

fn numbered(folder: &Folder, rows: usize) -> std::path::PathBuf {
    folder.file(
        "in.csv",
        String::from_iter(["id\n".into()].into_iter().chain((0..rows).map(|id| format!("{id}\n")))),
    )
}

fn ids(path: impl AsRef<std::path::Path>) -> Vec<i64> {
    read(path).unwrap().column("id").unwrap().as_slice().unwrap().to_vec()
}

#[test]
fn a_seeds_shuffle_is_pinned() {
    let folder = Folder::new();
    let (table, out) = (numbered(&folder, 10), folder.path("out.csv"));
    convert(&table, &out, &WriteOptions::new().shuffle(true).seed(7)).unwrap();
    assert_eq!(ids(&out), [9, 1, 5, 6, 0, 7, 4, 8, 3, 2]);
    convert(&table, &out, &WriteOptions::new().shuffle(true).seed(7).limit(3)).unwrap();
    assert_eq!(ids(&out), [9, 1, 5]);
}

#[test]
fn a_shuffle_keeps_rows_whole_and_is_the_same_on_disk_and_on_any_threads() {
    let rows = 40_000;
    let lists = Vec::from_iter((0..=rows as i64).map(|row| row / 2));
    let items = Vec::from_iter(0..rows as i64 / 2);
    let names = Values::Text(Strings::from_iter((0..rows).map(|row| "n".repeat(row % 4))));
    let columns = [
        ("id", Column::scalars(Vec::from_iter(0..rows as i64))),
        ("name", Column::scalars(names).with_validity(Validity::from_nulls(rows, [0, 4, 400]))),
        (
            "flags",
            Column::dense(Vec::from_iter((0..2 * rows).map(|at| at % 3 == 0)), rows, &[2]).unwrap(),
        ),
        ("sparse", Column::sparse(items.clone(), items.clone(), lists.clone(), &[rows]).unwrap()),
        (
            "nested",
            Column::ragged(items, Vec::from_iter(0..=rows as i64 / 2))
                .unwrap()
                .nest(lists)
                .unwrap(),
        ),
    ];
    let (batch, folder) = (Batch::from_columns(columns).unwrap(), Folder::new());
    let shuffled = [(1, 1 << 30), (3, 100_000)].map(|(threads, memory)| {
        let (context, path) =
            (context().with_threads(threads).with_memory(memory), folder.path("out.parquet"));
        Target::new(&path, &WriteOptions::new().shuffle(true).seed(1), &context)
            .unwrap()
            .write(&batch)
            .unwrap();
        read(&path).unwrap()
    });
    assert!(shuffled[0] == shuffled[1]);
    let ids: &[i64] = shuffled[0].column("id").unwrap().as_slice().unwrap();
    let mut order = Vec::from_iter(0..rows);
    order.sort_by_key(|&row| ids[row]);
    assert!(shuffled[0].take(&order) == batch);
    let rising = ids.windows(2).filter(|pair| pair[0] < pair[1]).count();
    assert!((19_500..20_500).contains(&rising), "{rising}");
}

#[test]
fn shards_are_even_runs_in_every_format() {
    let folder = Folder::new();
    let table = numbered(&folder, 11);
    for suffix in ["csv.gz", "tfrecord", "jsonl", "parquet", "npz"] {
        let set = folder.path(&format!("out@3.{suffix}"));
        convert(&table, &set, &WriteOptions::new().limit(10)).unwrap();
        let shard = |index| ids(folder.path(&format!("out-0000{index}-of-00003.{suffix}")));
        assert_eq!([0, 1, 2].map(shard), [vec![0, 1, 2, 3], vec![4, 5, 6], vec![7, 8, 9]]);
    }
}

#[test]
fn resharding_and_joining_copy_payloads_and_drop_stale_indexes() {
    let folder = Folder::new();
    let (whole, shards) = (folder.path("whole.tfrecord"), folder.path("part@4.tfrecord.gz"));
    convert(numbered(&folder, 100), &whole, &WriteOptions::new()).unwrap();
    let (before, indexes) =
        (fs::read(&whole).unwrap(), open(&whole).unwrap().write_indexes(false).unwrap());
    convert(&whole, &shards, &WriteOptions::new()).unwrap();
    assert!(indexes[0].path().exists());
    convert(&shards, &whole, &WriteOptions::new()).unwrap();
    assert!(fs::read(&whole).unwrap() == before && !indexes[0].path().exists());
}

#[test]
fn a_later_key_or_wider_type_is_never_lost() {
    let folder = Folder::new();
    let text = format!("{{\"a\":1}}{}\n", " ".repeat(1000)).repeat(20_000)
        + "{\"a\":0.5,\"late\":\"x\"}\n";
    let (lines, out) = (folder.file("in.jsonl", &text), folder.path("out.csv"));
    convert(&lines, &out, &WriteOptions::new()).unwrap();
    assert!(
        folder.text("out.csv").starts_with("a,late\n")
            && folder.text("out.csv").ends_with("0.5,x\n")
    );

    let mut printed = Vec::new();
    open(&lines).unwrap().cat(None, &mut printed).unwrap();
    assert_eq!(printed.iter().filter(|&&byte| byte == b'\n').count(), 20_001);
    assert!(printed.ends_with(b"{\"a\":0.5,\"late\":\"x\"}\n"));

    let pipe = Input::from_reader("pipe", std::io::Cursor::new(text));
    let data = DataFiles::from_inputs(pipe, &ReadOptions::new(), &context()).unwrap();
    let error =
        data.convert(Target::new(&out, &WriteOptions::new(), &context()).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SchemaChanged);
    assert!(error.to_string().contains("`inference=all`"), "{error}");
}

#[test]
fn records_of_any_content_are_taken_by_number_across_shards() {
    let (folder, rows) = (Folder::new(), [9, 0, 4, 9, 3]);
    for (name, content) in [("a@3.pbr", Content::Record), ("b@3.tfrecord", Content::Example)] {
        convert(numbered(&folder, 10), folder.path(name), &WriteOptions::new()).unwrap();
        for content in [content, Content::Raw] {
            let options = ReadOptions::new().random_access(true).content(content);
            let source = DataFiles::open([folder.path(name)], &options, &context())
                .unwrap()
                .source()
                .unwrap();
            let expected = source.read_all(&context()).unwrap().take(&rows.map(|row| row as usize));
            assert_eq!(
                (source.known_rows(), source.take_rows(&rows).unwrap().unwrap()),
                (Some(10), expected)
            );
            assert!(source.take_rows(&[10]).unwrap().is_err());
        }
    }
}
