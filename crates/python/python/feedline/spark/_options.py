"""The options of a read or a write, which Spark hands over as text."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from feedline._errors import UsageError
from feedline.spark._storage import Location

# The defaults of Spark's own file sources.
PARTITION_BYTES = 128 << 20
LEAST_PARTITION_BYTES = 4 << 20

_LIMITS = ("max_record_size", "max_columns", "max_cells", "max_block_size")


def partition_count(size: int, cores: int, most_bytes: int = PARTITION_BYTES) -> int:
    """Enough tasks to keep each under `most_bytes`, and to occupy the cores if that pays."""
    return max(1, -(-size // most_bytes), min(cores, size // LEAST_PARTITION_BYTES))


class Options:
    """Typed access to options, whose names ignore case."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._values = {name.lower(): value for name, value in options.items()}

    def text(self, name: str) -> str | None:
        return self._values.get(name.lower())

    def choice(self, name: str, *choices: str) -> str:
        """One of `choices`, in any letter case. The first is the default."""
        given = self.text(name) or choices[0]
        for choice in choices:
            if choice.lower() == given.lower():
                return choice
        raise UsageError(f"the option {name} takes {' or '.join(choices)}, not {given!r}")

    def flag(self, name: str, default: bool = False) -> bool:
        return default if self.text(name) is None else self.choice(name, "true", "false") == "true"

    def number(self, name: str, least: int = 1) -> int | None:
        given = self.text(name)
        if given is not None and not (given.isdecimal() and least <= int(given) < 1 << 63):
            raise UsageError(f"the option {name} takes an integer from {least}, not {given!r}")
        return None if given is None else int(given)

    def locations(self) -> list[Location]:
        """What `load` or `save` was given."""
        paths = json.loads(self.text("paths") or "[]")
        paths += filter(None, [self.text("path")])
        if not paths:
            raise UsageError("no path was given to load() or save()")
        settings = {name: self.text(name.replace("_", "")) for name in _LIMITS}
        sync = {"sync": self.flag("sync", default=True)}
        return [Location.parse(path, self._storage_options(), settings | sync) for path in paths]

    def location(self) -> Location:
        first, *others = self.locations()
        if others:
            raise UsageError(f"expected one path, found {1 + len(others)}")
        return first

    def partitions(self, size: int) -> int:
        """The number of tasks for so many bytes. A source cannot see the cluster's cores."""
        most_bytes = self.number("maxPartitionBytes") or PARTITION_BYTES
        return self.number("numPartitions") or partition_count(
            size, os.cpu_count() or 1, most_bytes
        )

    def _storage_options(self) -> dict[str, Any]:
        try:
            options = json.loads(self.text("storageOptions") or "{}")
        except ValueError:
            options = None
        if not isinstance(options, dict):
            # The text is not repeated, since it may hold a key.
            raise UsageError("the option storageOptions takes a JSON object")
        return options
