//! Reads a table however it was saved, and prints it as plain CSV.
//!
//! `cargo run --example csv_clean -- table.csv`

#[cfg(feature = "csv")]
fn main() -> feedline_tables::Result<()> {
    use feedline_tables::csv::{CsvReadOptions, CsvSink, CsvSource, CsvWriteOptions};
    use feedline_tables::io::Split;
    use feedline_tables::{Context, InputSet, Output, ShardWriter, Sink, Source};

    let context = Context::new().with_listener(|note| eprintln!("note: {note}"));
    let inputs = InputSet::resolve_all(std::env::args_os().skip(1))?;
    let source = CsvSource::open(inputs, &CsvReadOptions::new(), &context)?;

    let writer = ShardWriter::single(Output::create("-", &context)?, &context);
    let mut sink = CsvSink::new(writer, source.schema(), &CsvWriteOptions::new(), &context)?;
    sink.write_all(source.scan(&Split::ALL, &context)?, &context)?;
    sink.finish()
}

#[cfg(not(feature = "csv"))]
fn main() {
    eprintln!("this example needs the `csv` feature");
}
