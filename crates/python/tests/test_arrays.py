"""Arrays and Arrow tables, in and out."""

import pickle

import feedline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::feedline.Note")]
MATRIX = np.arange(24).reshape(6, 4) % 5


def unaligned(array):
    return np.frombuffer(b"\0" + array.astype("f8").tobytes(), "f8", offset=1).reshape(array.shape)


@pytest.mark.parametrize("dtype", "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 g >f4 >i8".split())
def test_any_numeric_type(dtype):
    feedline.write("x.npy", MATRIX.astype(dtype))
    assert_array_equal(np.load("x.npy"), MATRIX.astype(dtype))


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(MATRIX),
        MATRIX[::-2, ::2],
        np.broadcast_to(MATRIX[0], (3, 4)),
        unaligned(MATRIX),
        MATRIX.reshape(2, 3, 4).transpose(0, 2, 1),
        MATRIX.astype(object),
        MATRIX.tolist(),
        MATRIX[:0],
    ],
)
def test_any_layout(array):
    feedline.write("x.npy", array)
    assert_array_equal(feedline.read("x.npy")["features"], array)


@pytest.mark.parametrize(
    "kind", ["csr_array", "csc_matrix", "coo_array", "lil_matrix", "dok_array"]
)
@pytest.mark.parametrize("name", ["x.pbr", "x.libsvm", "x.parquet"])
def test_sparse_stays_sparse(kind, name):
    feedline.write(name, {"features": getattr(scipy.sparse, kind)(MATRIX), "label": range(6)})
    features = feedline.read(name)["features"]
    assert isinstance(features, scipy.sparse.csr_array)
    assert_array_equal(features.toarray(), MATRIX)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        ({"x": [1j]}, feedline.SchemaError),
        ({"x": [1, "a"]}, feedline.SchemaError),
        ({"x": [2**64]}, feedline.SchemaError),
        ({"x": [2**63, -1]}, feedline.SchemaError),
        ({"x": [[1], 2]}, feedline.SchemaError),
        ({"x": 1}, feedline.SchemaError),
        ({"y": [1], "x": [1, 2]}, feedline.SchemaError),
        ({"x": feedline.Ragged(np.ones(2), (np.array([0, 9]),))}, feedline.SchemaError),
        (
            {"x": feedline.Sparse(np.ones(1), np.array([7]), np.arange(2), (1, 3))},
            feedline.SchemaError,
        ),
    ],
)
def test_what_no_column_holds_is_refused(data, error, here):
    with pytest.raises(error) as caught:
        feedline.write("x.parquet", data)
    assert caught.value.column == "x"
    assert not list(here.iterdir())


MIXED = {
    "count": [1, None, 3],
    "score": [0.5, None, 2.0],
    "text": ["é", None, ""],
    "blob": [b"\0\0", b"\xff", None],
    "list": [[1, 2], None, []],
    "lists": [[["a"], []], [], [["b", "c"]]],
    "pair": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]],
}


def test_narrow_indices_are_checked_in_every_piece():
    matrix = scipy.sparse.csr_matrix(np.tile(MATRIX, (20_000, 1)))
    assert matrix.indices.dtype == np.int32
    feedline.write("x.pbr", matrix)
    assert (feedline.read("x.pbr")["features"] != matrix).nnz == 0
    matrix.indices[-1] = 4
    with pytest.raises(feedline.SchemaError) as caught:
        feedline.write("x.pbr", matrix)
    assert (caught.value.column, caught.value.record) == ("features", 119_999)


def test_nulls_strings_and_lists_survive_each_way():
    feedline.write("x.parquet", MIXED)
    batch = feedline.read("x.parquet")
    assert pa.table(batch).to_pydict() == MIXED
    assert {name: column.tolist() for name, column in batch.items()} == MIXED
    assert np.isnan(np.asarray(batch["score"])[1])
    assert batch.nulls("text").tolist() == [False, True, False]
    assert batch.schema["lists"] == feedline.Field("lists", "text", "ragged", (None, None))
    assert pa.table(pickle.loads(pickle.dumps(batch))).to_pydict() == MIXED
    assert pa.table(feedline.Batch(batch)).to_pydict() == MIXED


