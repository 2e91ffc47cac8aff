//! From batches to pages and footers.
//!
//! The [`sink`] gathers row groups. For each column, [`shred`] gives the levels and [`plain`] values
//! of its leaves, as the [`plan`] lays them out, and [`chunk`] makes pages of those.

mod chunk;
mod plain;
mod plan;
mod runs;
mod shred;
mod sink;
mod spark;

pub use sink::ParquetSink;
