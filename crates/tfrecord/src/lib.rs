//! TFRecord files, without TensorFlow.

mod crc;
mod framing;

pub use feedline_io::{Error, ErrorKind, Result};
pub use framing::{Framing, Reader, RecordSet, Writer};
