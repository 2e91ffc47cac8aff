"""Reading batch by batch, and by row."""

from __future__ import annotations

import operator
import os
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np

from feedline import _arrays, _files, _native, _options
from feedline._batch import Batch
from feedline._columns import Field
from feedline._errors import IoError, SchemaChangedError, UnsupportedError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from feedline import keywords


class Reader:
    """Files of any format, opened to be read in flat memory or by row.

    `batches` streams them, as does Arrow: ``pyarrow.RecordBatchReader.from_stream(reader)``.
    As a sequence of rows, a reader is a map-style dataset for PyTorch. It can be pickled, unless
    its file objects cannot, and goes on working after a fork.

    The schema is inferred from the start of the data. Later rows that do not fit it raise
    `SchemaChangedError`; ``inference="all"`` reads everything first instead.

    Args:
        source: Paths, URLs or file objects, as for `read`.
        storage_options: The options of the URLs' store.
        **options: The options of `read`.
    """

    def __init__(
        self,
        source: _files.Source,
        *,
        storage_options: _files.StorageOptions = None,
        **options: Unpack[keywords.Read],
    ) -> None:
        items = _files.listed(source)
        self._arguments = ([_files.portable(item) for item in items], storage_options, options)
        self._options = _options.parse(options, "read")
        self._inputs = _files.inputs(items, storage_options)
        self._source: _native.Source | None = _native.Source(self._inputs, self._options)
        self._indexed: _native.Source | None = None
        self._length = self._open().known_rows
        self._passes: weakref.WeakSet[Batches] = weakref.WeakSet()

    @property
    def format(self) -> str:
        """The name of the format, such as ``"tfrecord"``."""
        return self._open().format

    @property
    def schema(self) -> dict[str, Field]:
        """The description of each column."""
        return Batch._from_native(self._open().empty()).schema

    def splits(self, count: int) -> list[str]:
        """Exactly `count` shares that together hold each row once, in order. Some may be empty.

        A split means the same to any reader of the same files, in any process.
        """
        if count < 1:
            raise UsageError(f"there cannot be {count} splits")
        return self._open().splits(count)

    def batches(self, batch_size: int | None = None, *, split: str | None = None) -> Batches:
        """The rows in order, decoded ahead on other threads.

        Args:
            batch_size: The rows of each batch but the last. By default batches come as they are
                decoded, which is fastest.
            split: One of `splits`, to read only that.
        """
        if batch_size is not None and batch_size < 1:
            raise UsageError(f"a batch cannot have {batch_size} rows")
        return Batches(self, batch_size, split, 0)

    def close(self) -> None:
        """Stops all passes. File objects stay open."""
        for batches in list(self._passes):
            batches.close()
        self._source = self._indexed = None

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return True  # Rather than a count of the rows.

    def __len__(self) -> int:
        """The number of rows, which most formats count once by reading."""
        if self._length is None:
            if self._inputs.size is None:
                raise TypeError("a pipe has no length")
            self._length = _native.count(self._inputs, self._options)
        return self._length

    @overload
    def __getitem__(self, rows: SupportsIndex) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, rows: slice | list[int] | range) -> Batch: ...
    def __getitem__(self, rows: Any) -> dict[str, Any] | Batch:
        """One row as a dict, or a slice or list of rows as a `Batch`.

        That takes uncompressed RecordIO or TFRecord, a matrix or ``.npy``. The first call finds
        all records, by the ``.idx`` beside them if there is one.
        """
        if isinstance(rows, slice):
            self._by_row()
            return self._take(range(len(self))[rows])
        if np.ndim(rows):
            return self._take(rows)
        return next(_rows_of(self._take([rows])))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict. `batches` is many times faster."""
        for batch in self.batches():
            yield from _rows_of(batch)

    def __arrow_c_schema__(self) -> Any:
        """The schema, by Arrow's protocol."""
        return Batch._from_native(self._open().empty()).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """A new pass over all rows, by Arrow's protocol."""
        return self.batches().__arrow_c_stream__()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (*self._arguments, self._versions())

    def _versions(self) -> list[str]:
        return [version for _, version, _ in self._inputs.files()]

    def _open(self) -> _native.Source:
        if self._source is None:
            raise UsageError("the reader is closed")
        return self._source

    def _by_row(self) -> _native.Source:
        self._open()
        if self._indexed is None:
            indexed = _native.Source(self._inputs, self._options.with_random_access())
            if indexed.known_rows is None or indexed.take([]) is None:
                hint = "use batches() or a Dataset, or convert it to TFRecord"
                raise UnsupportedError(f"{self.format} has no random access", hint=hint)
            self._indexed, self._length = indexed, indexed.known_rows
        return self._indexed

    def _take(self, rows: Iterable[Any]) -> Batch:
        source, count = self._by_row(), len(self)
        places = [operator.index(row) for row in rows]
        for row in places:
            if not -count <= row < count:
                raise IndexError(f"there is no row {row} among {count}")
        taken = source.take([row % count for row in places])
        assert taken is not None
        return Batch._from_native(taken)


class Batches(Iterator[Batch]):
    """One pass of a `Reader`. After a fork or a pickle it reads again up to where it was."""

    def __init__(self, reader: Reader, size: int | None, split: str | None, given: int, /) -> None:
        """Private: use `Reader.batches`."""
        self._reader, self._size, self._split, self._given = reader, size, split, given
        self._scan: _native.Scan | None = None
        self._process = os.getpid()
        self._is_over = False
        reader._passes.add(self)

    def __next__(self) -> Batch:
        if self._is_over:
            raise StopIteration
        try:
            columns = self._started().next()
        except SchemaChangedError as error:
            error.hint = 'open the reader with inference="all"'
            raise
        if columns is None:
            self._is_over = True
            self.close()
            raise StopIteration
        self._given += 1
        return Batch._from_native(columns)

    def close(self) -> None:
        """Stops the threads that read ahead."""
        if self._scan is not None:
            self._scan.close()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """The remaining batches, by Arrow's protocol."""
        model = Batch._from_native(self._reader._open().empty())._to_native()
        return _native.arrow_stream(model, (batch._to_native() for batch in self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Batches, (self._reader, self._size, self._split, self._given)

    def _started(self) -> _native.Scan:
        if self._scan is None or self._process != os.getpid():
            scan = self._reader._open().scan(self._split, self._size)
            # Its threads may call Python, so they must end before the interpreter does.
            weakref.finalize(self, scan.close)
            for _ in range(self._given):
                scan.next()
            # Only now, so that Ctrl-C in the loop cannot leave it at an earlier batch.
            self._scan, self._process = scan, os.getpid()
        return self._scan


def _reopen(
    items: list[Any], storage_options: Any, options: dict[str, Any], versions: list[str]
) -> Reader:
    reader = Reader(items, storage_options=storage_options, **options)
    if reader._versions() != versions:
        name = _files.display_name(items[0])
        raise IoError("the files have changed since the reader was opened", file=name)
    return reader


def _rows_of(batch: Batch) -> Iterator[dict[str, Any]]:
    columns = [(name, batch[name], batch.nulls(name)) for name in batch]
    for row in range(batch.num_rows):
        yield {name: None if nulls[row] else _cell(column, row) for name, column, nulls in columns}


def _cell(column: Any, row: int) -> Any:
    if not _arrays.is_sparse(column):
        cell = column[row]
        return cell.data if isinstance(cell, np.ma.MaskedArray) and not cell.mask.any() else cell
    part = slice(*column.indptr[row : row + 2])
    data, indices = column.data[part], column.indices[part]
    return _arrays.csr(data, indices, np.array([0, len(data)]), (1, column.shape[1]))
