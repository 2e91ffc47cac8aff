"""Feature specs, ours or TensorFlow's, reduced to plain values for Rust."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline import _native
from feedline._errors import UsageError

_WHOLE, _NUMBER = (int, np.integer), (int, float, np.number)
_DEFAULTS: dict[str, tuple[type, ...]] = {"bytes": (bytes,), "int64": _WHOLE}
# NumPy takes microseconds to name a type, which adds up over a wide spec.
_KINDS = {np.float32: "float32", np.int64: "int64"} | dict.fromkeys(
    (bytes, str, np.bytes_, np.str_), "bytes"
)


def reduce(features: Mapping[str, Any] | None, lists: Mapping[str, Any] | None) -> _native.Spec:
    """The features, and the feature lists of SequenceExamples."""
    return _each(features or {}), None if lists is None else _each(lists)


def _each(features: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    reduced = []
    for name, feature in features.items():
        try:
            reduced.append((name, _feature(feature)))
        except (TypeError, ValueError) as error:
            raise UsageError(str(error), column=name) from None
    return reduced


def _feature(feature: Any) -> dict[str, Any]:
    form = type(feature).__name__
    if not hasattr(feature, "dtype"):
        raise TypeError(f"expected a FixedLenFeature or the like, not {form}")
    kind = _kind(feature.dtype)
    match form:
        case "FixedLenFeature":
            fields = _fixed("fixed", feature, kind)
        case "FixedLenSequenceFeature":
            fields = _fixed("fixed_sequence", feature, kind)
            fields["allow_missing"] = bool(feature.allow_missing)
        case "VarLenFeature":
            fields = {"form": "var_len"}
        case "RaggedFeature":
            partitions = [(type(each).__name__, each[0]) for each in feature.partitions]
            fields = {"form": "ragged", "value_key": feature.value_key, "partitions": partitions}
        case "SparseFeature":
            keys, shape = np.ravel(feature.index_key).tolist(), _shape(feature.size)
            if len(keys) != len(shape):
                raise ValueError(f"there are {len(keys)} index keys for {len(shape)} sizes")
            fields = {"form": "sparse", "value_key": feature.value_key}
            fields |= {"index_keys": keys, "shape": shape}
        case _:
            raise TypeError(f"expected a FixedLenFeature or the like, not {form}")
    return fields | {"kind": kind}


def _fixed(form: str, feature: Any, kind: str) -> dict[str, Any]:
    default = feature.default_value
    if default is not None:
        default = np.array(default, object).reshape(-1).tolist()
        default = [item.encode() if isinstance(item, str) else item for item in default]
        if not all(isinstance(item, _DEFAULTS.get(kind, _NUMBER)) for item in default):
            raise TypeError(f"the default is not of {kind}")
    return {"form": form, "shape": _shape(feature.shape), "default": default}


def _shape(shape: Any) -> list[int]:
    sizes = [shape] if isinstance(shape, _WHOLE) else list(shape)
    if not all(isinstance(size, _WHOLE) and size >= 0 for size in sizes):
        raise ValueError(f"each size of a shape is a whole number from 0 up, unlike {sizes}")
    return [int(size) for size in sizes]


def _kind(dtype: Any) -> str:
    if isinstance(dtype, type) and dtype in _KINDS:
        return _KINDS[dtype]
    name = dtype if isinstance(dtype, str) else getattr(dtype, "name", None) or np.dtype(dtype).name
    return "bytes" if name in ("string", "bytes", "str") else str(name)
