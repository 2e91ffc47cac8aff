"""The encoder: levels and statistics that turn a table into numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from feedline import _arrays, _files, _native, _options
from feedline._batch import Batch, Data, is_arrow
from feedline._columns import Array
from feedline._files import PathName, Source, StorageOptions, Target
from feedline._spool import kept

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from feedline import keywords
    from feedline._stream import Stream


class Fit:
    """What a `Dataset` is to learn its `Encoder` by: the options of ``feedline fit``."""

    def __init__(self, **options: Unpack[keywords.Fit]) -> None:
        _options.parse(options, "fit")
        self._options = options

    def __repr__(self) -> str:
        return f"Fit({', '.join(f'{name}={value!r}' for name, value in self._options.items())})"


class Encoder:
    """The levels and statistics of a training table, which encode any table with its columns.

    Make one with `fit`, `load` or `from_json`. It can be pickled.
    """

    def __init__(self, native: _native.Encoder, /) -> None:
        """Private: use `fit`, `load` or `from_json`."""
        self._native = native

    @classmethod
    def fit(
        cls,
        table: Source | Data | Stream,
        *,
        storage_options: StorageOptions = None,
        **options: Unpack[keywords.FitFiles],
    ) -> Encoder:
        """Learns from all rows, in one parallel pass.

        Args:
            table: Files, as for `read`, rows in memory, as for `write`, or a `Stream`.
            storage_options: The options of the URLs' store.
            **options: Those of `Fit`, such as ``label="y"``, and those of `read`.
        """
        if hasattr(table, "_fit"):
            return cls(table._fit(options))
        parsed = _options.parse(options, "fit", "read")
        rows = opened(held(table), storage_options)
        return cls(_native.Encoder.fit(rows, parsed))

    @classmethod
    def from_json(cls, json: str | bytes) -> Encoder:
        """Reads what `to_json` gave, in this release or an earlier one."""
        return cls(_native.Encoder(json.encode() if isinstance(json, str) else json))

    @classmethod
    def load(cls, path: PathName, *, storage_options: StorageOptions = None) -> Encoder:
        """Reads what `save` or ``feedline fit`` wrote."""
        return cls(_native.Encoder.load(_files.location(path, storage_options)))

    def to_json(self) -> str:
        """The encoder as readable JSON, with a version and a checksum."""
        return self._native.to_json()

    def save(self, path: PathName, *, storage_options: StorageOptions = None) -> None:
        """Writes the JSON to a path or a URL, whole or not at all."""
        self._native.save(_files.location(path, storage_options))

    @property
    def feature_names(self) -> list[str]:
        """The name of each value in a one-hot row."""
        return self._native.feature_names()

    @property
    def levels(self) -> dict[str, list[str]]:
        """The levels of each categorical feature, in the row's order. A hashed one has none."""
        return dict(self._native.levels())

    @property
    def embedding_sizes(self) -> dict[str, int]:
        """The rows that each categorical feature's embedding table needs, in the same order."""
        return dict(self._native.embedding_sizes())

    @property
    def label(self) -> str | None:
        """The name of the label's column."""
        return self._native.label()

    @property
    def classes(self) -> list[str] | None:
        """The classes in the order of their indexes, if the label is categorical."""
        return self._native.classes()

    def decode_labels(self, labels: ArrayLike) -> Array:
        """Turns labels or predictions back: to the original scale, or from indexes to classes."""
        vector = _arrays.vector(labels, np.float32)
        decoded: Array = Batch._from_native(self._native.decode_labels(vector))["label"]
        return decoded.reshape(np.shape(labels))

    def encode_batch(
        self,
        table: Source | Data,
        *,
        storage_options: StorageOptions = None,
        **options: Unpack[keywords.EncodeBatch],
    ) -> Batch:
        """The kept rows, encoded as the columns ``"features"`` and, if there is one, ``"label"``.

        Args:
            table: Files, as for `read`, or rows in memory, as for `write`.
            storage_options: The options of the URLs' store.
            **options: Those of ``feedline encode``, such as ``form="sparse"``, and those of `read`.
        """
        parsed = _options.parse(options, "encode", "read")
        rows = opened(held(table), storage_options)
        return Batch._from_native(self._native.encode(rows, parsed))

    def encode(
        self,
        source: Source,
        target: Target,
        *,
        storage_options: StorageOptions = None,
        **options: Unpack[keywords.Encode],
    ) -> int:
        """As `encode_batch`, from files to files in flat memory, and gives the number of rows.

        It is ``feedline encode``, and takes the options of `convert`.
        """
        parsed = _options.parse(options, "read", "write", "encode")
        inputs = _files.inputs(source, storage_options)
        return self._native.convert(inputs, _files.destination(target, storage_options), parsed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder.from_json, (self.to_json(),)


def held(table: Any) -> Batch | list[Any]:
    """A table in a form that can be read again: rows in memory, or a list of files."""
    if isinstance(table, Batch):
        return table
    if is_arrow(table) and not hasattr(table, "shape"):
        return kept(table)
    if is_arrow(table) or isinstance(table, Mapping):
        return Batch(table)
    items = list(table) if isinstance(table, list | tuple | Iterator) else None
    first = items[0] if items else table
    if _files.is_path(first) or hasattr(first, "read") or items == []:
        return _files.listed(table if items is None else items)
    return Batch(table if items is None else items)


def opened(table: Batch | list[Any], storage_options: StorageOptions) -> _native.Table:
    """The result of `held`, for Rust."""
    return table._to_native() if isinstance(table, Batch) else _files.inputs(table, storage_options)
