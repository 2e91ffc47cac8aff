"""Files and folders, on a shared disk or in a store, in a form that travels to the executors."""

from __future__ import annotations

import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pyspark import TaskContext

from feedline import _files, _native, _options, _stores

# A store moves an object by copying it, which is mostly waiting.
_MOVES_AT_ONCE = 16


@dataclass(frozen=True)
class Location:
    """An absolute path or a URL, with the settings for reading and writing there."""

    path: str
    storage_options: Mapping[str, Any] = field(repr=False)
    # The package's keywords for limits and syncing.
    settings: Mapping[str, Any]

    @staticmethod
    def parse(
        path: _files.PathName, storage_options: _files.StorageOptions, settings: Mapping[str, Any]
    ) -> Location:
        _options.parse(settings)
        name = _files.name_of(path)
        name = name.rstrip("/") if _files.is_url(name) else os.path.abspath(name)
        return Location(name, dict(storage_options or {}), dict(settings))

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=posixpath.join(self.path, name))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_store"}

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        return replace(self, path=posixpath.dirname(self.path))

    @property
    def is_remote(self) -> bool:
        return _files.is_url(self.path)

    @cached_property
    def _store(self) -> _stores.Store:
        return _stores.Store(self.path, self.storage_options)

    @property
    def _fs(self) -> Any:
        """The store, without the listings that it has kept: other processes write there too."""
        self._store.fs.invalidate_cache()
        return self._store.fs

    def native_options(self) -> _native.Options:
        """A task keeps to the cores that Spark gave it."""
        task = TaskContext.get()
        return _options.parse({"threads": task and task.cpus(), **self.settings})

    def data_files(self) -> list[tuple[Location, int]]:
        """The files of a folder, a glob or a `name@N` spec, with their sizes."""
        if self.is_remote:
            found = _stores.Mirror(self.path, self.storage_options).sizes()
        else:
            found = {name: os.path.getsize(name) for name in _stores.resolve(self.path, None).names}
        return [(replace(self, path=path), size) for path, size in found.items()]

    def input(self, size: int, among: int = 1) -> _native.Inputs:
        """The file, as one `among` so many that are open at once."""
        if not self.is_remote:
            return _stores.resolve(self.path, None)
        return self._store.input(self._store.path, self.path, size, among=among)

    @contextmanager
    def output(self) -> Iterator[tuple[str, _native.Options]]:
        """A local file to write, which is sent on to a store if all goes well."""
        if not self.is_remote:
            yield self.path, self.native_options()
            return
        with tempfile.TemporaryDirectory(prefix="feedline-") as folder:
            local = os.path.join(folder, self.name)
            yield local, self.native_options()
            self._store.fs.put_file(local, self._store.path)

    def exists(self) -> bool:
        return (
            bool(self._fs.exists(self._store.path)) if self.is_remote else os.path.exists(self.path)
        )

    def is_folder(self) -> bool:
        return (
            bool(self._fs.isdir(self._store.path)) if self.is_remote else os.path.isdir(self.path)
        )

    def names(self) -> list[str]:
        """What a folder holds, which is nothing if it is not there."""
        with suppress(FileNotFoundError):
            if not self.is_remote:
                return os.listdir(self.path)
            paths = (path.rstrip("/") for path in self._fs.ls(self._store.path, detail=False))
            return [posixpath.basename(path) for path in paths if path != self._store.path]
        return []

    def read(self) -> bytes:
        return (
            bytes(self._fs.cat_file(self._store.path))
            if self.is_remote
            else Path(self.path).read_bytes()
        )

    def write(self, content: bytes) -> None:
        if self.is_remote:
            self._store.fs.pipe_file(self._store.path, content)
        else:
            Path(self.path).write_bytes(content)

    def make_folder(self) -> None:
        if not self.is_remote:
            os.makedirs(self.path, exist_ok=True)
        # An object store has no folders, and would make a bucket of a misspelt name.
        elif not self._store.holds_objects:
            self._fs.makedirs(self._store.path, exist_ok=True)

    def move_in(self, names: Mapping[str, str], source: Location) -> None:
        """Moves files of the folder `source` here, each under its new name."""

        def move(old: str) -> None:
            if self.is_remote:
                self._store.fs.mv(f"{source._store.path}/{old}", f"{self._store.path}/{names[old]}")
            else:
                os.rename((source / old).path, (self / names[old]).path)

        with ThreadPoolExecutor(_MOVES_AT_ONCE if self.is_remote else 1) as threads:
            list(threads.map(move, names))

    def remove_files(self, names: Iterable[str]) -> None:
        """Removes files of this folder, if they are there."""
        for name in names:
            with suppress(FileNotFoundError):
                if self.is_remote:
                    self._store.fs.rm_file(f"{self._store.path}/{name}")
                else:
                    os.remove((self / name).path)

    def remove_folder(self) -> None:
        """Removes a folder with all that it holds, as far as it can."""
        if not self.is_remote:
            shutil.rmtree(self.path, ignore_errors=True)
            return
        self.remove_files(self.names())
        if self.exists():
            with suppress(OSError):
                self._fs.rmdir(self._store.path)
