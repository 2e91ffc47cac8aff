"""The files that a read covers, and the columns that their `key=value` folders give."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.types import DataType, IntegerType, LongType, StringType, StructField

from feedline import _native
from feedline._errors import TruncatedError
from feedline.spark._commit import UNFINISHED
from feedline.spark._storage import Location

if TYPE_CHECKING:
    import pyarrow as pa

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"

# The offset and number of the first record, and the offset of the end unless it is the file's.
Span = tuple[int, int, int | None]
_WHOLE: Span = (0, 0, None)

NativeFiles = tuple[_native.Inputs, _native.Options]


@dataclass
class Piece:
    """The share of one file that a task reads."""

    file: Location
    size: int
    span: Span
    keys: dict[str, str | None]

    def input(self) -> NativeFiles:
        return self.file.input(self.size), self.file.native_options()


@dataclass
class PiecesReader(DataSourceReader):
    """Gives each task only its own pieces, so that its start costs the same for any number."""

    tasks: list[list[Piece]]

    @abstractmethod
    def read_pieces(self, pieces: list[Piece]) -> Iterator[pa.RecordBatch]: ...

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(pieces) for pieces in self.tasks]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        return self.read_pieces(partition.value)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "tasks": []}


class FileSet:
    """The data files under some paths, in order."""

    def __init__(self, locations: Sequence[Location]) -> None:
        listed = [(root, file, size) for root in locations for file, size in root.data_files()]
        for _, file, _ in listed:
            if file.name.startswith(UNFINISHED):
                raise TruncatedError(
                    f"{file}: a job has not finished committing to this folder, so it may hold "
                    "old parts and new; write it again with mode('overwrite')"
                )
        self._files = [(file, size) for _, file, size in listed]
        self.size = sum(size for _, _, size in listed)
        self._values = [_keys_below(root, file) for root, file, _ in listed]
        self.keys = list(dict.fromkeys(key for values in self._values for key in values))

    def inputs(self) -> NativeFiles:
        inputs = _native.Inputs([file.input(size, len(self._files)) for file, size in self._files])
        return inputs, self._files[0][0].native_options()

    def deal(self, count: int, cut: Callable[[NativeFiles, int], list[Span]]) -> list[list[Piece]]:
        """About `count` tasks. Cutting reads a file, so only one above a task's share is cut."""
        share = max(1, -(-self.size // count))
        splits: list[list[tuple[int, Span]]] = []
        room = -1
        for index, (_, size) in enumerate(self._files):
            if size > share:
                spans = cut(self._piece(index, _WHOLE).input(), -(-size // share))
                splits += [[(index, span)] for span in spans]
                room = -1
                continue
            if size > room:
                splits.append([])
                room = share
            splits[-1].append((index, _WHOLE))
            room -= size
        return self.tasks(splits)

    def tasks(self, splits: Sequence[Sequence[tuple[int, Span]]]) -> list[list[Piece]]:
        """The pieces of each split that has any, and at least one task."""
        return [[self._piece(*span) for span in split] for split in splits if split] or [[]]

    def _piece(self, index: int, span: Span) -> Piece:
        values = self._values[index]
        return Piece(*self._files[index], span, {key: values.get(key) for key in self.keys})

    def key_fields(self) -> list[StructField]:
        found = {key: {values.get(key) for values in self._values} for key in self.keys}
        return [StructField(key, _key_type(values)) for key, values in found.items()]


def _keys_below(root: Location, file: Location) -> dict[str, str | None]:
    if not file.path.startswith(f"{root.path}/"):
        return {}
    folders = file.path[len(root.path) :].split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _key_type(values: set[str | None]) -> DataType:
    present = [value for value in values if value is not None]
    if not present or not all(re.fullmatch(r"-?[0-9]{1,18}", value) for value in present):
        return StringType()
    if len(set(map(int, present))) < len(present):  # `1` and `01` would become one value.
        return StringType()
    return IntegerType() if all(abs(int(value)) < 1 << 31 for value in present) else LongType()
