//! Fitting, storing and dealing out generated tables of several shapes, on one thread.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use feedline_batch_iterator::{
    BatchOptions, Dataset, DatasetOptions, EncodeOptions, Encoder, FitOptions, Form,
};
use feedline_columns::{Batch, Column, Context, Values};

const ROWS: usize = 50_000;

fn scattered(row: usize, column: usize) -> usize {
    (row * 31 + column).wrapping_mul(0x9e37_79b9) >> 7
}

/// So many categorical and numeric columns, with levels of so many digits.
fn table(categorical: usize, levels: usize, digits: usize, numeric: usize) -> Arc<Batch> {
    let texts = (0..categorical).map(|at| {
        let cells = (0..ROWS).map(|row| format!("{:0digits$}", scattered(row, at) % levels));
        (format!("c{at}"), Column::scalars(Values::Text(cells.collect())))
    });
    let numbers = (0..numeric).map(|at| {
        let values = (0..ROWS).map(|row| (scattered(row, at) % 1000) as f64);
        (format!("n{at}"), Column::scalars(Vec::from_iter(values)))
    });
    Arc::new(Batch::from_columns(texts.chain(numbers)).unwrap())
}

fn epoch(dataset: &Dataset, batch_size: usize, context: &Context) {
    for batch in dataset.batches(&BatchOptions::new(batch_size), context).unwrap() {
        black_box(batch.unwrap());
    }
}

fn encoded(criterion: &mut Criterion) {
    let context = Context::new().with_threads(1);
    let shapes = [
        ("short-levels", table(12, 25, 4, 13), Form::Dense),
        ("many-long-levels", table(6, 20_000, 24, 2), Form::Sparse),
        ("numbers", table(1, 3, 1, 60), Form::Indexes),
    ];
    for (name, table, form) in shapes {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(ROWS as u64));
        let fit = || Encoder::fit(&*table, &FitOptions::new(), &context).unwrap();
        let options =
            DatasetOptions::new().encoder(&fit()).encoding(EncodeOptions::new().form(form));
        let store = || Dataset::new(table.clone(), &options, &context).unwrap();
        let dataset = store();
        group.bench_function("fit", |bencher| bencher.iter(fit));
        group.bench_function("store", |bencher| bencher.iter(store));
        group.bench_function("epoch-32", |bencher| bencher.iter(|| epoch(&dataset, 32, &context)));
        group
            .bench_function("epoch-256", |bencher| bencher.iter(|| epoch(&dataset, 256, &context)));
    }
}

fn vectors(criterion: &mut Criterion) {
    let features = Column::dense(vec![1f32; ROWS * 128], ROWS, &[128]).unwrap();
    let table = Arc::new(Batch::from_columns([("features", features)]).unwrap());
    let mut group = criterion.benchmark_group("vectors");
    group.throughput(Throughput::Elements(ROWS as u64));
    let stores = [("memory", 1 << 30, false), ("disk", 0, false), ("in-place", 1 << 30, true)];
    for (name, memory, in_place) in stores {
        let context = Context::new().with_threads(1).with_memory(memory);
        let options = DatasetOptions::new().in_place(in_place);
        let dataset = Dataset::new(table.clone(), &options, &context).unwrap();
        group.bench_function(name, |bencher| bencher.iter(|| epoch(&dataset, 256, &context)));
    }
}

criterion_group!(benches, encoded, vectors);
criterion_main!(benches);
