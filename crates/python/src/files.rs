//! Paths and Python's file objects as inputs and outputs.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use feedline::convert::{Target, WriteOptions};
use feedline::io::{Input, InputSet, Output, ReadAt};
use feedline::{Context, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{Fallible, Raised};

/// The most bytes that one call passes, so that a large array is not held twice.
const MOST_BYTES: usize = 8 << 20;

/// The inputs of a job, in order.
#[pyclass(frozen, from_py_object, module = "feedline._native")]
#[derive(Clone)]
pub(crate) struct Inputs(pub(crate) InputSet);

#[pymethods]
impl Inputs {
    #[new]
    fn new(parts: Vec<Self>) -> Self {
        Self(parts.iter().flat_map(|part| part.0.iter().cloned()).collect())
    }

    #[staticmethod]
    fn resolve(py: Python<'_>, name: PathBuf) -> Fallible<Self> {
        Ok(Self(py.detach(|| InputSet::resolve(name))?))
    }

    #[staticmethod]
    fn resolve_present(py: Python<'_>, name: PathBuf) -> Fallible<(Self, Vec<PyErr>)> {
        let (inputs, missing) = py.detach(|| InputSet::resolve_present(name))?;
        Ok((Self(inputs), missing.into_iter().map(|error| Raised::from(error).into()).collect()))
    }

    #[staticmethod]
    fn from_ranges(name: &str, size: u64, read_at: Py<PyAny>) -> Fallible<Self> {
        Ok(Self(Input::from_read_at(name, Ranges { read_at, size })?.into()))
    }

    #[staticmethod]
    fn from_stream(name: &str, read: Py<PyAny>) -> Self {
        Self(Input::from_reader(name, Stream(read)).into())
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.iter().map(Input::name).collect()
    }

    #[getter]
    fn size(&self) -> Option<u64> {
        self.0.size()
    }
}

/// Where a job writes: a path, or a name and a function that takes all the bytes that it is given.
#[derive(FromPyObject)]
pub(crate) enum Destination {
    Path(PathBuf),
    Stream(String, Py<PyAny>),
}

impl Destination {
    pub(crate) fn target(self, options: &WriteOptions, context: &Context) -> Result<Target> {
        match self {
            Self::Path(path) => Target::new(path, options, context),
            stream => Target::from_output(stream.output(context)?, options, context),
        }
    }

    pub(crate) fn output(self, context: &Context) -> Result<Output> {
        match self {
            Self::Path(path) => Output::create(path, context),
            Self::Stream(name, write) => Ok(Output::from_writer(&name, Stream(write), context)),
        }
    }
}

/// Calls Python from any thread. Its exception travels inside the error, to become the cause.
fn call<T>(action: impl FnOnce(Python<'_>) -> PyResult<T>) -> io::Result<T> {
    let outcome = Python::try_attach(|py| action(py).map_err(io::Error::other));
    outcome.unwrap_or_else(|| Err(io::Error::other("the interpreter is shutting down")))
}

fn fill(buffer: &mut [u8], bytes: &Bound<'_, PyAny>) -> PyResult<usize> {
    let bytes = bytes.cast::<PyBytes>()?.as_bytes();
    let too_many = || io::Error::other("the file gave more bytes than were asked for");
    buffer.get_mut(..bytes.len()).ok_or_else(too_many)?.copy_from_slice(bytes);
    Ok(bytes.len())
}

struct Ranges {
    read_at: Py<PyAny>,
    size: u64,
}

impl ReadAt for Ranges {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.size.saturating_sub(offset).min(buffer.len().min(MOST_BYTES) as u64) {
            0 => Ok(0),
            count => call(|py| fill(buffer, &self.read_at.bind(py).call1((offset, count))?)),
        }
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }
}

/// A function that reads, or one that writes.
struct Stream(Py<PyAny>);

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = buffer.len().min(MOST_BYTES);
        call(|py| fill(buffer, &self.0.bind(py).call1((count,))?))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MOST_BYTES)];
        call(|py| self.0.call1(py, (PyBytes::new(py, bytes),)).map(|_| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
