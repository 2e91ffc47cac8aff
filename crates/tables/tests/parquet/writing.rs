//! What the sink writes.

use feedline_columns::{DataType, Schema};
use feedline_io::{ErrorKind, Sharding};
use feedline_tables::parquet::{ParquetCodec, sniff};

use super::*;

/// Each type in each layout, with a null in the middle of three rows.
fn every_column() -> Batch {
    use DataType::*;
    let numbers = Column::scalars(vec![1u8, 0, 1, 1, 0, 0, 1, 0, 1, 1, 1, 0]);
    let numeric = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64];
    let strings = Strings::from_iter((0..12).map(|count| "é".repeat(count)));
    let all = numeric.map(|to| numbers.cast(to).unwrap().values().clone()).into_iter();
    let columns =
        all.chain([Values::Text(strings.clone()), Values::Bytes(strings)]).flat_map(|all| {
            let sparse = |shape: &[usize]| {
                Column::sparse(all.slice(0..3), vec![0, 5, 2], vec![0, 2, 2, 3], shape)
            };
            [
                Ok(Column::scalars(all.slice(2..5))),
                Column::dense(all.slice(0..0), 3, &[0]),
                Column::dense(all.slice(0..3), 3, &[1]),
                Column::dense(all.clone(), 3, &[4]),
                Column::dense(all.clone(), 3, &[2, 1, 2]),
                Column::ragged(all.slice(0..4), vec![0, 2, 2, 4]),
                Column::ragged(all.slice(0..4), vec![0, 0, 1, 4]).unwrap().nest(vec![0, 2, 2, 3]),
                sparse(&[6]),
                sparse(&[2, 3]),
                sparse(&[1 << 40]),
            ]
        });
    let columns =
        columns.enumerate().map(|(at, column)| (format!("c{at}"), with_null(column.unwrap(), 1)));
    Batch::from_columns(columns).unwrap()
}

#[test]
fn every_type_and_layout_comes_back() {
    let all = every_column();
    for rows in [0..3, 0..1, 1..2, 0..0] {
        for spark_vectors in [false, true] {
            let options = ParquetWriteOptions::new().spark_vectors(spark_vectors);
            let bytes = written(&all.slice(rows.clone()), &options, 2);
            assert!(sniff(&bytes));
            assert_same(&read(in_memory(&bytes)).unwrap(), &all.slice(rows.clone()));
        }
    }
}

#[test]
fn special_floats_keep_their_bits() {
    let floats = [f32::NAN, -0.0, 0.0, f32::INFINITY, f32::MIN_POSITIVE / 2.0, f32::MAX].repeat(3);
    let sparse = Column::sparse(floats.clone(), vec![0; 18], Vec::from_iter(0..=18), &[1]).unwrap();
    let batch =
        Batch::from_columns([("a", Column::scalars(floats.clone())), ("b", sparse)]).unwrap();
    let bits = |floats: &[f32]| Vec::from_iter(floats.iter().map(|float| float.to_bits()));
    for column in
        read(in_memory(&written(&batch, &ParquetWriteOptions::new(), 1))).unwrap().columns()
    {
        assert_eq!(bits(column.values().as_slice().unwrap()), bits(&floats));
    }
}

#[test]
fn each_codec_gives_the_same_bytes_at_any_thread_count() {
    let batch = numbered(400);
    let mut sizes = Vec::new();
    for name in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"] {
        let codec: ParquetCodec = name.parse().unwrap();
        assert_eq!(codec.to_string(), name);
        let options = ParquetWriteOptions::new().codec(codec).row_group_size(50_000);
        let bytes = written(&batch, &options, 1);
        assert!(bytes == written(&batch, &options, 7), "{name}");
        assert!(read(in_memory(&bytes)).unwrap() == batch, "{name}");
        assert!(!sizes.contains(&bytes.len()), "{name}");
        sizes.push(bytes.len());
    }
}

fn shards(batch: &Batch, sharding: Sharding) -> InputSet {
    let (context, folder) = (Context::new().with_sync(false), tempfile::tempdir().unwrap());
    let writer =
        ShardWriter::sharded(folder.path().join("out.parquet"), sharding, &context).unwrap();
    write_to(writer, batch, &ParquetWriteOptions::new().row_group_rows(64), &context);
    let files = InputSet::resolve(folder.path()).unwrap();
    files
        .iter()
        .map(|file| in_memory(&std::fs::read(file.location().unwrap().path()).unwrap()))
        .collect()
}

#[test]
fn shards_by_count_and_by_size() {
    for (rows, expected) in [(500, [167, 167, 166]), (2, [1, 1, 0]), (0, [0; 3])] {
        let files = shards(&numbered(rows), Sharding::Count { shards: 3, rows: rows as u64 });
        assert_eq!(
            Vec::from_iter(files.iter().map(|file| read(file.clone()).unwrap().rows())),
            expected
        );
        assert!(read(files).unwrap() == numbered(rows));
    }
    let files = shards(&numbered(500), Sharding::Size(50_000));
    assert_eq!(files.len(), 9);
    assert!(files.iter().all(|file| file.size().unwrap() <= 50_000));
    assert!(read(files).unwrap() == numbered(500));
}

#[test]
fn no_columns_make_an_empty_file() {
    let nothing = Batch::new(Schema::default(), Vec::new(), 0).unwrap();
    assert_eq!(
        read(in_memory(&written(&nothing, &ParquetWriteOptions::new(), 1))).unwrap(),
        nothing
    );
}

struct ClosedPipe;

impl std::io::Write for ClosedPipe {
    fn write(&mut self, _: &[u8]) -> std::io::Result<usize> {
        Err(std::io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn failures_keep_their_kind_and_publish_nothing() {
    let (batch, context) = (numbered(2000), Context::new());
    let sink = |output, options: ParquetWriteOptions| {
        ParquetSink::new(ShardWriter::single(output, &context), batch.schema(), &options, &context)
    };
    let pipe = || Output::from_writer("pipe", ClosedPipe, &context);
    let mut broken = sink(pipe(), ParquetWriteOptions::new().row_group_rows(50)).unwrap();
    let error = broken.write(&batch).unwrap_err();
    assert_eq!(error.io_error().unwrap().kind(), std::io::ErrorKind::BrokenPipe);
    assert!(broken.finish().is_err());

    let error = sink(pipe(), ParquetWriteOptions::new().level(3)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);

    let folder = tempfile::tempdir().unwrap();
    let output = Output::create(folder.path().join("out.parquet"), &context).unwrap();
    sink(output, ParquetWriteOptions::new()).unwrap().write(&batch).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
