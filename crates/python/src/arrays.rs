//! Flat values to and from NumPy, with no copy of numbers.
//!
//! The `unsafe` here saves a copy of each array that is written and of each training batch.
#![allow(unsafe_code)]

use std::any::Any;

use feedline::columns::ndarray::ArrayView1;
use feedline::columns::{Buffer, DataType, Element, StringsBuilder, Values, with_element};
use feedline::{Error, ErrorKind};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::errors::Fallible;

/// The memory of a NumPy array, which stays alive for as long as this does.
struct Borrowed<T> {
    items: *const [T],
    _array: Py<PyAny>,
}

// SAFETY: the items are plain numbers that are only read, and `Py` may be dropped on any thread.
unsafe impl<T: Sync> Send for Borrowed<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Borrowed<T> {}

impl<T> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: NumPy neither frees nor moves the memory of an array that is referred to. As with
        // NumPy's own functions, the caller must not write to it from another thread meanwhile.
        unsafe { &*self.items }
    }
}

/// The items of a contiguous, aligned vector.
pub(crate) fn borrow<T: numpy::Element + 'static>(
    array: &Bound<'_, PyArray1<T>>,
) -> PyResult<Buffer<T>> {
    let items: *const [T] = array.try_readonly()?.as_slice()?;
    Ok(Buffer::from_owner(Borrowed { items, _array: array.clone().into_any().unbind() }))
}

/// A vector of numbers, or a sequence of `str` or of `bytes`.
pub(crate) fn values_from(items: &Bound<'_, PyAny>, data_type: DataType) -> Fallible<Values> {
    with_element!(data_type, T => {
        Ok(borrow(items.cast::<PyArray1<T>>().map_err(PyErr::from)?)?.into())
    }, _ => Ok(strings_from(items, data_type)?))
}

fn strings_from(items: &Bound<'_, PyAny>, data_type: DataType) -> PyResult<Values> {
    let mut strings = StringsBuilder::new();
    for item in items.try_iter()? {
        let item = item?;
        match item.cast::<PyBytes>() {
            Ok(bytes) if data_type == DataType::Bytes => strings.push(bytes.as_bytes()),
            _ => strings.push(item.cast::<PyString>()?.to_str()?.as_bytes()),
        }
    }
    let strings = strings.finish();
    Ok(if data_type == DataType::Text { Values::Text(strings) } else { Values::Bytes(strings) })
}

/// A writable vector. Numbers are copied only if something else shares them.
pub(crate) fn into_array(py: Python<'_>, values: Values) -> Fallible<Bound<'_, PyAny>> {
    with_element!(values.data_type(), T => {
        let buffer = numbers::<T>(values);
        Ok(buffer.into_vec().into_pyarray(py).into_any())
    }, _ => objects(py, &values))
}

/// Keeps the memory of an array alive.
#[pyclass(frozen, module = "feedline._native")]
struct Owner(#[allow(dead_code)] Box<dyn Any + Send + Sync>);

/// A writable vector over values that nothing else reads, but which go back to a pool after use.
pub(crate) fn lend_array(py: Python<'_>, values: Values) -> Fallible<Bound<'_, PyAny>> {
    with_element!(values.data_type(), T => {
        let buffer = numbers::<T>(values);
        let owner = Bound::new(py, Owner(Box::new(buffer.clone())))?.into_any();
        // SAFETY: `owner` holds the same allocation, which a `Buffer` never moves or resizes.
        Ok(unsafe { PyArray1::borrow_from_array(&ArrayView1::from(&*buffer), owner) }.into_any())
    }, _ => objects(py, &values))
}

fn numbers<T: Element>(values: Values) -> Buffer<T> {
    T::buffer(&values).cloned().unwrap_or_default()
}

fn objects<'py>(py: Python<'py>, values: &Values) -> Fallible<Bound<'py, PyAny>> {
    let objects: PyResult<Vec<Py<PyAny>>> = match values {
        Values::Text(all) => {
            all.iter().map(|text| Ok(PyString::from_bytes(py, text)?.into_any().unbind())).collect()
        }
        Values::Bytes(all) => {
            all.iter().map(|bytes| Ok(PyBytes::new(py, bytes).into_any().unbind())).collect()
        }
        other => {
            let message = format!("NumPy has no array of {}", other.data_type());
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
    };
    Ok(objects?.into_pyarray(py).into_any())
}
