//! What the sinks write, to files, pipes and shards.

use std::fs::{self, File};

use feedline_columns::{Batch, Column, DataType, FeatureOptions, Sink, Source, Validity, Values};
use feedline_io::{
    Compression, Context, ErrorKind, InputSet, Limit, Output, Result, ShardWriter, Sharding, Split,
};
use feedline_tables::numpy::{NpySink, NpyWriteOptions, NpzSink, NpzWriteOptions};

use crate::{dense, features, file, grid, read, text, vector};

enum Options {
    Npy(NpyWriteOptions),
    Npz(NpzWriteOptions),
}

fn npy() -> Options {
    Options::Npy(NpyWriteOptions::new())
}

fn npz(deflate: bool) -> Options {
    Options::Npz(NpzWriteOptions::new().deflate(deflate))
}

fn context() -> Context {
    Context::new().with_sync(false)
}

impl Options {
    fn name(&self) -> &str {
        if matches!(self, Self::Npy(_)) { "out.npy" } else { "out.npz" }
    }

    fn send(&self, batch: &Batch, writer: ShardWriter, context: &Context) -> Result<()> {
        let mut sink: Box<dyn Sink> = match self {
            Self::Npy(options) => Box::new(NpySink::new(writer, batch.schema(), options, context)?),
            Self::Npz(options) => Box::new(NpzSink::new(writer, batch.schema(), options, context)?),
        };
        assert_eq!(
            sink.write_all(batch.scan(&Split::ALL, context)?, context)?,
            batch.rows() as u64
        );
        sink.finish()
    }

    /// The bytes, which must be the same in a file and down a pipe.
    fn write(&self, batch: &Batch, context: &Context) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let (plain, piped) = (folder.path().join("plain"), folder.path().join("piped"));
        self.send(batch, ShardWriter::single(Output::create(&plain, context)?, context), context)?;
        let other = context.clone().with_threads(5).with_memory(0);
        let pipe = Output::from_writer("pipe", File::create(&piped)?, &other);
        self.send(batch, ShardWriter::single(pipe, &other), &other)?;
        assert!(fs::read(&plain)? == fs::read(piped)?);
        Ok(fs::read(plain)?)
    }

    fn round_trip(&self, batch: &Batch, context: &Context) -> Result<Batch> {
        read(file(self.name(), &self.write(batch, context)?))
    }
}

fn table<const N: usize>(columns: [(&str, Column); N]) -> Batch {
    Batch::from_columns(columns).unwrap()
}

fn sparse(rows: usize, width: usize) -> Column {
    let indices = Vec::from_iter((0..rows).map(|row| (row * 7 % width) as i64));
    let values = Vec::from_iter((0..rows).map(|row| row as f32 + 1.0));
    Column::sparse(values, indices, Vec::from_iter(0..=rows as i64), &[width]).unwrap()
}

fn bytes(strings: &[&[u8]]) -> Column {
    Column::scalars(Values::Bytes(strings.iter().collect()))
}

fn null_at(column: Column, row: usize) -> Column {
    let validity = Validity::from_nulls(column.rows(), [row]);
    column.with_validity(validity)
}

#[test]
#[cfg(target_endian = "little")]
fn writes_the_bytes_that_numpy_writes() {
    for name in ["matrix.npy", "vector.npy", "no_rows.npy", "no_columns.npy"] {
        let batch = read(file(name, &vector(name))).unwrap();
        assert_eq!(npy().write(&batch, &context()).unwrap(), vector(name), "{name}");
    }
}

#[test]
fn lays_columns_side_by_side() {
    let batch = table([("x", grid()), ("y", Column::scalars(vec![7i64, 8]))]);
    let joined = dense(vec![0., 1., 2., 7., 3., 4., 5., 8.], &[2, 4]);
    assert_eq!(npy().round_trip(&batch, &context()).unwrap(), features(joined));

    let (labelled, context) = (FeatureOptions::new().label("y"), context());
    let options = Options::Npy(NpyWriteOptions::new().features(labelled.clone()));
    let joined = dense(vec![7f32, 0., 1., 2., 8., 3., 4., 5.], &[2, 4]);
    assert_eq!(options.round_trip(&batch, &context).unwrap(), features(joined));
    assert!(context.take_notes()[0].contains("\"y\" starts each"));

    let options = Options::Npz(NpzWriteOptions::new().features(labelled.data_type(DataType::U8)));
    let wanted =
        [("features", grid().cast(DataType::U8).unwrap()), ("label", batch.columns()[1].clone())];
    assert_eq!(options.round_trip(&batch, &context).unwrap(), table(wanted));
}

