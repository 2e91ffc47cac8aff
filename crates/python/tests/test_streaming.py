"""Readers and writers, and how they live with threads, signals and processes."""

import io
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import feedline
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::feedline.Note")]
COUNT = 3000
FEATURES = np.arange(COUNT * 300, dtype="f4").reshape(COUNT, 300)


def firsts(batches):
    return [value for batch in batches for value in batch["features"][:, 0].tolist()]


def in_child(function):
    """The result of a function in a forked process."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(function()), daemon=True)
    child.start()
    return results.get(timeout=60)


def run_script(script, **options):
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, **options)


@pytest.mark.parametrize("name", ["x.pbr", "x.tfrecord", "x.npy"])
def test_batches_splits_and_rows(name):
    feedline.write(name, FEATURES)
    with feedline.Reader(name) as reader:
        assert len(reader) == COUNT
        assert reader.schema["features"] == feedline.Field("features", "float32", "dense", (300,))
        assert [batch.num_rows for batch in reader.batches(1400)] == [1400, 1400, 200]
        parts = [firsts(reader.batches(split=split)) for split in reader.splits(3)]
        assert all(parts) and sum(parts, []) == FEATURES[:, 0].tolist()
        assert_array_equal(reader[-1]["features"], FEATURES[-1])
        assert_array_equal(reader[[7, 2, 7]]["features"], FEATURES[[7, 2, 7]])
        assert_array_equal(reader[10:2000:500]["features"], FEATURES[10:2000:500])
        assert_array_equal(next(iter(reader))["features"], FEATURES[0])
        with pytest.raises(IndexError):
            reader[COUNT]
    with pytest.raises(feedline.UsageError, match="closed"):
        next(reader.batches())


def test_what_has_no_random_access_says_so():
    feedline.write("x.csv", {"x": [1, 2]})
    assert [row["x"] for row in feedline.Reader("x.csv")] == [1, 2]
    with pytest.raises(feedline.UnsupportedError, match="random access"):
        feedline.Reader("x.csv")[0]


def test_listing_a_pipe_does_not_use_it_up():
    read_end, write_end = os.pipe()
    os.write(write_end, b"x\n1\n2\n")
    os.close(write_end)
    with open(read_end, "rb") as pipe:
        assert list(feedline.Reader(pipe)) == [{"x": 1}, {"x": 2}]


def test_damage_never_looks_like_the_end():
    feedline.write("x.pbr", FEATURES)
    os.truncate("x.pbr", os.path.getsize("x.pbr") - 5)
    batches = feedline.Reader("x.pbr").batches()
    with pytest.raises(feedline.TruncatedError):
        list(batches)
    with pytest.raises(feedline.Error):
        next(batches)
    with pytest.raises(pa.ArrowException, match=f"x.pbr: record {COUNT - 1}"):
        pa.table(feedline.Reader("x.pbr"))


@pytest.mark.parametrize("opener", [str, lambda name: io.BytesIO(Path(name).read_bytes())])
def test_a_pass_survives_fork_and_pickle(opener):
    feedline.write("x.pbr", FEATURES)
    batches = feedline.Reader(opener("x.pbr"), threads=3).batches(500)
    next(batches), next(batches)
    rest = FEATURES[1000:, 0].tolist()
    assert in_child(lambda: firsts(batches)) == rest
    assert firsts(pickle.loads(pickle.dumps(batches))) == rest
    assert firsts(batches) == rest


@pytest.mark.parametrize("name", ["x.pbr", "x.tfrecord.gz", "x.parquet", "x.npy", "x.npz", "x.mtx"])
def test_a_writer_lets_its_arrays_be_filled_again(name):
    piece = np.empty((5, 3))
    with feedline.Writer(name) as writer:
        for value in (1, 2, 3):
            piece[:] = value
            writer.write(piece)
        assert not Path(name).exists()
    assert writer.num_rows == 15
    features = feedline.read(name)["features"]
    features = features.toarray() if hasattr(features, "toarray") else features
    assert_array_equal(features, np.repeat([1, 2, 3], 15).reshape(15, 3))


def test_later_pieces_follow_the_first():
    with feedline.Writer("x.csv") as writer:
        writer.write({"a": [0.5], "b": ["x"]})
        writer.write({"b": ["y"], "a": [1]})
        writer.write(pa.table({"a": [2.5], "b": ["z"]}))
    assert Path("x.csv").read_text() == "a,b\n0.5,x\n1.0,y\n2.5,z\n"


@pytest.mark.parametrize(
    "later",
    [
        {"a": [0.5]},
        {"a": [1], "b": [1]},
        {"b": [1]},
        {"a": [[1, 2]]},
        pa.table({"a": [1], "b": [1]}),
    ],
)
def test_a_piece_that_does_not_fit_discards_the_output(later, here):
    writer = feedline.Writer("x.csv")
    writer.write({"a": [1]})
    with pytest.raises(feedline.DataError):
        writer.write(later)
    with pytest.raises(feedline.UsageError, match="discarded"):
        writer.close()
    assert not list(here.iterdir())


def test_an_exception_leaves_the_earlier_output(here):
    feedline.write("x.pbr", FEATURES[:1])
    with pytest.raises(ZeroDivisionError), feedline.Writer("x.pbr") as writer:
        writer.write(FEATURES)
        raise ZeroDivisionError
    feedline.Writer("x.pbr").write(FEATURES)
    assert [path.name for path in here.iterdir()] == ["x.pbr"]
    assert feedline.count("x.pbr") == 1


def test_other_threads_run_during_work():
    os.mkfifo("pipe")
    feeder = threading.Thread(target=lambda: Path("pipe").write_bytes(b"x\n" + b"1\n" * 500_000))
    feeder.start()
    assert feedline.read("pipe").num_rows == 500_000
    feeder.join()


@pytest.mark.parametrize("is_fed", [True, False])
def test_ctrl_c_stops_a_job_that_would_never_end(is_fed, here):
    script = """
