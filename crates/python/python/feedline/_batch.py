"""Rows in memory."""

from __future__ import annotations

import sys
from collections.abc import Iterator, KeysView, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from feedline import _arrays, _native, _options
from feedline._columns import Array, Field, Ragged, Sparse, check_floats_hold
from feedline._errors import Error, SchemaError


class ArrowStream(Protocol):
    """A table or a stream of pyarrow, polars, pandas, DuckDB or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class SparseMatrix(Protocol):
    """Any of SciPy's sparse arrays and matrices."""

    def tocsr(self) -> Any: ...


Data: TypeAlias = Mapping[str, Any] | ArrowStream | SparseMatrix | Sparse | Ragged | ArrayLike


class Batch(Mapping[str, Any]):
    """Some rows, as a mapping from each column's name to its values.

    A dense column is a NumPy array whose first axis is the rows: masked if a row is null, and of
    objects if it holds ``str`` or ``bytes``. A sparse column is SciPy's ``csr_array`` with each row
    flattened, and one of lists is a `Ragged`. Numbers are not copied, and may be changed in place.

    ``pyarrow.table(batch)`` and ``polars.DataFrame(batch)`` take it as it is.
    """

    _rows: int
    # Rust keeps each until it is first asked for, so that Arrow does not go through NumPy.
    _columns: dict[str, Any] | _native.Columns
    # Those that Rust gave as several arrays, and their null rows.
    _assembled: dict[str, tuple[Any, Array | None]]
    # What Rust said of each, if the batch is a copy of one that it made.
    _fields: dict[str, _native.Description]

    def __init__(self, data: Data) -> None:
        """Makes a batch of anything that `write` takes."""
        self._assembled, self._fields = {}, {}
        if is_arrow(data):
            self._columns = _native.collect(arrow_rows(data, is_whole=True), _options.parse({}))
            self._rows = self._columns.rows
            return
        if isinstance(data, Batch):
            self.__dict__.update(data.__getstate__())
            return
        self._columns = {}
        for name, value in (data if isinstance(data, Mapping) else {"features": data}).items():
            if not isinstance(name, str):
                raise SchemaError(f"a column's name is a str, not {name!r}")
            try:
                self._columns[name] = _arrays.normalized(_from_library(value))
            except Error as error:
                error.column = error.column or name
                raise
        counts = {name: _arrays.row_count(column) for name, column in self._columns.items()}
        self._rows = next(iter(counts.values()), 0)
        for name, rows in counts.items():
            if rows != self._rows:
                raise SchemaError(f"expected {self._rows} rows, but found {rows}", column=name)

    @classmethod
    def _from_native(cls, columns: _native.Columns) -> Batch:
        batch = cls.__new__(cls)
        batch._rows, batch._columns, batch._assembled, batch._fields = columns.rows, columns, {}, {}
        return batch

    def _to_native(self) -> _native.Imported:
        return self._rows, [(name, self._native_column(name)) for name in self]

    def _native_column(self, name: str) -> _native.Column:
        if isinstance(self._columns, _native.Columns) and (kept := self._columns.native(name)):
            return kept
        try:
            return _arrays.to_native(self[name], self._field(name), self._known_nulls(name))
        except Error as error:
            error.column = error.column or name
            raise

    def _field(self, name: str) -> _native.Description | None:
        """The description of a column that came from Rust."""
        if isinstance(self._columns, _native.Columns):
            return self._columns.field(name)
        return self._fields.get(name)

    def _known_nulls(self, name: str) -> Array | None:
        """The null rows of a column that came from Rust, and has been asked for."""
        return self._assembled.get(name, (None, None))[1]

    def _through_rust(self) -> Batch:
        return Batch._from_native(_native.collect(self._to_native(), _options.parse({})))

    @property
    def num_rows(self) -> int:
        """The number of rows. ``len`` gives that of the columns, as for any mapping."""
        return self._rows

    @property
    def schema(self) -> dict[str, Field]:
        """The description of each column."""
        fields = [self._field(name) for name in self]
        if None in fields:
            return self._through_rust().schema
        return {f[0]: Field(*f[:3], tuple(f[3])) for f in fields if f}

    def nulls(self, name: str) -> NDArray[np.bool_]:
        """True for each row that has no value in a column. In a sparse one, such a row is empty."""
        column = self[name]
        if self._field(name) is None:
            return Batch({name: column})._through_rust().nulls(name)
        nulls = self._known_nulls(name)
        return np.zeros(self._rows, bool) if nulls is None else nulls

    def __getitem__(self, name: str) -> Any:
        column = self._columns[name]
        if type(column) is not tuple:
            return column
        if name not in self._assembled:
            assert isinstance(self._columns, _native.Columns)
            whole = _arrays.from_native(column, self._columns.field(name), self._rows)
            self._assembled.setdefault(name, (whole, column[-1]))  # Another thread may be first.
        return self._assembled[name][0]

    def keys(self) -> KeysView[str]:
        """The names of the columns."""
        return self._columns.keys()

    def __contains__(self, name: object) -> bool:
        return name in self.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __repr__(self) -> str:
        return f"<feedline.Batch of {self._rows} rows: {', '.join(self)}>"

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: field for name in self if (field := self._field(name))}
        return vars(self) | {"_columns": dict(self), "_fields": fields}

    def __arrow_c_schema__(self) -> Any:
        """The schema, by Arrow's protocol."""
        return _native.arrow_schema(self._to_native())

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """The rows, by Arrow's protocol."""
        rows = self._to_native()
        return _native.arrow_stream(rows, iter([rows]))


