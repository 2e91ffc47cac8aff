"""Writing piece by piece."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from feedline import _files, _native, _options
from feedline._batch import Data, native_rows
from feedline._errors import UsageError, warn

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from feedline import keywords


class Writer:
    """An output of any format that is written in pieces, and appears whole or not at all.

    Leaving a ``with`` block publishes it. An exception, in the block or from `write`, discards it
    and leaves any earlier output as it was. So does a writer that is never closed, with a warning.
    A file object or a pipe keeps what it was already sent. A forked child cannot use the writer,
    and leaves its output alone.

    Args:
        target: A path, a URL or a file object, as for `write`.
        storage_options: The options of a URL's store.
        **options: The options of `write`, but for ``shards``, ``shuffle`` and ``limit``, which
            need all rows at once. ``shard_size`` does not.
    """

    _state = "closed"  # Until it has opened.

    def __init__(
        self,
        target: _files.Target,
        *,
        storage_options: _files.StorageOptions = None,
        **options: Unpack[keywords.Write],
    ) -> None:
        self._name, self._process = _files.display_name(target), os.getpid()
        parsed = _options.parse(options, "write")
        self._native = _native.Writer(_files.destination(target, storage_options), parsed)
        self._rows, self._state = 0, "open"

    @property
    def num_rows(self) -> int:
        """The rows written so far."""
        return self._rows

    def write(self, data: Data) -> None:
        """Appends rows in any form that `write` takes. Their arrays may then be filled again.

        The first rows settle the columns. Later ones need the same names and shapes, and values
        that those types hold.
        """
        self._check_open()
        try:
            self._rows = self._native.write(native_rows(data))
        except BaseException:
            self._discard()
            raise

    def close(self) -> None:
        """Completes the output and makes it appear. It is an error if that was discarded."""
        if self._state == "closed":
            return
        self._check_open()
        self._state = "discarded"
        self._native.finish()
        self._state = "closed"

    def discard(self) -> None:
        """Gives up the output, unless it has appeared already."""
        if self._state != "closed":
            self._discard()
            self._state = "closed"

    def __del__(self) -> None:
        # Not `weakref.finalize`, which would come before a handler that closes it at exit.
        if self._state == "open" and self._process == os.getpid():
            warn(f"{self._name}: discarded, since its writer was never closed")

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.close()
        else:
            self.discard()

    def _discard(self) -> None:
        self._state = "discarded"
        self._native.discard()

    def _check_open(self) -> None:
        if self._state == "closed":
            raise UsageError("the writer is closed")
        if self._state == "discarded":
            raise UsageError("the output was discarded after an earlier error")
