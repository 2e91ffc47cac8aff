//! Flat values to and from NumPy, with no copy of numbers.
//!
//! The `unsafe` here saves a copy of each array that is written and of each training batch.
#![allow(unsafe_code)]

use std::hash::BuildHasher;

use feedline::columns::ndarray::ArrayViewMut1;
use feedline::columns::{
    Buffer, Column, DataType, Element, Layout, Logical, Strings, StringsBuilder, Values,
    with_element,
};
use feedline::io::reserve_large;
use foldhash::fast::FixedState;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::errors::{Fallible, Raised};
use crate::exported::Exported;
use crate::imported::Imported;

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

/// A vector of numbers, a sequence of `str` or of `bytes`, or a batch of the fields of structs. A
/// logical type is a vector of its storage, or else it is given as text and is still to be cast.
pub(crate) fn values_from(items: &Bound<'_, PyAny>, data_type: DataType) -> Fallible<Values> {
    with_element!(data_type, T => {
        Ok(borrow(items.cast::<PyArray1<T>>().map_err(PyErr::from)?)?.into())
    }, _ => Ok(match data_type {
        DataType::Text | DataType::Bytes => strings_from(items, data_type)?,
        DataType::Struct => Values::Struct(items.extract::<Imported<'_>>()?.batch()?),
        DataType::Map => Values::Map(items.extract::<Imported<'_>>()?.batch()?),
        _ if items.is_instance_of::<PyList>() => strings_from(items, DataType::Text)?,
        _ => Logical::new(data_type, values_from(items, data_type.storage())?)?.into(),
    }))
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
/// back there when the array is dropped. Structs are the [`Columns`](crate::exported::Columns) of
/// their fields.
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
    }, _ => other_array(py, values))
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

fn other_array(py: Python<'_>, values: Values) -> Fallible<Bound<'_, PyAny>> {
    let text = |text: &[u8]| Ok(PyString::from_bytes(py, text)?.into_any());
    let logical = match values {
        Values::Text(all) => return Ok(objects(py, &all, text)?),
        Values::Bytes(all) => {
            return Ok(objects(py, &all, |one| Ok(PyBytes::new(py, one).into_any()))?);
        }
        Values::Logical(logical) => logical,
        nested => {
            let fields = nested.as_batch().cloned().map(Exported);
            drop(nested);
            return Ok(fields.into_pyobject(py)?);
        }
    };
    let (method, dtype) = match logical.data_type() {
        DataType::F16 => ("astype", "float16".into()),
        DataType::Date => ("view", "datetime64[D]".into()),
        DataType::Timestamp(unit, _) => ("view", format!("datetime64[{unit}]")),
        DataType::Time(unit) | DataType::Duration(unit) => ("view", format!("timedelta64[{unit}]")),
        DataType::Decimal(..) => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            let digits = Strings::from_iter((0..logical.stored().len()).map(|index| {
                let mut digits = Vec::new();
                logical.print(index, &mut digits);
                digits
            }));
            return Ok(objects(py, &digits, |digits| decimal.call1((text(digits)?,)))?);
        }
        _ => return into_array(py, logical.into_stored()),
    };
    Ok(into_array(py, logical.into_stored())?.call_method1(method, (dtype,))?)
}

/// An array of what `make` gives for each string.
///
/// Making an object costs far more than finding one, and most columns of short strings have few
/// distinct ones. So those are shared, through a table in which a newcomer takes the place of another.
fn objects<'py>(
    py: Python<'py>,
    all: &Strings,
    make: impl Fn(&[u8]) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    const LONGEST_SHARED: usize = 64;
    const MOST_PLACES: usize = 1 << 17;
    let places = all.len().next_power_of_two().min(MOST_PLACES);
    let mut known: Vec<Option<(&[u8], usize)>> = vec![None; places];
    let (hasher, mut objects) = (FixedState::default(), Vec::<Py<PyAny>>::new());
    reserve_large(&mut objects, all.len()).map_err(Raised::from)?;
    let mut shared = 0;
    for (index, string) in all.iter().enumerate() {
        // Where next to none has come twice by then, looking is given up.
        let is_hopeless = index > MOST_PLACES / 4 && shared < index / 32;
        if string.len() <= LONGEST_SHARED && !is_hopeless {
            let place = &mut known[hasher.hash_one(string) as usize & (places - 1)];
            if let Some((_, first)) = place.filter(|(same, _)| *same == string) {
                objects.push(objects[first].clone_ref(py));
                shared += 1;
                continue;
            }
            *place = Some((string, index));
        }
        objects.push(make(string)?.unbind());
    }
    Ok(objects.into_pyarray(py).into_any())
}
