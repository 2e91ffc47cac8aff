//! The crate against files that TensorFlow wrote, and against prost.

mod framing;
mod support;
