"""A CSV of a million rows becomes shuffled, standardised batches of 256 x 303 floats.

csv_to_first_batch  open the CSV, fit levels and statistics, deliver the first batch
later_epoch         one more epoch, in a new order
memory_*            have no peer, and are there for their peaks
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline
import numpy as np
import with_numpy
from harness import PEERS, Clock, main, side
from with_numpy import BATCH, CATEGORICAL, NUMERIC, ROWS, SAMPLE, TABLE, WIDTH, Epoch

EPOCH_BYTES = ROWS * WIDTH * 4


def fit() -> feedline.Dataset:
    return feedline.Dataset(TABLE, encoder=feedline.Fit(label="label"))


def checker(dataset: feedline.Dataset) -> Callable[[Any], None]:
    """Holds a batch's first sampled row to what NumPy made of it."""
    names, sample = np.array(dataset.encoder.feature_names), json.loads(SAMPLE.read_text())

    def check(batch: Any) -> None:
        features, ids = batch["features"], batch["row_ids"]
        assert features.shape == (BATCH, WIDTH)
        for row in np.flatnonzero(ids % 100 == 0)[:1]:
            label, hot, scaled = sample[str(ids[row])]
            slots, found = np.split(features[row], [-len(scaled)])
            assert batch["labels"][row] == label and set(names[slots.nonzero()]) == set(hot)
            assert np.allclose(found, scaled, 1e-6, 1e-6)

    return check


@side("csv_to_first_batch", "feedline")
def first_batch(clock: Clock) -> None:
    with clock:
        dataset = fit()
        batch = next(dataset.batches(BATCH))
    checker(dataset)(batch)
    clock.did(ROWS, "rows", TABLE.stat().st_size)


@side("later_epoch", "feedline")
def later_epoch(clock: Clock) -> None:
    dataset = fit()
    next(dataset.batches(BATCH))
    options = {"last_batch": "drop", "first_epoch": 1}
    with clock:
        corners = [batch["features"][-1, -1] for batch in dataset.batches(BATCH, **options)]
    # An epoch is too large to hold, so it is made again and matched by each last value.
    check, seen = checker(dataset), np.zeros(ROWS, bool)
    for corner, batch in zip(corners, dataset.batches(BATCH, **options), strict=True):
        assert batch["features"][-1, -1] == corner
        seen[batch["row_ids"]] = True
        check(batch)
    assert seen.sum() == ROWS // BATCH * BATCH
    clock.did(ROWS, "rows", EPOCH_BYTES)


@side("memory_1_epoch", "feedline", 1, None)
@side("memory_20_epochs", "feedline", 20, None)
@side("memory_budget_7_MiB", "feedline", 1, 7 << 20)
def many_epochs(clock: Clock, epochs: int, memory: int | None) -> None:
    # A table held for fitting would make a peak under which growth could hide.
    encoder = feedline.Encoder.fit(TABLE, label="label")
    dataset = feedline.Dataset(TABLE, encoder=encoder, memory=memory)
    with clock:
        ids = sum(int(batch["row_ids"].sum()) for batch in dataset.batches(BATCH, epochs=epochs))
    assert ids == epochs * ROWS * (ROWS - 1) // 2
    clock.did(epochs * ROWS, "rows", epochs * EPOCH_BYTES)


def check_peer(features: np.ndarray) -> None:
    assert features.shape == (BATCH, WIDTH)
    assert (features[:, : -len(NUMERIC)].sum(1) == len(CATEGORICAL)).all()


@side("csv_to_first_batch", "pyarrow + numpy")
def first_batch_with_numpy(clock: Clock) -> None:
    with clock:
        features, _ = next(with_numpy.one_hot_per_batch(TABLE)())
    check_peer(features)


@side("later_epoch", "pyarrow + numpy, one-hot per batch", with_numpy.one_hot_per_batch)
@side("later_epoch", "pyarrow + numpy, pre-encoded", with_numpy.pre_encoded)
def later_epoch_with_numpy(clock: Clock, prepare: Callable[[Path], Epoch]) -> None:
    epoch = prepare(TABLE)
    check_peer(next(epoch())[0])
    with clock:
        corners = [features[-1, -1] for features, _ in epoch()]
    assert len(corners) == ROWS // BATCH


@side("csv_to_first_batch", "H2O DeepWater", "csv_to_first_batch")
@side("later_epoch", "H2O DeepWater", "later_epoch")
def with_h2o(clock: Clock, workload: str) -> None:
    [jar] = PEERS.glob("h2o/*.jar")
    here, source = Path.cwd(), Path(__file__).with_name("DeepWater.java")
    java = "java", "-Xmx5g", "-XX:+UseParallelGC", "--add-opens=java.base/java.lang=ALL-UNNAMED"
    clock.self_timed(*java, f"-Djava.io.tmpdir={here}", "-cp", jar, source, TABLE, here, workload)


main(with_numpy.make)
