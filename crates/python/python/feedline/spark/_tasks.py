"""The share of the files that each task reads, and the columns that `key=value` folders give."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.types import DataType, IntegerType, LongType, StringType, StructField

from feedline import _native
from feedline._errors import UsageError
from feedline._files import Location, key_of, with_key
from feedline.spark._options import Limits, native_options, spark_spelling

if TYPE_CHECKING:
    import pyarrow as pa

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"

# The offset and number of the first record, and the offset of the end unless it is the file's.
Span = tuple[int, int, int | None]

NativeFiles = tuple[_native.Inputs, _native.Options]


@dataclass
class Piece:
    """The share of one file that a task reads."""

    file: Location
    version: str
    size: int
    keys: dict[str, str | None]
    limits: Limits
    span: Span = (0, 0, None)

    def input(self) -> NativeFiles:
        """The file as the driver listed it. Reading any other version is an error."""
        return _native.Inputs.from_version(self.file, self.version), native_options(self.limits)


@dataclass
class PiecesReader(DataSourceReader):
    """Gives each task only its own pieces, so that its start costs the same for any number."""

    tasks: list[list[Piece]]

    @abstractmethod
    def read_pieces(self, pieces: list[Piece]) -> Iterator[pa.RecordBatch]: ...

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(pieces) for pieces in self.tasks]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        with spark_spelling():
            yield from self.read_pieces(partition.value)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "tasks": []}


class FileSet:
    """The data files under some paths, in order."""

    def __init__(self, locations: Sequence[Location], limits: Limits) -> None:
        found = [_native.Inputs.resolve(location) for location in locations]
        self.inputs: NativeFiles = _native.Inputs(found), native_options(limits)
        self.inputs[0].check_shards(False, self.inputs[1])
        self._files = [
            Piece(with_key(root, key), version, size, _keys_below(key_of(root), key), limits)
            for root, inputs in zip(locations, found, strict=True)
            for key, version, size in inputs.files()
        ]
        if len(self._files) < len(self.inputs[0].names):
            raise UsageError("a pipe cannot be shared among tasks")
        self.size = sum(file.size for file in self._files)
        self.keys = list(dict.fromkeys(key for file in self._files for key in file.keys))

    def deal(self, count: int, cut: Callable[[NativeFiles, int], list[Span]]) -> list[list[Piece]]:
        """About `count` tasks. Cutting reads a file, so only one above a task's share is cut."""
        share = max(1, -(-self.size // count))
        splits: list[list[tuple[int, Span]]] = []
        room = -1
        for index, file in enumerate(self._files):
            if file.size > share:
                splits += [[(index, span)] for span in cut(file.input(), -(-file.size // share))]
                room = -1
                continue
            if file.size > room:
                splits.append([])
                room = share
            splits[-1].append((index, file.span))
            room -= file.size
        return self.tasks(splits)

    def tasks(self, splits: Sequence[Sequence[tuple[int, Span]]]) -> list[list[Piece]]:
        """The pieces of each split that has any, and at least one task."""
        return [[self._piece(*span) for span in split] for split in splits if split] or [[]]

    def _piece(self, index: int, span: Span) -> Piece:
        file = self._files[index]
        return replace(file, span=span, keys={key: file.keys.get(key) for key in self.keys})

    def key_fields(self) -> list[StructField]:
        found = {key: {file.keys.get(key) for file in self._files} for key in self.keys}
        return [StructField(key, _key_type(values)) for key, values in found.items()]


def _keys_below(root: str, file: str) -> dict[str, str | None]:
    if root and not file.startswith(f"{root}/"):
        return {}
    folders = file.removeprefix(root).split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _key_type(values: set[str | None]) -> DataType:
    present = [value for value in values if value is not None]
    if not present or not all(re.fullmatch(r"-?[0-9]{1,18}", value) for value in present):
        return StringType()
    if len(set(map(int, present))) < len(present):  # `1` and `01` would become one value.
        return StringType()
    return IntegerType() if all(abs(int(value)) < 1 << 31 for value in present) else LongType()
