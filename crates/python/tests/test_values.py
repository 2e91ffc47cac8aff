"""Values reach a file as they are, or there is an error."""

import io
import warnings
from pathlib import Path

import feedline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from feedline import recordio, sagemaker

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::feedline.Note")]
LONG = 2**53 + 1


def stored(data):
    feedline.write("x.parquet", data)
    return pa.table(feedline.read("x.parquet"))


@pytest.mark.parametrize("name", ["x.pbr", "x.tfrecord"])
@pytest.mark.parametrize("double", [123456789.0, 1700000030.5])
def test_float32_keeps_whole_parts(name, double):
    assert feedline.write(name, {"x": [0.99999999, 2.9999999999]}) == 2
    with pytest.raises(feedline.LossError, match="lossy="):
        feedline.write(name, {"x": [double]})
    assert feedline.write(name, {"x": [double]}, lossy=True) == 1


@pytest.mark.parametrize("text", ["x.csv", "x.jsonl", "x.libsvm"])
def test_a_large_float32_comes_back_from_text(text):
    large = np.float32([[123456792, 1.7e9 + 128, 2**63, 3e38]])
    feedline.write(text, {"features": large, "label": [1]})
    feedline.convert(text, "x.pbr")
    assert not (feedline.read("x.pbr")["features"] != large).any()


@pytest.mark.parametrize("name", ["x.csv", "x.jsonl"])
def test_a_stated_float32_keeps_whole_parts(name):
    feedline.write(name, {"id": [16777217]})
    with pytest.raises(feedline.LossError, match="column_type="):
        feedline.read(name, column_type={"id": "float32"})


@pytest.mark.parametrize(
    "column",
    [
        [LONG, 0.5],
        [LONG, None, 0.5],
        [[LONG], [0.5]],
        [np.array([LONG]), np.array([0.5])],
        np.array([np.int64(LONG), 0.5], object),
        pd.DataFrame({"id": [LONG], "x": [0.5]}),
        pl.DataFrame({"id": [-LONG], "x": [0.5]}),
    ],
)
def test_an_integer_is_not_rounded_beside_floats(column):
    with pytest.raises(feedline.LossError, match=str(LONG)):
        feedline.write("x.parquet", {"x": column})


def test_integers_that_floats_hold_may_stand_beside_them():
    assert stored({"x": [2**60, 0.5]})["x"].to_pylist() == [2**60, 0.5]
    assert stored({"x": [np.uint64(LONG), np.int64(-1)]})["x"].to_pylist() == [LONG, -1]
    frame = pd.DataFrame({"id": [2**60], "x": [0.5]})
    assert stored({"x": frame})["x"].to_pylist() == [[2**60, 0.5]]


def test_the_ported_functions_change_no_integer():
    with pytest.raises(feedline.LossError):
        sagemaker.write_numpy_to_dense_tensor(io.BytesIO(), [[LONG, 0.5]])
    with pytest.raises(feedline.LossError, match="label is missing"):
        sagemaker.write_numpy_to_dense_tensor(io.BytesIO(), np.eye(2), pl.Series([1, None]))
    for label in (16777217, [1.0, 123456789.0]):
        with pytest.raises(feedline.LossError):
            recordio.pack((0, label, 0, 0), b"")


@pytest.mark.parametrize(
    "make",
    [
        pa.array,
        lambda values: pa.chunked_array([values[:1], values[1:]], pa.array(values).type),
        pl.Series,
        pd.array,
        lambda values: pd.Series(pd.array(values), index=[7, 5, 6]),
        lambda values: pd.Series(pd.array(values)).astype("category"),
        lambda values: pd.Series(values, dtype=object),
        lambda values: pd.Series(values, dtype=pd.ArrowDtype(pa.array(values).type)),
    ],
)
@pytest.mark.parametrize("values", [[LONG, None, 1], [True, None, False], ["a", None, ""]])
def test_a_nullable_column_in_a_dict(make, values):
    found = stored({"x": make(values)})["x"].to_pylist()
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


