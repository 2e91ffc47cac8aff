//! Prints LIBSVM files as CSV, with a column for each feature.
//!
//! `cargo run --example csv_from_libsvm -- train.svm`

#[cfg(all(feature = "csv", feature = "libsvm"))]
fn main() -> feedline_tables::Result<()> {
    use feedline_tables::csv::{CsvSink, CsvWriteOptions};
    use feedline_tables::io::Split;
    use feedline_tables::libsvm::{LibsvmReadOptions, LibsvmSource};
    use feedline_tables::{Context, InputSet, Output, ShardWriter, Sink, Source};

    let context = Context::new().with_listener(|note| eprintln!("note: {note}"));
    let inputs = InputSet::resolve_all(std::env::args_os().skip(1))?;
    let source = LibsvmSource::open(inputs, &LibsvmReadOptions::new(), &context)?;

    let writer = ShardWriter::single(Output::create("-", &context)?, &context);
    let mut sink = CsvSink::new(writer, source.schema(), &CsvWriteOptions::new(), &context)?;
    sink.write_all(source.scan(&Split::ALL, &context)?, &context)?;
    sink.finish()
}

#[cfg(not(all(feature = "csv", feature = "libsvm")))]
fn main() {
    eprintln!("this example needs the `csv` and `libsvm` features");
}
