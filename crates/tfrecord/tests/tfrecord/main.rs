//! The crate against files that TensorFlow wrote, and against prost.

mod framing;
mod index;
mod messages;
mod oracle;
mod parse;
mod sink;
mod source;
mod support;
