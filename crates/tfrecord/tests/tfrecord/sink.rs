//! Writing batches as messages.

use std::fs;
use std::path::Path;

use feedline_columns::{Batch, Column, Sink, Source, Validity, Values};
use feedline_io::{Compression, Limit, Output, ShardWriter, Split};
use feedline_tfrecord::{
    Context, ErrorKind, ExampleReadOptions, ExampleSink, ExampleWriteOptions, Feature, MessageKind,
    Reader, Result,
};

use crate::oracle::by_prost;
use crate::support::{ints, read_all, text, vector};

fn options() -> ExampleWriteOptions {
    ExampleWriteOptions::new()
}

fn write_to(
    path: &Path,
    batch: &Batch,
    options: &ExampleWriteOptions,
    context: &Context,
) -> Result<()> {
    let writer = ShardWriter::single(Output::create(path, context)?, context);
    let writer = writer.compressed(Compression::from_name(path), None);
    let mut sink = ExampleSink::new(writer, batch.schema(), options, context)?;
    sink.write_all(batch.scan(&Split::ALL, context)?, context)?;
    sink.finish()
}

fn written(batch: &Batch, options: &ExampleWriteOptions, context: &Context) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("out");
    write_to(&path, batch, options, &context.clone().with_sync(false))?;
    Ok(fs::read(path)?)
}

fn payloads(batch: &Batch, options: &ExampleWriteOptions) -> Vec<Vec<u8>> {
    let file = written(batch, options, &Context::new()).unwrap();
    Reader::new(&file[..]).map(Result::unwrap).collect()
}

fn read_back(batch: &Batch) -> Batch {
    let file = written(batch, &options(), &Context::new()).unwrap();
    read_all(file, &ExampleReadOptions::new()).unwrap()
}

fn one(column: Column) -> Batch {
    Batch::from_columns([("x", column)]).unwrap()
}

fn nested() -> Column {
    Column::ragged(text(&["a", "b", "c"]), vec![0, 2, 2, 3])
        .unwrap()
        .nest(vec![0, 3, 3, 3])
        .unwrap()
}

fn sparse(shape: &[usize]) -> Column {
    Column::sparse(vec![1f32, 2.0, 3.0], vec![5, 1, 1], vec![0, 3, 3, 3], shape).unwrap()
}

#[test]
fn a_file_of_tensorflow_is_written_again_byte_for_byte() {
    let file = fs::read(vector("example/criteo.tfrecord")).unwrap();
    let batch = read_all(file.clone(), &ExampleReadOptions::new()).unwrap();
    assert!(written(&batch, &options(), &Context::new()).unwrap() == file);
}

#[test]
fn every_layout_comes_back_the_same() {
    let last_null = || Validity::from_nulls(3, [2]);
    let binary = Values::Bytes([&b"\xff"[..], &[7; 300], b""].into_iter().collect());
    let long_key = "k".repeat(200);
    let batch = Batch::from_columns([
        ("z", Column::scalars(vec![i64::MIN, i64::MAX, 0]).with_validity(last_null())),
        (&long_key, Column::scalars(vec![1i64, -1, 1 << 56])),
        (&long_key[..38], Column::scalars(vec![-1i64, 0, 128])),
        (&long_key[..39], Column::scalars(vec![-0f32, f32::MAX, f32::INFINITY])),
        ("", Column::scalars(text(&["größe", "", "a"]))),
        ("binary", Column::scalars(binary)),
        ("vector", Column::dense(vec![1f32; 120], 3, &[40]).unwrap()),
        (
            "list",
            Column::ragged(vec![1i64, 2], vec![0, 2, 2, 2]).unwrap().with_validity(last_null()),
        ),
        ("sparse", sparse(&[1 << 40]).with_validity(last_null())),
        ("matrix", sparse(&[2, 3])),
        ("zeros", Column::sparse(Vec::<f32>::new(), vec![], vec![0; 4], &[9]).unwrap()),
        ("steps", nested().with_validity(last_null())),
        ("z/list", nested()),
    ])
    .unwrap();
    assert_eq!(read_back(&batch), batch);
    assert_eq!(read_back(&batch.slice(0..0)).rows(), 0);
    let (context, lists) = by_prost(&payloads(&batch, &options())[0]);
    assert_eq!(
        (&context["matrix/indices"], &context["matrix/shape"]),
        (&ints([5, 1, 1]), &ints([2, 3]))
    );
    assert_eq!(Vec::from_iter(lists.keys()), ["steps", "z"]);
}

