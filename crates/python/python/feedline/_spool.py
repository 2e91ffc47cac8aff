"""Keeping an Arrow stream, which comes only once, for a job that reads its rows several times."""

from __future__ import annotations

import io
import tempfile
from typing import Any

from feedline import _files, _native, _options
from feedline._batch import Batch, native_rows

_IN_MEMORY = 16 << 20


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    name = "the Arrow stream"

    def __reduce__(self) -> tuple[Any, ...]:
        self.seek(0)
        return io.BytesIO, (self.read(),)

    def __del__(self) -> None:
        self.close()


def kept(stream: Any) -> Batch | list[Any]:
    """A short stream as a batch, and a long one as a list of one temporary file."""
    file, options = _Spool(_IN_MEMORY), _options.parse({"format": "arrow-stream"}, "write")
    _native.write(native_rows(stream), _files.destination(file, None), options, None)
    is_short = file.tell() <= _IN_MEMORY
    file.seek(0)
    if not is_short:
        return [file]
    everything = _options.parse({"inference": "all"}, "read")
    return Batch._from_native(_native.read(_files.inputs(file, None), everything))
