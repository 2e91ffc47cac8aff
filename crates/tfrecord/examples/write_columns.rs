//! Writes a column of each layout as SequenceExamples.
//!
//! `cargo run --example write_columns -- out.tfrecord.gz`

use feedline_tfrecord::columns::Validity;
use feedline_tfrecord::{
    Batch, Column, Compression, Context, ExampleSink, ExampleWriteOptions, Output, Result,
    ShardWriter, Sink,
};

fn main() -> Result<()> {
    let path = std::env::args().nth(1).expect("usage: write_columns OUTPUT");
    let tags = vec!["red", "grün", "blue"];
    let points = vec![0f32, 0.5, 1.0, 1.5, 2.0, 2.5];
    let batch = Batch::from_columns([
        ("id", Column::scalars(vec![i64::MIN, i64::MAX])),
        ("age", Column::scalars(vec![31u8, 0]).with_validity(Validity::from_nulls(2, [1]))),
        ("pixels", Column::dense(Vec::from_iter((0..8).map(f64::from)), 2, &[2, 2])?),
        ("tags", Column::ragged(tags, vec![0, 3, 3])?),
        ("words", Column::sparse(vec![1f32, 2.0, 3.0], vec![900, 4, 7], vec![0, 2, 3], &[1000])?),
        ("path", Column::ragged(points, vec![0, 2, 4, 6])?.nest(vec![0, 1, 3])?),
    ])?;

    let context = Context::new();
    let writer = ShardWriter::single(Output::create(&path, &context)?, &context)
        .compressed(Compression::from_name(&path), None);
    let mut sink = ExampleSink::new(writer, batch.schema(), &ExampleWriteOptions::new(), &context)?;
    sink.write(&batch)?;
    sink.finish()
}
