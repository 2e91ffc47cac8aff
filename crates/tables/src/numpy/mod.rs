//! NumPy's `.npy` and `.npz`, and SciPy's sparse `.npz`. An array's first axis is the rows.
//!
//! ```
//! use feedline_tables::columns::ndarray::array;
//! use feedline_tables::numpy::{NpyReadOptions, NpySink, NpySource, NpyWriteOptions};
//! use feedline_tables::{Batch, Column, Context, InputSet, Output, ShardWriter, Sink, Source};
//!
//! # let folder = tempfile::tempdir()?;
//! let (path, context) = (folder.path().join("x.npy"), Context::new());
//! let batch = Batch::from_columns([("features", Column::from(array![[1.0f32, 2.0], [3.0, 4.0]]))])?;
//! let writer = ShardWriter::single(Output::create(&path, &context)?, &context);
//! let mut sink = NpySink::new(writer, batch.schema(), &NpyWriteOptions::new(), &context)?;
//! sink.write(&batch)?;
//! sink.finish()?;
//!
//! let source = NpySource::open(InputSet::resolve(&path)?, &NpyReadOptions::new(), &context)?;
//! assert_eq!(source.read_all(&context)?, batch);
//! # Ok::<(), feedline_io::Error>(())
//! ```

mod archive;
mod array;
mod elements;
mod header;
mod item;
mod literal;
mod npy_sink;
mod npy_source;
mod npz_column;
mod npz_sink;
mod npz_source;
mod row_sort;
mod scipy;
mod shards;
mod spill;
mod table;
mod time;

pub use npy_sink::{NpySink, NpyWriteOptions};
pub use npy_source::{NpyReadOptions, NpySource};
pub use npz_sink::{NpzSink, NpzWriteOptions};
pub use npz_source::{NpzReadOptions, NpzSource};
pub use time::is_numpy_time;

use feedline_io::{Error, ErrorKind, zip};

/// The column of an array that has no name of its own.
const FEATURES: &str = "features";

/// Whether `head` is the start of an `.npy`.
pub fn sniff_npy(head: &[u8]) -> bool {
    head.starts_with(header::MAGIC)
}

/// Whether `head` is the start of a ZIP archive whose first member is an `.npy`, or that has none.
pub fn sniff_npz(head: &[u8]) -> bool {
    zip::first_name(head).is_some_and(|name| name.ends_with(b".npy")) || zip::is_empty_archive(head)
}

#[cold]
fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, message)
}
