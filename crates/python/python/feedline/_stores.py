"""A file system of fsspec's as a store.

The Rust crates decide what a name stands for, which files go with it, and in what order a set is
replaced. Here are only the single requests that they make.
"""

from __future__ import annotations

import os
import posixpath
import re
import uuid
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from feedline._errors import IoError, NotFoundError, UnsupportedError, UsageError

# The size and the tag of a version. A folder has no size.
Entry = tuple[int | None, str]
Version = tuple[int, str]
_FOLDER: Entry = (None, "")

# What file systems call the things that change with a file's content, the best first.
_TAGS = ["ETag", "etag", "generation", "VersionId", "mtime", "Last-Modified", "LastModified"]
_TAGS += ["last_modified", "modificationTime", "modify", "time", "sha", "created"]

_BUCKET = re.compile(r"(\w+::)*(s3a?|gs|gcs|abfss?|az)://")
_WEB = re.compile(r"((?:\w+::)*https?://[^/?]*/?)([^?]*)(.*)")
_PASSWORD = re.compile(r"(://[^/:@]*):[^/]*@")
_HEAD = 64 << 10
_MOST_AHEAD = 8 << 20
_ALL_AHEAD = 64 << 20


class Url(NamedTuple):
    """A key in a store."""

    store: Store
    key: str


