//! The recordio loops.

fn main() {}
