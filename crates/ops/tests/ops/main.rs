//! The stages and the sort, through the public API.

mod sort;
mod stages;
