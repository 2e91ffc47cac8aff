"""Parsing Examples by a spec, under the names and rules of ``tf.io``.

A spec also works on files: ``feedline.read(path, spec=features)``, and likewise `feedline.Reader`.
TensorFlow's own feature and type objects are accepted wherever these are.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from feedline import _native, _options, _specs
from feedline._columns import Array, Ragged

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from feedline import keywords

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedFeature",
    "SparseFeature",
    "SparseTensor",
    "VarLenFeature",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
]


@dataclass(frozen=True)
class FixedLenFeature:
    """Exactly the values of `shape`, as an array. `dtype` is float32, int64 or bytes."""

    shape: Sequence[int]
    dtype: Any
    default_value: Any = None


@dataclass(frozen=True)
class FixedLenSequenceFeature:
    """Any number of steps of `shape`, as an array that is padded with `default_value`."""

    shape: Sequence[int]
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


@dataclass(frozen=True)
class VarLenFeature:
    """Any number of values, as a `SparseTensor`."""

    dtype: Any


@dataclass(frozen=True)
class SparseFeature:
    """Values with an index key and a size for each dimension, as a `SparseTensor`."""

    index_key: str | Sequence[str]
    value_key: str
    dtype: Any
    size: int | Sequence[int]
    already_sorted: bool = False


@dataclass(frozen=True)
class RaggedFeature:
    """Any number of values, divided further by `partitions`, as a `feedline.Ragged`."""

    dtype: Any
    value_key: str | None = None
    partitions: Sequence[Any] = ()

    class RowLengths(NamedTuple):
        """The key of the length of each row."""

        key: str

    class RowSplits(NamedTuple):
        """The key of where each row starts, and where the last ends."""

        key: str

    class RowStarts(NamedTuple):
        """The key of where each row starts."""

        key: str

    class RowLimits(NamedTuple):
        """The key of where each row ends."""

        key: str

    class ValueRowIds(NamedTuple):
        """The key of the row of each value."""

        key: str

    class UniformRowLength(NamedTuple):
        """Rows of one length."""

        length: int


class SparseTensor(NamedTuple):
    """Values, each with a row of `indices` that places it in an array of `dense_shape`."""

    indices: Array
    values: Array
    dense_shape: tuple[int, ...]


_Features: TypeAlias = Mapping[str, Any]
_Tensors: TypeAlias = dict[str, Any]


def parse_example(
    serialized: Iterable[bytes], features: _Features, **limits: Unpack[keywords.Limits]
) -> _Tensors:
    """Parses Examples, as ``tf.io.parse_example`` does. An error's record is the one at fault."""
    parsed = _parse(serialized, features, None, limits)
    return dict(zip(features, map(_tensor, parsed), strict=True))


def parse_single_example(
    serialized: bytes, features: _Features, **limits: Unpack[keywords.Limits]
) -> _Tensors:
    """As `parse_example`, for one Example and without the first axis."""
    tensors = parse_example([serialized], features, **limits)
    return {
        name: SparseTensor(tensor.indices[:, 1:], tensor.values, tensor.dense_shape[1:])
        if isinstance(tensor, SparseTensor)
        else tensor[0]
        for name, tensor in tensors.items()
    }


def parse_sequence_example(
    serialized: Iterable[bytes],
    context_features: _Features | None = None,
    sequence_features: _Features | None = None,
    **limits: Unpack[keywords.Limits],
) -> tuple[_Tensors, _Tensors, dict[str, Array]]:
    """Parses SequenceExamples, as ``tf.io.parse_sequence_example`` does.

    Returns:
        The context, the feature lists, and the steps of each record in the lists that are padded.
    """
    context, lists = context_features or {}, sequence_features or {}
    parsed = _parse(serialized, context, lists, limits)
    of_lists = dict(zip(lists, parsed[len(context) :], strict=True))
    return (
        dict(zip(context, map(_tensor, parsed[: len(context)]), strict=True)),
        {name: _tensor(each) for name, each in of_lists.items()},
        {name: numbers[0] for name, (form, _, _, numbers) in of_lists.items() if form == "dense"},
    )


def _parse(
    serialized: Iterable[bytes],
    features: _Features,
    lists: _Features | None,
    limits: keywords.Limits,
) -> list[_native.Parsed]:
    if isinstance(serialized, bytes | str):
        raise TypeError("expected several records; parse_single_example takes one")
    payloads = [bytes(each) if isinstance(each, memoryview) else each for each in serialized]
    return _native.parse_examples(payloads, _specs.reduce(features, lists), _options.parse(limits))


def _tensor(parsed: _native.Parsed) -> Any:
    form, values, shape, numbers = parsed
    if form == "dense":
        return values.reshape(shape)
    if form == "sparse":
        return SparseTensor(np.reshape(numbers[0], (-1, len(shape))), values, tuple(shape))
    return Ragged(values.reshape(-1, *shape), tuple(numbers))
