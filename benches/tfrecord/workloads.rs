//! The tfrecord workloads.

fn main() {}
