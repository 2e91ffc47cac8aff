//! The recordio workloads.

fn main() {}