def _from_library(value: Any) -> Any:
    """A column of pandas, polars or Arrow with its nulls, or any other value as it is.

    Asked for an array, those libraries turn integers into floats if one is missing.
    """
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "columns") and hasattr(value, "__array__"):
        return _from_frame(value)
    dtype = getattr(value, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        value = sys.modules["pyarrow"].array(value)
    if hasattr(value, "isna"):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind != "O"
        return value if is_plain else _from_pandas(value)
    if not is_arrow(value) and hasattr(value, "__arrow_c_array__") and "pyarrow" in sys.modules:
        value = sys.modules["pyarrow"].chunked_array([value])
    if not is_arrow(value) or "Null" in str(dtype):  # Arrow refuses polars' form of that type.
        return value
    rows = Batch(value)
    if list(rows) != ["features"]:
        raise SchemaError("a struct cannot be one column", hint="give each field a name")
    return rows["features"]


def _from_pandas(column: Any) -> Array:
    missing = np.asarray(column.isna())
    present = np.asarray(column[~missing])
    if not missing.any():
        return present
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    if values.dtype == object:
        values[missing] = None
        return values
    return np.ma.MaskedArray(values, missing)


def _from_frame(frame: Any) -> Array:
    """A table's columns side by side, in the type that its library finds for them all."""
    matrix = np.asarray(frame)
    if matrix.dtype.kind == "f" and ((matrix >= 2.0**53).any() or (matrix <= -(2.0**53)).any()):
        for column in Batch(frame).values():
            if column.dtype.kind in "iu":
                check_floats_hold(np.ma.compressed(column))
    return matrix


def is_arrow(data: object) -> bool:
    """Whether the rows come best through Arrow."""
    return hasattr(data, "__arrow_c_stream__") and not isinstance(data, Batch)


def arrow_rows(data: Any, *, is_whole: bool) -> _native.Rows:
    """A stream, and whether all of it is looked at for the layout of its lists."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame) and not any(data.index.names):
        data = data.reset_index(drop=True)  # Or the index would become a feature.
    return data.__arrow_c_stream__(), is_whole


def native_rows(data: Data) -> _native.Rows:
    """Anything that `write` takes, for Rust."""
    if not is_arrow(data):
        return (data if isinstance(data, Batch) else Batch(data))._to_native()
    # What has a shape is a table in memory, and not a stream.
    return arrow_rows(data, is_whole=hasattr(data, "shape"))
