//! The tfrecord loops.

fn main() {}
