"""Training batches as a dataset of PyTorch's, with its workers and ranks."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Iterator, Mapping
from multiprocessing.context import get_spawning_popen
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed
from torch.utils.data import IterableDataset, get_worker_info

from feedline import _arrays
from feedline._dataset import Dataset, TrainingBatches
from feedline._errors import UsageError
from feedline._passes import Passes, Position

__all__ = ["BatchDataset"]


class _Ranks(NamedTuple):
    own: int
    world_size: int
    # Accelerate takes the batches of all ranks from one dataset, and gives each rank its own.
    under_accelerate: bool


_ALONE = _Ranks(0, 1, False)


class BatchDataset(IterableDataset):  # type: ignore[misc, type-arg, unused-ignore]
    """Whole batches, as dicts of tensors, for ``DataLoader(..., batch_size=None)``.

    Each pass is the next epoch. The batches and their order are the same for any number of workers.
    None is needed for speed, since other threads make batches ahead.

    Args:
        dataset: The rows.
        batch_size: The rows of a batch on each rank.
        rank: By default that of ``torch.distributed``, if it is running when a pass begins.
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
        self._dataset, self._size, self._options = dataset, batch_size, options
        self._stated = None if rank is None or world_size is None else (rank, world_size)
        self._parents_ranks = _ALONE
        self._loaded_world_size: int | None = None
        self._passes = Passes()
        self._given, self._has_moved = 0, False
        self._rest_of_epoch(Position(0, 0))  # Bad options fail here, and not in a worker.

    @property
    def epoch(self) -> int:
        """The epoch of the next pass."""
        return self._passes.upcoming.epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. A position that was loaded in that epoch stays."""
        if epoch < 0:
            raise UsageError(f"epoch cannot be {epoch}")
        upcoming = self._passes.upcoming
        # Accelerate sets its own count before each pass, and starts that at 0 after a resume too.
        if epoch > upcoming.epoch or "__iter__" not in _accelerate_calls():
            self._move_to(upcoming if epoch == upcoming.epoch else Position(epoch, 0))

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position, which suits any number of workers and is the same on every rank.

        Args:
            consumed: The batches that the loop has taken in this pass. It must be given with
                workers or Accelerate, which run ahead of the loop.
        """
        start, runs_ahead = self._passes.current
        if consumed is None and runs_ahead:
            # A StatefulDataLoader asks too, but resumes by the state of the pass.
            if get_worker_info() is None and not _accelerate_calls():
                raise UsageError("the loader runs ahead of the loop", hint="give consumed")
            consumed = 0
        consumed = self._given if consumed is None else consumed
        batches = self._rest_of_epoch(start)
        if not 0 <= consumed <= batches.remaining:
            message = f"{consumed} batches cannot be consumed in a pass of {batches.remaining}"
            raise UsageError(message, hint="count them from the start of this pass")
        batches.advance(consumed)
        return batches.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass the rest of the epoch that a state was saved in."""
        position = self._position_of(state)
        if get_worker_info() is None:
            self._loaded_world_size = self._ranks().world_size
            self._move_to(position)

    def __len__(self) -> int:
        """The batches in a whole epoch."""
        ranks = self._ranks()
        batches = self._batches(ranks).batches_per_epoch
        return batches * ranks.world_size if ranks.under_accelerate else batches

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return _BatchesOfPass(self)

    def __getstate__(self) -> dict[str, Any]:
        is_for_child = get_spawning_popen() is not None
        return self.__dict__ | {"_parents_ranks": self._ranks() if is_for_child else _ALONE}

    def _ranks(self) -> _Ranks:
        # A worker that was spawned has neither its parent's process group nor its callers.
        is_worker = get_worker_info() is not None
        own, world_size, under_accelerate = self._parents_ranks if is_worker else _ALONE
        group = torch.distributed
        if group.is_available() and group.is_initialized():
            own, world_size = group.get_rank(), group.get_world_size()
        own, world_size = self._stated or (own, world_size)
        return _Ranks(own, world_size, under_accelerate or bool(_accelerate_calls()))

    def _batches(self, ranks: _Ranks, **options: Any) -> TrainingBatches:
        share: dict[str, Any] = {"rank": ranks.own, "world_size": ranks.world_size}
        return self._dataset.batches(self._size, **share, **self._options, **options)

    def _rest_of_epoch(self, start: Position) -> TrainingBatches:
        ranks = self._ranks()
        if start.batch and self._loaded_world_size not in (None, ranks.world_size):
            message = "the world size has changed since the state was loaded"
            raise UsageError(message, hint="load it after init_process_group")
        batches = self._batches(ranks, epochs=1, first_epoch=start.epoch)
        batches.advance(start.batch)
        return batches

    def _position_of(self, state: Mapping[str, Any]) -> Position:
        """Fails unless the state is of these rows and options."""
        self._batches(self._ranks(), epochs=math.inf).load_state_dict(state)
        return Position(state["epoch"], state["batch"])

    def _move_to(self, position: Position) -> None:
        self._passes.move_to(position)
        self._given, self._has_moved = 0, True


class _BatchesOfPass(Iterator[dict[str, Any]]):
    """One worker's part of a pass. Its state is for torchdata's ``StatefulDataLoader``."""

    _batches: Iterator[dict[str, Any]]
    _given: int
    _is_fresh: bool

    def __init__(self, source: BatchDataset) -> None:
        self._source, self._ranks = source, source._ranks()
        self._runs_ahead = self._ranks.under_accelerate or get_worker_info() is not None
        self._start(source._passes.begin(self._runs_ahead), 0)

    def __next__(self) -> dict[str, Any]:
        if self._is_fresh and self._source._has_moved:
            self._follow_move()
        self._is_fresh = False
        batch = next(self._batches)
        self._given = self._source._given = self._given + 1
        batch["row_ids"] = batch["row_ids"].view(np.int64)
        if self._ranks.under_accelerate:
            # It joins and cuts every value by rows.
            batch["epoch"] = np.full(len(batch["row_ids"]), batch["epoch"])
        return {name: _tensors(value) for name, value in batch.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"start": self._start_state, "steps": self._given // self._batches_in_step}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        start = self._source._position_of(state["start"])
        self._source._passes.begin_at(start, self._runs_ahead)
        self._start(start, state["steps"])

    def _follow_move(self) -> None:
        """Lightning makes its first iterator before its hooks can set the epoch."""
        passes = self._source._passes
        if passes.upcoming == (self._position.epoch, 0):
            passes.begin_at(self._position, self._runs_ahead)
        else:
            self._start(passes.begin(self._runs_ahead), 0)

    def _start(self, start: Position, steps_taken: int) -> None:
        source, ranks, info = self._source, self._ranks, get_worker_info()
        self._position, self._is_fresh, source._has_moved = start, True, False
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        shares, self._batches_in_step = [ranks], 1
        if ranks.under_accelerate:
            # The batches of a step must follow one another, so the first worker makes them all.
            shares = [ranks._replace(own=own) for own in range(ranks.world_size) if worker == 0]
            worker, workers, self._batches_in_step = 0, 1, ranks.world_size
        self._start_state = source._rest_of_epoch(start).state_dict()
        options = {"epochs": 1, "first_epoch": start.epoch, "worker": worker, "workers": workers}
        streams = [source._batches(share, **options) for share in shares]
        for stream in streams:
            stream.load_state_dict(self._start_state)
            stream.advance(steps_taken)
        self._batches = itertools.chain.from_iterable(zip(*streams, strict=True))
        self._given = source._given = steps_taken * self._batches_in_step


def _accelerate_calls() -> list[str]:
    """The methods that are running, of those wrappers of Accelerate's that share batches out.

    It gives a dataset no other sign that it does so.
    """
    calls, frame = [], inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__") == "accelerate.data_loader":
            wrapper = type(frame.f_locals.get("self")).__name__
            if wrapper in ("DataLoaderDispatcher", "IterableDatasetShard"):
                calls.append(frame.f_code.co_name)
        frame = frame.f_back
    return calls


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
