"""Paths, URLs and file objects as the inputs and outputs of the native module."""

from __future__ import annotations

import gzip
import io
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias

from feedline import _native, _stores
from feedline._errors import Error, IoError, UsageError


class Readable(Protocol):
    """A binary file object to read from."""

    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    """A binary file object to write to."""

    def write(self, data: bytes, /) -> object: ...


PathName: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathName | Readable | Iterable[PathName | Readable]
Target: TypeAlias = PathName | Writable
StorageOptions: TypeAlias = Mapping[str, Any] | None

_URL = re.compile(r"([a-zA-Z][\w+.-]+::)*[a-zA-Z][\w+.-]+://")
_LOCAL = re.compile(r"file:(//(localhost)?)?(?=/)")


def name_of(path: PathName) -> str:
    """A path or a URL as text, without any ``file:``."""
    name = os.fsdecode(path)
    local = _LOCAL.match(name)
    return name[local.end() :] if local else name


def is_url(name: str) -> bool:
    """Whether the result of `name_of` is for fsspec."""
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


class Inputs:
    """The files that a source stands for. A ``with`` block makes errors name URLs, not copies."""

    def __init__(
        self, source: Source, storage_options: StorageOptions, *, missing: list[Error] | None = None
    ) -> None:
        """Shards that are missing are an error, unless there is a list for them."""
        self._mirrors: list[_stores.Mirror] = []
        parts = [self._open(item, storage_options, missing) for item in listed(source)]
        self.native = _native.Inputs(parts)

    def __enter__(self) -> _native.Inputs:
        return self.native

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Error):
            self.renamed(error)

    def renamed(self, error: Error) -> Error:
        """The error, with URLs in place of local copies."""
        for mirror in self._mirrors:
            mirror.rename_in(error)
        return error

    def shown(self, text: str) -> str:
        """The text with URLs in place of local copies."""
        for mirror in self._mirrors:
            text = mirror.shown(text)
        return text

    def _open(
        self, item: Any, storage_options: StorageOptions, missing: list[Error] | None
    ) -> _native.Inputs:
        if not is_path(item):
            return _file_input(item)
        name = name_of(item)
        if not is_url(name):
            return _stores.resolve(name, missing)
        self._mirrors.append(_stores.Mirror(name, storage_options))
        return self._mirrors[-1].inputs(missing)


class Output:
    """Where a job writes. What is meant for a store is kept on disk until `publish`."""

    def __init__(self, target: Target, storage_options: StorageOptions) -> None:
        self._mirror: _stores.Mirror | None = None
        self._file: Any = None
        self.native: _native.Destination
        if isinstance(target, str | os.PathLike) and is_path(target):
            self.native = name_of(target)
            if is_url(self.native):
                self._mirror = _stores.Mirror(self.native, storage_options)
                self.native = self._mirror.prepare_output()
        elif hasattr(target, "write"):
            self._file = _binary(target)
            name = display_name(target)
            # Such a file compresses by itself, so its name must not ask for that again.
            is_gzip = isinstance(target, gzip.GzipFile)
            self.native = (name.removesuffix(".gz") if is_gzip else name, self._write)
        else:
            raise TypeError(f"expected a path, a URL or a file object, not {type(target).__name__}")

    @property
    def path(self) -> str:
        """The local path, for a job that cannot write to a file object."""
        if not isinstance(self.native, str):
            raise UsageError("this output must be a path or a URL", file=self.native[0])
        return self.native

    def __enter__(self) -> Output:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.publish()
        else:
            self.discard(error)

    def publish(self) -> None:
        """Makes what the job has finished appear."""
        if self._mirror:
            self._mirror.upload()
        elif hasattr(self._file, "flush"):
            self._file.flush()

    def discard(self, error: BaseException | None = None) -> None:
        """Drops the local copy, and takes its name out of the error."""
        if self._mirror:
            self._mirror.rename_in(error)
            self._mirror.remove()

    def _write(self, data: bytes) -> None:
        if not isinstance(self._file, io.RawIOBase):
            self._file.write(data)
            return
        rest = memoryview(data)
        while rest:
            count = self._file.write(rest)
            if not count:
                raise IoError("the file takes no more bytes")
            rest = rest[count:]


@contextmanager
def local_file(path: PathName, storage_options: StorageOptions) -> Iterator[str]:
    """A path, or a local copy of a URL and of the indexes beside it."""
    name = name_of(path)
    if not is_url(name):
        yield name
        return
    mirror = _stores.Mirror(name, storage_options)
    try:
        yield mirror.download_with_companions()
    except Error as error:
        mirror.rename_in(error)
        raise
    finally:
        mirror.remove()


def _binary(file: Any) -> Any:
    if isinstance(file, io.TextIOBase):
        raise UsageError(
            "the file is open as text", file=display_name(file), hint="add 'b' to its mode"
        )
    return file


def display_name(file: Any) -> str:
    """What errors call a path or a file object."""
    if is_path(file):
        return os.fsdecode(file)
    names = (getattr(file, attribute, None) for attribute in ("name", "full_name", "path"))
    return next((name for name in names if name and isinstance(name, str)), "<file object>")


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
