//! The protobuf messages, read by protobuf's own rules however unusual the encoding.

mod example;
pub(crate) mod feature;
#[cfg(feature = "json")]
mod json;
mod kind;
pub(crate) mod walk;

pub use example::{Example, SequenceExample};
pub use feature::{Feature, FeatureKind};
pub use kind::MessageKind;
