"""Columns as tensors, and what the libraries around PyTorch give no other sign of."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from feedline import _arrays
from feedline._columns import Ragged, Structs
from feedline._errors import UsageError


class Ranks(NamedTuple):
    """This process among all."""

    own: int
    world_size: int
    # Accelerate takes the batches of all ranks from one dataset, and gives each rank its own.
    under_accelerate: bool


ALONE = Ranks(0, 1, False)


class Lists(NamedTuple):
    """A column of lists, as `torch.nn.EmbeddingBag` and jagged tensors take them.

    Attributes:
        values: The values of all rows, end to end.
        offsets: Where each row starts and the last ends. If lists are nested, they are offsets into
            `values`, which is then `Lists` itself.
        nulls: True for each row that is missing rather than empty, or None if none is.
    """

    values: Any
    offsets: torch.Tensor
    nulls: torch.Tensor | None


class Masked(NamedTuple):
    """A dense column of a batch in which some values are missing.

    Attributes:
        values: The values, with filler where there are none. Those of structs are a dict.
        nulls: True for each value that is missing.
    """

    values: Any
    nulls: torch.Tensor


def tensors(value: Any) -> Any:
    """Columns with their numbers as tensors, which share their memory. Times become integers."""
    if isinstance(value, Mapping):
        return {name: tensors(item) for name, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype != object:
        if isinstance(value, np.ma.MaskedArray):
            return Masked(tensors(value.data), tensors(np.ma.getmaskarray(value)))
        return torch.from_numpy(value.view(np.int64) if value.dtype.kind in "mM" else value)
    if isinstance(value, Ragged):
        lists = tensors(value.values)
        nulls = (value.nulls, *(value.inner_nulls or [None] * (len(value.offsets) - 1)))
        for offsets, missing in zip(value.offsets[::-1], nulls[::-1], strict=True):
            lists = Lists(lists, tensors(offsets), tensors(missing))
        return lists
    if isinstance(value, Structs):
        fields = tensors(value.fields)
        return fields if value.nulls is None else Masked(fields, tensors(value.nulls))
    if _arrays.is_sparse(value):
        # COO, because a row's indices may be in any order and may repeat.
        rows = np.repeat(np.arange(value.shape[0]), np.diff(value.indptr))
        indices = torch.from_numpy(np.stack([rows, value.indices]))
        values = torch.from_numpy(value.data)
        return torch.sparse_coo_tensor(indices, values, value.shape, check_invariants=False)
    return value


def cut_by_rows(batch: dict[str, Any], parts: int) -> list[dict[str, Any]]:
    """A batch of tensors in even parts, for Accelerate to join and to cut again."""
    if parts == 1:
        return [batch]
    for name, column in batch.items():
        if not isinstance(column, torch.Tensor) or column.is_sparse:
            hint = "pad it or leave it out, or do not prepare the loader: it has its rank's share"
            raise UsageError("Accelerate can share out only dense numbers", column=name, hint=hint)
    pieces = {name: column.tensor_split(parts) for name, column in batch.items()}
    return [{name: cut[part] for name, cut in pieces.items()} for part in range(parts)]


def accelerate_calls() -> list[str]:
    """The methods that are running, of those wrappers of Accelerate's that share batches out."""
    wrappers = ("DataLoaderDispatcher", "IterableDatasetShard")
    return [method for kind, method in _callers("accelerate.data_loader") if kind in wrappers]


def is_lightning_fetching() -> bool:
    """Whether Lightning is starting a pass, in which it may take a batch ahead."""
    return any(kind == "_PrefetchDataFetcher" for kind, _ in _callers("loops.fetchers"))


def _callers(module: str) -> Iterator[tuple[str, str]]:
    """The class and name of each running method of the module whose name ends so."""
    frame = inspect.currentframe()
    while frame is not None:
        if str(frame.f_globals.get("__name__")).endswith(module):
            yield type(frame.f_locals.get("self")).__name__, frame.f_code.co_name
        frame = frame.f_back
