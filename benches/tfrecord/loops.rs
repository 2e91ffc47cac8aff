//! The inner loops of reading, parsing and encoding, on one thread.

use std::hint::black_box;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use criterion::{Criterion, Throughput};
use feedline_columns::{Batch, Column, Sink, Source, Values};
use feedline_io::{Context, Input, Output, Result, ShardWriter};
use feedline_tfrecord::{
    ExampleReadOptions, ExampleSink, ExampleSource, ExampleWriteOptions, Reader, SequenceExample,
    Writer,
};

const ROWS: usize = 2048;

/// Numbers of every size up to 32 bits.
fn numbers(count: usize, seed: usize) -> impl Iterator<Item = i64> {
    let mixed = (seed..seed + count).map(|at| (at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed.map(|bits| (bits >> (32 + (bits >> 20) % 32)) as i64)
}

fn shapes() -> Result<[(&'static str, Batch); 5]> {
    let table = |column: fn(usize) -> Column| {
        Batch::from_columns((0..40).map(|at| (format!("column_{at}"), column(at))))
    };
    let ints = |seed| Column::scalars(Vec::from_iter(numbers(ROWS, seed)));
    let text = |seed| Values::Text(numbers(ROWS, seed).map(|int| format!("{int:x}")).collect());
    let floats = Vec::from_iter(numbers(ROWS * 256, 0).map(|int| int as f32));
    let offsets = |count: usize, each: i64| Vec::from_iter((0..=count as i64).map(|at| at * each));
    let tokens = Vec::from_iter(numbers(ROWS * 200, 0).map(|int| int % 50_000));
    let steps = Column::ragged(tokens.clone(), offsets(ROWS * 50, 4))?.nest(offsets(ROWS, 50))?;
    let words = (0..40).map(|at| (format!("word_{at}"), Column::scalars(text(at))));
    Ok([
        ("ints", table(ints)?),
        ("words", Batch::from_columns(words)?),
        ("embedding", Batch::from_columns([("x", Column::dense(floats, ROWS, &[256])?)])?),
        ("tokens", Batch::from_columns([("x", Column::ragged(tokens, offsets(ROWS, 200))?)])?),
        ("steps", Batch::from_columns([("x", steps)])?),
    ])
}

fn encode(batch: &Batch, to: impl Write + Send + 'static, context: &Context) -> Result<()> {
    let writer = ShardWriter::single(Output::from_writer("memory", to, context), context);
    let mut sink = ExampleSink::new(writer, batch.schema(), &ExampleWriteOptions::new(), context)?;
    sink.write(batch)?;
    sink.finish()
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn messages(criterion: &mut Criterion) -> Result<()> {
    let context = Context::new().with_threads(1);
    for (shape, batch) in shapes()? {
        let file = Shared::default();
        encode(&batch, file.clone(), &context)?;
        let bytes = std::mem::take(&mut *file.0.lock().unwrap());
        let payloads = Reader::new(&bytes[..]).collect::<Result<Vec<_>>>()?;
        let mut group = criterion.benchmark_group(shape);
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        let input = Input::from_read_at(shape, bytes)?;
        let source = ExampleSource::open(input, &ExampleReadOptions::new(), &context)?;
        group.bench_function("parse", |b| b.iter(|| source.count_rows(&context).unwrap()));
        group
            .bench_function("encode", |b| b.iter(|| encode(&batch, io::sink(), &context).unwrap()));
        group.bench_function("check", |b| {
            b.iter(|| payloads.iter().for_each(|payload| SequenceExample::check(payload).unwrap()));
        });
    }
    Ok(())
}

fn frames(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("frames");
    for size in [10, 1_000, 100_000] {
        let mut writer = Writer::new(Vec::new());
        (0..2_000_000 / size).try_for_each(|_| writer.write(&vec![7; size]))?;
        let bytes = writer.into_inner()?;
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(format!("read {size} bytes"), |b| {
            b.iter(|| {
                let mut reader = Reader::new(&bytes[..]);
                while black_box(reader.read().unwrap()).is_some() {}
            });
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    frames(&mut criterion)?;
    messages(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}
