"""Paths, URLs and file objects as the inputs and outputs of the native module."""

from __future__ import annotations

import gzip
import io
import os
import re
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import groupby
from typing import Any, Protocol, TypeAlias

from feedline import _native
from feedline._errors import Error, IoError, UsageError
from feedline._stores import Url, open_store, without_secrets


class Readable(Protocol):
    """A binary file object to read from."""

    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    """A binary file object to write to."""

    def write(self, data: bytes, /) -> object: ...


PathName: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathName | Readable | Iterable[PathName | Readable]
Target: TypeAlias = PathName | Writable
# A local path, or a key in a store.
Location: TypeAlias = str | Url
StorageOptions: TypeAlias = Mapping[str, Any] | None

_URL = re.compile(r"([a-zA-Z][\w+.-]+::)*[a-zA-Z][\w+.-]+://")
_LOCAL = re.compile(r"file:(//(localhost)?)?(?=/)")


def name_of(path: PathName) -> str:
    """A path or a URL as text, without any ``file:``."""
    name = os.fsdecode(path)
    local = _LOCAL.match(name)
    return name[local.end() :] if local else name


def is_url(name: str) -> bool:
    """Whether the result of `name_of` is a URL."""
    return _URL.match(name) is not None


def is_path(value: object) -> bool:
    """Whether it names a file. Some of fsspec's file objects can do that too, but should not."""
    is_file = hasattr(value, "read") or hasattr(value, "write")
    return isinstance(value, str | os.PathLike) and not is_file


def listed(source: Any) -> list[Any]:
    """The names and file objects of a source."""
    is_one = is_path(source) or hasattr(source, "read") or isinstance(source, bytes)
    items = [source] if is_one or not isinstance(source, Iterable) else list(source)
    for item in items:
        if not is_path(item) and not hasattr(item, "read"):
            raise TypeError(f"expected a path, a URL or a file object, not {type(item).__name__}")
    if not items:
        raise UsageError("there is no input")
    return items


def location(path: PathName, storage_options: StorageOptions) -> Location:
    """A path or a URL for the native module."""
    if not is_path(path):
        raise UsageError("this must be a path or a URL", file=display_name(path))
    name = name_of(path)
    if not is_url(name):
        return name
    store = open_store(name, storage_options)
    return Url(store, store.key)


def key_of(location: Location) -> str:
    """The local path, or the key in the store."""
    return location if isinstance(location, str) else location.key


def with_key(location: Location, key: str) -> Location:
    """Another key in the same store."""
    return key if isinstance(location, str) else Url(location.store, key)


def inputs(
    source: Source, storage_options: StorageOptions, *, missing: list[Error] | None = None
) -> _native.Inputs:
    """The files of a source. Missing shards are an error, unless there is a list for them."""

    found: list[_native.Inputs] = []
    for are_paths, items in groupby(listed(source), is_path):
        if not are_paths:
            found += map(_file_input, items)
            continue
        names = [location(item, storage_options) for item in items]
        if missing is None:
            found.append(_native.Inputs.resolve_all(names))
            continue
        for present, errors in map(_native.Inputs.resolve_present, names):
            found.append(present)
            missing += errors
    return _native.Inputs(found)


def destination(target: Target, storage_options: StorageOptions) -> _native.Destination:
    """Where a job writes."""
    if isinstance(target, str | os.PathLike) and is_path(target):
        return location(target, storage_options)
    if not hasattr(target, "write"):
        raise TypeError(f"expected a path, a URL or a file object, not {type(target).__name__}")
    name = display_name(_binary(target))
    # Such a file compresses by itself, so its name must not ask for that again.
    is_gzip = isinstance(target, gzip.GzipFile)
    flush = getattr(target, "flush", lambda: None)
    return name.removesuffix(".gz") if is_gzip else name, partial(_write_all, target), flush


def _write_all(file: Any, data: bytes) -> None:
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        return
    rest = memoryview(data)
    while rest:
        count = file.write(rest)
        if not count:
            raise IoError("the file takes no more bytes")
        rest = rest[count:]


def _binary(file: Any) -> Any:
    if isinstance(file, io.TextIOBase):
        raise UsageError(
            "the file is open as text", file=display_name(file), hint="add 'b' to its mode"
        )
    return file


def display_name(file: Any) -> str:
    """What errors call a path or a file object."""
    if is_path(file):
        return without_secrets(os.fsdecode(file))
    names = (getattr(file, attribute, None) for attribute in ("name", "full_name", "path"))
    return without_secrets(next((n for n in names if n and isinstance(n, str)), "<file object>"))


def _file_input(file: Any) -> _native.Inputs:
    name = display_name(_binary(file))
    if hasattr(file, "seekable") and file.seekable():
        ranges = _Ranges(file)
        return _native.Inputs.from_ranges(name, ranges.size, ranges.read_at)
    return _native.Inputs.from_stream(name, file.read)


class _Ranges:
    """A file object from its current position on, for any thread and any child process."""

    def __init__(self, file: Any) -> None:
        self._file, self._start = file, file.tell()
        file.seek(0, os.SEEK_END)
        self.size: int = max(file.tell() - self._start, 0)
        # Processes share a descriptor's position, so a real file is read without it.
        is_real = type(getattr(file, "raw", file)) is io.FileIO
        self._is_positional = is_real and hasattr(os, "pread")
        self._locks: dict[int, threading.Lock] = {}

    def read_at(self, offset: int, count: int) -> bytes:
        if self._is_positional:
            return os.pread(self._file.fileno(), count, self._start + offset)
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            self._file.seek(self._start + offset)
            return bytes(self._file.read(count))


def portable(item: Any) -> Any:
    """An input as another process would find it, in any working folder."""
    if not is_path(item):
        return _Rewound(item) if hasattr(item, "seekable") and item.seekable() else item
    name = name_of(item)
    return name if is_url(name) or name == "-" else os.path.abspath(name)


class _Rewound:
    """Pickles a file object at the position that it had when the reader was opened."""

    def __init__(self, file: Any) -> None:
        self._file, self._start = file, file.tell()

    def __reduce__(self) -> tuple[Any, ...]:
        return _rewind, (self._file, self._start)


def _rewind(file: Any, start: int) -> Any:
    file.seek(start)
    return file