def test_numpy_and_arrow_share_the_memory_that_was_read():
    feedline.write("x.pbr", MATRIX)
    batch = feedline.read("x.pbr")
    first = pa.table(batch)["features"].chunk(0).values.buffers()[1].address
    assert batch["features"].ctypes.data == first
    batch["features"][0, 0] = 9
    assert pa.table(batch)["features"][0][0].as_py() == 9


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, pd.DataFrame])
def test_tables_go_in_as_they_are(make):
    columns = {"x": [1.5, 2.5], "name": ["a", "b"], "tags": [[1], [2, 3]]}
    feedline.write("x.parquet", make(columns))
    assert pa.table(feedline.read("x.parquet")).to_pydict() == columns


@pytest.mark.parametrize("source", [feedline.read, feedline.Reader])
def test_tables_come_out_as_they_are(source):
    columns = {"x": [1.5, 2.5], "name": ["a", "b"]}
    feedline.write("x.csv", columns)
    assert pl.DataFrame(source("x.csv")).to_dict(as_series=False) == columns
    assert pa.table(source("x.csv")).to_pydict() == columns
    if hasattr(pd.DataFrame, "from_arrow"):
        assert pd.DataFrame.from_arrow(source("x.csv")).to_dict("list") == columns


def test_an_unnamed_index_is_no_feature():
    feedline.write("x.npy", pd.DataFrame({"x": [1, 2, 3]}).iloc[[2, 0, 1]])
    assert np.load("x.npy").tolist() == [[3], [1], [2]]


def test_a_table_can_be_counted_for_its_shards():
    feedline.write("x@2.csv", pd.DataFrame({"x": [1, 2, 3]}))
    assert feedline.read("x-00001-of-00002.csv")["x"].tolist() == [3]


def test_all_of_a_table_settles_its_lists():
    table = pa.concat_tables([pa.table({"x": [[1, 2]]}), pa.table({"x": [[3]]})])
    feedline.write("x.parquet", table)
    assert feedline.read("x.parquet")["x"].tolist() == [[1, 2], [3]]


def test_a_stream_that_fails_leaves_no_output(here):
    def batches():
        yield pa.record_batch({"x": [1]})
        raise RuntimeError("upstream broke")

    stream = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises(feedline.IoError, match="upstream broke"):
        feedline.write("x.csv", stream)
    assert not list(here.iterdir())


def test_a_column_is_made_once_and_keeps_its_changes():
    lists = [[1], [], [2, 3]]
    feedline.write("x.jsonl", {"plain": [1, 2, 3], "gaps": [1, None, 3], "lists": lists})
    batch = feedline.read("x.jsonl")
    before = pa.table(batch)
    assert all(batch[name] is batch[name] for name in batch)
    batch["plain"][0] = batch["gaps"][0] = batch["lists"].values[0] = 9
    assert before.to_pydict() == {"plain": [1, 2, 3], "gaps": [1, None, 3], "lists": lists}
    expected = {"plain": [9, 2, 3], "gaps": [9, None, 3], "lists": [[9], [], [2, 3]]}
    for same in (batch, feedline.Batch(batch), pickle.loads(pickle.dumps(batch))):
        assert pa.table(same).to_pydict() == expected and same.schema == batch.schema
        assert same.nulls("gaps").tolist() == [False, True, False]
        assert same.get(("plain",)) is None and "absent" not in same


def test_an_array_that_is_not_aligned():
    values = np.frombuffer(b"?" + np.arange(4.0).tobytes(), offset=1)
    feedline.write("x.npz", {"x": values})
    assert not values.flags.aligned and feedline.read("x.npz")["x"].tolist() == [0, 1, 2, 3]
