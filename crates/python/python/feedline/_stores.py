"""Object stores and other remote file systems, through fsspec.

What a name stands for, and which old files an output replaces, are rules of the Rust crates that
work on a local folder. So a store's listing is laid out as empty files in a temporary one, the
rules run there, and the outcome is carried back.
"""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from feedline import _native
from feedline._errors import Error, IoError, NotFoundError, UnsupportedError, UsageError

_GLOB = re.compile(r"[*?\[]")
_MOST_AHEAD = 8 << 20
_ALL_AHEAD = 64 << 20
_OBJECT_STORES = frozenset({"s3", "s3a", "gs", "gcs", "abfs", "az"})


def resolve(name: str, missing: list[Error] | None) -> _native.Inputs:
    """The local files of a name. Missing shards are an error, unless there is a list for them."""
    if missing is None:
        return _native.Inputs.resolve(name)
    inputs, errors = _native.Inputs.resolve_present(name)
    missing.extend(errors)
    return inputs


class Store:
    """The file system of a URL. Its connections do not survive a fork, so a child makes its own."""

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        self._url, self._options = url, dict(options or {})
        self._connect()

    @property
    def fs(self) -> Any:
        if self._process != os.getpid():
            self._connect()
        return self._fs

    def _connect(self) -> None:
        try:
            import fsspec

            self._fs, path = fsspec.core.url_to_fs(self._url, **self._options)
        except ImportError as error:
            hint = "install fsspec and the package for this store, such as s3fs"
            raise UnsupportedError(str(error), file=self._url, hint=hint) from error
        except (TypeError, ValueError) as error:
            raise UsageError(str(error), file=self._url) from error
        self.path: str = path.rstrip("/")
        self._process = os.getpid()

    @property
    def holds_objects(self) -> bool:
        """Whether it has no folders, and one upload appears whole or not at all."""
        names = self.fs.protocol
        return not _OBJECT_STORES.isdisjoint([names] if isinstance(names, str) else names)

    def input(
        self, path: str, name: str, size: int, *, among: int, place: str | None = None
    ) -> _native.Inputs:
        """An object to be read by ranges, `among` so many that are open at once."""
        ranges = _Object(self, path, size, min(_MOST_AHEAD, _ALL_AHEAD // among))
        return _native.Inputs.from_ranges(name, size, ranges.read_at, place)


class Mirror:
    """A temporary folder that stands for the part of a store around one URL."""

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        self._url = url
        with self._reporting():
            self._store = Store(url, options)
        path = self._store.path
        self._is_web = url.startswith(("http://", "https://"))
        glob = None if self._is_web else _GLOB.search(path)
        # The name up to any pattern, and the folder that holds it.
        self._fixed = path[: glob.start()] if glob else path
        self._base = self._fixed[: self._fixed.rfind("/") + 1]
        rest = path[len(self._base) :]
        self._shown = url[: url.rfind(rest)] if rest in url else self._base
        self._folder = os.path.realpath(tempfile.mkdtemp(prefix="feedline-")) + os.sep
        # Inputs hold the store, and may need the folder for as long as they are read.
        self.remove = weakref.finalize(self._store, _remove, self._folder, os.getpid())
        self._local = self._folder + rest
        self._sizes: dict[str, int] = {}

    def shown(self, text: str) -> str:
        """The text with the URL in place of the folder."""
        return text.replace(self._folder, self._shown)

    def rename_in(self, error: BaseException | None) -> None:
        """Makes an error name the URL."""
        if isinstance(error, Error):
            error.file = error.file and self.shown(error.file)
            error.message = self.shown(error.message)

    def sizes(self) -> dict[str, int]:
        """The URL and size of each object that the URL stands for."""
        with self._reporting():
            return {self._shown + name: self._sizes[name] for name in self._resolve(None)}

    def inputs(self, missing: list[Error] | None) -> _native.Inputs:
        """The objects that the URL stands for, to be read by ranges."""
        with self._reporting():
            names = self._resolve(missing)
            companions = self._matrix_companions(names)
            self._download(companions)

        def ranges(name: str) -> _native.Inputs:
            path, url, size = self._base + name, self._shown + name, self._sizes[name]
            place = self._folder + name if companions else None
            return self._store.input(path, url, size, among=len(names), place=place)

        return _native.Inputs(list(map(ranges, names)))

    def download_with_companions(self) -> str:
        """Copies the object, and those whose names add a suffix to its own."""
        with self._reporting():
            self._outline()
            own = self._local.removeprefix(self._folder)
            for name in self._sizes:
                os.remove(self._folder + name)
            self._download([name for name in self._sizes if f"{name}.".startswith(f"{own}.")])
        return self._local

    def prepare_output(self) -> str:
        """The local path to write to, beside stand-ins for what the output may replace."""
        with self._reporting():
            self._outline()
            # The crates tell a stale index by its content.
            stem = posixpath.splitext(self._local.removeprefix(self._folder))[0]
            indexes = (name for name in self._sizes if name.endswith((".idx", ".tfindex")))
            for name in [
                name for name in indexes if name.startswith(f"{stem}.") and self._sizes[name]
            ]:
                head = self._store.fs.cat_file(self._base + name, start=0, end=256)
                _stand_in(self._folder + name, head)
        return self._local

    def upload(self) -> None:
        """Sends what was written to the store, and removes there what it replaced."""
        try:
            files = (path for path in Path(self._folder).rglob("*") if path.is_file())
            times = {
                path.relative_to(self._folder).as_posix(): path.stat().st_mtime for path in files
            }
            # A matrix's description comes last, since it says that the parts are there.
            new = sorted(
                (name for name in times if times[name]), key=lambda n: (n.endswith(".mtd"), n)
            )
            stale = [name for name in self._sizes if name not in times]
            with self._reporting():
                self._replace(new, stale)
        finally:
            self.remove()

    def _replace(self, new: list[str], stale: list[str]) -> None:
        fs, base = self._store.fs, self._base
        is_object_store = self._store.holds_objects
        if not is_object_store:
            for folder in {posixpath.dirname(base + name) for name in new}:
                fs.makedirs(folder, exist_ok=True)
        elif len(new) == 1 and not stale:
            fs.put_file(self._folder + new[0], base + new[0])
            return
        # All is uploaded under hidden names before anything old goes, and all that is old goes
        # before anything new appears, so that no failure leaves a mixture.
        hidden = {name: f"{base}.feedline-{uuid.uuid4().hex}.tmp" for name in new}
        shown = []
        try:
            for name in new:
                fs.put_file(self._folder + name, hidden[name])
            for name in reversed(stale + [name for name in new if name in self._sizes]):
                fs.rm_file(base + name)
            for name in new:
                shown.append(base + name)
                (fs.cp_file if is_object_store else fs.mv)(hidden[name], base + name)
            shown.clear()
        finally:
            for path in [*shown, *hidden.values()]:
                with suppress(Exception):
                    fs.rm_file(path)

    def _resolve(self, missing: list[Error] | None) -> list[str]:
        self._outline()
        found = resolve(self._local, missing).names
        for error in missing or ():
            self.rename_in(error)
        return [name.removeprefix(self._folder) for name in found]

    def _matrix_companions(self, names: list[str]) -> list[str]:
        """Any ``.mtd`` of these objects, and then Hadoop's checksums of both that were listed."""
        plain = [re.sub(r"\.(gz|zz|zst)$", "", name) for name in names]
        matrices = {*names, *plain, *map(posixpath.dirname, names)}
        described = self._sizes.keys() & {m + end for m in matrices for end in (".mtd", ".MTD")}
        if not described:
            return []
        files = map(posixpath.split, (*names, *described))
        checksums = {posixpath.join(folder, f".{name}.crc") for folder, name in files}
        return sorted(described | (checksums & self._sizes.keys()))

    def _outline(self) -> None:
        for path, size in self._listing().items():
            name = path.removeprefix(self._base)
            if not path.startswith(self._base) or {"", ".", ".."} & set(name.split("/")):
                continue  # The marker of a folder, or a key that no file could be called.
            with suppress(FileExistsError, NotADirectoryError):  # A key can be a prefix too.
                _stand_in(self._folder + name, b"")
                self._sizes[name] = size

    def _listing(self) -> dict[str, int]:
        """The objects whose names start as the URL's does, with those in such folders."""
        fs, path = self._store.fs, self._store.path
        if self._is_web:
            return {path: fs.size(path)}
        fs.invalidate_cache()
        stem = self._base + re.split("[.@]", self._fixed[len(self._base) :])[0]
        try:
            entries = fs.ls(self._base or path, detail=True)
        except FileNotFoundError:
            return {}
        except PermissionError:  # An object may be readable where listing is not allowed.
            entries = [fs.info(path)] if fs.exists(path) else []
        sizes = {}
        for entry in entries:
            name = entry["name"].rstrip("/")
            if entry["type"] != "directory":
                sizes.update({name: entry["size"]} if name.startswith(stem) else {})
            elif f"{name}/".startswith(f"{path}/" if self._fixed == path else self._fixed):
                found = fs.find(name, detail=True)
                sizes.update({inner: info["size"] for inner, info in found.items()})
        return sizes

    def _download(self, names: list[str]) -> None:
        for name in names:
            self._store.fs.get_file(self._base + name, self._folder + name)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if hasattr(self, "_folder"):
                self.rename_in(error)
            raise
        except FileNotFoundError as error:
            raise NotFoundError(str(error), file=self._url) from error
        except Exception as error:
            raise IoError(f"{type(error).__name__}: {error}", file=self._url) from error


class _Object:
    """Reads ranges of an object, and more than was asked for while they follow each other."""

    def __init__(self, store: Store, path: str, size: int, ahead: int) -> None:
        self._store, self._path, self._size, self._ahead = store, path, size, ahead
        # Where the last read ended, and the bytes in hand from there. One value, for threads.
        self._rest = (-1, memoryview(b""))

    def read_at(self, offset: int, count: int) -> bytes:
        start, rest = self._rest
        if start != offset or not rest:
            end = min(offset + (max(count, self._ahead) if start == offset else count), self._size)
            rest = memoryview(self._store.fs.cat_file(self._path, start=offset, end=end))
        data = bytes(rest[:count])
        self._rest = (offset + len(data), rest[count:] or memoryview(b""))
        return data


def _stand_in(path: str, content: bytes) -> None:
    """Makes a file that is told from real output by its time."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    Path(path).write_bytes(content)
    os.utime(path, (0, 0))


def _remove(folder: str, process: int) -> None:
    if process == os.getpid():  # After a fork it is still the parent's.
        shutil.rmtree(folder, ignore_errors=True)
