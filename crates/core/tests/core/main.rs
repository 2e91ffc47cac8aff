//! The core, through its public API.

mod options;
mod pipeline;

use feedline_core::Context;

fn context(threads: usize) -> Context {
    Context::new().with_threads(threads)
}
