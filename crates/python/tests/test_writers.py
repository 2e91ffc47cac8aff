"""Writers that are never closed, and those that a forked child inherits."""

import os
import signal
import subprocess
import sys

import feedline
import pytest
from feedline import recordio

pytestmark = pytest.mark.usefixtures("here")
START = """
import feedline, numpy, os, sys
writer = feedline.Writer({name!r}, {options})
writer.write(numpy.ones((3000, 400)))
"""
FORK = """
if (child := os.fork()) == 0:
    {}
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
"""
REFUSED = """try:
        {}
    except feedline.UsageError:
        sys.exit()
    sys.exit("it was not refused")"""


def run(script):
    options = ["-W", "ignore::DeprecationWarning", "-c", script]
    return subprocess.run([sys.executable, *options], capture_output=True, text=True, timeout=120)


def test_a_dropped_writer_warns():
    writer = feedline.Writer("x.csv")
    writer.write({"a": [1]})
    with pytest.warns(feedline.Note, match="x.csv: discarded, since its writer was never closed"):
        del writer
    assert not os.listdir()


def test_a_writer_that_outlives_the_program_warns():
    ended = run(START.format(name="x.pbr", options=""))
    assert "never closed" in ended.stderr and not os.listdir()


def test_an_exit_handler_may_still_close_it():
    handler = "import atexit; atexit.register(lambda: writer.close())"
    assert run(handler + START.format(name="x.pbr", options="")).stderr == ""
    assert feedline.count("x.pbr") == 3000


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a file have no name")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT"])
def test_a_signal_leaves_nothing(name):
    number = getattr(signal, name)
    kill = f"""
import resource, signal
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal({number}, signal.SIG_DFL)
signal.raise_signal({number})
"""
    ended = run(START.format(name="x.pbr", options="shard_size='1M'") + kill)
    assert ended.returncode == -number and not os.listdir()


@pytest.mark.parametrize("name", ["x.pbr", "x.tfrecord.gz", "x.npz", "x.mtx", "x.parquet"])
def test_a_child_never_touches_a_writer(name):
    refused = [REFUSED.format(call) for call in ("writer.write([[0]])", "writer.close()")]
    forks = [FORK.format(child) for child in ("pass", "writer.discard()", *refused)]
    rest = "writer.write(numpy.ones((1, 400))); writer.close()"
    assert run(START.format(name=name, options="") + "".join(forks) + rest).stderr == ""
    assert os.listdir() == [name]
    rows = feedline.read(name)
    assert (rows.num_rows, rows["features"].sum()) == (3001, 3001 * 400)


def test_a_child_never_touches_mxnet_s_writer():
    start = """
import feedline, os, sys
from feedline import recordio
writer = recordio.MXIndexedRecordIO("x.idx", "x.rec", "w")
writer.write_idx(1, b"one")
"""
    children = ("pass", "writer.close()", REFUSED.format("writer.write_idx(3, b'three')"))
    forks = "".join(map(FORK.format, children))
    assert run(start + forks + "writer.write_idx(2, b'two')").stderr == ""
    reader = recordio.MXIndexedRecordIO("x.idx", "x.rec", "r")
    assert (reader.keys, list(reader)) == ([1, 2], [b"one", b"two"])
