//! The TFRecord workloads, on the files that `peers.sh` leaves.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use feedline_benches::{Bench, Work};
use feedline_columns::{Sink, Source};
use feedline_io::{Compression, Input, Output, Result, ShardWriter, Split};
use feedline_tfrecord::{
    ExampleReadOptions, ExampleSink, ExampleSource, ExampleWriteOptions, Feature, FeatureKind,
    FeatureSpec, ParseSpec, Reader, RecordSet, Writer,
};

const CRITEO_ROWS: u64 = 102_400;

fn main() -> Result<()> {
    let bench = Bench::from_args();
    read(&bench, "read_100B_plain", "small.tfrecord", 500_000)?;
    read(&bench, "read_100KB_plain", "large.tfrecord", 1_000)?;
    write(&bench, "write_100B_gzip")?;
    parse(&bench, "parse_criteo_plain", "criteo.tfrecord")?;
    parse(&bench, "parse_criteo_gzip", "criteo.tfrecord.gz")?;
    encode(&bench, "encode_criteo_plain")
}

fn work(count: u64, unit: &'static str, plain_file: &Path) -> Result<Work> {
    Ok(Work { count, unit, bytes: plain_file.metadata()?.len() })
}

fn read(bench: &Bench, workload: &str, file: &str, records: u64) -> Result<()> {
    let (path, context) = (bench.file(file), bench.context());
    let visit = |payload: &[u8]| {
        black_box(payload);
        Ok(())
    };
    let run = || RecordSet::new(Input::from_path(&path)?).verify(visit, &context);
    bench.time(workload, work(records, "records", &path)?, run, |found| {
        assert_eq!(found, records);
        Ok(())
    })
}

fn write(bench: &Bench, workload: &str) -> Result<()> {
    if !bench.wants(workload) {
        return Ok(());
    }
    let (source, path) = (bench.file("small-head.tfrecord"), bench.file("feedline.tfrecord.gz"));
    let load = |path: &Path| Reader::open(path)?.collect::<Result<Vec<_>>>();
    let (records, context) = (load(&source)?, bench.context());
    let run = || {
        let output = Output::create(&path, &context)?.compressed(Compression::Gzip, Some(6))?;
        let mut writer = Writer::new(output);
        records.iter().try_for_each(|record| writer.write(record))?;
        writer.finish()
    };
    bench.time(workload, work(records.len() as u64, "records", &source)?, run, |()| {
        assert!(load(&path)? == records);
        if let Ok(peer) = bench.file("peer.tfrecord.gz").metadata() {
            assert!(path.metadata()?.len() * 100 <= peer.len() * 103, "the output is too large");
        }
        Ok(fs::remove_file(&path)?)
    })
}

fn criteo_spec() -> ParseSpec {
    let scalar = |kind, default| FeatureSpec::fixed(kind, &[]).default_value(default);
    let float = |key| (key, scalar(FeatureKind::Float, Feature::Float(vec![0.0])));
    let int = |key| (key, scalar(FeatureKind::Int64, Feature::Int64(vec![0])));
    let floats = (1..=13).map(|at| format!("I{at}")).map(float);
    let ints = (1..=26).map(|at| format!("C{at}")).chain(["label".into()]).map(int);
    floats.chain(ints).fold(ParseSpec::new(), |spec, (key, feature)| spec.feature(key, feature))
}

fn parse(bench: &Bench, workload: &str, file: &str) -> Result<()> {
    let (options, context) = (ExampleReadOptions::new().spec(criteo_spec()), bench.context());
    let run = || {
        let source = ExampleSource::open(Input::from_path(bench.file(file))?, &options, &context)?;
        let (mut rows, mut clicks) = (0, 0);
        for batch in source.batches(&context)? {
            let batch = batch?;
            let labels = batch.column("label")?.values().as_slice::<i64>().unwrap_or_default();
            rows += batch.rows() as u64;
            clicks += labels.iter().sum::<i64>();
        }
        Ok((rows, clicks.to_string()))
    };
    let work = work(CRITEO_ROWS, "rows", &bench.file("criteo.tfrecord"))?;
    bench.time(workload, work, run, |found| {
        assert_eq!(found, (CRITEO_ROWS, fs::read_to_string(bench.file("clicks.txt"))?));
        Ok(())
    })
}

fn encode(bench: &Bench, workload: &str) -> Result<()> {
    if !bench.wants(workload) {
        return Ok(());
    }
    let (original, path) = (bench.file("criteo.tfrecord"), bench.file("feedline.tfrecord"));
    let (input, context) = (Input::from_path(&original)?, bench.context());
    let table = ExampleSource::open(input, &ExampleReadOptions::new(), &context)?;
    let table = table.read_all(&context)?;
    let run = || {
        let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
        let options = ExampleWriteOptions::new();
        let mut sink = ExampleSink::new(writer, table.schema(), &options, &context)?;
        sink.write_all(table.scan(&Split::ALL, &context)?, &context)?;
        sink.finish()
    };
    bench.time(workload, work(CRITEO_ROWS, "rows", &original)?, run, |()| {
        assert!(fs::read(&path)? == fs::read(&original)?, "the bytes differ from TensorFlow's");
        Ok(fs::remove_file(&path)?)
    })
}
