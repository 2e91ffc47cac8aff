//! The crate's tests, in one binary.

mod support;
mod vectors;
