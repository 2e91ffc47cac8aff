//! The command, and the jobs that go from files to files.

use std::ffi::OsString;
use std::path::PathBuf;

use feedline::columns::ndarray::ArrayView2;
use feedline::convert::{Verdict, verify_inputs};
use feedline::io::options::Spelling;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::arrays::borrow;
use crate::errors::{Fallible, exception, usage};
use crate::files::{Destination, Inputs};
use crate::job;
use crate::options::Options;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(convert, module)?)?;
    module.add_function(wrap_pyfunction!(count, module)?)?;
    module.add_function(wrap_pyfunction!(cumulative, module)?)?;
    module.add_function(wrap_pyfunction!(cumulative_array, module)?)?;
    module.add_function(wrap_pyfunction!(verify, module)?)?;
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
    job::run(py, &options.context(), move |context| options.open(inputs.0, context)?.count_rows())
}

#[derive(IntoPyObject)]
enum IndexName {
    Path(PathBuf),
    Url(String),
}

#[pyfunction]
fn index(
    py: Python<'_>,
    inputs: Inputs,
    force: bool,
    options: Options,
) -> Fallible<Vec<IndexName>> {
    let indexes = job::run(py, &options.context(), move |context| {
        options.open(inputs.0, context)?.index(force)
    })?;
    Ok(indexes
        .iter()
        .map(|index| index.local_path().map_or(IndexName::Url(index.to_string()), IndexName::Path))
        .collect())
}

/// The findings as JSON, and for a person.
#[pyfunction]
fn inspect(py: Python<'_>, inputs: Inputs, options: Options) -> Fallible<(String, String)> {
    job::run(py, &options.context(), move |context| {
        let found = options.open(inputs.0, context)?.inspect(&options.inspect)?;
        Ok((found.to_json(), Spelling::Python.apply(&found.to_string())))
    })
}

/// The records in the sound files, and the fault of each other file.
#[pyfunction]
fn verify(
    py: Python<'_>,
    name: String,
    inputs: Inputs,
    options: Options,
) -> Fallible<(u64, Vec<PyErr>)> {
    let (records, faults) = job::run(py, &options.context(), move |context| {
        let (mut records, mut faults) = (0, Vec::new());
        let tally = |verdict: Verdict| match verdict.outcome {
            Ok(count) => records += count,
            Err(fault) => faults.push(fault),
        };
        verify_inputs(&name, &inputs.0, &options.read, context, tally)?;
        Ok((records, faults))
    })?;
    Ok((records, faults.iter().map(|fault| exception(py, fault)).collect::<PyResult<_>>()?))
}

#[pyfunction]
fn cumulative(
    py: Python<'_>,
    aggregate: &str,
    inputs: Inputs,
    destination: Destination,
    options: Options,
) -> Fallible<u64> {
    let scan = options.cumulative.clone().aggregate(aggregate.parse()?);
    job::run(py, &options.context(), move |context| {
        let data = options.open(inputs.0, context)?;
        let write = options.write.fallback_format(data.format());
        data.cumulative(&scan, destination.target(&write, context)?)
    })
}

#[pyfunction]
fn cumulative_array<'py>(
    aggregate: &str,
    values: &Bound<'py, PyArray1<f64>>,
    shape: (usize, usize),
    options: Options,
) -> Fallible<Bound<'py, PyArray2<f64>>> {
    let scan = options.cumulative.clone().aggregate(aggregate.parse()?);
    let (py, values) = (values.py(), borrow(values)?);
    let result = job::run(py, &options.context(), move |context| {
        let array = ArrayView2::from_shape(shape, &values);
        scan.of_array(array.map_err(|error| usage(error.to_string()))?, context)
    })?;
    Ok(result.into_pyarray(py))
}
