"""Rows in memory."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, KeysView, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from feedline import _arrays, _native, _options
from feedline._columns import Array, Field, Ragged, Sparse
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
    # Each stays native until it is first asked for, so that Arrow does not go through NumPy.
    _columns: dict[str, Any]
    _origins: dict[str, _native.Description]
    _nulls: dict[str, Array | None]

    def __init__(self, data: Data) -> None:
        """Makes a batch of anything that `write` takes."""
        self._lock = threading.Lock()
        if is_arrow(data):
            self._adopt(_native.collect(arrow_rows(data, is_whole=True), _options.parse({})))
            return
        if isinstance(data, Batch):
            data._ask_for_all()
            self.__dict__.update(data.__getstate__())
            return
        self._columns, self._origins, self._nulls = {}, {}, {}
        for name, value in (data if isinstance(data, Mapping) else {"features": data}).items():
            if not isinstance(name, str):
                raise SchemaError(f"a column's name is a str, not {name!r}")
            with _in_column(name):
                self._columns[name] = _arrays.normalized(value)
        counts = {name: _arrays.row_count(column) for name, column in self._columns.items()}
        self._rows = next(iter(counts.values()), 0)
        for name, rows in counts.items():
            if rows != self._rows:
                raise SchemaError(f"expected {self._rows} rows, but found {rows}", column=name)

    @classmethod
    def _from_native(cls, exported: _native.Exported) -> Batch:
        batch = cls.__new__(cls)
        batch._lock = threading.Lock()
        batch._adopt(exported)
        return batch

    def _adopt(self, exported: _native.Exported) -> None:
        self._rows, self._columns, self._origins, self._nulls = exported[0], {}, {}, {}
        for field, column in exported[1]:
            self._columns[field[0]], self._origins[field[0]] = column, field

    def _to_native(self) -> _native.Imported:
        columns = []
        for name, column in self._columns.items():
            if not isinstance(column, _native.Column):
                with _in_column(name):
                    origin, nulls = self._origins.get(name), self._nulls.get(name)
                    column = _arrays.to_native(column, origin, nulls)
            columns.append((name, column))
        return self._rows, columns

    def _ask_for_all(self) -> None:
        for name in self:
            self[name]

    @property
    def num_rows(self) -> int:
        """The number of rows. ``len`` gives that of the columns, as for any mapping."""
        return self._rows

    @property
    def schema(self) -> dict[str, Field]:
        """The description of each column."""
        if len(self._origins) == len(self._columns):
            return {name: Field(*f[:3], tuple(f[3])) for name, f in self._origins.items()}
        return Batch._from_native(_native.collect(self._to_native(), _options.parse({}))).schema

    def nulls(self, name: str) -> NDArray[np.bool_]:
        """True for each row that has no value in a column. In a sparse one, such a row is empty."""
        if name not in self._origins:
            alone = Batch({name: self[name]})._to_native()
            return Batch._from_native(_native.collect(alone, _options.parse({}))).nulls(name)
        self[name]
        nulls = self._nulls[name]
        return np.zeros(self._rows, bool) if nulls is None else nulls

    def __getitem__(self, name: str) -> Any:
        with self._lock:
            column = self._columns[name]
            if isinstance(column, _native.Column):
                column, nulls = _arrays.from_native(column, self._origins[name], self._rows)
                self._columns[name], self._nulls[name] = column, nulls
            return column

    def keys(self) -> KeysView[str]:
        """The names of the columns."""
        return self._columns.keys()

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<feedline.Batch of {self._rows} rows: {', '.join(self)}>"

    def __getstate__(self) -> dict[str, Any]:
        self._ask_for_all()
        return {name: value for name, value in self.__dict__.items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def __arrow_c_schema__(self) -> Any:
        """The schema, by Arrow's protocol."""
        return _native.arrow_schema(self._to_native())

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """The rows, by Arrow's protocol."""
        rows = self._to_native()
        return _native.arrow_stream(rows, iter([rows]))


@contextmanager
def _in_column(name: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.column = error.column or name
        raise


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
