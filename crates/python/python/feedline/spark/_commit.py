"""Output that appears as a whole.

Each attempt of a task writes under a name of its own in a hidden folder. Spark reports one attempt
for each task, and only their files are moved into place.
"""

from __future__ import annotations

import re
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage

from feedline._errors import InternalError, UsageError, warn
from feedline.spark._storage import Location

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

# Visible, and valid in no format, so that every reader of the folder fails while it is there.
UNFINISHED = "UNFINISHED-COMMIT-"
_UNFINISHED_TEXT = b"A Spark job was replacing or adding parts here, and has not finished.\n"

# Parts as Spark, Hadoop and SystemDS name them.
_PART = re.compile(rf"part-.*|\d+-m-\d+|{UNFINISHED}.*")
_COMPANION = re.compile(r"_SUCCESS|\..*\.crc")


@dataclass
class Part(WriterCommitMessage):
    """What one attempt wrote. A task with no rows may have no file."""

    task: int
    attempt: str | None = None
    notes: list[str] = field(default_factory=list)


class Job:
    """One write to a folder."""

    def __init__(self, folder: Location, overwrite: bool, suffix: str) -> None:
        self.folder = folder
        self._overwrite = overwrite
        self._suffix = suffix
        self._id = str(uuid.uuid4())
        self._is_new = not folder.exists()
        self._replaces_file = not self._is_new and not folder.is_folder()
        if self._replaces_file and not overwrite:
            raise UsageError(f"{folder} is a file, so no part can be added to it")
        home = folder.parent if self._replaces_file else folder
        self._staging = home / f"_temporary-{self._id}"
        self._stale()
        # Only the driver makes the folder, so a task that outlives the job cannot bring it back.
        self._staging.make_folder()

    def attempt(self) -> Location:
        """A file for one attempt of a task to write."""
        return self._staging / uuid.uuid4().hex

    def commit(self, parts: Sequence[Part], beside: dict[str, bytes] | None = None) -> None:
        """Publishes the parts, and a file beside the folder for each suffix in `beside`."""
        stale = self._stale()
        if self._replaces_file:
            self.folder.parent.remove_files([self.folder.name])
            self.folder.make_folder()
        marker = f"{UNFINISHED}{self._id}"
        (self.folder / marker).write(_UNFINISHED_TEXT)
        self._move_in(parts, marker)
        self.folder.remove_files(stale)
        for suffix, content in (beside or {}).items():
            (self.folder.parent / f"{self.folder.name}{suffix}").write(content)
            # Hadoop refuses a file whose old checksum is still there.
            self.folder.parent.remove_files([f".{self.folder.name}{suffix}.crc"])
        self.folder.remove_files([marker])
        (self.folder / "_SUCCESS").write(b"")
        self._staging.remove_folder()
        for note in dict.fromkeys(note for part in parts for note in part.notes):
            warn(f"{self.folder}: {note}")

    def abort(self) -> None:
        self._staging.remove_folder()
        if self._is_new and not self.folder.names():
            self.folder.remove_folder()

    def _move_in(self, parts: Sequence[Part], marker: str) -> None:
        moves = {
            part.attempt: f"part-{part.task:05}-{self._id}-c000{self._suffix}"
            for part in parts
            if part.attempt is not None
        }
        try:
            self.folder.move_in(moves, self._staging)
        except BaseException:
            self.folder.remove_files([*moves.values(), marker])
            raise

    def _stale(self) -> list[str]:
        """The files that the output replaces. Others are never deleted."""
        if not self._overwrite or self._replaces_file:
            return []
        names = self.folder.names()
        for name in names:
            if not name.startswith(("_", ".")) and not _PART.fullmatch(name):
                raise UsageError(
                    f"{self.folder} holds {name!r}, which is not a part, so it is not overwritten; "
                    "delete that or choose another folder"
                )
        return [name for name in names if _PART.fullmatch(name) or _COMPANION.fullmatch(name)]


def reported(messages: list[WriterCommitMessage | None], kind: type[T]) -> list[T]:
    """The part of every task. Spark's contract allows None for one that failed."""
    parts = [message for message in messages if isinstance(message, kind)]
    if len(parts) < len(messages):
        raise InternalError(f"only {len(parts)} of {len(messages)} tasks reported their output")
    return parts


def task_number() -> int:
    context = TaskContext.get()
    return 0 if context is None else context.partitionId()


@dataclass
class PartsWriter(DataSourceArrowWriter):
    """Writes a part for each partition that has rows, and always one for the first."""

    job: Job

    @abstractmethod
    def write_part(self, file: Location, batches: Iterable[pa.RecordBatch]) -> list[str]:
        """Writes a file, and gives notes on what was changed on the way."""

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Part:
        task = task_number()
        batches = unless_empty(batch for batch in iterator if batch.num_rows)
        if batches is None and task > 0:
            return Part(task)
        file = self.job.attempt()
        return Part(task, file.name, self.write_part(file, batches or ()))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.commit(reported(messages, Part))

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.abort()


def unless_empty(items: Iterator[T]) -> Iterator[T] | None:
    for first in items:
        return chain([first], items)
    return None
