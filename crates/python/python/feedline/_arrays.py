"""Columns between Rust and NumPy or SciPy."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from feedline import _native
from feedline._columns import Array, Ragged, Sparse, flat_array, is_list
from feedline._errors import LossError, SchemaError

_STRINGS = ("text", "bytes")
# The numbers that Rust reads as they are. NumPy takes microseconds to name a type.
_PLAIN = {np.dtype(code): np.dtype(code).name for code in "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()}


def from_native(arrays: _native.Arrays, field: _native.Description, rows: int) -> Any:
    """A column that is ragged or sparse, or has nulls, as users get it."""
    values, offsets, indices, nulls = arrays
    _, dtype, layout, sizes = field
    if layout == "ragged":
        return Ragged(values, tuple(offsets), nulls)
    shape = _known(sizes)
    if indices is not None:
        return csr(values, indices, offsets[0], (rows, math.prod(shape)))
    values = values.reshape(rows, *shape)
    if dtype in _STRINGS:
        values[nulls] = None
        return values
    if values.dtype.kind == "f":
        values[nulls] = np.nan  # So that they stay missing if the mask is dropped.
    mask = np.zeros(values.shape, bool)
    mask[nulls] = True
    return np.ma.MaskedArray(values, mask)


def csr(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Any:
    """SciPy's array over these, if SciPy is installed."""
    sparse = _scipy_sparse()
    if sparse is None:
        return Sparse(data, indices, indptr, shape)
    return sparse.csr_array((data, indices, indptr), shape=shape)


@functools.cache
def _scipy_sparse() -> Any:
    try:
        import scipy.sparse
    except ImportError:
        return None
    return scipy.sparse


def is_sparse(value: object) -> bool:
    """Whether it is a sparse matrix of SciPy's or ours."""
    return isinstance(value, Sparse) or hasattr(value, "tocsr")


def _is_plain(value: object) -> bool:
    return type(value) is np.ndarray and value.ndim > 0 and value.dtype in _PLAIN


def normalized(value: Any) -> Any:
    """Anything that can be a column, as an array, a `Ragged` or a CSR matrix."""
    if _is_plain(value) or isinstance(value, Ragged | Sparse):
        return value
    if is_sparse(value):
        if value.ndim != 2:
            raise SchemaError(f"a sparse column has 2 dimensions, not {value.ndim}")
        return value.tocsr()
    if isinstance(value, list | tuple):
        return _from_rows(list(value))
    array = value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if array.ndim == 0:
        raise SchemaError(f"expected a value for each row, but found one {type(value).__name__}")
    if array.dtype == object and array.ndim == 1 and any(map(is_list, array)):
        return _from_rows(list(array))
    return array


def _from_rows(rows: list[Any]) -> Array | Ragged:
    if not any(map(is_list, rows)):
        return flat_array(rows)
    lists = Ragged.from_lists(rows)
    lengths = [np.unique(np.diff(level)) for level in lists.offsets]
    if lists.nulls is not None or any(len(found) != 1 for found in lengths):
        return lists
    return lists.values.reshape(len(rows), *(int(found[0]) for found in lengths))


def row_count(column: Any) -> int:
    """The rows of a normalized column."""
    return len(column) if isinstance(column, Ragged) else int(column.shape[0])


def to_native(
    column: Any, origin: _native.Description | None = None, nulls: Array | None = None
) -> _native.Column:
    """A normalized column for Rust. `origin` and `nulls` say what a CSR matrix cannot."""
    if _is_plain(column):
        flat: _native.Arrays = (vector(column, column.dtype), [], None, None)
        return _native.Column(_PLAIN[column.dtype], len(column), column.shape[1:], flat)
    rows, stated = row_count(column), origin[1] if origin else None
    offsets: list[Array] = []
    indices, shape = None, ()
    if isinstance(column, Ragged):
        values, offsets, nulls = column.values, list(column.offsets), column.nulls
        if np.ndim(values) != 1:
            raise SchemaError("the values of a ragged column must be a vector")
    elif is_sparse(column):
        count = column.indptr[-1]
        values, indices = column.data[:count], column.indices[:count]
        is_narrow = indices.dtype == np.int32 and nulls is None
        indices = vector(indices, np.int32) if is_narrow else _indexes(indices)
        offsets, shape = [column.indptr], _known(origin[3]) if origin else column.shape[1:]
    else:
        (values, nulls), shape = _without_nulls(column), column.shape[1:]
    dtype, values = _typed(np.asarray(values), stated)
    nulls = None if nulls is None else vector(np.asarray(nulls) != 0, np.bool_)
    arrays = (values, [_indexes(level) for level in offsets], indices, nulls)
    return _native.Column(dtype, rows, shape, arrays)


def _known(shape: list[int | None]) -> Any:
    return tuple(size for size in shape if size is not None)


def vector(array: Any, dtype: Any) -> Array:
    """The items in one contiguous, aligned run, which is a copy only if it must be."""
    flat = np.asarray(array, dtype, order="C").reshape(-1)
    return flat if flat.flags.aligned else flat.copy()


def _indexes(array: Any) -> Array:
    array = np.asarray(array)
    if array.dtype.kind not in "iu":
        raise SchemaError(f"offsets and indices are integers, not {array.dtype}")
    return vector(array, np.int64)


def _without_nulls(array: Array) -> tuple[Array, Array | None]:
    """The values with fillers where they are masked or None, and the rows that are all so."""
    if array.dtype.kind == "T":  # NumPy's strings of any length, which may be missing.
        array = array.astype(object)
    values = np.ma.getdata(array)
    if values.dtype == object:
        is_none = np.fromiter((item is None for item in values.flat), bool, values.size)
        missing = is_none.reshape(values.shape) | np.ma.getmask(array)
    else:
        missing = np.ma.getmask(array)
    if not missing.any():
        return values, None
    if values.dtype == object:
        present = values[~missing]
        values = values.copy()
        filler = present[0] if len(present) else np.nan
        values[missing] = filler[:0] if isinstance(filler, str | bytes) else filler
    nulls = missing.reshape(len(values), -1).all(axis=1)
    if missing[~nulls].any():
        if values.dtype.kind != "f":
            raise LossError("only floats can be missing from a part of a row")
        values = np.where(missing, np.nan, values)
    return values, nulls


def _typed(values: Array, stated: str | None) -> tuple[str, Any]:
    """The name of a type that holds the values, and the values as a vector or a list of it."""
    if values.dtype.kind in "OUST":
        items = values.reshape(-1).tolist()
        if not items:
            return stated or ("bytes" if values.dtype.kind == "S" else "text"), items
        if all(isinstance(item, str) for item in items):
            return "text", items
        if all(isinstance(item, str | bytes) for item in items):
            return "bytes", items
        values = flat_array(items)
        if values.dtype == object:
            found = ", ".join(sorted({type(item).__name__ for item in items}))
            raise SchemaError(f"expected numbers of up to 64 bits, or strings, but found {found}")
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind == "b":
        # A view can hold other bytes than 0 and 1.
        return "bool", vector(values.view(np.uint8) != 0, np.bool_)
    if dtype.kind not in "iuf":
        raise SchemaError(f"no format holds {dtype}", hint="convert it to numbers or text")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    try:
        with np.errstate(over="raise"):
            return dtype.name, vector(values, dtype)
    except FloatingPointError:
        raise LossError("a value is too large for float64") from None
