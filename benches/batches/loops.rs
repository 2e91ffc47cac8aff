//! The batches loops.

fn main() {}
