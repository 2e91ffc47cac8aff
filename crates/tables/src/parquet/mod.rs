//! Parquet files, with times, decimals, structs, maps, tensors and Spark's vectors.
//!
//! ```
//! use feedline_tables::columns::ndarray::array;
//! use feedline_tables::parquet::*;
//! use feedline_tables::{Batch, Column, Context, Input, Output, ShardWriter, Sink, Source};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("train.parquet");
//! let context = Context::new();
//! let batch = Batch::from_columns([("features", Column::from(array![[1.0f32, 2.0]]))])?;
//! let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
//! let mut sink = ParquetSink::new(writer, batch.schema(), &ParquetWriteOptions::new(), &context)?;
//! sink.write(&batch)?;
//! sink.finish()?;
//!
//! let source = ParquetSource::open(Input::from_path(&path)?, &ParquetReadOptions::new(), &context)?;
//! assert_eq!(source.read_all(&context)?, batch);
//! # Ok::<(), feedline_tables::Error>(())
//! ```
//!
//! Types map to columns by the rules of [`feedline_columns::arrow_60`]. The `parquet` crate reads
//! and writes footers. Pages go straight to and from columns here, which is several times faster for
//! lists and strings, and lets a column keep the exact Parquet type that it came with.

mod copy;
mod fault;
mod options;
mod origin;
mod read;
mod thrift;
mod tree;
mod write;

pub use options::{ParquetCodec, ParquetReadOptions, ParquetWriteOptions};
pub use read::ParquetSource;
pub use write::ParquetSink;

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
/// An INT96 timestamp is a Julian day, and the nanoseconds within that.
const JULIAN_1970: i64 = 2_440_588;
const NANOSECONDS_IN_DAY: i64 = 86_400_000_000_000;

/// Whether a file that starts with `head` is Parquet.
pub fn sniff(head: &[u8]) -> bool {
    // Text may start with the same letters. A page header or a footer starts with an integer
    // field, and an encrypted one with a length under 16 MiB.
    match head.split_at_checked(MAGIC.len()) {
        Some((MAGIC, [0x15, ..])) => true,
        Some((MAGIC | ENCRYPTED_MAGIC, rest)) => rest.iter().take(16).any(|&byte| byte < b'\t'),
        _ => false,
    }
}
