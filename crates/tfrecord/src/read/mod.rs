//! From payloads to batches.
//!
//! A spec or a schema becomes a [`plan`]. Each payload is walked once to [`gather`] the values of
//! the planned keys into [`cells`], and then each column gets its [`shape`] in one go. Without
//! either, a [`survey`] of the records comes first, from which to [`infer`] a schema.

mod cells;
mod gather;
mod infer;
mod parser;
mod partition;
mod plan;
mod present;
mod shape;
mod source;
mod spec;
mod survey;
mod tensor;

pub use parser::Parser;
pub use partition::Partition;
pub use source::{ExampleReadOptions, ExampleSource};
pub use spec::{FeatureSpec, ParseSpec};
pub use tensor::Tensor;

use feedline_io::{Error, ErrorKind};

/// Records that are sound, but not what the spec or the schema says.
fn mismatch(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Schema, message)
}
