"""The options of a read or a write, which Spark hands over as text."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

from pyspark import TaskContext

from feedline import _files, _options
from feedline._errors import Error, UsageError
from feedline._files import Location
from feedline._native import Options as NativeOptions
from feedline.spark import _native

# The defaults of Spark's own file sources.
PARTITION_BYTES = 128 << 20
LEAST_PARTITION_BYTES = 4 << 20

_NO_TABLES = (
    "Spark does not give a Python source the path of a catalog table, so use"
    " CREATE TEMPORARY VIEW name USING format OPTIONS (path '...')"
)

# What every read obeys.
TASKS = ("max_partition_bytes", "num_partitions")

# The package's keywords for limits, threads and syncing.
Limits: TypeAlias = Mapping[str, Any]


def native_options(limits: Limits) -> NativeOptions:
    """A task keeps to the cores that Spark gave it."""
    task = TaskContext.get()
    return _options.parse({"threads": task and task.cpus(), **limits})


def partition_count(size: int, cores: int, most_bytes: int = PARTITION_BYTES) -> int:
    """Enough tasks to keep each under `most_bytes`, and to occupy the cores if that pays."""
    return max(1, -(-size // most_bytes), min(cores, size // LEAST_PARTITION_BYTES))


def shared_location(path: _files.PathName, storage_options: _files.StorageOptions) -> Location:
    """A path or a URL in a form that means the same on the executors."""
    name = _files.name_of(path)
    if _files.is_url(name):
        return _files.location(name.rstrip("/"), storage_options)
    return os.path.abspath(name)


@contextmanager
def spark_spelling() -> Iterator[None]:
    """Makes errors name options as a user of a data source writes them."""
    try:
        yield
    except Error as error:
        message, hint = vars(error).pop("_unspelt", (None, None))
        error.message = _native.spell(message) if message else error.message
        if hint:
            # The libraries also advise options that no source has.
            advice = filter(_native.can_follow, hint.split("; "))
            error.hint = "; ".join(map(_native.spell, advice)) or None
        raise


class Options:
    """The declared options that a job obeys, by their names in snake case. Others are errors."""

    def __init__(self, options: Mapping[str, str], *obeyed: str) -> None:
        given = {name.lower(): value for name, value in options.items()}
        if "provider" in given:
            raise UsageError("this source cannot be a table in Spark's catalog", hint=_NO_TABLES)
        self._paths = [
            *json.loads(given.pop("paths", "[]")),
            *filter(None, [given.pop("path", "")]),
        ]
        self._values, self.limits = _native.parse_options(given, [*obeyed, "storage_options"])
        for name in ("max_partition_bytes", "num_partitions"):
            if self._values.get(name) == 0:
                raise UsageError(_native.spell(f"`{name}=` takes a number from 1"))

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def locations(self) -> list[Location]:
        """What `load` or `save` was given."""
        if not self._paths:
            raise UsageError("no path was given to load() or save()", hint=_NO_TABLES)
        # Spark starts the Python of such a session in a folder of its own, and later deletes it.
        is_isolated = os.environ.get("SPARK_JOB_ARTIFACT_UUID", "default") != "default"
        for name in map(_files.name_of, self._paths if is_isolated else ()):
            if not _files.is_url(name) and not os.path.isabs(name):
                message = "in this session a relative path leads into Spark's temporary folder"
                raise UsageError(message, file=name, hint="give an absolute path or a URL")
        return [shared_location(path, self._storage_options()) for path in self._paths]

    def location(self) -> Location:
        first, *others = self.locations()
        if others:
            raise UsageError(f"expected one path, found {1 + len(others)}")
        return first

    def partitions(self, size: int) -> int:
        """The number of tasks for so many bytes. A source cannot see the cluster's cores."""
        by_size = partition_count(size, os.cpu_count() or 1, self["max_partition_bytes"])
        return int(self["num_partitions"] or by_size)

    def _storage_options(self) -> dict[str, Any]:
        try:
            options = json.loads(self["storage_options"] or "{}")
        except ValueError:
            options = None
        if not isinstance(options, dict):
            # The text is not repeated, since it may hold a key.
            raise UsageError(_native.spell("`storage_options=` takes a JSON object"))
        return options
