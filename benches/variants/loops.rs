//! The variants loops.

fn main() {}
