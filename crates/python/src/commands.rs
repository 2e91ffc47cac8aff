//! The command, and the jobs that go from files to files.

use std::ffi::OsString;

use feedline::convert::InspectOptions;
use pyo3::prelude::*;

use crate::errors::Fallible;
use crate::files::{Destination, Inputs};
use crate::job;
use crate::options::{Given, Options};

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(convert, module)?)?;
    module.add_function(wrap_pyfunction!(count, module)?)?;
    module.add_function(wrap_pyfunction!(index, module)?)?;
    module.add_function(wrap_pyfunction!(inspect, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| feedline_cli::run(arguments))
}

#[pyfunction]
fn convert(
    py: Python<'_>,
    inputs: Inputs,
    destination: Destination,
    options: Options,
) -> Fallible<u64> {
    job::run(py, &options.context(), move |context| {
        let target = destination.target(&options.write, context)?;
        options.open(inputs.0, context)?.convert(target)
    })
}

#[pyfunction]
fn count(py: Python<'_>, inputs: Inputs, options: Options) -> Fallible<u64> {
    job::run(py, &options.context(), move |context| options.open(inputs.0, context)?.count())
}

#[pyfunction]
fn index(py: Python<'_>, inputs: Inputs, options: Options) -> Fallible<Vec<std::path::PathBuf>> {
    job::run(py, &options.context(), move |context| {
        options.open(inputs.0, context)?.write_indexes()
    })
}

/// The findings as JSON, and for a person.
#[pyfunction]
fn inspect(
    py: Python<'_>,
    inputs: Inputs,
    exact: bool,
    label: Option<String>,
    options: Options,
) -> Fallible<(String, String)> {
    let wanted = InspectOptions::new().exact(exact).given(label, InspectOptions::label);
    job::run(py, &options.context(), move |context| {
        let found = options.open(inputs.0, context)?.inspect(&wanted)?;
        Ok((found.to_json(), found.to_string()))
    })
}
