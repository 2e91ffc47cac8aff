"""Training batches as a dataset of PyTorch's, with its workers and ranks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np
import torch.distributed
from torch.utils.data import IterableDataset, get_worker_info

from feedline._dataset import Dataset, TrainingBatches
from feedline._errors import UsageError
from feedline._passes import Passes, Position
from feedline._stream import State, Stream, StreamBatches
from feedline._torch_support import (
    ALONE,
    Lists,
    Masked,
    Ranks,
    accelerate_calls,
    cut_by_rows,
    is_lightning_fetching,
    tensors,
)

__all__ = ["BatchDataset", "Lists", "Masked"]


class BatchDataset(IterableDataset):  # type: ignore[misc, type-arg, unused-ignore]
    """Whole batches, as dicts of tensors, for ``DataLoader(..., batch_size=None)``.

    Each pass is the next epoch. The batches and their order are the same for any number of workers.
    None is needed for speed, since other threads make batches ahead.

    Args:
        dataset: The rows: a `feedline.Dataset` or a `feedline.Stream`.
        batch_size: The rows of a batch on each rank.
        rank: By default that of ``torch.distributed``, if it is running when a pass begins.
        world_size: Likewise. Ranks that state the same two get the same batches, as those of one
            tensor-parallel group must.
        **options: ``shuffle``, ``seed``, ``last_batch`` and ``prefetch``, as for
            `feedline.Dataset.batches`; or for a stream those of `feedline.Stream.batches`, such as
            ``steps``, which is then the length of a pass.
    """

    def __new__(cls, dataset: object = None, *_: Any, **__: Any) -> BatchDataset:
        """Streams are passed over in a way of their own."""
        kind = _StreamDataset if isinstance(dataset, Stream) and cls is BatchDataset else cls
        return object.__new__(kind)

    def __init__(
        self,
        dataset: Dataset | Stream,
        batch_size: int,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        **options: Any,
    ) -> None:
        if (rank is None) != (world_size is None):
            raise UsageError("rank and world_size go together")
        for name in {"epochs", "first_epoch", "worker", "workers"} & set(options):
            raise UsageError(f"each pass is one epoch, so there is no {name}", hint="see set_epoch")
        self._dataset: Any = dataset
        self._size, self._options = batch_size, options
        self._stated = None if rank is None or world_size is None else (rank, world_size)
        self._parents_ranks = ALONE
        self._loaded_world_size: int | None = None
        self._passes = Passes()
        self._given, self._has_moved = 0, False
        self._batches(self._ranks())  # Bad options fail here, and not in a worker.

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
        if epoch > upcoming.epoch or "__iter__" not in accelerate_calls():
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
            if get_worker_info() is None and not accelerate_calls():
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
        batches: int = self._batches(ranks).batches_per_epoch
        return batches * ranks.world_size if ranks.under_accelerate else batches

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return _BatchesOfPass(self)

    def __getstate__(self) -> dict[str, Any]:
        is_for_child = get_spawning_popen() is not None
        return self.__dict__ | {"_parents_ranks": self._ranks() if is_for_child else ALONE}

    def _ranks(self) -> Ranks:
        # A worker that was spawned has neither its parent's process group nor its callers.
        is_worker = get_worker_info() is not None
        own, world_size, under_accelerate = self._parents_ranks if is_worker else ALONE
        group = torch.distributed
        if group.is_available() and group.is_initialized():
            own, world_size = group.get_rank(), group.get_world_size()
        own, world_size = self._stated or (own, world_size)
        return Ranks(own, world_size, under_accelerate or bool(accelerate_calls()))

    def _batches(self, ranks: Ranks, **options: Any) -> Any:
        share: dict[str, Any] = {"rank": ranks.own, "world_size": ranks.world_size}
        return self._dataset.batches(self._size, **share, **self._options, **options)

    def _rest_of_epoch(self, start: Position) -> TrainingBatches:
        ranks = self._ranks()
        if start.batch and self._loaded_world_size not in (None, ranks.world_size):
            message = "the world size has changed since the state was loaded"
            raise UsageError(message, hint="load it after init_process_group")
        batches: TrainingBatches = self._batches(ranks, epochs=1, first_epoch=start.epoch)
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
        return {name: tensors(value) for name, value in batch.items()}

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


class _StreamDataset(BatchDataset):
    """A `BatchDataset` of a stream. A position's ``batch`` tells which state was loaded, if any."""

    _loaded: tuple[int, list[State]] = (0, [])
    _pass: _StreamPass | None = None
    _parent_fetches = False

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        start, runs_ahead = self._passes.current
        if self._pass is not None and not runs_ahead and not self._has_moved:
            if consumed not in (None, self._pass.given):
                raise UsageError(f"{self._pass.given} batches were given, and not {consumed}")
            return self._pass.state()
        # A StatefulDataLoader asks too, but resumes by the state of the pass.
        if runs_ahead and (consumed or get_worker_info() is None and not accelerate_calls()):
            hint = "use no workers, or torchdata's StatefulDataLoader and its state"
            raise UsageError("the loader runs ahead of the loop", hint=hint)
        return self._opened(self._ranks(), start, may_be_stale=True).state_dict()

    def load_state_dict(self, state: State | Sequence[State]) -> None:
        states = [state] if isinstance(state, Mapping) else list(state)
        if get_worker_info() is None:
            self._loaded = (self._loaded[0] + 1, states)
            start = Position(max(one["epoch"] for one in states) // self._epochs, self._loaded[0])
            self._opened(self._ranks(), start)
            self._move_to(start)

    def __len__(self) -> int:
        if (steps := self._options.get("steps")) is None:
            raise TypeError("a stream's batches are not counted: give steps")
        ranks = self._ranks()
        return int(steps) * (ranks.world_size if ranks.under_accelerate else 1)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._pass = _StreamPass(self)
        return self._pass

    def __getstate__(self) -> dict[str, Any]:
        fetches = get_spawning_popen() is not None and is_lightning_fetching()
        return super().__getstate__() | {"_pass": None, "_parent_fetches": fetches}

    @property
    def _epochs(self) -> int:
        """The stream's epochs that a pass has to itself, so that it repeats no other's order."""
        is_endless = self._options.get("steps") is not None or self._dataset._native.is_endless()
        return 2**32 if is_endless else 1

    def _opened(self, ranks: Ranks, start: Position, may_be_stale: bool = False) -> StreamBatches:
        size, share = self._size, {"rank": ranks.own, "world_size": ranks.world_size}
        if ranks.under_accelerate:
            # One process makes each global batch, and Accelerate hands the shares out.
            size, share = size * ranks.world_size, {}
            if tokens := self._options.get("max_tokens"):
                share = {"max_tokens": tokens * ranks.world_size}
        options = {**self._options, **share, "first_epoch": start.epoch * self._epochs}
        batches: StreamBatches = self._dataset.batches(size, **options)
        if start.batch == self._loaded[0] != 0:
            batches.load_state_dict(self._loaded[1])
        elif start.batch and not may_be_stale:
            message = "the workers were started before the state was loaded"
            raise UsageError(message, hint="load it before the first pass")
        return batches


class _StreamPass(Iterator[dict[str, Any]]):
    """A pass over a stream. Its state is for torchdata's ``StatefulDataLoader``.

    The first worker makes all batches, on its threads. Any other would have to read the same rows.
    """

    _shares: list[dict[str, Any]]
    _before: dict[str, Any] | None

    def __init__(self, source: _StreamDataset) -> None:
        self._source, self._ranks, worker = source, source._ranks(), get_worker_info()
        self._runs_ahead = self._ranks.under_accelerate or worker is not None
        self._is_idle = worker is not None and worker.id > 0
        # Without a length, Lightning takes a batch ahead, and then saves the state as it is.
        is_fetched = source._parent_fetches or is_lightning_fetching()
        self._lags = is_fetched and source._options.get("steps") is None
        self._start(source._passes.begin(self._runs_ahead))

    def __next__(self) -> dict[str, Any]:
        if self._is_idle:
            raise StopIteration
        if self._source._has_moved and not self.given:
            # Lightning makes its first iterator before its hooks can set the epoch.
            passes = self._source._passes
            if passes.upcoming == (self._position.epoch, 0):
                passes.begin_at(self._position, self._runs_ahead)
            else:
                self._start(passes.begin(self._runs_ahead))
        if not self._shares:
            if self._lags or self._ranks.under_accelerate:
                self._before = self._batches.state_dict()
            batch = tensors(next(self._batches))
            ranks = self._ranks
            self._shares = cut_by_rows(batch, ranks.world_size if ranks.under_accelerate else 1)
        self.given += 1
        return self._shares.pop(0)

    def state(self) -> dict[str, Any]:
        # Accelerate asks while it takes the shares of the step after the loop's.
        is_ahead = self._lags or bool(self._shares)
        return self._before if self._before and is_ahead else self._batches.state_dict()

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self._position.epoch, "stream": None if self._is_idle else self.state()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        start = Position(state["epoch"], 0)
        self._source._passes.begin_at(start, self._runs_ahead)
        self._start(start)
        if state["stream"] is not None:
            self._batches.load_state_dict(state["stream"])

    def _start(self, start: Position) -> None:
        self._position, self.given, self._source._has_moved = start, 0, False
        self._batches = self._source._opened(self._ranks, start)
        self._shares, self._before = [], None
