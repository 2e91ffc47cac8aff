//! The tables loops.

fn main() {}
