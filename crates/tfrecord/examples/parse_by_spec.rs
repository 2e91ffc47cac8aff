//! Parses click logs by a spec on all cores, and prints the share of clicks.
//!
//! `cargo run --example parse_by_spec -- 'tests/vectors/sharded/clicks.tfrecord@3.gz'`

use feedline_tfrecord::{
    Context, ExampleReadOptions, ExampleSource, Feature, FeatureKind, FeatureSpec, InputSet,
    ParseSpec, Result, Source,
};

fn main() -> Result<()> {
    let count =
        FeatureSpec::fixed(FeatureKind::Float, &[]).default_value(Feature::Float(vec![0.0]));
    let spec = ParseSpec::new()
        .feature("label", FeatureSpec::fixed(FeatureKind::Int64, &[]))
        .feature("I1", count);

    let (inputs, context) = (InputSet::resolve_all(std::env::args().skip(1))?, Context::new());
    let source = ExampleSource::open(inputs, &ExampleReadOptions::new().spec(spec), &context)?;
    let (mut rows, mut clicks) = (0, 0);
    for batch in source.batches(&context)? {
        let batch = batch?;
        rows += batch.rows();
        clicks += batch.column("label")?.as_matrix::<i64>()?.sum();
    }
    println!("{clicks} clicks in {rows} rows");
    Ok(())
}
