"""Times the peers, best of three, and checks each result. Run it through peers.sh."""

import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import inputs
import numpy as np
import tensorflow as tf

FOLDER, RUST_LOOP = map(Path, sys.argv[1:])


def time_tensorflow(
    workload: str, run: Callable[[], int], expected: int, output: Path | None = None
) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        found = run()
        times.append(time.perf_counter() - start)
        assert found == expected, (workload, found)
        if output:
            output.unlink()
    print(f"{workload}\tTensorFlow\t{min(times):.6f}", flush=True)


def time_child(workload: str, peer: str, command: list[Path] | None, expected: int) -> None:
    """The child times itself, and prints its seconds and its count."""
    seconds = "missing"
    if command:
        seconds, found = subprocess.check_output(command, text=True).split()
        assert int(found) == expected, (workload, peer, found)
    print(f"{workload}\t{peer}\t{seconds}", flush=True)


def time_rust(workload: str, files: list[Path], expected: int) -> None:
    time_child(workload, "Rust loop", [RUST_LOOP, *files] if RUST_LOOP.exists() else None, expected)


def records(path: Path) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(str(path), inputs.compression(path), buffer_size=1 << 20)


def total(batches: tf.data.Dataset, measure: Callable[..., tf.Tensor]) -> Callable[[], int]:
    """Drains the batches inside one graph, so that Python is not what is timed."""
    run = tf.function(lambda: batches.reduce(np.int64(0), lambda n, batch: n + measure(batch)))
    run.get_concrete_function()
    return lambda: int(run())


def time_reading(workload: str, path: Path, batch_size: int, count: int) -> None:
    run = total(records(path).batch(batch_size), lambda batch: tf.size(batch, tf.int64))
    time_tensorflow(workload, run, count)
    time_rust(workload, [path], count)


def time_writing() -> None:
    source, output = FOLDER / "small-head.tfrecord", FOLDER / "peer.tfrecord.gz"
    small = [record for batch in records(source).batch(4096) for record in batch.numpy()]
    output.unlink(missing_ok=True)
    time_tensorflow("write_100B_gzip", lambda: inputs.write(output, small), len(small), output)
    # Its output stays, as the size that feedline's is held to.
    time_rust("write_100B_gzip", [source, output], len(small))


def time_parsing(workload: str, path: Path) -> None:
    spec = {key: tf.io.FixedLenFeature([], tf.float32, 0.0) for key in inputs.FLOATS}
    spec |= {key: tf.io.FixedLenFeature([], tf.int64, 0) for key in inputs.INTS}
    batches = records(path).batch(1024)
    batches = batches.map(lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE)
    run = total(batches.prefetch(tf.data.AUTOTUNE), lambda batch: tf.reduce_sum(batch["label"]))
    time_tensorflow(workload, run, int((FOLDER / "clicks.txt").read_text()))


def time_encoding() -> None:
    columns, output = inputs.criteo_columns(), FOLDER / "peer.tfrecord"

    def run() -> int:
        return inputs.write(output, inputs.criteo_records(*columns))

    time_tensorflow("encode_criteo_plain", run, inputs.CRITEO, output)


if not (FOLDER / "clicks.txt").exists():
    inputs.make(FOLDER)
large = FOLDER / "large.tfrecord"
time_reading("read_100B_plain", FOLDER / "small.tfrecord", 4096, inputs.SMALL)
time_reading("read_100KB_plain", large, 8, inputs.LARGE)
package = [Path(sys.executable), Path(__file__).with_name("package_peer.py"), large]
package = package if find_spec("tfrecord") else None
time_child("read_100KB_plain", "tfrecord package (no checksums)", package, inputs.LARGE)
time_writing()
time_parsing("parse_criteo_plain", FOLDER / "criteo.tfrecord")
time_parsing("parse_criteo_gzip", FOLDER / "criteo.tfrecord.gz")
time_encoding()
