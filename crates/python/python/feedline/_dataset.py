"""Shuffled, resumable training batches."""

from __future__ import annotations

import dataclasses
import json
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from feedline import _files, _native, _options
from feedline._batch import Batch, Data
from feedline._columns import Field
from feedline._encoder import Encoder, Fit, Form, held, opened
from feedline._errors import UsageError
from feedline._files import PathName, Source, StorageOptions


class Dataset:
    """The kept rows of a table, ready to be dealt out in any order.

    Making it reads and checks the whole table once. What exceeds ``memory`` is kept on disk.
    A forked process shares it. A pickle holds how it was made, and not its rows.

    Args:
        table: Files, as for `read`, or rows in memory, as for `write`.
        encoder: An `Encoder`, or a `Fit` to learn one in the same pass. Without either, the
            columns but the label and the weights are laid side by side.
        label: Without an encoder, the label, if it is not called ``label``.
        weights: Without an encoder, the weights: numbers from 0 up.
        dtype: Without an encoder, the type of the features. By default it is float32.
        lossy: Take the nearest value where one does not fit that type.
        form: With an encoder: one-hot rows, dense or sparse; or the numbers and ``"levels"``.
        refuse_unseen: Fail on a level that the encoder does not have.
        extra_columns: Columns of any type that each batch carries as they are.
        missing_label: What becomes of a row with no label.
        cache: A local file that keeps the rows for later runs and for other ranks.
        in_place: Keep only row ids, and read each batch from files that have random access, or from
            arrays, which must then not change.
        storage_options: What fsspec needs for URLs.
        **options: The options of `read`.
    """

    def __init__(
        self,
        table: Source | Data,
        *,
        encoder: Encoder | Fit | None = None,
        label: str | None = None,
        weights: str | None = None,
        dtype: Any = None,
        lossy: bool = False,
        form: Form | None = None,
        refuse_unseen: bool = False,
        extra_columns: Sequence[str] = (),
        missing_label: Literal["skip", "keep", "refuse"] | None = None,
        cache: PathName | None = None,
        in_place: bool = False,
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> None:
        if encoder is not None and (label, weights, dtype) != (None, None, None):
            raise UsageError("an encoder settles the label, the weights and the type")
        if encoder is None and (form or refuse_unseen):
            raise UsageError("form and refuse_unseen are for an encoder")
        if isinstance(encoder, Fit):
            na = (*encoder.na, *_options.names(options.get("na") or ()))
            encoder, options = dataclasses.replace(encoder, na=na), options | {"na": na}
        given = {
            "encoding": (form, refuse_unseen, False),
            "label": label,
            "weights": weights,
            "dtype": None if dtype is None else _options.type_name(dtype),
            "lossy": lossy,
            "extra_columns": _options.names(extra_columns),
            "missing_label": missing_label,
            "cache": cache and os.path.abspath(cache),
            "in_place": in_place,
        }
        self._build(held(table), encoder, given, storage_options, options)

    def _build(
        self,
        table: Batch | list[Any],
        encoder: Encoder | Fit | None,
        given: dict[str, Any],
        storage_options: StorageOptions,
        options: dict[str, Any],
    ) -> None:
        parsed = _options.parse(options, "read")
        parsed = parsed.with_random_access() if given["in_place"] else parsed
        fit, fitted = (encoder, None) if isinstance(encoder, Fit) else (None, encoder)
        portable = table if isinstance(table, Batch) else list(map(_files.portable, table))
        with opened(table, storage_options) as rows:
            arguments = given | {"encoder": fitted and fitted._native}
            self._native = _native.Dataset(rows, fit, arguments, parsed)
        self._recipe: tuple[Callable[..., Dataset], tuple[Any, ...]]
        self._recipe = _rebuild, (portable, self.encoder, given, storage_options, options)

    def __len__(self) -> int:
        """The number of rows in an epoch."""
        return self._native.rows()

    @property
    def features(self) -> Field:
        """The type and shape of a batch's features."""
        name, dtype, layout, shape = self._native.features()
        return Field(name, dtype, layout, tuple(shape))

    @property
    def encoder(self) -> Encoder | None:
        """The encoder, if there is one."""
        native = self._native.encoder()
        return None if native is None else Encoder(native)

    @property
    def counts(self) -> dict[str, int]:
        """The rows of the whole table, those left out, and its missing and unseen values."""
        return dict(self._native.counts())

    def split(self, fraction: float, seed: int = 0) -> tuple[Dataset, Dataset]:
        """A training part, and a validation part with `fraction` of the rows. Nothing is copied."""
        training, validation = self._native.split(fraction, seed)
        return (
            self._derived(training, _part, fraction, seed, 0),
            self._derived(validation, _part, fraction, seed, 1),
        )

    def select(self, row_ids: ArrayLike, labels: ArrayLike | None = None) -> Dataset:
        """The rows with these ids, in this order and as often as listed, with any new labels."""
        ids = np.ravel(row_ids)
        if ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0):
            raise UsageError("row ids are whole numbers from 0 up")
        ids = ids.astype(np.uint64)
        labels = None if labels is None else np.ravel(labels).astype(np.float32)
        return self._derived(self._native.select(ids, labels), Dataset.select, ids, labels)

    def batches(
        self,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        epochs: float = 1,
        first_epoch: int = 0,
        last_batch: Literal["short", "drop", "pad", "slide"] = "short",
        rank: int = 0,
        world_size: int = 1,
        worker: int = 0,
        workers: int = 1,
        prefetch: int | None = None,
    ) -> TrainingBatches:
        """Starts on the batches, which other threads make ahead.

        Args:
            batch_size: The rows of a batch on each rank.
            shuffle: Give each epoch an order of its own.
            seed: With the epoch and the number of rows, it settles that order in every release.
            epochs: Any number, also a fraction or ``math.inf``.
            first_epoch: Where to start, for a loop that makes an iterator for each epoch.
            last_batch: What becomes of the rows that do not fill a last batch on every rank.
            rank: Whose share of each global batch to give.
            world_size: The number of ranks.
            worker: Give only every `workers`-th of the rank's batches, from this one.
            workers: The number of workers.
            prefetch: How many batches to make ahead.
        """
        given = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "seed": seed,
            "epochs": epochs,
            "first_epoch": first_epoch,
            "last_batch": last_batch,
            "rank": rank,
            "world_size": world_size,
            "worker": worker,
            "workers": workers,
            "prefetch": prefetch,
        }
        for name, value in given.items():
            if isinstance(value, int | np.integer) and value < 0:
                raise UsageError(f"{name} cannot be {value}")
        return TrainingBatches(self, given)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def _derived(self, native: _native.Dataset, make: Callable[..., Dataset], *how: Any) -> Dataset:
        derived = Dataset.__new__(Dataset)
        derived._native, derived._recipe = native, (make, (self, *how))
        return derived


