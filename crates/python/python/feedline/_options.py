"""Keyword arguments, reduced to the text that options are set by."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from feedline import _native, _specs
from feedline._errors import UsageError

_HAVE_FORMAT = ("read", "write", "merge")


def parse(keywords: Mapping[str, Any], *sets: str) -> _native.Options:
    """The limits among `keywords`, and the options of `sets`, such as "read". Others are errors."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if "format" in given:
        sides = {"from_" if name == "read" else "to" for name in sets if name in _HAVE_FORMAT}
        if len(sides) > 1:
            raise UsageError("the format of which side?", hint="give from_= or to=")
        given |= {side: given.pop("format") for side in sides}
    specs = [given.pop(name, None) for name in ("spec", "sequence_spec") if "read" in sets]
    reduced = {name: _reduce(value) for name, value in given.items()}
    # Batches are made under the limits of their dataset.
    options = _native.Options(reduced, [*sets] if "batches" in sets else [*sets, "context"])
    has_spec = any(spec is not None for spec in specs)
    return options.with_spec(_specs.reduce(*specs)) if has_spec else options


def names(value: str | Iterable[str]) -> list[str]:
    """One name or several."""
    return [value] if isinstance(value, str) else list(value)


def type_name(dtype: Any) -> str:
    """feedline's name for a type of NumPy's or Python's, or for its own name."""
    if isinstance(dtype, str):
        return dtype
    found = np.dtype(dtype)
    return {"U": "text", "S": "bytes"}.get(found.kind, found.name)


def _reduce(value: Any) -> bool | str | list[str]:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Mapping):
        return [f"{key}={_text(item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | type):
        return [_text(item) for item in value]
    return _text(value)


def _text(value: Any) -> str:
    if isinstance(value, type | np.dtype):
        return type_name(value)
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)