@pytest.mark.parametrize("make", [pa.array, pl.Series])
def test_lists_of_another_library_in_a_dict(make):
    assert stored({"x": make([[LONG], None, []])})["x"].to_pylist() == [[LONG], None, []]
    assert feedline.write("x.parquet", {"x": make([None, None])}) == 2
    assert stored({"x": make([[LONG, None]])})["x"].to_pylist() == [[LONG, None]]
    with pytest.raises(feedline.LossError):
        feedline.write("x.tfrecord", {"x": make([[LONG, None]])})


def test_a_null_row_of_structs_is_null_in_each_column():
    fields = [pa.field("a", pa.int64(), nullable=False), pa.field("b", pa.string())]
    mask = pa.array([False, True, False])
    rows = pa.StructArray.from_arrays([[1, 2, 3], ["x", "y", "z"]], fields=fields, mask=mask)
    assert stored(pa.chunked_array([rows[1:]])).to_pydict() == {"a": [None, 3], "b": [None, "z"]}


def test_a_missing_string_is_not_an_empty_one_in_npz():
    with pytest.raises(feedline.LossError, match="lossy=True"):
        feedline.write("x.npz", {"x": ["a", None]})
    feedline.write("x.npz", {"x": ["a", None]}, lossy=True)
    assert np.load("x.npz")["x"].tolist() == ["a", ""]


def test_times_of_two_units_get_the_finer():
    for unit in ("s", "ms"):
        np.save(f"{unit}.npy", np.array([1], f"datetime64[{unit}]"))
    times = feedline.read(["s.npy", "ms.npy"])["features"]
    assert times.dtype == "M8[ms]" and times.view("i8").tolist() == [1000, 1]


@pytest.mark.parametrize("dtype", ["M8[ps]", "m8[as]", "m8[M]", "m8[Y]", "m8"])
def test_a_time_whose_unit_no_column_has_is_refused(dtype):
    np.savez("x.npz", times=np.array([1], dtype), n=[7])
    with pytest.raises(feedline.UnsupportedError, match=r"view\('int64'\)"):
        feedline.read("x.npz")
    assert feedline.read("x.npz", columns=["n"])["n"].tolist() == [7]


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "15m", "s", "ms", "us", "ns"])
@pytest.mark.parametrize("kind", ["M8", "m8"])
def test_numpys_times_keep_their_values_through_every_copy(kind, unit):
    if kind == "m8" and unit in "YM":
        unit = "2" + "WD"["YM".index(unit)]
    times = np.array([-13, 0, 50, "NaT"], f"{kind}[{unit}]")
    np.save("x.npy", times)
    feedline.convert("x.npy", "copy.npy")
    feedline.convert("x.npy", "copy.parquet")
    feedline.convert("copy.parquet", "copy.npz")
    for copy in (np.load("copy.npy"), np.load("copy.npz")["features"]):
        assert np.array_equal(copy, times, equal_nan=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_that_numpy_streamed(save):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    save(pipe := Pipe(), x=np.arange(3), y=np.ones(3))
    assert feedline.read(io.BytesIO(pipe.getvalue()))["x"].tolist() == [0, 1, 2]


def test_another_encoding_is_named():
    Path("x.csv").write_bytes("都市,人数\n東京,120\n".encode("shift_jis"))
    with pytest.raises(feedline.MalformedError, match="encoding="):
        feedline.read("x.csv")
    assert feedline.read("x.csv", encoding="shift_jis")["都市"].tolist() == ["東京"]


def test_each_file_of_a_loop_gets_its_note():
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("default")
        for number in range(3):
            feedline.write(f"{number}.pbr", {"x": [1.0, None]})
    assert [(str(note.message), note.filename) for note in notes] == 3 * [
        ("missing values written as NaN: 1", __file__)
    ]
