//! Inference, sets of files, splits, pipes and large row groups.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use feedline_columns::{BatchBuilder, Inference, Layout};
use feedline_io::{Compression, ErrorKind, ReadAt, Split};

use super::*;

fn file_of(columns: Vec<(&str, Column)>) -> Input {
    in_memory(&written(&Batch::from_columns(columns).unwrap(), &ParquetWriteOptions::new(), 1))
}

#[test]
fn a_scan_goes_on_after_its_pages_were_released() {
    let rows = 60_000;
    let words = text((0..rows).map(|row| format!("{:0100}", row % 500)));
    let ends = Vec::from_iter((0..=rows as i64).map(|row| 2 * row - row % 2));
    let items = Vec::from_iter(0..ends[rows]);
    let batch = Batch::from_columns([
        ("word", with_null(Column::scalars(words), 20_000)),
        ("list", Column::ragged(items, ends).unwrap()),
    ])
    .unwrap();
    let (file, context) = (written(&batch, &ParquetWriteOptions::new(), 1), Context::new());
    let source = ParquetSource::open(in_memory(&file), &ParquetReadOptions::new(), &context);
    let (source, mut tasks) = (source.unwrap(), 0);
    let mut found = BatchBuilder::new(source.schema());
    for task in source.scan(&Split::ALL, &context).unwrap().map(Result::unwrap) {
        let kept = task.kept().unwrap();
        found.push(&task.run().unwrap()).unwrap();
        assert!(kept.bytes() > 500 * 100);
        kept.release();
        tasks += 1;
    }
    assert!(tasks > 4);
    assert_same(&found.finish().unwrap(), &batch);
}

#[test]
fn a_later_length_is_found_by_the_footers_counts() {
    let expected = Column::ragged(Vec::from_iter(1..=7i64), vec![0, 2, 4, 6, 7]).unwrap();
    assert_eq!(read(vector("pyarrow_late_length")).unwrap().columns()[0], expected);
    let all = ParquetReadOptions::new().inference(Inference::All);
    assert_eq!(read_with(vector("pyarrow_late_length"), &all).unwrap().columns()[0], expected);
    let pipe = std::fs::File::open(vector_path("pyarrow_late_length")).unwrap();
    assert_eq!(read(Input::from_reader("pipe", pipe)).unwrap().columns()[0], expected);
}

