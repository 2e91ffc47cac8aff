//! The matrix loops.

fn main() {}