def _rebuild(*recipe: Any) -> Dataset:
    dataset = Dataset.__new__(Dataset)
    dataset._build(*recipe)
    return dataset


def _part(whole: Dataset, fraction: float, seed: int, index: int) -> Dataset:
    return whole.split(fraction, seed)[index]


class TrainingBatches(Iterator[dict[str, Any]]):
    """The batches of a `Dataset`. It keeps its place across a fork or a pickle.

    Each batch is a dict of ``"features"``, float32 ``"labels"`` and ``"weights"``, ``"row_ids"``
    and ``"epoch"``. Where they were asked for it has ``"levels"``, ``"extra"`` (a dict of the extra
    columns) and ``"mask"``, which is False for padding. Its arrays are the caller's to keep.
    """

    def __init__(self, dataset: Dataset, given: dict[str, Any], /) -> None:
        """Private: use `Dataset.batches`."""
        self._arguments = (dataset, given)
        self._native = dataset._native.batches(given)
        self._is_dense = dataset.features.layout == "dense"
        # Its threads may call Python, so they must end before the interpreter does.
        weakref.finalize(self, self._native.close)

    def __next__(self) -> dict[str, Any]:
        batch = self._native.next()
        if batch is None:
            raise StopIteration
        if not self._is_dense:
            batch["features"] = Batch._from_native(batch["features"])["features"]
        if "extra" in batch:
            batch["extra"] = dict(Batch._from_native(batch["extra"]))
        return batch

    @property
    def batches_per_epoch(self) -> int:
        """How many batches each rank gets in an epoch, over all its workers."""
        return self._native.batches_per_epoch()

    @property
    def remaining(self) -> int:
        """How many batches are still to come."""
        return self._native.remaining()

    def advance(self, batches: int) -> None:
        """Counts so many batches as consumed, without making them."""
        self._native.advance(batches)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch given out: plain values, the same on every rank."""
        state: dict[str, Any] = json.loads(self._native.state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes to a saved position, at a cost that does not depend on it.

        The world size and the number of epochs may differ. Other rows, or another global batch
        size, seed, shuffle or rule for the last batch, are refused.
        """
        self._native.restore(json.dumps(dict(state)))

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingBatches, self._arguments, self.state_dict()

    __setstate__ = load_state_dict
