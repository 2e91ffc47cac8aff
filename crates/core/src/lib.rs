//! What every feedline crate shares. It knows nothing of files.
//!
//! | Need | Start at |
//! |---|---|
//! | Say what went wrong, and where | [`Error`] |
//! | Set a job's threads, memory and limits, and hear its notes | [`Context`] |
//! | Use all cores and keep the order | [`Pipeline`] |
//! | Declare options once, for Rust, the command, Python and Spark | [`mod@options`] |

mod buffer_pool;
mod context;
mod context_options;
mod error;
mod helpers;
mod limit;
mod memory;
mod named;
pub mod options;
mod pipeline;
#[cfg(feature = "rayon")]
mod pool;
mod simd;
#[doc(hidden)]
pub mod watch;

#[doc(hidden)]
pub use buffer_pool::{BufferPool, Pooled};
pub use context::Context;
#[doc(hidden)]
pub use context::lock;
pub use context_options::ContextOptions;
pub use error::{Error, ErrorKind, Position, Result};
pub use limit::Limit;
#[doc(hidden)]
pub use memory::{
    CHUNK_BYTES, prefer_huge_pages, reserve_expected, reserve_large, return_free_pages,
};
pub use pipeline::{Ordered, Pipeline};
#[cfg(feature = "rayon")]
pub use rayon;
#[doc(hidden)]
pub use simd::vectorised;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
