//! `feedline._native`: the private half of the Python package.
//!
//! It only carries arguments, arrays and errors across. The public API, with its documentation, is
//! in `python/feedline`, and `_native.pyi` there lists what this module offers.

mod arrays;
mod arrow;
mod commands;
mod errors;
mod examples;
mod exported;
mod files;
mod held;
mod images;
mod imported;
mod job;
mod options;
mod reader;
mod recordio;
mod spark;
mod store;
mod training;
mod variants;
mod writer;

use pyo3::prelude::*;

// It has never been tested without the interpreter's lock.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<exported::Columns>()?;
    module.add_class::<files::Inputs>()?;
    module.add_class::<imported::NativeColumn>()?;
    module.add_class::<options::Options>()?;
    module.add_class::<store::NativeUrl>()?;
    module.add_function(wrap_pyfunction!(files::finish, module)?)?;
    arrow::register(module)?;
    commands::register(module)?;
    examples::register(module)?;
    reader::register(module)?;
    images::register(module)?;
    recordio::register(module)?;
    training::register(module)?;
    variants::register(module)?;
    writer::register(module)?;
    spark::register(module)
}
