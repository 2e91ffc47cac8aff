//! Flat values to and from NumPy, with no copy of numbers.
//!
//! The `unsafe` here saves a copy of each array that is written and of each training batch.
#![allow(unsafe_code)]

use feedline::columns::ndarray::ArrayViewMut1;
use feedline::columns::{
    Buffer, Column, DataType, Element, Layout, StringsBuilder, Values, with_element,
};
use feedline::{Error, ErrorKind};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::intern;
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

/// Keeps the memory of an array alive, and never looks at it.
#[pyclass(frozen, module = "feedline._native")]
struct Owner(#[allow(dead_code)] Values);

/// A writable vector. Numbers are copied only if something else shares them, and those of a pool go
/// back there when the array is dropped.
pub(crate) fn into_array(py: Python<'_>, values: Values) -> Fallible<Bound<'_, PyAny>> {
    with_element!(values.data_type(), T => {
        let mut buffer = numbers::<T>(values);
        let Some(items) = buffer.get_mut() else {
            return Ok(buffer.to_vec().into_pyarray(py).into_any());
        };
        let items = ArrayViewMut1::from(items).raw_view_mut();
        let owner = Bound::new(py, Owner(buffer.into()))?.into_any();
        // SAFETY: the pointer comes from the only reference to the items, which may write. They are
        // on the heap, so moving their buffer left them in place. `owner` keeps them alive for the
        // array, and makes no other reference to them until it is dropped.
        Ok(unsafe { PyArray1::borrow_from_array(&items.deref_into_view_mut(), owner) }.into_any())
    }, _ => objects(py, &values))
}

/// The values of a dense column in its shape.
pub(crate) fn dense_array(py: Python<'_>, column: Column) -> Fallible<Bound<'_, PyAny>> {
    let shape = match column.layout() {
        Layout::Dense(shape) if !shape.is_empty() => Some([&[column.rows()], &shape[..]].concat()),
        _ => None,
    };
    let flat = into_array(py, column.into_parts().0)?;
    let Some(shape) = shape else { return Ok(flat) };
    Ok(flat.call_method1(intern!(py, "reshape"), (shape,))?)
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
