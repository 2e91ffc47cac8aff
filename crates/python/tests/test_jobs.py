"""Whole files: options, errors, notes, matrices and the command."""

import errno
import gzip
import io
import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import feedline
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.usefixtures("here")
ROWS = {"features": np.arange(30, dtype="f4").reshape(10, 3), "label": np.arange(10, dtype="f4")}


def test_keywords_are_the_declared_options():
    Path("t.txt").write_text("skip me\n007;1;?\n008;2;5\n")
    batch = feedline.read(
        "t.txt",
        format="csv",
        delimiter=";",
        header=False,
        skip_lines=1,
        na="?",
        column_type={"1": str, "2": np.float32},
        threads=1,
        memory="64M",
        salvage=None,
    )
    assert [column.tolist() for column in batch.values()] == [["007", "008"], [1, 2], [None, 5]]
    assert batch["2"].dtype == np.float32
    feedline.write("t.csv", {"a,b": [1], "c": [2]}, sync=False)
    assert list(feedline.read("t.csv", columns=["a,b"])) == ["a,b"]
    feedline.write("m", np.eye(4), format="binary-block", block_size=(2, 3))
    assert json.loads(Path("m.mtd").read_text())["cols_in_block"] == 3


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"colums": ["a"]}, 'did you mean "columns"'),
        ({"shards": 2}, "no option"),
        ({"threads": -1}, "threads="),
        ({"salvage": "yes"}, "True or False"),
        ({"format": "tfrecrod"}, "tfrecord"),
        ({"columns": []}, "empty"),
    ],
)
def test_bad_options(options, complaint):
    with pytest.raises(feedline.UsageError, match=complaint):
        feedline.read("unread.csv", **options)


def test_an_option_that_the_format_would_ignore_is_refused_in_pythons_spelling():
    feedline.write("t.parquet", {"a": [1]})
    with pytest.raises(feedline.UsageError, match="keep_empty_rows= has no effect on parquet"):
        feedline.read("t.parquet", keep_empty_rows=True)
    assert feedline.read("t.parquet", keep_empty_rows=False).num_rows == 1


def test_the_typed_keywords_are_those_that_are_declared():
    generator = runpy.run_path(str(Path(__file__).parents[1] / "make_keywords.py"))
    assert Path(feedline.keywords.__file__).read_text() == generator["source"]()


def test_a_readers_own_file_is_replaced_only_by_force():
    feedline.write("t.parquet", {"x": [1], "y": [2]})
    with pytest.raises(feedline.UsageError, match="force=True"):
        feedline.write("t.parquet", feedline.Reader("t.parquet", columns=["x"]))
    assert list(feedline.read("t.parquet")) == ["x", "y"]


def test_damage_has_its_kind_and_position(vectors):
    folder = vectors("recordio") / "damaged"
    cases = map(json.loads, (folder / "expected.jsonl").read_text().splitlines())
    cases = [case for case in cases if case["file"].startswith("cut_in") and ".pbr" in case["file"]]
    assert len(cases) >= 3
    for case in cases:
        with pytest.raises(feedline.TruncatedError) as caught:
            feedline.read(folder / case["file"])
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.kind, error.file) == ("Truncated", str(folder / case["file"]))
        assert (error.record, error.offset) == (case["good_records"], case["bad_record_offset"])
        assert f"record {error.record}, offset {error.offset}: " in str(error)


@pytest.mark.filterwarnings("ignore::feedline.Note")
@pytest.mark.parametrize("name", ["x.tfrecord", "x.pbr", "x.npy", "x.parquet", "x.csv.gz"])
def test_no_damage_is_anything_but_an_error(name):
    feedline.write(name, {"features": ROWS["features"][:2]})
    sound, refused = Path(name).read_bytes(), 0
    for at in range(1, len(sound), 3):
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 0x55]) + sound[at + 1 :]):
            try:
                dict(feedline.read(io.BytesIO(damaged)))
            except feedline.Error as error:
                assert not isinstance(error, feedline.InternalError)
                refused += 1
    assert refused > len(sound) // 6


def test_errors_are_also_the_usual_ones():
    with pytest.raises(FileNotFoundError) as caught:
        feedline.read("absent.pbr")
    assert pickle.loads(pickle.dumps(caught.value)).errno == errno.ENOENT
    with pytest.raises(ValueError, match="lossy="):
        feedline.write("x.pbr", [[2**40]], dtype=np.int32)


def test_notes_are_warnings_at_the_callers_line():
    feedline.write("x.tfrecord", ROWS)
    Path("x.tfrecord").write_bytes(Path("x.tfrecord").read_bytes()[:-3])
    with pytest.warns(feedline.Note, match="x.tfrecord") as notes:
        assert feedline.read("x.tfrecord", salvage=True).num_rows == 9
    assert notes[0].filename == __file__


def test_convert_count_inspect_index():
    feedline.write(Path("x.pbr"), ROWS)
    assert feedline.convert("x.pbr", "x@3.tfrecord") == feedline.count("x@3.tfrecord") == 10
    found = feedline.inspect("x.pbr", exact=True)
    assert found["format"] == "sagemaker" and "features" in str(found)
    assert [len(path.read_text().splitlines()) for path in feedline.index("x.pbr")] == [10]


