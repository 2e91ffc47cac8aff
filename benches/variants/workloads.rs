//! The variants workloads.

fn main() {}
