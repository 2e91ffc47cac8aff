//! The inner loops of the matrix crate, on one thread.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use feedline_io::Input;
use feedline_sparse_matrix::ndarray::Array2;
use feedline_sparse_matrix::{
    Aggregate, Block, Context, Cumulative, MatrixReadOptions, MatrixSource,
};

fn mix(number: usize) -> usize {
    let mixed = (number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 33) as usize
}

/// An array with a non-zero in about one of `every` cells.
fn array(shape: (usize, usize), every: usize) -> Array2<f64> {
    Array2::from_shape_fn(shape, |(row, column)| match mix(row * shape.1 + column) {
        bits if bits.is_multiple_of(every) => bits as f64 / 7e8,
        _ => 0.0,
    })
}

fn blocks(criterion: &mut Criterion) {
    let (mut group, context) = (criterion.benchmark_group("block"), Context::new());
    for (name, every) in [("dense", 1), ("sparse", 20), ("ultra-sparse", 2000)] {
        let bytes = Block::from_array(array((500, 500), every).view()).unwrap().to_bytes();
        let block = Block::from_bytes(&bytes, &context).unwrap();
        group.throughput(Throughput::Elements(block.nnz()));
        group.bench_function(format!("encode {name}"), |b| b.iter(|| block.to_bytes()));
        group.bench_function(format!("decode {name}"), |b| {
            b.iter(|| Block::from_bytes(&bytes, &context).unwrap());
        });
    }
}

fn aggregates(criterion: &mut Criterion) {
    let (mut group, context) =
        (criterion.benchmark_group("cumulative"), Context::new().with_threads(1));
    group.throughput(Throughput::Elements(60_000));
    for shape in [(60_000, 1), (6_000, 10), (60, 1_000)] {
        let input = array(shape, 1);
        for (name, cumulative) in [
            ("sum", Cumulative::new(Aggregate::Sum)),
            ("min", Cumulative::new(Aggregate::Min)),
            ("sum along rows", Cumulative::new(Aggregate::Sum).along_rows(true)),
        ] {
            group.bench_function(format!("{name} {shape:?}"), |b| {
                b.iter(|| cumulative.of_array(input.view(), &context).unwrap());
            });
        }
    }
}

fn text(criterion: &mut Criterion) {
    const CELLS: usize = 100_000;
    let (mut group, context) = (criterion.benchmark_group("ijv"), Context::new().with_threads(1));
    let options = MatrixReadOptions::new().shape(CELLS as u64, 1 << 31);
    group.throughput(Throughput::Elements(CELLS as u64));
    for (name, stride, divisor) in [("sorted integers", 1, 1.0), ("shuffled reals", 7919, 7e8)] {
        let line = |at| {
            format!("{} {} {}\n", at * stride % CELLS + 1, mix(at) + 1, mix(at) as f64 / divisor)
        };
        let text: String = (0..CELLS).map(line).collect();
        let input = Input::from_read_at(name, text.into_bytes()).unwrap();
        group.bench_function(name, |b| {
            b.iter(|| {
                let source = MatrixSource::open(input.clone(), &options, &context).unwrap();
                source.read_sparse::<usize>(&context).unwrap()
            });
        });
    }
}

criterion_group!(benches, blocks, aggregates, text);
criterion_main!(benches);