#[test]
fn keys_that_only_look_sparse_stay_columns() {
    for (indices, shape) in [([0, 9], [9, 9]), ([0, -1], [9, 9]), ([0, 1], [9, 8])] {
        let batch = Batch::from_columns([
            ("x/indices", Column::scalars(Vec::<i64>::from(indices))),
            ("x/values", Column::scalars(vec![1f32, 2.0])),
            ("x/shape", Column::scalars(Vec::<i64>::from(shape))),
        ]);
        assert_eq!(&read_back(batch.as_ref().unwrap()), batch.as_ref().unwrap());
    }
}

#[test]
fn every_number_becomes_int64_or_float() {
    let columns: [(Values, Feature); 5] = [
        (vec![true].into(), ints([1])),
        (vec![-8i8].into(), ints([-8])),
        (vec![u32::MAX].into(), ints([u32::MAX.into()])),
        (vec![1u64 << 62].into(), ints([1 << 62])),
        (vec![0.1f64].into(), Feature::Float(vec![0.1])),
    ];
    for (values, expected) in columns {
        let payloads = payloads(&one(Column::scalars(values)), &options());
        assert_eq!(by_prost(&payloads[0]).0["x"], expected);
    }
}

#[test]
fn a_value_that_would_change_needs_lossy() {
    for values in [Values::from(vec![0, u64::MAX]), vec![0.0, 1e300].into()] {
        let (batch, context) = (one(Column::scalars(values)), Context::new());
        let error = written(&batch, &options(), &context).unwrap_err();
        assert_eq!((error.kind(), error.position().record), (ErrorKind::Value, Some(1)));
        written(&batch, &options().lossy(true), &context).unwrap();
        assert_eq!(context.take_notes(), ["1 values changed to fit int64 or float32"]);
    }
}

#[test]
fn a_column_that_no_record_has_is_reported() {
    let nulls = Column::scalars(vec![0i64]).with_validity(Validity::from_nulls(1, [0]));
    let context = Context::new();
    written(&one(nulls), &options(), &context).unwrap();
    assert_eq!(context.take_notes(), [r#"column "x" is all null, so no record has it"#]);
}

#[test]
fn sequence_examples_by_option() {
    let sequence = options().message(MessageKind::SequenceExample);
    let payload = &payloads(&one(Column::scalars(vec![1i64])), &sequence)[0];
    assert_eq!(MessageKind::guess(payload), Some(MessageKind::SequenceExample));
    let values = || vec![1i64, 2, 3, 4];
    for (column, steps) in [
        (Column::ragged(values(), vec![0, 2, 4]), [ints([3]), ints([4])]),
        (Column::dense(values(), 2, &[2]), [ints([3]), ints([4])]),
        (Column::dense(values(), 1, &[2, 2]), [ints([1, 2]), ints([3, 4])]),
    ] {
        let payloads = payloads(&one(column.unwrap()), &options().feature_lists(["x"]));
        assert_eq!(by_prost(payloads.last().unwrap()).1["x"], steps);
    }
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let clash = [("x/values", Column::scalars(vec![0i64; 3])), ("x", sparse(&[9]))];
    for (batch, options) in [
        (one(nested().nest(vec![0, 3]).unwrap()), options()),
        (one(nested()), options().message(MessageKind::Example)),
        (one(sparse(&[9])), options().feature_lists(["x"])),
        (Batch::from_columns(clash).unwrap(), options()),
    ] {
        let error = written(&batch, &options, &Context::new()).unwrap_err();
        assert_eq!(
            (error.kind(), error.position().column.as_deref()),
            (ErrorKind::Schema, Some("x"))
        );
        assert!(error.hint().unwrap().contains("=`"));
    }
}

#[test]
fn a_record_too_large_leaves_the_earlier_output() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "earlier").unwrap();
    let batch = one(Column::scalars(text(&["a", &"b".repeat(100)])));
    let context = Context::new().with_limit(Limit::RecordSize, 100);
    let error = write_to(&path, &batch, &options(), &context).unwrap_err();
    assert_eq!((error.kind(), error.position().record), (ErrorKind::Limit, Some(1)));
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_same_bytes_and_rows_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    let batch =
        one(Column::dense(Vec::from_iter((0..200_000i64).map(|at| at * at)), 20_000, &[10])
            .unwrap());
    let files = [1, 2, 7].map(|threads| {
        let path = folder.path().join(format!("{threads}.gz"));
        write_to(&path, &batch, &options(), &Context::new().with_threads(threads)).unwrap();
        fs::read(path).unwrap()
    });
    assert!(files[0] == files[1] && files[0] == files[2]);
    assert!(read_all(files[0].clone(), &ExampleReadOptions::new()).unwrap() == batch);
}
