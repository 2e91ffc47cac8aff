//! Reads and writes the CSV and LIBSVM files that `peers.sh` has made.

use std::fs;
use std::path::Path;

use feedline_benches::{Bench, Work};
use feedline_columns::{Batch, Column, Sink, Source, Values};
use feedline_io::{Context, Input, Output, Result, ShardWriter, Split};
use feedline_tables::csv::{CsvReadOptions, CsvSink, CsvSource, CsvWriteOptions};
use feedline_tables::libsvm::{LibsvmReadOptions, LibsvmSink, LibsvmSource, LibsvmWriteOptions};

const TABLES: [&str; 6] =
    ["numeric", "doubles", "mixed", "quoted", "784-columns", "100000-columns"];

type Read = fn(&Path, &Context) -> Result<Vec<Batch>>;
type NewSink = fn(ShardWriter, &Batch, &Context) -> Result<Box<dyn Sink>>;

fn main() -> Result<()> {
    let bench = Bench::from_args();
    for name in TABLES {
        time_read(&bench, &format!("csv-read-{name}"), &format!("{name}.csv"), read_csv)?;
    }
    time_write(&bench, "csv-write-mixed", "mixed.csv", read_csv, |writer, batch, context| {
        Ok(Box::new(CsvSink::new(writer, batch.schema(), &CsvWriteOptions::new(), context)?))
    })?;
    time_read(&bench, "libsvm-read", "sparse.libsvm", read_libsvm)?;
    time_write(&bench, "libsvm-write", "sparse.libsvm", read_libsvm, |writer, batch, context| {
        Ok(Box::new(LibsvmSink::new(writer, batch.schema(), &LibsvmWriteOptions::new(), context)?))
    })
}

/// The whole table in memory, in pieces as pyarrow has it.
fn read_csv(path: &Path, context: &Context) -> Result<Vec<Batch>> {
    let source = CsvSource::open(Input::from_path(path)?, &CsvReadOptions::new(), context)?;
    source.batches(context)?.collect()
}

/// One matrix, as scikit-learn gives.
fn read_libsvm(path: &Path, context: &Context) -> Result<Vec<Batch>> {
    let source = LibsvmSource::open(Input::from_path(path)?, &LibsvmReadOptions::new(), context)?;
    Ok(vec![source.read_all(context)?])
}

fn time_read(bench: &Bench, workload: &str, file: &str, read: Read) -> Result<()> {
    if !bench.wants(workload) {
        return Ok(());
    }
    let (path, context) = (bench.file(file), bench.context());
    let expected = Expected::of(&path)?;
    bench.time(workload, expected.work, || read(&path, &context), |all| expected.check(&all))
}

fn time_write(
    bench: &Bench,
    workload: &str,
    file: &str,
    read: Read,
    new_sink: NewSink,
) -> Result<()> {
    if !bench.wants(workload) {
        return Ok(());
    }
    let (path, out, context) = (bench.file(file), bench.file("feedline.out"), bench.context());
    let (expected, batches) = (Expected::of(&path)?, read(&path, &context)?);
    let mut whole = feedline_columns::BatchBuilder::new(batches[0].schema());
    batches.into_iter().try_for_each(|batch| whole.push(&batch))?;
    let whole = whole.finish()?;
    let write = || {
        let writer = ShardWriter::single(Output::create(&out, &context)?, &context);
        let mut sink = new_sink(writer, &whole, &context)?;
        sink.write_all(whole.scan(&Split::ALL, &context)?, &context)?;
        sink.finish()
    };
    bench.time(workload, expected.work, write, |()| {
        expected.check(&read(&out, &context)?)?;
        Ok(fs::remove_file(&out)?)
    })
}

/// What `peers.py` says that a file holds.
struct Expected {
    work: Work,
    checksum: f64,
}

impl Expected {
    fn of(path: &Path) -> Result<Self> {
        let json = fs::read(path.with_extension("json"))?;
        let json: serde_json::Value = serde_json::from_slice(&json).expect("JSON");
        let count = json["rows"].as_u64().expect("a row count");
        let work = Work { count, unit: "rows", bytes: path.metadata()?.len() };
        Ok(Self { work, checksum: json["checksum"].as_f64().expect("a checksum") })
    }

    fn check(&self, batches: &[Batch]) -> Result<()> {
        assert_eq!(batches.iter().map(|batch| batch.rows() as u64).sum::<u64>(), self.work.count);
        let found: f64 = batches.iter().flat_map(Batch::columns).map(checksum).sum();
        assert!((found / self.checksum - 1.0).abs() < 1e-9, "{found} is not {}", self.checksum);
        Ok(())
    }
}

/// The sizes of all numbers and the lengths of all texts, added up. A null is 0 or empty.
fn checksum(column: &Column) -> f64 {
    match column.values() {
        Values::I64(values) => values.iter().map(|value| value.abs() as f64).sum(),
        Values::F64(values) => values.iter().map(|value| value.abs()).sum(),
        Values::Text(texts) => texts.iter().map(|text| text.len() as f64).sum(),
        other => panic!("unexpected {}", other.data_type()),
    }
}
