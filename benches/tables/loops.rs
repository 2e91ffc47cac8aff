//! The CSV and LIBSVM parsers and writers on one thread, with no file.

use std::fmt::Write;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use feedline_columns::{Sink, Source};
use feedline_io::{Context, Input, Output, Result, ShardWriter};
use feedline_tables::csv::{CsvReadOptions, CsvSink, CsvSource, CsvWriteOptions};
use feedline_tables::libsvm::{LibsvmReadOptions, LibsvmSource};

const CELLS: u64 = 400_000;

/// Lines of `width` cells, each made from its column and a scrambled number.
fn text(width: u64, cell: fn(u64, u64) -> String, separator: char) -> Input {
    let mut text = String::new();
    for at in 0..CELLS / width * width {
        let random = at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (40 + at % 19);
        let end = if (at + 1) % width == 0 { '\n' } else { separator };
        write!(text, "{}{end}", cell(at % width, random)).expect("a string grows");
    }
    Input::from_read_at("generated", text.into_bytes()).expect("a vector has a size")
}

fn csv(criterion: &mut Criterion) {
    let context = Context::new().with_threads(1);
    let shapes = [
        ("integers", text(20, |_, random| random.to_string(), ',')),
        ("decimals", text(20, |_, random| (random as f64 / 100.0).to_string(), ',')),
        ("doubles", text(20, |_, random| (random as f64).sin().to_string(), ',')),
        ("words", text(20, |_, random| format!("w{random:x}"), ',')),
        ("quoted", text(20, |_, random| format!("\"w, {random:x}\""), ',')),
        ("wide", text(10_000, |_, random| (random % 256).to_string(), ',')),
    ];
    let mut group = criterion.benchmark_group("csv");
    group.throughput(Throughput::Elements(CELLS));
    for (shape, input) in shapes {
        let source =
            CsvSource::open(input, &CsvReadOptions::new().header(false), &context).unwrap();
        group.bench_function(format!("read/{shape}"), |b| {
            b.iter(|| source.count_rows(&context).unwrap())
        });
        let batch = source.read_all(&context).unwrap();
        let write = || -> Result<()> {
            let writer = ShardWriter::single(
                Output::from_writer("nowhere", std::io::sink(), &context),
                &context,
            );
            CsvSink::new(writer, batch.schema(), &CsvWriteOptions::new(), &context)?.write(&batch)
        };
        group.bench_function(format!("write/{shape}"), |b| b.iter(|| write().unwrap()));
    }
}

fn libsvm(criterion: &mut Criterion) {
    let context = Context::new().with_threads(1);
    let binary = |at, _| if at == 0 { "1".into() } else { format!("{}:1", at * 9) };
    let weighted = |at, random| match at {
        0 => "-1".into(),
        _ => format!("{}:{:.6}", at * 977, (random as f64).sin()),
    };
    let mut group = criterion.benchmark_group("libsvm");
    group.throughput(Throughput::Elements(CELLS));
    for (shape, input) in
        [("binary", text(15, binary, ' ')), ("weighted", text(200, weighted, ' '))]
    {
        let read = || {
            LibsvmSource::open(input.clone(), &LibsvmReadOptions::new(), &context)?
                .count_rows(&context)
        };
        group.bench_function(format!("read/{shape}"), |b| b.iter(|| read().unwrap()));
    }
}

criterion_group!(loops, csv, libsvm);
criterion_main!(loops);
