"""mxnet's ``recordio`` module, with the same arguments and the same bytes.

Change ``from mxnet import recordio`` to ``from feedline import recordio``.
"""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from feedline import _files, _native
from feedline._errors import UsageError, warn

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]

_File = TypeVar("_File", bound="MXRecordIO")


class IRHeader(NamedTuple):
    """The header of an image record. `flag` is the length of `label` if that is an array."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Sequence[Any], s: bytes) -> bytes:
    """The payload of a header and an encoded image. The flag follows from the label."""
    _, label, first_id, second_id = header
    label = (
        float(label) if isinstance(label, Real) else np.asarray(label, np.float64).ravel().tolist()
    )
    return _native.pack_image(label, first_id, second_id, _bytes(s))


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header and the encoded image of a payload."""
    label, first_id, second_id, body = _native.unpack_image(_bytes(s))
    if isinstance(label, float):
        return IRHeader(0, label, first_id, second_id), body
    return IRHeader(len(label), np.array(label, np.float32), first_id, second_id), body


def pack_img(
    header: Sequence[Any], img: ArrayLike, quality: int = 95, img_fmt: str = ".jpg"
) -> bytes:
    """The payload of a header and pixels of `uint8`: grey, or blue, green, red and perhaps alpha.

    `img_fmt` is ``.jpg``, ``.png`` or ``.webp``. `quality` is a JPEG's; the others are lossless.
    """
    pixels = np.atleast_3d(img)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        found = f"{pixels.dtype} of shape {np.shape(img)}"
        raise UsageError(f"expected uint8 with 1, 3 or 4 channels, found {found}")
    values = _swap_red_and_blue(pixels).tobytes()
    return pack(header, _native.encode_image(values, pixels.shape, img_fmt.lstrip("."), quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, NDArray[np.uint8]]:
    """The header and the pixels of a payload, as OpenCV's `imdecode` gives them.

    `iscolor` is 1 for blue, green and red, 0 for grey, or -1 for the picture's own channels. The
    first two turn a JPEG upright by its EXIF data.
    """
    if iscolor not in (-1, 0, 1):
        raise UsageError(f"iscolor is -1, 0 or 1, not {iscolor}")
    header, body = unpack(s)
    values, shape, orientation = _native.decode_image(body, {-1: None, 0: 1, 1: 3}[iscolor])
    pixels = np.frombuffer(values, np.uint8).reshape(shape)
    if iscolor >= 0:
        pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
        pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
        pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
    pixels = _swap_red_and_blue(pixels)
    return header, pixels[:, :, 0] if shape[2] == 1 else pixels


def _swap_red_and_blue(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A copy, in which grey with alpha has become colours with alpha."""
    order = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[pixels.shape[2]]
    return pixels.take(order, axis=2)


class MXRecordIO:
    """Reads (``"r"``) or writes (``"w"``) records in order, at a path or a URL.

    An output appears when it is closed. As in mxnet, that also happens when the object is dropped,
    but not when an exception ends its ``with`` block or the program.
    """

    def __init__(
        self, uri: _files.PathName, flag: str, *, storage_options: _files.StorageOptions = None
    ) -> None:
        if flag not in ("r", "w"):
            raise UsageError(f'the flag is "r" or "w", not {flag!r}')
        self.uri, self.flag, self.writable = uri, flag, flag == "w"
        self.is_open = False
        self._storage_options = storage_options
        self.open()

    def open(self) -> None:
        """Starts at the beginning."""
        self.close()
        if self.writable:
            self._writing = _Writing(self._paths(), self._storage_options)
            self._finalizer = weakref.finalize(self, self._writing.close_unless_failing)
        else:
            self._inputs = _files.inputs(self.uri, self._storage_options)
            self._reader = _native.RecordReader(self._inputs)
        self.is_open = True

    def close(self) -> None:
        """Ends reading, or completes the output and makes it appear."""
        was_open, self.is_open = self.is_open, False
        if was_open and self.writable:
            self._finalizer.detach()
            self._writing.close()
        elif was_open:
            del self._reader

    def reset(self) -> None:
        """Goes back to the first record. A writer starts its file anew."""
        self.open()

    def read(self) -> bytes | None:
        """The next payload, or None at the end."""
        self._expect("r")
        return self._reader.read()

    def write(self, buf: bytes) -> None:
        """Appends a record."""
        self._expect("w")
        self._writing.write(buf, "")

    def tell(self) -> int:
        """The offset that the next record written will have."""
        self._expect("w")
        return self._writing.offset

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, None)

    def __enter__(self: _File) -> _File:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and self.is_open and self.writable:
            self.is_open = False
            self._finalizer.detach()
            self._writing.discard()
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable:
            raise TypeError("a writer cannot be pickled")
        native = ("_reader", "_inputs", "_records")
        return {name: value for name, value in vars(self).items() if name not in native}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_open=False)
        if state["is_open"]:
            self.open()

    def _paths(self) -> list[_files.PathName]:
        return [self.uri]

    def _expect(self, flag: str) -> None:
        if not self.is_open or self.flag != flag:
            raise UsageError(f'the file is not open with "{flag}"', file=os.fsdecode(self.uri))


class MXIndexedRecordIO(MXRecordIO):
    """Reads or writes records by key, with an index that appears together with the data.

    Threads and forked processes may share `read_idx`.

    Attributes:
        keys: The keys, in the order of the index.
        idx: The offset of each key's record.
    """

    def __init__(
        self,
        idx_path: _files.PathName,
        uri: _files.PathName,
        flag: str,
        key_type: Callable[[Any], Any] = int,
        *,
        storage_options: _files.StorageOptions = None,
    ) -> None:
        self.idx_path, self.key_type = idx_path, key_type
        super().__init__(uri, flag, storage_options=storage_options)

    def open(self) -> None:
        """Starts at the beginning, and reads the index."""
        super().open()
        self.keys: list[Any] = []
        self.idx: dict[Any, int] = {}
        self._offset: int | None = None
        self._last_size = 0
        if not self.writable:
            entries = _native.read_index(_files.inputs(self.idx_path, self._storage_options))
            self.keys = [self.key_type(key) for key, _ in entries]
            self.idx = dict(zip(self.keys, (offset for _, offset in entries), strict=True))
            self._records = _native.RecordsByOffset(self._inputs)

    def seek(self, idx: Any) -> None:
        """Makes the record of a key the next one."""
        self._expect("r")
        self._offset = self.idx[idx]

    def read(self) -> bytes | None:
        """The next payload, or None at the end."""
        if self._offset is None:
            return super().read()
        self._expect("r")
        return None if self._offset == self._inputs.size else self._read_at(self._offset)

    def read_idx(self, idx: Any) -> bytes:
        """The payload of a key."""
        self._expect("r")
        return self._read_at(self.idx[idx])

    def write(self, buf: bytes) -> None:
        """Refuses, since no key would find the record."""
        raise UsageError("an indexed record needs a key", hint="use write_idx")

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Appends a record under a key."""
        key, offset = self.key_type(idx), self.tell()
        self._writing.write(buf, str(key))
        self.idx[key] = offset
        self.keys.append(key)

    def _paths(self) -> list[_files.PathName]:
        return [self.uri, self.idx_path]

    def _read_at(self, offset: int) -> bytes:
        payload, size = self._records.read_at(offset, self._last_size)
        self._offset, self._last_size = offset + size, size
        return payload


class _Writing:
    """An output, apart from the object whose end closes it."""

    def __init__(self, paths: list[_files.PathName], storage: _files.StorageOptions) -> None:
        data, *index = (_files.location(path, storage) for path in paths)
        self._name = os.fsdecode(paths[0])
        self._writer = _native.RecordWriter(data, index[0] if index else None)
        self._process, self._earlier_failure = os.getpid(), _last_failure()
        self.offset = 0

    def write(self, payload: bytes, key: str) -> None:
        if self._process != os.getpid():
            raise UsageError("a writer cannot be used after a fork", file=self._name)
        self.offset = self._writer.write(_bytes(payload), key)

    def close(self) -> None:
        if self._process == os.getpid():
            self._writer.finish()

    def close_unless_failing(self) -> None:
        if _last_failure() is self._earlier_failure:
            self.close()
        elif self._process == os.getpid():
            self.discard()
            warn(f"{self._name}: discarded, since an exception came before it was closed")

    def discard(self) -> None:
        self._writer.discard()


def _last_failure() -> object:
    """The last exception that nothing caught."""
    return getattr(sys, "last_value", None)


def _bytes(data: Any) -> bytes:
    return data if isinstance(data, bytes) else bytes(memoryview(data))
