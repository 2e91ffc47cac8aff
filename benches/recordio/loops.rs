//! The inner loops of RecordIO, on one thread and in memory.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use feedline_columns::Source;
use feedline_io::{Context, Input, Result};
use feedline_recordio::{
    Framing, Reader, Record, RecordReadOptions, RecordSource, SparkFeatures, SparkRowWriter, Writer,
};

const ROWS: usize = 2000;

fn write_raw(payload: &[u8], escape: bool) -> Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::new()).with_framing(Framing::new().escape(escape));
    (0..ROWS).try_for_each(|_| writer.write(payload))?;
    writer.into_inner()
}

fn visit(file: &[u8], visit: impl Fn(&[u8]) -> Result<()>) -> Result<()> {
    let mut reader = Reader::new(file);
    while let Some(payload) = reader.read()? {
        visit(black_box(payload))?;
    }
    Ok(())
}

fn framing(criterion: &mut Criterion) -> Result<()> {
    for size in [13, 100, 4000] {
        let payload: Vec<u8> = (0..size).map(|at| at as u8).collect();
        let file = write_raw(&payload, true)?;
        let mut group = criterion.benchmark_group(format!("recordio/raw-{size}"));
        group.throughput(Throughput::Bytes(file.len() as u64));
        group.bench_function("write", |b| b.iter(|| write_raw(&payload, false).unwrap()));
        group.bench_function("escape", |b| b.iter(|| write_raw(&payload, true).unwrap()));
        group.bench_function("read", |b| b.iter(|| visit(&file, |_| Ok(())).unwrap()));
    }
    Ok(())
}

fn write_rows(features: SparkFeatures<'_>) -> Result<Vec<u8>> {
    let (mut writer, mut file) = (SparkRowWriter::new(), Vec::new());
    (0..ROWS).try_for_each(|row| writer.append(&mut file, features, Some(row as f64)))?;
    Ok(file)
}

fn records(criterion: &mut Criterion) -> Result<()> {
    let values: Vec<f64> = (0..784).map(|at| f64::from(at).sqrt()).collect();
    let indices: Vec<i32> = (0..200).map(|at| at * at * at).collect();
    let sparse = |count: usize| SparkFeatures::SparseVector {
        size: i32::MAX,
        indices: &indices[..count],
        values: &values[..count],
    };
    let context = Context::new().with_threads(1);
    for (name, features) in [
        ("dense-8", SparkFeatures::DenseVector { values: &values[..8] }),
        ("dense-784", SparkFeatures::DenseVector { values: &values }),
        ("sparse-5", sparse(5)),
        ("sparse-200", sparse(200)),
    ] {
        let file = write_rows(features)?;
        let input = Input::from_read_at(name, file.clone())?;
        let source = RecordSource::open(input, &RecordReadOptions::new(), &context)?;
        let mut group = criterion.benchmark_group(format!("recordio/{name}"));
        group.throughput(Throughput::Elements(ROWS as u64));
        group.bench_function("write", |b| b.iter(|| write_rows(features).unwrap()));
        group.bench_function("check", |b| b.iter(|| visit(&file, Record::check).unwrap()));
        group.bench_function("decode", |b| b.iter(|| source.count_rows(&context).unwrap()));
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    framing(&mut criterion)?;
    records(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}
