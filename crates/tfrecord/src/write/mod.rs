//! From batches to payloads.

mod encoder;
mod entry;
mod sink;

pub use sink::{ExampleSink, ExampleWriteOptions};
