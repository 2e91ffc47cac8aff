//! The crate's tests, in one binary.

mod cumulative;
mod damage;
mod findings;
mod large_blocks;
mod output;
mod reading;
mod support;
mod text;
mod vectors;
mod writing;
