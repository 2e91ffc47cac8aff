"""The exceptions and the warning."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any, ClassVar

_PACKAGE = os.path.dirname(__file__) + os.sep


class Note(UserWarning):
    """Something was guessed, skipped or changed. The command prints the same notes."""


class Error(Exception):
    """What went wrong, where, and what to try. Each part of the position is None if unknown.

    Attributes:
        kind: The name of the kind, which is the same in Rust, such as ``"Checksum"``.
        message: What was expected and what was found.
        hint: What to try.
        file: The name of the input or output.
        record: The record or row, counted from 0.
        line: The line of a text file, counted from 1.
        offset: Where the record starts, in uncompressed bytes.
        column: The column, feature or field.
    """

    kind: ClassVar[str] = "Error"

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        file: str | None = None,
        record: int | None = None,
        line: int | None = None,
        offset: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.hint, self.file = message, hint, file
        self.record, self.line, self.offset, self.column = record, line, offset, column

    def __str__(self) -> str:
        column = None if self.column is None else f'"{self.column}"'
        parts = {"record": self.record, "line": self.line, "offset": self.offset, "column": column}
        place = ", ".join(f"{name} {value}" for name, value in parts.items() if value is not None)
        text = ": ".join(filter(None, (self.file, place, self.message)))
        return f"{text}; {self.hint}" if self.hint else text

    def __reduce__(self) -> tuple[Any, ...]:
        errno = {"errno": self.errno} if isinstance(self, OSError) else {}
        return type(self), (self.message,), self.__dict__ | errno


class IoError(Error, OSError):
    """The operating system, a store or a file object failed. The last two give the cause."""

    kind = "Io"


class NotFoundError(IoError, FileNotFoundError):
    """A file or a shard is missing."""

    kind = "NotFound"


class DataError(Error, ValueError):
    """The base of all errors whose cause lies in the data."""


class TruncatedError(DataError):
    """The data ends too early."""

    kind = "Truncated"


class ChecksumError(DataError):
    """A checksum does not match."""

    kind = "Checksum"


class MalformedError(DataError):
    """The data breaks the rules of its format."""

    kind = "Malformed"


class SchemaError(DataError):
    """A column is missing, or has the wrong type or shape."""

    kind = "Schema"


class SchemaChangedError(SchemaError):
    """Later data does not fit a schema that was inferred from the start of the input."""

    kind = "SchemaChanged"


class LossError(DataError):
    """A value cannot be carried over unchanged."""

    kind = "Value"


class LimitError(DataError):
    """Something is larger than a limit, or than its format allows."""

    kind = "Limit"


class UnsupportedError(Error):
    """A format, version or feature that feedline does not handle."""

    kind = "Unsupported"


class UsageError(Error, ValueError):
    """The arguments or options make no sense."""

    kind = "Usage"


class InternalError(Error):
    """A fault in feedline itself."""

    kind = "Internal"


def _descendants(base: type[Error]) -> list[type[Error]]:
    return [base, *(each for child in base.__subclasses__() for each in _descendants(child))]


_BY_KIND = {each.kind: each for each in _descendants(Error) if "kind" in vars(each)}


def from_native(
    kind: str,
    message: str,
    hint: str | None,
    position: tuple[str | None, int | None, int | None, int | None, str | None],
    errno: int | None,
) -> Error:
    """The exception for an error of Rust's."""
    file, record, line, offset, column = position
    error = _BY_KIND.get(kind, Error)(
        message,
        hint=hint,
        file=file,
        record=record,
        line=line,
        offset=offset,
        column=column,
    )
    if isinstance(error, OSError):
        error.errno = errno
    return error


def warn(note: str) -> None:
    """Issues a note as a warning at the user's own line."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    # With no registry: `warnings.warn` would show it for only the first file of a loop.
    module = frame.f_globals.get("__name__", "<unknown>")
    warnings.warn_explicit(note, Note, frame.f_code.co_filename, frame.f_lineno, module)