#[test]
fn a_gzipped_file_is_unpacked_first() {
    let (context, folder) = (Context::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("small.parquet.gz");
    let mut output =
        Output::create(&path, &context).unwrap().compressed(Compression::Gzip, None).unwrap();
    output.write_all(&std::fs::read(vector_path("pyarrow_none")).unwrap()).unwrap();
    output.finish().unwrap();
    assert_same(&read(Input::from_path(path).unwrap()).unwrap(), &small());
}

#[test]
fn compatible_files_are_joined_by_name() {
    let sparse = |width| Column::sparse(vec![1.0f32], vec![1], vec![0, 1], &[width]).unwrap();
    let dense = |width| Column::dense(vec![1u8; width], 1, &[width]).unwrap();
    let first =
        file_of(vec![("a", Column::scalars(vec![1i32])), ("s", sparse(2)), ("d", dense(1))]);
    let second = file_of(vec![
        ("d", dense(2)),
        ("new", dense(2)),
        ("s", sparse(5)),
        ("a", Column::scalars(vec![0.5f32])),
    ]);
    let expected = Batch::from_columns([
        ("a", Column::scalars(vec![1.0f64, 0.5])),
        ("s", Column::sparse(vec![1.0f32; 2], vec![1, 1], vec![0, 1, 2], &[5]).unwrap()),
        ("d", Column::ragged(vec![1u8; 3], vec![0, 1, 3]).unwrap()),
        ("new", with_null(Column::dense(vec![1u8; 4], 2, &[2]).unwrap(), 0)),
    ]);
    assert_same(&read(InputSet::from_iter([first, second])).unwrap(), &expected.unwrap());

    let with_empty = read(InputSet::from_iter([vector("pyarrow_empty"), vector("polars")]));
    assert_same(&with_empty.unwrap(), &small());
}

#[test]
fn a_conflict_matters_only_in_a_wanted_column() {
    let id = || ("id", Column::scalars(vec![1i64]));
    let others = [Column::scalars(text(["a"])), Column::ragged(vec![1i64], vec![0, 1]).unwrap()];
    for other in others {
        let files = [vec![id(), ("x", id().1)], vec![id(), ("x", other)]].map(file_of);
        let error = read(InputSet::from_iter(files.clone())).unwrap_err();
        assert_eq!(
            (error.kind(), error.position().column.as_deref()),
            (ErrorKind::Schema, Some("x"))
        );
        assert!(error.hint().unwrap().contains("`columns=`"));
        let options = ParquetReadOptions::new().columns(["id"]);
        assert_eq!(read_with(InputSet::from_iter(files), &options).unwrap().rows(), 2);
    }
}

#[test]
fn splits_hold_each_row_once() {
    let (batch, context) = (numbered(100), Context::new());
    let options = ParquetWriteOptions::new().row_group_rows(10);
    let files =
        [0..35, 35..35, 35..100].map(|rows| in_memory(&written(&batch.slice(rows), &options, 1)));
    let source =
        ParquetSource::open(InputSet::from_iter(files), &ParquetReadOptions::new(), &context);
    let source = source.unwrap();
    assert_eq!((source.known_rows(), source.row_groups()), (Some(100), 11));
    for count in [1, 2, 3, 30] {
        let (splits, mut all) =
            (source.splits(count, &context).unwrap(), BatchBuilder::new(batch.schema()));
        assert_eq!(splits.len(), count);
        for split in splits {
            let (split, before): (Split, _) = (split.to_string().parse().unwrap(), all.rows());
            let batches = source.scan(&split, &context).unwrap().batches(&context);
            batches.for_each(|batch| all.push(&batch.unwrap()).unwrap());
            assert!(all.rows() - before <= 100 / count + 10);
        }
        assert_eq!(all.finish().unwrap(), batch);
    }
}

#[test]
fn a_large_row_group_comes_in_small_batches_in_any_order() {
    let (batch, context) = (numbered(8000), Context::new().with_threads(8));
    let input = in_memory(&written(&batch, &ParquetWriteOptions::new(), 2));
    let source = ParquetSource::open(input, &ParquetReadOptions::new(), &context).unwrap();
    assert_eq!(source.row_groups(), 1);
    assert!(source.read_all(&context).unwrap() == batch);

    let tasks: Vec<_> = source.scan(&Split::ALL, &context).unwrap().collect();
    let mut end = batch.rows();
    for task in tasks.into_iter().rev() {
        let part = task.unwrap().run().unwrap();
        let start = end - part.rows();
        assert!(part.size() <= 2 << 20 && part == batch.slice(start..end));
        let error = part.locate(1, feedline_io::Error::new(ErrorKind::Value, "odd"));
        assert_eq!(error.to_string(), format!("memory: record {}: odd", start + 1));
        end = start;
    }
    assert_eq!(end, 0);
}

struct Counted(Vec<u8>, AtomicU64);

impl ReadAt for Counted {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        self.0.read_at(buffer, offset).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
    }

    fn size(&self) -> std::io::Result<u64> {
        self.0.size()
    }
}

#[test]
fn only_the_wanted_columns_are_read() {
    let file =
        Arc::new(Counted(written(&numbered(1000), &ParquetWriteOptions::new(), 1), 0.into()));
    let input = Input::from_read_at("counted", Arc::clone(&file)).unwrap();
    let batch = read_with(input.clone(), &ParquetReadOptions::new().columns(["id"])).unwrap();
    assert_eq!((batch.rows(), &batch.schema()[0].layout), (1000, &Layout::SCALAR));
    assert!(file.1.load(Relaxed) < file.0.len() as u64 / 20);

    let error = read_with(input, &ParquetReadOptions::new().columns(["featurs"])).unwrap_err();
    assert_eq!(error.hint(), Some("did you mean \"features\"?"));
}