import feedline
try:
    feedline.convert("-", "x.jsonl", from_="csv")
except KeyboardInterrupt:
    print("stopped")
"""
    # An ignored signal would be inherited, as under a shell's `&`.
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    child = run_script(restore + script, stdin=subprocess.PIPE, bufsize=0)
    try:
        child.stdin.write(b"x\n" + b"1234567\n" * 10_000)  # More than a pipe holds.
        # Past what the schema is inferred from, so that the output has begun.
        for _ in range(100 if is_fed else 0):
            child.stdin.write(b"1234567\n" * 10_000)
        child.send_signal(signal.SIGINT)
        deadline = time.monotonic() + 60
        while is_fed and child.poll() is None and time.monotonic() < deadline:
            try:
                child.stdin.write(b"1234567\n" * 1000)
            except BrokenPipeError:
                break
        assert child.wait(60) == 0 and child.stdout.read() == b"stopped\n"
    finally:
        child.kill()
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    "wait",
    [
        "os.mkfifo('pipe'); alarm(); feedline.read('pipe')",
        # Nothing between two records runs in the interpreter.
        "os.mkfifo('pipe'); feeder(); alarm(); deque(sagemaker.read_recordio('pipe'), 0)",
    ],
)
def test_a_signal_is_heard_while_a_pipe_has_no_writer_or_no_end(wait):
    feedline.write("x.pbr", FEATURES[:10])
    script = f"""
import os, signal, subprocess, sys, feedline
from collections import deque
from feedline import sagemaker
signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))
alarm = lambda: signal.setitimer(signal.ITIMER_REAL, 0.3)
feeder = lambda: subprocess.Popen("while cat x.pbr; do :; done > pipe", shell=True)
{wait}
"""
    child = run_script(script)
    try:
        assert child.wait(60) == 7
    finally:
        child.kill()


def test_the_interpreter_exits_in_the_middle_of_a_pass():
    feedline.write("x.pbr", FEATURES)
    script = """
import io, feedline
reader = feedline.Reader(io.BytesIO(open("x.pbr", "rb").read()), threads=4)
kept = reader.batches()
next(kept), next(kept)
for batch in reader.batches(2000):
    break
"""
    assert run_script(script).wait(60) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat():
    script = """
import numpy as np, feedline
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
before = peak()
with feedline.Writer("x.pbr", sync=False) as writer:
    for _ in range(200):
        writer.write(np.ones((16, 16384), "f4"))
assert sum(batch["features"].nbytes for batch in feedline.Reader("x.pbr").batches()) == 200 << 20
print(peak() - before)
"""
    assert int(run_script(script).communicate()[0]) < 64 << 20
    os.remove("x.pbr")


def test_a_wide_table_comes_in_longer_batches_that_no_thread_count_changes():
    feedline.write("x.tfrecord", {f"c{at}": FEATURES[:, at] for at in range(64)})

    def lengths(**options):
        return [batch.num_rows for batch in feedline.Reader("x.tfrecord", **options).batches()]

    wide = lengths(threads=1)
    assert wide == lengths(threads=3) and sum(wide) == COUNT
    assert wide[0] > 3 * lengths(columns=["c0"])[0]
