//! Rewrites Parquet files as one: `parquet_rewrite INPUT OUTPUT [CODEC] [--spark-vectors]`.

use feedline_tables::columns::{Inference, Split};
use feedline_tables::parquet::{
    ParquetReadOptions, ParquetSink, ParquetSource, ParquetWriteOptions,
};
use feedline_tables::{
    Context, Error, ErrorKind, InputSet, Output, Result, ShardWriter, Sink, Source,
};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, choices @ ..] = &arguments[..] else {
        return Err(Error::new(
            ErrorKind::Usage,
            "expected INPUT OUTPUT [CODEC] [--spark-vectors]",
        ));
    };
    let mut options = ParquetWriteOptions::new();
    for choice in choices {
        options = match choice.as_str() {
            "--spark-vectors" => options.spark_vectors(true),
            codec => options.codec(codec.parse()?),
        };
    }

    let context = Context::new().with_listener(|note| eprintln!("{note}"));
    let exact = ParquetReadOptions::new().inference(Inference::All);
    let source = ParquetSource::open(InputSet::resolve(input)?, &exact, &context)?;
    let writer = ShardWriter::single(Output::create(output, &context)?, &context);
    let mut sink = ParquetSink::new(writer, source.schema(), &options, &context)?;
    let rows = sink.write_all(source.scan(&Split::ALL, &context)?, &context)?;
    sink.finish()?;
    println!("{rows} rows of {:?}", source.schema());
    Ok(())
}
