//! The batches workloads.

fn main() {}