#[test]
fn an_archive_keeps_each_column() {
    let names = Vec::from_iter((0..30_000).map(|row| format!("é{row}")));
    let long = table([
        ("features", sparse(30_000, 1 << 40)),
        ("label", Column::scalars(Vec::from_iter(0..30_000u16))),
        ("name", Column::scalars(Values::Text(names.iter().collect()))),
    ]);
    let odd = table([
        ("a/b é", dense(vec![true, false], &[2, 1, 1])),
        ("empty", text(&["", ""])),
        ("padded", bytes(&[b"\0a", b""])),
        ("raw", bytes(&[b"a\0", b"\0\0"])),
    ]);
    let no_columns = table([]);
    for batch in [long.slice(0..0), long, odd, features(sparse(3, 5)), no_columns] {
        for deflate in [false, true] {
            assert_eq!(npz(deflate).round_trip(&batch, &context()).unwrap(), batch);
        }
    }
}

#[test]
fn nulls_become_nan_or_on_request_empty_strings() {
    const ROWS: usize = 50_000;
    let context = context();
    let batch = table([("n", null_at(Column::scalars(vec![3i64; ROWS]), ROWS - 1))]);
    let found = npz(false).round_trip(&batch, &context).unwrap();
    let (last, others) = found.columns()[0].as_slice::<f64>().unwrap().split_last().unwrap();
    assert!(last.is_nan() && others == vec![3.0; ROWS - 1]);
    let batch = table([("t", null_at(text(&["filler", "b"]), 0)), ("x", null_at(grid(), 1))]);
    assert_eq!(npz(false).round_trip(&batch, &context).unwrap_err().kind(), ErrorKind::Value);
    let found =
        Options::Npz(NpzWriteOptions::new().lossy(true)).round_trip(&batch, &context).unwrap();
    assert_eq!(found.columns()[0], text(&["", "b"]));
    assert_eq!(format!("{:?}", found.columns()[1].values()), "F32([0.0, 1.0, 2.0, NaN, NaN, NaN])");
    assert_eq!(context.take_notes().len(), 3);
}

#[test]
fn refuses_what_an_array_cannot_hold() {
    use ErrorKind::{Schema, Value};
    let ragged = Column::ragged(vec![1u8], vec![0, 1, 1]).unwrap();
    let cases = [
        (npy(), table([("a", text(&["x"]))]), Schema),
        (npy(), table([("a", ragged.clone())]), Schema),
        (npy(), table([("a", null_at(Column::scalars(vec![1u8]), 0))]), Value),
        (npz(false), table([("a", ragged)]), Schema),
        (npz(false), table([("b", sparse(1, 2)), ("a", sparse(1, 2))]), Schema),
        (npz(false), table([("b", sparse(2, 2)), ("data", grid())]), Schema),
        (npz(false), table([("a", null_at(sparse(1, 2), 0))]), Value),
        (npz(false), table([("a", null_at(Column::scalars(vec![0, i64::MAX]), 0))]), Value),
        (npz(false), table([("a", bytes(&[b"a\0", b"b"]))]), Value),
        (npz(false), table([("a", text(&["a\0"]))]), Value),
    ];
    for (options, batch, kind) in cases {
        let error = options.write(&batch, &context()).unwrap_err();
        let last = batch.schema().last().map(|field| field.name.clone());
        assert_eq!((error.kind(), &error.position().column), (kind, &last), "{error}");
        assert!(error.hint().is_some());
    }
}

#[test]
fn sparse_rows_are_made_dense_within_the_limit_for_all_of_them() {
    let batch = features(sparse(30_000, 10));
    let wanted = features(batch.columns()[0].to_dense(&context()).unwrap());
    assert_eq!(
        npy().round_trip(&batch, &context().with_limit(Limit::Cells, 300_000)).unwrap(),
        wanted
    );

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("piped");
    for (batch, context) in [
        (batch, context().with_limit(Limit::Cells, 299_999)),
        (features(sparse(100_000, 10_000_000)), context()),
    ] {
        let pipe = Output::from_writer("pipe", File::create(&path).unwrap(), &context);
        let error = npy().send(&batch, ShardWriter::single(pipe, &context), &context).unwrap_err();
        assert_eq!((error.kind(), path.metadata().unwrap().len()), (ErrorKind::Limit, 0));
    }
}

#[test]
fn writes_shards_by_count_and_by_size() {
    let (batch, context) = (features(dense(Vec::from_iter(0..3000i32), &[1000, 3])), context());
    let cases = [
        (Sharding::Count { shards: 3, rows: 1000 }, 1000, Compression::None, 3),
        (Sharding::Count { shards: 4, rows: 2 }, 2, Compression::Gzip, 4),
        (Sharding::Size(4000), 1000, Compression::None, 4),
    ];
    for (sharding, rows, compression, count) in cases {
        for options in [npy(), npz(false)] {
            let (folder, batch) = (tempfile::tempdir().unwrap(), batch.slice(0..rows));
            let writer =
                ShardWriter::sharded(folder.path().join(options.name()), sharding, &context);
            options.send(&batch, writer.unwrap().compressed(compression, None), &context).unwrap();
            let shards = InputSet::resolve(folder.path()).unwrap();
            assert_eq!(shards.len(), count);
            if let Sharding::Size(most) = sharding {
                assert!(shards.iter().all(|shard| shard.size().unwrap() <= most));
            }
            assert_eq!(read(shards).unwrap(), batch);
        }
    }
}
