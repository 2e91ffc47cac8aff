"""The encoder, datasets and their batches."""

import json
import multiprocessing
import pickle
from pathlib import Path

import feedline
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::feedline.Note")]
TABLE = {"id": [1, 2, 3], "zip": ["07", "10", "07"], "x": [1.0, None, 3.0], "y": ["b", "a", "b"]}
ENCODED = [[1, 0, 0, -(0.5**0.5)], [0, 1, 0, 0], [1, 0, 0, 0.5**0.5]]
FIT = {"label": "y", "ignore": "id", "categorical": ["zip"], "na": "?"}
FEATURES = np.arange(100 * 2048, dtype="f4").reshape(100, 2048)


@pytest.fixture
def csv():
    Path("t.csv").write_text("id,zip,x,y\n1,07,1,b\n2,10,?,a\n3,07,3,b\n")
    return "t.csv"


@pytest.fixture
def dataset():
    return feedline.Dataset({"features": FEATURES, "label": range(100)})


def ids(batches):
    return [batch["row_ids"].tolist() for batch in batches]


@pytest.mark.parametrize("table", ["t.csv", ["t.csv"], TABLE, pd.DataFrame(TABLE)])
def test_an_encoder_of_files_or_memory(table, csv):
    feedline.Encoder.fit(table, **FIT).save("e.json")
    encoder = pickle.loads(pickle.dumps(feedline.Encoder.load("e.json")))
    assert encoder.feature_names == ["zip.07", "zip.10", "zip.missing(NA)", "x"]
    assert (encoder.levels, encoder.classes) == ({"zip": ["07", "10"]}, ["a", "b"])
    encoded = encoder.encode_batch(table)
    assert_allclose(encoded["features"], ENCODED, 1e-6)
    assert encoder.decode_labels(encoded["label"]).tolist() == TABLE["y"]
    assert encoder.encode(csv, "t.pbr", form="sparse") == 3
    assert_allclose(feedline.read("t.pbr")["features"].toarray(), ENCODED, 1e-6)


def test_a_damaged_encoder_is_named():
    Path("e.json").write_text("{")
    with pytest.raises(feedline.DataError, match="^e.json"):
        feedline.Encoder.load("e.json")


@pytest.mark.parametrize("form", ["dense", "sparse", "indexes"])
def test_a_dataset_fits_in_the_same_pass(form, csv):
    made = feedline.Dataset(csv, encoder=feedline.Fit(**FIT), form=form, extra_columns="id")
    for dataset in (made, pickle.loads(pickle.dumps(made))):
        (batch,) = dataset.batches(3, shuffle=False)
        features = batch["features"].toarray() if form == "sparse" else batch["features"]
        assert_allclose(features, np.array(ENCODED)[:, 3 if form == "indexes" else 0 :], 1e-6)
        assert ("levels" in batch) == (form == "indexes")
        assert (batch["labels"].tolist(), batch["extra"]["id"].tolist()) == ([1, 0, 1], [1, 2, 3])
        assert dataset.counts["missing_values"] == 1


@pytest.mark.parametrize("options", [{}, {"in_place": True}, {"cache": "c"}, {"memory": "64K"}])
def test_batches_are_the_callers_to_keep_and_change(options):
    feedline.write("x.pbr", {"features": FEATURES, "label": range(100)})
    kept = []
    for batch in feedline.Dataset("x.pbr", **options).batches(8, epochs=3):
        assert_array_equal(batch["features"], FEATURES[batch["row_ids"]])
        assert_array_equal(batch["labels"], batch["row_ids"])
        batch["features"] *= -1
        kept += [batch] if batch["epoch"] == 0 else []
    assert sorted(sum(ids(kept), [])) == list(range(100)) != sum(ids(kept), [])
    for batch in kept:
        assert_array_equal(batch["features"], -FEATURES[batch["row_ids"]])


def test_ranks_share_each_batch(dataset):
    ranks = [ids(dataset.batches(5, seed=3, rank=rank, world_size=2)) for rank in (0, 1)]
    assert [a + b for a, b in zip(*ranks, strict=True)] == ids(dataset.batches(10, seed=3))
    *_, last = dataset.batches(8, last_batch="pad")
    assert last["mask"].tolist() == [True] * 4 + [False] * 4


def test_a_position_survives_json_pickle_and_fork(dataset):
    whole = ids(dataset.batches(8, seed=1, epochs=2))
    batches = dataset.batches(8, seed=1, epochs=2, prefetch=4)
    for _ in range(15):
        next(batches)
    state = json.loads(json.dumps(batches.state_dict()))
    resumed = dataset.batches(8, seed=1, epochs=2)
    resumed.load_state_dict(state)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(ids(batches)), daemon=True).start()
    assert results.get(timeout=60) == whole[15:]
    assert ids(resumed) == ids(pickle.loads(pickle.dumps(batches))) == ids(batches) == whole[15:]
    with pytest.raises(feedline.Error, match="seed"):
        dataset.batches(8, seed=2, epochs=2).load_state_dict(state)


def test_parts_of_a_dataset(dataset):
    training, validation = pickle.loads(pickle.dumps(dataset.split(0.2, seed=4)))
    assert (len(training), len(validation)) == (80, 20)
    assert sorted(ids(training.batches(80))[0] + ids(validation.batches(20))[0]) == list(range(100))
    (batch,) = dataset.select([5, 5, 1], [7, 8, 9]).batches(3, shuffle=False)
    assert (batch["row_ids"].tolist(), batch["labels"].tolist()) == ([5, 5, 1], [7, 8, 9])
    for size in (0, -1):
        with pytest.raises(feedline.UsageError):
            dataset.batches(size)


@pytest.mark.parametrize("options", [{}, {"in_place": True}])
def test_a_large_batch_shares_its_memory_with_nothing(options):
    """Such batches are lent by a pool, or could be views of the caller's array."""
    rows = np.arange(64 * 4096, dtype="f4").reshape(64, 4096)
    given, kept = rows.copy(), []
    for batch in feedline.Dataset(given, **options).batches(8, shuffle=False, epochs=3):
        assert_array_equal(batch["features"], rows[batch["row_ids"]])
        batch["features"][:] = -len(kept)
        kept.append(batch["features"] if len(kept) % 2 else None)
    assert all((array == -at).all() for at, array in enumerate(kept) if array is not None)
    assert_array_equal(given, rows)
