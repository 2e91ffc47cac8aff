"""The writers' side of an output that appears as a whole."""

from __future__ import annotations

import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage

from feedline._errors import InternalError, warn
from feedline._files import Location, key_of, with_key
from feedline._native import Options
from feedline.spark import _native
from feedline.spark._options import Limits, native_options, spark_spelling

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

NewFile = tuple[Location, Options]


@dataclass
class Part(WriterCommitMessage):
    """What one attempt wrote. A task with no rows may have no file."""

    task: int
    attempt: str | None = None
    notes: list[str] = field(default_factory=list)


class Job:
    """One write to a folder. The native functions read its attributes."""

    def __init__(
        self,
        folder: Location,
        overwrite: bool,
        limits: Limits,
        suffix: str,
        is_matrix: bool = False,
    ) -> None:
        self.folder, self.overwrite, self.limits = folder, overwrite, limits
        self.id, self.suffix, self.is_matrix = str(uuid.uuid4()), suffix, is_matrix
        staging, self._is_new = _native.start_job(self)
        self._staging = with_key(folder, staging)

    @property
    def options(self) -> Options:
        return native_options(self.limits)

    def file(self, attempt: str) -> Location:
        """Where an attempt of a task writes."""
        return with_key(self._staging, f"{key_of(self._staging)}/{attempt}")

    def new_attempt(self) -> tuple[str, NewFile]:
        attempt = uuid.uuid4().hex
        return attempt, (self.file(attempt), self.options)

    def commit(self, parts: Sequence[Part], mtd: str | None = None) -> None:
        attempts = [(part.task, part.attempt) for part in parts if part.attempt is not None]
        _native.commit_job(self, self._staging, attempts, mtd)
        for note in dict.fromkeys(note for part in parts for note in part.notes):
            warn(f"{key_of(self.folder)}: {note}")

    def abort(self) -> None:
        _native.abort_job(self, self._staging, self._is_new)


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
    def write_part(self, file: NewFile, batches: Iterable[pa.RecordBatch]) -> list[str]:
        """Writes a file, and gives notes on what was changed on the way."""

    @spark_spelling()
    def write(self, iterator: Iterator[pa.RecordBatch]) -> Part:
        task = task_number()
        batches = unless_empty(batch for batch in iterator if batch.num_rows)
        if batches is None and task > 0:
            return Part(task)
        attempt, file = self.job.new_attempt()
        return Part(task, attempt, self.write_part(file, batches or ()))

    @spark_spelling()
    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.commit(reported(messages, Part))

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.abort()


def unless_empty(items: Iterator[T]) -> Iterator[T] | None:
    for first in items:
        return chain([first], items)
    return None
