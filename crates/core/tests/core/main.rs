//! The core, through its public API.

mod options;
mod pipeline;
#[cfg(feature = "rayon")]
mod pool;

use feedline_core::Context;

fn context(threads: usize) -> Context {
    Context::new().with_threads(threads)
}
