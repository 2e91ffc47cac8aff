//! The tables workloads.

fn main() {}
