//! From batches to payloads.

mod encoder;
mod entry;
mod sink;

pub use encoder::ExampleEncoder;
pub use sink::{ExampleSink, ExampleWriteOptions};
