//! What the sinks write: the originals' bytes where those are fixed, and else the same rows.

use std::path::Path;

use feedline_containers::arrayrecord::{ArrayRecordSink, ArrayRecordWriteOptions};
use feedline_containers::columns::{Validity, Values};
use feedline_containers::files::{FilesSink, FilesWriteOptions};
use feedline_containers::io::Sharding;
use feedline_containers::mds::{MdsSink, MdsWriteOptions};
use feedline_containers::megatron::MegatronSink;
use feedline_containers::webdataset::WebDatasetSink;
use feedline_containers::{Batch, Codec, Column, ErrorKind, Output, Result, ShardWriter, Sink};

use crate::{context, inflated, read, vector};

fn single(path: &Path) -> ShardWriter {
    ShardWriter::single(Output::create(path, &context()).unwrap(), &context())
}

fn write(sink: Result<impl Sink>, batch: &Batch) -> Result<()> {
    let mut sink = Box::new(sink?);
    sink.write(&batch.slice(0..batch.rows() / 2))?;
    sink.write(&batch.slice(batch.rows() / 2..batch.rows()))?;
    sink.finish()
}

fn bytes<const N: usize>(values: [&str; N]) -> Column {
    Column::scalars(Values::Bytes(values.into_iter().collect()))
}

#[test]
fn uncompressed_array_records_are_the_originals_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    for name in ["none", "long", "split_header", "on_boundary", "small"] {
        let original = vector(&format!("arrayrecord/{name}.array_record.stored"));
        let sink =
            ArrayRecordSink::new(single(&path), &ArrayRecordWriteOptions::new().codec(Codec::None));
        write(sink, &read("arrayrecord", &original).unwrap()).unwrap();
        assert!(std::fs::read(&path).unwrap() == inflated(&original), "{name}");
    }
}

#[test]
fn array_records_read_back_in_each_codec_and_in_shards() {
    let (folder, rows) = (
        tempfile::tempdir().unwrap(),
        read("arrayrecord", vector("arrayrecord/basic.array_record")).unwrap(),
    );
    for codec in [Codec::Zstd, Codec::Brotli, Codec::Snappy] {
        let path = folder.path().join("x@3.array_record");
        let writer =
            ShardWriter::sharded(&path, Sharding::Count { shards: 3, rows: 2 }, &context())
                .unwrap();
        write(ArrayRecordSink::new(writer, &ArrayRecordWriteOptions::new().codec(codec)), &rows)
            .unwrap();
        assert_eq!(read("arrayrecord", &path).unwrap(), rows);
    }
}

#[test]
fn token_files_are_the_originals_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let [tokens, index] = ["x.bin", "x.idx"].map(|name| folder.path().join(name));
    for name in ["u16", "modes"] {
        let rows = read("megatron", vector(&format!("megatron/{name}"))).unwrap();
        write(
            MegatronSink::new(single(&tokens), single(&index), rows.schema(), None, &context()),
            &rows,
        )
        .unwrap();
        for (path, suffix) in [(&tokens, "bin"), (&index, "idx")] {
            assert_eq!(
                std::fs::read(path).unwrap(),
                std::fs::read(vector(&format!("megatron/{name}.{suffix}"))).unwrap()
            );
        }
    }
}

#[test]
fn tars_read_back_and_are_what_the_original_writes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.tar");
    for name in ["uneven.tar", "odd.tar", "long_pax.tar", "basic.tar.gz"] {
        let rows = read("webdataset", vector(&format!("webdataset/{name}"))).unwrap();
        write(WebDatasetSink::new(single(&path), rows.schema(), &context()), &rows).unwrap();
        let found = read("webdataset", &path).unwrap();
        assert!(
            rows.schema()
                .iter()
                .all(|it| found.column(&it.name).unwrap() == rows.column(&it.name).unwrap()),
            "{name}"
        );
        let mut archive = tar::Archive::new(std::fs::File::open(&path).unwrap());
        let members: usize = rows.columns()[1..]
            .iter()
            .map(|it| (0..it.rows()).filter(|&row| it.is_valid(row)).count())
            .sum();
        assert_eq!(archive.entries().unwrap().map(Result::unwrap).count(), members);
    }
    assert!(std::fs::read(&path).unwrap() == inflated(vector("webdataset/basic.tar.gz")));
}

#[test]
fn a_sample_that_would_read_back_otherwise_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let missing = bytes(["1", ""]).with_validity(Validity::from_nulls(2, [1]));
    for (keys, field, values) in [
        (["a", "a"], "x", bytes(["1", "2"])),
        (["a", "b.1"], "x", bytes(["1", "2"])),
        (["a", "__m__/b"], "x", bytes(["1", "2"])),
        (["a", ""], "x", bytes(["1", "2"])),
        (["a", "b"], "X", bytes(["1", "2"])),
        (["a", "b"], "x", missing),
    ] {
        let rows =
            Batch::from_columns([("__key__", Column::scalars(keys.to_vec())), (field, values)])
                .unwrap();
        let sink =
            WebDatasetSink::new(single(&folder.path().join("x.tar")), rows.schema(), &context());
        assert!(write(sink, &rows).is_err(), "{keys:?} {field}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn mds_reads_back_and_replaces_the_earlier_shards() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), read("mds", vector("mds/kinds")).unwrap());
    let kept = Vec::from_iter(
        (0..rows.schema().len())
            .filter(|&at| !["jpegs", "pngs"].contains(&&*rows.schema()[at].name)),
    );
    let rows = rows
        .with_columns(
            rows.schema().select(&kept).unwrap(),
            kept.iter().map(|&at| rows.columns()[at].clone()).collect(),
        )
        .unwrap();
    let path = folder.path().join("new");
    for (codec, shards) in [
        (Codec::None, 4),
        (Codec::Zstd, 2),
        (Codec::Gzip, 1),
        (Codec::Bzip2, 1),
        (Codec::Brotli, 1),
        (Codec::Snappy, 3),
    ] {
        let options =
            MdsWriteOptions::new().codec(codec).sharding(Sharding::Count { shards, rows: 3 });
        write(MdsSink::new(&path, rows.schema(), &options, &context()), &rows).unwrap();
        assert_eq!(read("mds", &path).unwrap(), rows);
        assert_eq!(path.read_dir().unwrap().count() as u64, shards + 1);
    }
}

#[test]
fn files_are_extracted_and_no_name_leaves_the_folder() {
    let (folder, rows) =
        (tempfile::tempdir().unwrap(), read("imagefolder", vector("imagefolder/tree")).unwrap());
    let extract = |name: &str, rows: &Batch| {
        write(
            FilesSink::new(
                folder.path().join(name),
                rows.schema(),
                &FilesWriteOptions::new(),
                &context(),
            ),
            rows,
        )
    };
    for second in ["../x", "/tmp/x", "a/../../x", "..\\x", "", ".", "./a//b", "a", "a/b/c"] {
        let rows = Batch::from_columns([
            ("path", Column::scalars(vec!["a/b", second])),
            ("data", bytes(["1", "2"])),
        ]);
        assert!(extract("refused", &rows.unwrap()).is_err(), "{second}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    extract("tree", &rows).unwrap();
    assert_eq!(read("imagefolder", folder.path().join("tree")).unwrap(), rows);
    assert_eq!(extract("tree", &rows).unwrap_err().kind(), ErrorKind::Usage);
}
