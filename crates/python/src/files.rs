//! Paths and Python's file objects as inputs and outputs.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use feedline::convert::{Target, WriteOptions};
use feedline::io::{Input, InputSet, Output, ReadAt};
use feedline::{Context, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{Fallible, Raised};
use crate::job::{self, attached};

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
        Ok(Self(looked_up(py, name, InputSet::resolve)?))
    }

    #[staticmethod]
    fn resolve_present(py: Python<'_>, name: PathBuf) -> Fallible<(Self, Vec<PyErr>)> {
        let (inputs, missing) = looked_up(py, name, InputSet::resolve_present)?;
        Ok((Self(inputs), missing.into_iter().map(|error| Raised::from(error).into()).collect()))
    }

    /// The files that go with the input, such as a `.mtd`, are looked for beside `place`.
    #[staticmethod]
    #[pyo3(signature = (name, size, read_at, place=None))]
    fn from_ranges(
        name: &str,
        size: u64,
        read_at: Py<PyAny>,
        place: Option<PathBuf>,
    ) -> Fallible<Self> {
        drop(place);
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

/// Ctrl-C must be heard while a large folder is listed, or a named pipe waits for its writer.
fn looked_up<T: Send + 'static>(
    py: Python<'_>,
    name: PathBuf,
    resolve: fn(PathBuf) -> Result<T>,
) -> Fallible<T> {
    let is_brief = py.detach(|| name.is_file());
    job::run_unless(is_brief, py, &Context::new(), move |_| resolve(name))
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
            count => attached(|py| fill(buffer, &self.read_at.bind(py).call1((offset, count))?)),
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
        attached(|py| fill(buffer, &self.0.bind(py).call1((count,))?))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MOST_BYTES)];
        attached(|py| self.0.call1(py, (PyBytes::new(py, bytes),)).map(|_| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