def test_verify_names_each_bad_file():
    feedline.write("x@5.tfrecord", ROWS)
    assert feedline.verify("x@5.tfrecord") == 10
    Path("x-00001-of-00005.tfrecord").unlink()
    bad = Path("x-00003-of-00005.tfrecord")
    bad.write_bytes(bad.read_bytes()[:-1] + b"?")
    faults = []
    assert feedline.verify(["x@5.tfrecord", "absent"], on_error=faults.append) == 6
    assert [fault.kind for fault in faults] == ["NotFound", "Checksum", "NotFound"]
    with pytest.raises(feedline.ChecksumError):
        feedline.verify(bad)


def test_a_list_of_shards_must_lack_none():
    feedline.write("x@5.tfrecord", ROWS)
    Path("x-00001-of-00005.tfrecord").unlink()
    shards = sorted(Path().glob("x-*"))
    for job in feedline.count, feedline.verify:
        with pytest.raises(feedline.NotFoundError, match="x-00001.*some_shards=True"):
            job(shards)
        assert job(shards, some_shards=True) == 8


def test_inputs_and_keys_go_only_by_force():
    feedline.write("x@5.tfrecord", ROWS)
    with pytest.raises(feedline.UsageError, match="force=True"):
        feedline.convert("x@5.tfrecord", "x@2.tfrecord", limit=3)
    assert feedline.count("x@5.tfrecord") == 10
    assert feedline.convert("x@5.tfrecord", "x@2.tfrecord", limit=3, force=True) == 3

    feedline.write("a.rec", {"x": [1.0]})
    Path("a.idx").write_text("own\t0\n")
    with pytest.warns(match="keys of its own"):
        feedline.index("a.rec")
    assert Path("a.idx").read_text() == "own\t0\n"
    feedline.index("a.rec", force=True)
    assert Path("a.idx").read_text() == "0\t0\n"


class Trickle(io.RawIOBase):
    """A pipe that takes and gives a few bytes at a time."""

    def __init__(self, content=b""):
        self.buffer = io.BytesIO(content)

    def read(self, size):
        return self.buffer.read(min(size, 7))

    def write(self, data):
        return self.buffer.write(data[:7])


def test_file_objects():
    pipe = Trickle()
    feedline.write(pipe, ROWS, format="tfrecord")
    content = pipe.buffer.getvalue()
    Path("prefixed").write_bytes(b"head" + content)
    with gzip.open("x.tfrecord.gz", "wb") as file:
        feedline.write(file, ROWS)
    assert gzip.decompress(Path("x.tfrecord.gz").read_bytes()) == content
    with open("prefixed", "rb") as file, gzip.open("x.tfrecord.gz") as inflating:
        file.read(4)
        batch = feedline.read([Trickle(content), io.BytesIO(content), file, inflating])
    assert_array_equal(batch["features"], np.tile(ROWS["features"], (4, 1)))
    with pytest.raises(feedline.UsageError, match="open as text"):
        feedline.read(io.StringIO("a\n1\n"))


def test_a_file_objects_exception_is_the_cause():
    class Broken:
        def read(self, size):
            raise ZeroDivisionError

    with pytest.raises(feedline.IoError) as caught:
        feedline.read(Broken())
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("name", ["mixed", "oblong", "ragged"])
def test_matrices_of_the_originals(name, vectors):
    folder = vectors("sparse-matrix") / "block"
    found, expected = feedline.read(folder / f"{name}.bin"), scipy.io.mmread(folder / f"{name}.mtx")
    dense = [m.toarray() if hasattr(m, "toarray") else m for m in (found["features"], expected)]
    assert_array_equal(*dense)


@pytest.mark.parametrize("along_rows", [False, True])
@pytest.mark.parametrize(
    ("aggregate", "function"),
    [("sum", np.add), ("prod", np.multiply), ("min", np.minimum), ("max", np.maximum)],
)
def test_cumulative(aggregate, function, along_rows):
    matrix = np.random.default_rng(0).integers(-2, 3, (5, 7)).T
    expected = function.accumulate(matrix, axis=int(along_rows))
    assert_array_equal(
        feedline.cumulative_array(aggregate, matrix, along_rows=along_rows), expected
    )
    feedline.write("X", matrix, format="binary-block", block_size=3)
    assert feedline.cumulative(aggregate, "X", "Y.npy", along_rows=along_rows) == 7
    assert_array_equal(np.load("Y.npy"), expected)


def test_the_command_is_installed():
    feedline.write("x.pbr", ROWS)
    command = Path(sys.executable).with_name("feedline")
    assert subprocess.check_output([command, "count", "x.pbr"]) == b"10\n"
    statuses = [subprocess.run([command, *line]).returncode for line in (["count", "no"], ["no"])]
    assert statuses == [1, 2]


@pytest.mark.parametrize("name", ["keys.jsonl", "keys.tfrecord"])
def test_inspecting_many_rare_keys_counts_each_value(name):
    rows = [f'{{"id": {row}, "k{row % 1100}": {row}}}\n' for row in range(1500)]
    with open("keys.jsonl", "w") as file:
        file.writelines(rows)
    feedline.convert("keys.jsonl", "keys.tfrecord")
    found = feedline.inspect(name, exact=True)
    columns = {column["name"]: column for column in found["columns"]}
    assert (found["rows"], len(columns), columns["id"]["present"]) == (1500, 1101, 1500)
    assert (columns["k7"]["present"], columns["k7"]["values"]["max"]) == (2, 1107)
    assert (columns["k1099"]["present"], columns["k1099"]["values"]["min"]) == (1, 1099)
