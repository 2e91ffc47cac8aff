//! The stages and the sort, through the public API.

mod filter;
mod sort;
mod stages;
