"""The stores of URLs: the library's own, and any file system of fsspec's.

The Rust crates decide what a name stands for, which files go with it, and in what order a set is
replaced. Here are only the single requests that they make of fsspec.
"""

from __future__ import annotations

import json
import os
import posixpath
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

from feedline import _native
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
_QUERY = re.compile(r"(https?://[^?]*)\?.*")
# fsspec's options that only group others.
_GROUPS = {"client_kwargs", "config_kwargs", "s3"}
# The turn at any file system that threads cannot share, for each process.
_TURNS: dict[int, threading.RLock] = {}


class Url(NamedTuple):
    """A key in a store."""

    store: NativeStore | FsspecStore
    key: str


def open_store(url: str, options: Mapping[str, Any] | None) -> NativeStore | FsspecStore:
    """The library's own store for a URL, unless only fsspec has its scheme or an option."""
    if "::" in url.partition("://")[0]:
        return FsspecStore(url, options)
    try:
        return NativeStore(url, options)
    except UnsupportedError as unknown:
        try:
            return FsspecStore(url, options)
        except UnsupportedError as error:
            message = f"{unknown.message}, and as for fsspec: {error.message}"
            raise UnsupportedError(message, file=error.file, hint=error.hint) from None


def without_secrets(name: str) -> str:
    """A path or a URL as a message may show it."""
    return _QUERY.sub(r"\1", _PASSWORD.sub(r"\1@", name))


class NativeStore:
    """S3, GCS, Azure or a web server. It can be pickled, and each process connects anew."""

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        self._arguments = (url, dict(options or {}))
        self.native = _native.NativeUrl(url, list(_as_text(options or {})))
        self.key = self.native.key

    def __reduce__(self) -> tuple[Any, ...]:
        return NativeStore, self._arguments


def _as_text(options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        if isinstance(value, str | int | os.PathLike):
            yield name, str(value)
        elif isinstance(value, Mapping) and name in _GROUPS:
            yield from _as_text(value)
        elif isinstance(value, Mapping) and name == "headers":
            yield from ((f"headers.{header}", str(text)) for header, text in value.items())
        elif isinstance(value, Mapping) and value.get("type") == "service_account":
            yield name, json.dumps(dict(value))
        elif value is not None:
            raise UnsupportedError(f"the store's option {name!r} is not text")


class FsspecStore:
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
        return FsspecStore, (self._url, self._options)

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

    def request(self, name: str) -> Callable[..., Any]:
        """One of the methods, for any thread. Only some file systems take several at once."""

        def in_turn(*arguments: Any) -> Any:
            with self._turn():
                return getattr(self, name)(*arguments)

        return in_turn

    def _turn(self) -> AbstractContextManager[Any]:
        if self._fs.async_impl or type(self._fs).__module__ == "fsspec.implementations.arrow":
            return nullcontext()
        return _TURNS.setdefault(os.getpid(), threading.RLock())

    def open(self, key: str, size: int, tag: str) -> Callable[[int, int], bytes | None]:
        return partial(self.request("read"), key, (size, tag))

    def read(self, key: str, version: Version, start: int, count: int) -> bytes | None:
        """So many bytes, or None if the file has another version now."""
        # fsspec has no conditional read, so the version is checked afterwards. That may also
        # explain a failure.
        try:
            data = self._fetch(key, start, start + count)
        except Exception:
            if self.find(key) == version:
                raise
            return None
        if self._version_by_now(key) != version:
            return None
        # A web server may ignore the range.
        return data[start : start + count] if len(data) == version[0] else data

    def _version_by_now(self, key: str) -> Entry | None:
        """Reads that end while one of them asks for the version share the next answer."""
        now = time.monotonic()
        with self._asking.setdefault(key, threading.Lock()):
            if self._answers.get(key, (now, None))[0] <= now:
                self._answers[key] = (time.monotonic(), self.find(key))
            return self._answers[key][1]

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
        self._asking: dict[str, threading.Lock] = {}
        self._answers: dict[str, tuple[float, Entry | None]] = {}
        self._process = os.getpid()
        return str(path)


def _tag(info: Mapping[str, Any]) -> str:
    return next((str(info[name]) for name in _TAGS if info.get(name)), "")
