//! Arrow IPC: files that other programs wrote, files that we write, and damage to both.
#![cfg(feature = "arrow-ipc")]

use std::path::Path;

use feedline_columns::{Batch, BatchBuilder, Column, Context, Sink, Source, Validity};
use feedline_io::{ErrorKind, Input, InputSet, Result, ShardWriter, Sharding};
use feedline_tables::arrow_ipc::*;

fn vector(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vectors/arrow");
    std::fs::read(folder.join(format!("{name}.arrow"))).unwrap()
}

fn in_memory(bytes: &[u8]) -> Input {
    Input::from_read_at("memory", bytes.to_vec()).unwrap()
}

fn open(inputs: impl Into<InputSet>) -> Result<ArrowIpcSource> {
    ArrowIpcSource::open(inputs, &ArrowIpcReadOptions::new(), &Context::new())
}

fn read(bytes: &[u8]) -> Result<Batch> {
    open(in_memory(bytes))?.read_all(&Context::new())
}

fn small() -> Batch {
    let names = Column::scalars(vec!["row 0", "row 1", "row 2", "row 3", "", "row 5"]);
    let vectors = Vec::from_iter((0..12).map(|at| at as f32 / 2.0));
    Batch::from_columns([
        ("id", Column::scalars(Vec::from_iter(0..6i64))),
        ("name", names.with_validity(Validity::from_nulls(6, [4]))),
        ("vector", Column::dense(vectors, 6, &[2]).unwrap()),
    ])
    .unwrap()
}

#[test]
fn every_writer_form_and_codec_gives_the_same_rows() {
    for name in ["uncompressed", "lz4", "zstd", "polars", "stream", "old_stream", "polars_stream"] {
        let file = vector(name);
        assert_eq!(read(&file).unwrap(), small(), "{name}");
        assert_eq!(sniff(&file), !name.contains("stream"), "{name}");
        assert_eq!(sniff_stream(&file), name.contains("stream") && name != "old_stream", "{name}");
    }
    assert!(!sniff(b"ARROW1,ARROW2\n") && !sniff_stream(&[0xff; 64]));
}

#[test]
fn rows_come_by_split_and_by_number_with_their_own_dictionary() {
    let (files, context) = (["stream", "lz4"].map(|name| in_memory(&vector(name))), Context::new());
    let source = open(InputSet::from_iter(files)).unwrap();
    assert_eq!(source.known_rows(), Some(12));
    assert_eq!(
        source.take_rows(&[5, 0, 11, 5, 7]).unwrap().unwrap(),
        small().take(&[5, 0, 5, 5, 1])
    );
    assert_eq!(source.take_rows(&[12]).unwrap().unwrap_err().kind(), ErrorKind::Usage);
    let mut all = BatchBuilder::new(source.schema());
    for split in source.splits(4, &context).unwrap().iter().rev() {
        let batches = source.scan(split, &context).unwrap().batches(&context);
        batches.for_each(|batch| all.push(&batch.unwrap()).unwrap());
    }
    assert_eq!(all.finish().unwrap(), small().take(&[4, 5, 0, 1, 2, 3].repeat(2)));
}

#[test]
fn columns_are_chosen() {
    let (options, context) = (ArrowIpcReadOptions::new().columns(["vector", "id"]), Context::new());
    let source = ArrowIpcSource::open(in_memory(&vector("zstd")), &options, &context).unwrap();
    let expected = [2, 0].map(|at| small().columns()[at].clone());
    assert_eq!(source.read_all(&context).unwrap().columns(), expected);
}

#[test]
fn shards_of_either_form_come_back() {
    let (batch, context) = (small(), Context::new().with_sync(false));
    for (is_stream, codec) in [(false, "none"), (true, "lz4"), (false, "zstd")] {
        let folder = tempfile::tempdir().unwrap();
        let sharding = Sharding::Count { shards: 7, rows: 6 };
        let writer =
            ShardWriter::sharded(folder.path().join("out.arrow"), sharding, &context).unwrap();
        let options = ArrowIpcWriteOptions::new().stream(is_stream).codec(codec.parse().unwrap());
        let mut sink = ArrowIpcSink::new(writer, batch.schema(), &options, &context).unwrap();
        sink.write(&batch).unwrap();
        sink.finish().unwrap();
        let files = InputSet::resolve(folder.path()).unwrap();
        assert_eq!((files.len(), sniff_stream(&files[6].head(4096).unwrap())), (7, is_stream));
        assert_eq!(open(files).unwrap().read_all(&context).unwrap(), batch);
    }
}

#[test]
fn every_cut_is_an_error_and_so_is_a_second_stream() {
    for file in ["stream", "lz4"].map(vector) {
        for length in 0..file.len() {
            assert_eq!(read(&file[..length]).unwrap_err().kind(), ErrorKind::Truncated, "{length}");
        }
    }
    assert_eq!(read(&vector("stream").repeat(2)).unwrap_err().kind(), ErrorKind::Malformed);
}

#[test]
fn no_flip_panics() {
    for file in ["stream", "zstd", "polars"].map(vector) {
        for (at, mask) in
            (0..file.len()).step_by(3).zip([0x01, 0xff, 0x80, 0x10].into_iter().cycle())
        {
            let mut file = file.clone();
            file[at] ^= mask;
            if let Err(error) = read(&file) {
                assert!(
                    error.position().file.is_some() && error.kind() != ErrorKind::Internal,
                    "{at}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_few_bytes_that_stand_for_gigabytes_are_refused() {
    for name in ["repeated", "nulls"] {
        assert_eq!(read(&vector(name)).unwrap_err().kind(), ErrorKind::Limit, "{name}");
    }
}