class Store:
    """The bucket, host or archive of a URL. It can be pickled, and each process connects anew.

    Attributes:
        key: The URL's own key.
        around_key: What stands before and after a key in messages, without credentials.
    """

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        self._url, self._options, self._process = url, dict(options or {}), 0
        # A bucket has no folders, and an upload to it appears whole or not at all.
        self._is_bucket = _BUCKET.match(url) is not None
        self._query = ""
        # A file is opened several times for a look at its start.
        self.head = lru_cache(16)(lambda key, version: self.read(key, version, 0, _HEAD))
        shown = _PASSWORD.sub(r"\1@", url)
        path = self._connect(shown.partition("?")[0])
        if web := _WEB.fullmatch(url):
            self._root, self.key, self._query = (
                path[: -len(web[2] + web[3]) or None],
                web[2],
                web[3],
            )
            shown = shown.removesuffix(self._query)
        elif self._is_bucket:
            # No key leads out of the bucket, not even that of a file beside a whole one.
            bucket, _, self.key = path.partition("/")
            self._root = f"{bucket}/"
        else:
            self._root, self.key = "/" * path.startswith("/"), path.removeprefix("/")
        self._is_web = web is not None
        before, _, after = (
            shown.rpartition(self.key) if self.key else (shown.rstrip("/") + "/", "", "")
        )
        self.around_key = (before, after.removeprefix("/"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self._url, self._options)

    def find(self, key: str) -> Entry | None:
        if self._query and key != self.key:  # A signature holds for one file.
            return None
        try:
            info = self._uncached().info(self._path(key))
        except FileNotFoundError:
            return None
        if info["type"] == "directory":
            return _FOLDER
        if info["size"] is None:
            raise OSError("the server does not tell the file's size")
        # Some programs mark a folder by an empty object.
        if self._is_bucket and not info["size"] and self.list(f"{key.rstrip('/')}/"):
            return _FOLDER
        return info["size"], _tag(info)

    def list(self, folder: str) -> list[tuple[str, Entry | None]]:
        if self._is_web:
            return []
        path, found = self._path(folder).rstrip("/"), {}
        with suppress(FileNotFoundError):
            for info in self._uncached().ls(path or self._root, detail=True):
                parent, name = posixpath.split(info["name"].rstrip("/"))
                if parent.strip("/") != path.strip("/"):
                    continue
                # Other file systems word a file's time differently here and in `find`.
                is_known = self._is_bucket and info["size"] and name not in found
                file = (info["size"], _tag(info)) if is_known else None
                found[name] = _FOLDER if info["type"] == "directory" else file
        return [*found.items()]

    def open(self, key: str, size: int, tag: str) -> Callable[[int, int], bytes | None]:
        return _OpenFile(self, key, (size, tag)).read_at

    def read(self, key: str, version: Version, start: int, count: int) -> memoryview | None:
        """At least so many bytes unless the file ends, or None if it has another version now."""
        # fsspec has no conditional read, so the version is checked afterwards. That may also
        # explain a failure.
        try:
            data = memoryview(self._fetch(key, start, min(start + count, version[0])))
        except Exception:
            if self.find(key) == version:
                raise
            return None
        if self.find(key) != version:
            return None
        # A web server may ignore the range.
        return data[start:] if len(data) == version[0] else data

    def _fetch(self, key: str, start: int, end: int) -> bytes:
        try:
            return bytes(self._fs.cat_file(self._path(key), start=start, end=end))
        except Exception as error:
            if self._query:  # The message may quote the signature.
                raise OSError(f"{type(error).__name__}: {error}".partition("?")[0]) from None
            raise

    def upload(self, local: str, key: str) -> None:
        path = self._path(key)
        if self._is_bucket or self._is_web:
            self._fs.put_file(local, path)
            return
        hidden = posixpath.join(posixpath.dirname(key), f".feedline-{uuid.uuid4().hex}.tmp")
        self._fs.makedirs(posixpath.dirname(path), exist_ok=True)
        try:
            self._fs.put_file(local, self._path(hidden))
            self.rename(hidden, key)
        except BaseException:
            with suppress(Exception):
                self.remove(hidden)
            raise

    def rename(self, old: str, new: str) -> None:
        fs = self._uncached()
        if self._is_bucket:
            fs.cp_file(self._path(old), self._path(new))
            fs.rm_file(self._path(old))
        else:
            fs.makedirs(posixpath.dirname(self._path(new)), exist_ok=True)
            fs.mv(self._path(old), self._path(new))

    def remove(self, key: str) -> None:
        fs, path = self._uncached(), self._path(key)
        with suppress(FileNotFoundError):
            if not self._is_bucket and fs.isdir(path):
                fs.rmdir(path)
            elif key:
                fs.rm_file(path)

    def _path(self, key: str) -> str:
        return self._root + key + self._query

    @property
    def _fs(self) -> Any:
        if self._process != os.getpid():
            self._connect(self.key.join(self.around_key))
        return self._connection

    def _uncached(self) -> Any:
        """The file system, without the listings that it has kept: others write there too."""
        self._fs.invalidate_cache()
        return self._fs

    def _connect(self, name: str) -> str:
        """Gives the path by which the file system knows the URL."""
        try:
            import fsspec

            self._connection, path = fsspec.core.url_to_fs(self._url, **self._options)
        except ImportError as error:
            hint = "install fsspec and the package for this store, such as s3fs"
            raise UnsupportedError(str(error), file=name, hint=hint) from error
        except (TypeError, ValueError) as error:
            raise UsageError(str(error), file=name) from error
        except Exception as error:
            kind = NotFoundError if isinstance(error, FileNotFoundError) else IoError
            raise kind(f"{type(error).__name__}: {error}", file=name) from error
        self._process = os.getpid()
        return str(path)


def _tag(info: Mapping[str, Any]) -> str:
    return next((str(info[name]) for name in _TAGS if info.get(name)), "")


class _OpenFile:
    """Reads ranges of one version, and more than was asked for while they follow each other."""

    # Those that read ahead share a budget.
    _all: weakref.WeakSet[_OpenFile] = weakref.WeakSet()

    def __init__(self, store: Store, key: str, version: Version) -> None:
        self._store, self._key, self._version = store, key, version
        # Where the last read ended, and the bytes in hand from there. One value, for threads.
        self._rest = (-1, memoryview(b""))
        self._all.add(self)

    def read_at(self, offset: int, count: int) -> bytes | None:
        """Some of the bytes, or None if the file has another version now."""
        start, rest = self._rest
        if start != offset or not rest:
            if offset == 0:
                fetched = self._store.head(self._key, self._version)
            else:
                ahead = min(_MOST_AHEAD, _ALL_AHEAD // len(self._all)) if start == offset else 0
                fetched = self._store.read(self._key, self._version, offset, max(count, ahead))
            if fetched is None:
                return None
            rest = fetched
        data = bytes(rest[:count])
        self._rest = (offset + len(data), rest[count:] or memoryview(b""))
        return data
