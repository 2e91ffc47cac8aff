//! The matrix workloads.

fn main() {}
