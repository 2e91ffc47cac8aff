"""The SageMaker SDK's RecordIO functions, with the same arguments and the same bytes.

Change ``import sagemaker.amazon.common as smac`` to ``import feedline.sagemaker as smac``.
To get arrays rather than a list of Records, use `feedline.read`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feedline import _arrays, _files, _jobs, _native
from feedline._batch import Batch, SparseMatrix
from feedline._errors import Error, UsageError

__all__ = [
    "Bytes",
    "Record",
    "Tensor",
    "Value",
    "read_recordio",
    "read_records",
    "write_numpy_to_dense_tensor",
    "write_spmatrix_to_sparse_tensor",
]


@dataclass
class Tensor:
    """Numbers. Those of a sparse tensor have their row-major positions in `keys`."""

    values: list[Any] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    shape: list[int] = field(default_factory=list)


@dataclass
class Bytes:
    """Byte strings of one media type."""

    value: list[bytes] = field(default_factory=list)
    content_type: str = ""


@dataclass
class Value:
    """What a key maps to. As in protobuf, the fields that are not set read as empty."""

    float32_tensor: Tensor = field(default_factory=Tensor)
    float64_tensor: Tensor = field(default_factory=Tensor)
    int32_tensor: Tensor = field(default_factory=Tensor)
    bytes: Bytes = field(default_factory=Bytes)
    _which: str | None = field(default=None, init=False, repr=False)

    def WhichOneof(self, oneof: str = "value") -> str | None:
        """The name of the field that is set."""
        return self._which

    def HasField(self, name: str) -> bool:
        """Whether this field is the one that is set."""
        return self._which is not None and name in (self._which, "value")


@dataclass
class Record:
    """One example, with the fields of the SDK's message: ``record.label["values"]`` and so on."""

    features: dict[str, Value] = field(default_factory=dict)
    label: dict[str, Value] = field(default_factory=dict)
    uid: str = ""
    metadata: str = ""
    configuration: str = ""

    @classmethod
    def FromString(cls, payload: bytes) -> Record:
        """Parses one payload, such as `read_recordio` gives."""
        features, label, strings = _native.decode_record(payload)
        return cls(_values(features), _values(label), *strings)


def write_numpy_to_dense_tensor(
    file: _files.Target, array: ArrayLike, labels: ArrayLike | None = None
) -> None:
    """Writes a Record for each row of a matrix, with its label if there are any.

    float64 stays float64, other floats are float32, and integers and booleans are int32. An
    integer that does not fit is an error.
    """
    if _arrays.is_sparse(array):
        raise TypeError("the array is sparse; use write_spmatrix_to_sparse_tensor")
    _write(file, _as_array(array), labels)


def write_spmatrix_to_sparse_tensor(
    file: _files.Target, array: SparseMatrix, labels: ArrayLike | None = None
) -> None:
    """As `write_numpy_to_dense_tensor`, for any of SciPy's sparse arrays and matrices."""
    if not _arrays.is_sparse(array):
        raise TypeError("the array must be sparse")
    _write(file, array, labels)


def read_recordio(f: _files.PathName | _files.Readable) -> Iterator[bytes]:
    """The payload of each record. A file that is cut or damaged is an error."""
    yield from iter(_native.RecordReader(_files.inputs(f, None)).read, None)


def read_records(file: _files.PathName | _files.Readable) -> list[Record]:
    """All the Records of a file."""
    records: list[Record] = []
    for payload in read_recordio(file):
        try:
            records.append(Record.FromString(payload))
        except Error as error:
            error.file, error.record = _files.display_name(file), len(records)
            raise
    return records


def _write(file: _files.Target, array: Any, labels: ArrayLike | None) -> None:
    if len(array.shape) != 2:
        raise UsageError(f"the array must be a matrix, but has the shape {array.shape}")
    columns, label_type = {"features": array}, None
    if labels is not None:
        vector = columns["label"] = _as_array(labels)
        if vector.ndim != 1:
            raise UsageError(f"the labels must be a vector, but have the shape {vector.shape}")
        label_type = _stored_type(vector.dtype)
    _jobs.write(
        file,
        columns,
        format="sagemaker",
        compression="none",
        dtype=_stored_type(array.dtype),
        label_type=label_type,
    )


def _as_array(values: ArrayLike) -> Any:
    """As `numpy.asanyarray`, but with no integer rounded and no null filled in."""
    array = np.asanyarray(values)
    return array if array is values or array.ndim == 0 else Batch({"values": values})["values"]


def _stored_type(dtype: np.dtype[Any]) -> str:
    if dtype.kind != "f":
        return "int32"
    return "float32" if dtype.itemsize <= 4 else "float64"


def _values(entries: list[tuple[str, str | None, Any]]) -> dict[str, Value]:
    values = {}
    for key, which, fields in entries:
        values[key] = Value()
        values[key]._which = which
        if which:
            setattr(values[key], which, Bytes(*fields) if which == "bytes" else Tensor(*fields))
    return values
