"""The kinds of column that NumPy lacks, and the description of a column."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._errors import LossError, SchemaError

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Field:
    """The description of a column.

    Attributes:
        name: Its name.
        dtype: NumPy's name for the type of its values, or ``"text"`` or ``"bytes"``.
        layout: How the values fall into rows.
        shape: The shape of one row. Each level of a ragged row is None.
    """

    name: str
    dtype: str
    layout: Literal["dense", "ragged", "sparse"]
    shape: tuple[int | None, ...]


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows that are lists of any length, or lists of such lists.

    Attributes:
        values: The values of all rows, end to end.
        offsets: Where each list starts and the last ends, for each level from the outermost.
            With one level, row ``i`` is ``values[offsets[0][i]:offsets[0][i + 1]]``.
        nulls: True for each row that is missing rather than empty, or None if none is.
    """

    values: Array
    offsets: tuple[NDArray[np.int64], ...]
    nulls: NDArray[np.bool_] | None = None

    @classmethod
    def from_lists(cls, rows: Iterable[Any], dtype: Any = None) -> Ragged:
        """Makes a column of lists or arrays, all nested equally deep. None is a missing row."""
        items = list(rows)
        nulls = np.array([row is None for row in items], dtype=bool)
        items = [() if row is None else row for row in items]
        offsets: list[Array] = []
        while not offsets or any(map(is_list, items)):
            if not all(map(is_list, items)):
                raise SchemaError("the lists are not all nested equally deep")
            offsets.append(np.cumsum([0, *map(len, items)], dtype=np.int64))
            if items and all(_is_vector_like(item, items[0]) for item in items):
                values = np.concatenate(items)
                break
            items = list(itertools.chain.from_iterable(items))
        else:
            values = flat_array(items)
        values = values if dtype is None else values.astype(dtype)
        return cls(values, tuple(offsets), nulls if nulls.any() else None)

    def __len__(self) -> int:
        return len(self.offsets[0]) - 1

    def __getitem__(self, row: int) -> Array | Ragged | None:
        """One row: an array, a `Ragged` of one level less, or None."""
        row = range(len(self))[operator.index(row)]
        if self.nulls is not None and self.nulls[row]:
            return None
        start, end = self.offsets[0][row : row + 2]
        inner = []
        for level in self.offsets[1:]:
            inner.append(level[start : end + 1] - level[start])
            start, end = level[start], level[end]
        return Ragged(self.values[start:end], tuple(inner)) if inner else self.values[start:end]

    def __iter__(self) -> Iterator[Array | Ragged | None]:
        return (self[row] for row in range(len(self)))

    def tolist(self) -> list[Any]:
        """The rows as nested lists."""
        return [None if row is None else row.tolist() for row in self]


@dataclass(frozen=True, eq=False)
class Sparse:
    """Compressed sparse rows where SciPy is not installed, under SciPy's names."""

    data: Array
    indices: NDArray[np.int64]
    indptr: NDArray[np.int64]
    shape: tuple[int, int]

    def toarray(self) -> Array:
        """The rows with their zeros. The values of a repeated index are added."""
        dense = np.zeros(self.shape, self.data.dtype)
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))
        np.add.at(dense, (rows, self.indices), self.data)
        return dense


def is_list(item: object) -> bool:
    """Whether an item holds others."""
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _is_vector_like(item: Any, first: Any) -> bool:
    """Whether NumPy would join two items without a change of type or a lost mask."""
    is_vector = isinstance(item, np.ndarray) and item.ndim == 1 and not np.ma.is_masked(item)
    return is_vector and item.dtype == first.dtype


def check_floats_hold(integers: Iterable[Any]) -> None:
    """Fails if float64 would change one of these."""
    for integer in map(int, integers):
        if float(integer) != integer:
            message = f"{integer} would become {float(integer)} beside floats"
            raise LossError(message, hint="give the integers a column of their own")


def flat_array(items: list[Any]) -> Array:
    """Python's values as a vector, unchanged: NumPy's own guess would bend some of them."""
    kinds = set(map(type, items))
    if type(np.ma.masked) in kinds:
        return flat_array([None if item is np.ma.masked else item for item in items])
    if any(issubclass(kind, str | bytes | type(None)) for kind in kinds):
        return np.fromiter(items, object, len(items))
    array = np.array(items)
    integer_kinds = {kind for kind in kinds if issubclass(kind, int | np.integer)}
    if array.dtype.kind != "f" or not integer_kinds:
        return array
    if integer_kinds != kinds:
        check_floats_hold(item for item in items if type(item) in integer_kinds)
        return array
    if min(items) >= 0:
        return np.array(items, np.uint64)
    if max(items) >= 2**63:
        raise SchemaError("no type of 64 bits holds all of these integers")
    return np.array(items, np.int64)
