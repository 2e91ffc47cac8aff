"""Shuffled, resumable training batches."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from feedline import _files, _native, _options
from feedline._batch import Batch, Data
from feedline._columns import Field
from feedline._encoder import Encoder, Fit, held, opened
from feedline._errors import IoError, UsageError
from feedline._files import Source, StorageOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from feedline import keywords


class Dataset:
    """The kept rows of a table, ready to be given out in any order.

    Making it reads and checks the whole table once. What exceeds ``memory`` is kept on disk.
    A forked process shares it. A pickle holds how it was made, and not its rows: it reads the table
    again, and fails unless that gives the same rows.

    Args:
        table: Files, as for `read`, or rows in memory, as for `write`.
        encoder: An `Encoder`, or a `Fit` to learn one in the same pass. Without either, the
            columns but the label and the weights are laid side by side.
        storage_options: The options of the URLs' store.
        **options: Those of `feedline.keywords.Dataset`, such as ``label``, ``missing_label`` and
            ``cache``. They include those of `read`.
    """

    def __init__(
        self,
        table: Source | Data,
        *,
        encoder: Encoder | Fit | None = None,
        storage_options: StorageOptions = None,
        **options: Unpack[keywords.Dataset],
    ) -> None:
        given: dict[str, Any] = dict(options)
        if cache := given.pop("cache", None):
            given["cache"] = os.path.abspath(cache)
        fit, fitted = None, encoder._native if isinstance(encoder, Encoder) else None
        if isinstance(encoder, Fit):
            spellings = (encoder._options.get("na"), given.pop("na", None))
            na = [text for texts in spellings for text in _options.names(texts or ())]
            fit = _options.parse({**encoder._options, "na": na}, "fit")
        elif encoder is not None and fitted is None:
            raise TypeError(f"expected an Encoder or a Fit, not {type(encoder).__name__}")
        rows = held(table)
        portable = rows if isinstance(rows, Batch) else list(map(_files.portable, rows))
        native = opened(rows, storage_options)
        parsed = _options.parse(given, "dataset", "read")
        self._native = _native.Dataset(native, fitted, fit, parsed)
        given |= {"encoder": self.encoder, "storage_options": storage_options}
        self._recipe: tuple[Callable[..., Dataset], tuple[Any, ...]]
        self._recipe = _rebuild, (portable, given, self._native.digest())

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

    def select(
        self, row_ids: ArrayLike, labels: ArrayLike | None = None, *, lossy: bool = False
    ) -> Dataset:
        """The rows with these ids, in this order and as often as listed, with any new labels.

        A label whose whole part float32 would change is an error, unless `lossy` is set.
        """
        ids = np.ravel(row_ids)
        if ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0):
            raise UsageError("row ids are whole numbers from 0 up")
        ids = ids.astype(np.uint64)
        column = None
        if labels is not None:
            labels = list(labels) if isinstance(labels, list | tuple) else np.ravel(labels).copy()
            column = Batch({"labels": labels})._to_native()
        return self._derived(self._native.select(ids, column, lossy), _select, ids, labels, lossy)

    def batches(self, batch_size: int, **options: Unpack[keywords.Batches]) -> TrainingBatches:
        """Starts on the batches, which other threads make ahead.

        Args:
            batch_size: The rows of a batch on each rank.
            **options: Those of `feedline.keywords.Batches`, such as ``seed`` and ``epochs``. By
                default there is one shuffled epoch.
        """
        if batch_size < 1:
            raise UsageError(f"a batch cannot have {batch_size} rows")
        return TrainingBatches(self, batch_size, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def _derived(self, native: _native.Dataset, make: Callable[..., Dataset], *how: Any) -> Dataset:
        derived = Dataset.__new__(Dataset)
        derived._native, derived._recipe = native, (make, (self, *how))
        return derived


def _rebuild(table: Any, arguments: dict[str, Any], digest: int) -> Dataset:
    dataset = Dataset(table, **arguments)
    if dataset._native.digest() != digest:
        hint = "pickle it anew, or name files that do not change instead of their folder"
        raise IoError("the table has other rows than when the dataset was made", hint=hint)
    return dataset


def _select(whole: Dataset, ids: Any, labels: Any, lossy: bool) -> Dataset:
    return whole.select(ids, labels, lossy=lossy)


def _part(whole: Dataset, fraction: float, seed: int, index: int) -> Dataset:
    return whole.split(fraction, seed)[index]


class TrainingBatches(Iterator[dict[str, Any]]):
    """The batches of a `Dataset`. It keeps its place across a fork or a pickle.

    Each batch is a dict of ``"features"``, float32 ``"weights"``, ``"row_ids"``, ``"epoch"`` and,
    if the rows have them, ``"labels"``. Where they were asked for it has ``"levels"``,
    ``"extra"`` (a dict of the extra columns) and ``"mask"``, which is False for padding. Its arrays
    are the caller's to keep.
    """

    def __init__(self, dataset: Dataset, size: int, options: Mapping[str, Any], /) -> None:
        """Private: use `Dataset.batches`."""
        self._arguments = (dataset, size, options)
        self._native = dataset._native.batches(size, _options.parse(options, "batches"))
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
