//! Errors as the exceptions of `feedline._errors`.

use std::io;

use feedline::io::options::Spelling;
use feedline::{Error, ErrorKind};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

/// The result of anything that Python calls. `?` takes both feedline's errors and Python's.
pub(crate) type Fallible<T> = Result<T, Raised>;

/// An exception on its way to Python.
#[derive(Debug)]
pub(crate) struct Raised(PyErr);

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(Python::attach(|py| exception(py, &error).unwrap_or_else(|failure| failure)))
    }
}

pub(crate) fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

pub(crate) fn exception(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let raised_by_file = error.io_error().and_then(io::Error::get_ref);
    let cause = raised_by_file.and_then(|inner| inner.downcast_ref::<PyErr>());
    if let Some(exit) = cause.filter(|cause| !cause.is_instance_of::<PyException>(py)) {
        return Ok(exit.clone_ref(py));
    }
    let at = error.position();
    let arguments = (
        format!("{:?}", error.kind()),
        Spelling::Python.apply(error.message()),
        error.hint().map(|hint| Spelling::Python.apply(hint)),
        (at.file.as_deref(), at.record, at.line, at.offset, at.column.as_deref()),
        error.io_error().and_then(io::Error::raw_os_error),
    );
    let made = py.import("feedline._errors")?.call_method1("from_native", arguments)?;
    // For `feedline.spark`, whose users spell options in another way.
    made.setattr("_unspelt", (error.message(), error.hint()))?;
    let exception = PyErr::from_value(made);
    if let Some(cause) = cause {
        exception.set_cause(py, Some(cause.clone_ref(py)));
    }
    Ok(exception)
}
