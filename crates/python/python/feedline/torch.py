"""Training batches as a dataset of PyTorch's, with its workers and ranks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.distributed
import torch.utils.data

from feedline import _arrays
from feedline._dataset import Dataset, TrainingBatches
from feedline._errors import UsageError

__all__ = ["BatchDataset"]


class BatchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc, type-arg, unused-ignore]
    """An epoch of whole batches, as dicts of tensors, for ``DataLoader(..., batch_size=None)``.

    The batches and their order are the same for any number of workers. None is needed for speed,
    since other threads make batches ahead.

    Args:
        dataset: The rows.
        batch_size: The rows of a batch on each rank.
        rank: By default that of ``torch.distributed``, if it is running.
        world_size: Likewise.
        **options: ``shuffle``, ``seed``, ``last_batch`` and ``prefetch``, as for
            `feedline.Dataset.batches`.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        **options: Any,
    ) -> None:
        if (rank is None) != (world_size is None):
            raise UsageError("rank and world_size go together")
        if rank is None:
            group = torch.distributed
            is_running = group.is_available() and group.is_initialized()
            rank, world_size = (group.get_rank(), group.get_world_size()) if is_running else (0, 1)
        self._dataset, self._size = dataset, batch_size
        self._options: dict[str, Any] = dict(options, rank=rank, world_size=world_size)
        # The epoch and its first batch, and whether workers took the last pass. Shared, so that
        # persistent workers see changes.
        self._shared = torch.zeros(3, dtype=torch.int64).share_memory_()
        self._given = 0
        self._start()

    @property
    def epoch(self) -> int:
        """The epoch of the next pass."""
        return int(self._shared[0])

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. A position that was loaded in that epoch stays."""
        if epoch != self.epoch:
            self._move_to(epoch, 0)

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position, which suits any number of workers and is the same on every rank.

        Args:
            consumed: The batches that the loop has taken in this pass. With workers it must be
                given, since they run ahead in other processes.
        """
        if consumed is None and self._shared[2]:
            raise UsageError("workers run ahead of the loop", hint="give the batches consumed")
        position = self._start()
        position.advance(self._given if consumed is None else consumed)
        return position.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass the rest of the epoch that a state was saved in."""
        anywhere = self._batches(epochs=math.inf)
        anywhere.load_state_dict(state)
        self._move_to(state["epoch"], state["batch"])

    def __len__(self) -> int:
        return self._start().remaining

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = torch.utils.data.get_worker_info()
        batches, self._given = self._start(), 0
        self._shared[2] = worker is not None
        if worker is not None:
            state = batches.state_dict()
            share = {"worker": worker.id, "workers": worker.num_workers}
            batches = self._batches(epochs=1, first_epoch=self.epoch, **share)
            batches.load_state_dict(state)
        for batch in batches:
            self._given += 1
            batch["row_ids"] = batch["row_ids"].view(np.int64)
            yield _tensors(batch)

    def _batches(self, **options: Any) -> TrainingBatches:
        return self._dataset.batches(self._size, **self._options, **options)

    def _start(self) -> TrainingBatches:
        batches = self._batches(epochs=1, first_epoch=self.epoch)
        batches.advance(int(self._shared[1]))
        return batches

    def _move_to(self, epoch: int, batch: int) -> None:
        self._shared[:] = torch.tensor([epoch, batch, 0])
        self._given = 0


def _tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tensors(item) for name, item in value.items()}
    if type(value) is np.ndarray and value.dtype != object:
        return torch.from_numpy(value)
    if _arrays.is_sparse(value):
        # COO, because a row's indices may be in any order and may repeat.
        rows = np.repeat(np.arange(value.shape[0]), np.diff(value.indptr))
        indices = torch.from_numpy(np.stack([rows, value.indices]))
        values = torch.from_numpy(value.data)
        return torch.sparse_coo_tensor(indices, values, value.shape, check_invariants=False)
    return value
