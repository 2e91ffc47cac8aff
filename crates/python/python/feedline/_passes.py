"""Where each pass of a PyTorch loader starts.

A loader does not tell its dataset that a pass begins: each worker just iterates over its own copy,
at a time of its own. So the first worker to arrive takes the next position and records it in shared
memory, and the others find it there.
"""

from __future__ import annotations

import ctypes
import multiprocessing
import multiprocessing.context
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

# A slow worker may join a pass when the loop has already left it for later ones.
_PASSES_KEPT = 64


class Position(NamedTuple):
    """An epoch, and how many of its batches are behind."""

    epoch: int
    batch: int


class _Pass(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64) for name in ("seed", "number", "absent_workers", "epoch", "batch")
    ]


class _Record(ctypes.Structure):
    _fields_ = [
        ("upcoming", ctypes.c_uint64 * 2),
        ("current", ctypes.c_uint64 * 2),
        ("runs_ahead", ctypes.c_bool),
        ("count", ctypes.c_uint64),
        ("passes", _Pass * _PASSES_KEPT),
    ]


class Passes:
    """The passes over one dataset. A process shares them with its workers, but not other ranks."""

    def __init__(self, content: bytes = bytes(ctypes.sizeof(_Record))) -> None:
        # Only this context's lock can go to workers of every start method.
        self._shared: Any = multiprocessing.get_context("spawn").Value(_Record)
        ctypes.memmove(ctypes.byref(self._shared.get_obj()), content, len(content))
        self._owner, self._begun = os.getpid(), 0
        _living.add(self)

    @property
    def upcoming(self) -> Position:
        """Where the next pass starts."""
        with self._record() as record:
            return Position(*record.upcoming)

    @property
    def current(self) -> tuple[Position, bool]:
        """Where this pass started, and whether its batches are taken ahead of the loop."""
        with self._record() as record:
            return Position(*record.current), record.runs_ahead

    def move_to(self, position: Position) -> None:
        """Has the next pass start here."""
        with self._record() as record:
            record.upcoming = record.current = position
            record.runs_ahead = False

    def begin_at(self, start: Position, runs_ahead: bool) -> None:
        """Records a pass from here, after which comes the next epoch."""
        with self._record() as record:
            record.current, record.upcoming = start, (start.epoch + 1, 0)
            record.runs_ahead = runs_ahead

    def begin(self, runs_ahead: bool) -> Position:
        """Begins the next pass, or joins the one that another worker of this loader has begun."""
        worker = get_worker_info()
        with self._record() as record:
            start = Position(*record.upcoming)
            if worker is not None:
                # A loader's workers count up from one seed, which persistent ones keep.
                self._begun += 1
                key = (worker.seed - worker.id, self._begun)
                for known in record.passes:
                    if known.absent_workers and (known.seed, known.number) == key:
                        known.absent_workers -= 1
                        return Position(known.epoch, known.batch)
                record.passes[record.count % _PASSES_KEPT] = (*key, worker.num_workers - 1, *start)
                record.count += 1
            self.begin_at(start, runs_ahead)
            return start

    def __reduce__(self) -> tuple[Any, ...]:
        with self._record() as record:
            if multiprocessing.context.get_spawning_popen() is None:
                return Passes, (bytes(record),)
            return _inherit, (self._shared, self._owner)

    @contextmanager
    def _record(self) -> Iterator[_Record]:
        self._claim()
        with self._shared.get_lock():
            yield self._shared.get_obj()

    def _claim(self) -> None:
        """A child process that is no worker is a rank, and goes on with a copy."""
        if self._owner != os.getpid() and get_worker_info() is None:
            self._shared, self._owner = Passes(bytes(self._shared.get_obj()))._shared, os.getpid()


def _inherit(shared: Any, owner: int) -> Passes:
    passes = Passes.__new__(Passes)
    passes._shared, passes._owner, passes._begun = shared, owner, 0
    _living.add(passes)
    return passes


def _claim_all() -> None:
    for passes in list(_living):
        passes._claim()


_living: weakref.WeakSet[Passes] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    # A rank may fork its workers without having touched the dataset.
    os.register_at_fork(before=_claim_all)
