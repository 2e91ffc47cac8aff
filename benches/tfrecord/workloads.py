"""TFRecords beside TensorFlow and a plain Rust loop, on the files of inputs.py."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from harness import PEERS, PROGRAMS, Clock, main, side
from inputs import CRITEO, FLOATS, INTS, LARGE, SMALL, SMALL_HEAD

RUST_LOOP = PEERS / "tfrecord-rs/loop/target/release/tfrecord-loop"
EXAMPLES, OUTPUT = Path("criteo.tfrecord"), Path("output.tfrecord")


@side("read_100B_plain", "feedline", "read-tfrecord", "small.tfrecord", SMALL)
@side("read_100KB_plain", "feedline", "read-tfrecord", "large.tfrecord", LARGE)
@side("write_100B_gzip", "feedline", "write-tfrecord-gzip", "head.tfrecord", SMALL_HEAD)
def raw(clock: Clock, job: str, file: str, count: int) -> None:
    clock.self_timed(PROGRAMS / "records", job, file, count)
    clock.did(count, "records", Path(file).stat().st_size)


@side("read_100B_plain", "Rust loop", SMALL, "small.tfrecord")
@side("read_100KB_plain", "Rust loop", LARGE, "large.tfrecord")
@side("write_100B_gzip", "Rust loop", SMALL_HEAD, "head.tfrecord", "output.tfrecord.gz")
def raw_with_loop(clock: Clock, *arguments: object) -> None:
    clock.self_timed(RUST_LOOP, *arguments)


@side("read_100KB_plain", "tfrecord package (no checksums)", python="tf")
def read_with_package(clock: Clock) -> None:
    from tfrecord.reader import tfrecord_iterator

    with clock:
        count = sum(1 for _ in tfrecord_iterator("large.tfrecord"))
    assert count == LARGE


def dataset(file: str) -> Any:
    import tensorflow as tf

    return tf.data.TFRecordDataset(file, inputs.compression(Path(file)), buffer_size=1 << 20)


def drain(clock: Clock, batches: Any, measure: Callable[[Any], Any]) -> int:
    """Inside one graph, which is made and warmed first, so that Python is not what is timed."""
    import tensorflow as tf

    run = tf.function(lambda: batches.reduce(np.int64(0), lambda n, batch: n + measure(batch)))
    run()
    with clock:
        return int(run())


@side("read_100B_plain", "TensorFlow", "small.tfrecord", 4096, SMALL, python="tf")
@side("read_100KB_plain", "TensorFlow", "large.tfrecord", 8, LARGE, python="tf")
def read_with_tensorflow(clock: Clock, file: str, batch_size: int, count: int) -> None:
    import tensorflow as tf

    batches = dataset(file).batch(batch_size)
    assert drain(clock, batches, lambda batch: tf.size(batch, tf.int64)) == count


@side("write_100B_gzip", "TensorFlow", python="tf")
def write_with_tensorflow(clock: Clock) -> None:
    records = [one for batch in dataset("head.tfrecord").batch(4096) for one in batch.numpy()]
    output = Path("output.tfrecord.gz")
    with clock:
        inputs.write(output, records)
    take_output(output, Path("head.tfrecord.gz"))


def take_output(output: Path, expected: Path) -> None:
    assert output.read_bytes() == expected.read_bytes()
    output.unlink()


def spec_of(fixed_length: Callable[..., Any]) -> dict[str, Any]:
    floats = {key: fixed_length([], "float32", 0.0) for key in FLOATS}
    return floats | {key: fixed_length([], "int64", 0) for key in INTS}


def clicks() -> int:
    return int(inputs.criteo_columns()[1][:, -1].sum())


@side("parse_criteo_plain", "feedline", "criteo.tfrecord")
@side("parse_criteo_gzip", "feedline", "criteo.tfrecord.gz")
def parse(clock: Clock, file: str) -> None:
    import feedline
    from feedline.tfrecord import FixedLenFeature

    spec = spec_of(FixedLenFeature)
    with clock, feedline.Reader(file, spec=spec) as reader:
        found = sum(int(dict(batch)["label"].sum()) for batch in reader.batches())
    assert found == clicks()
    clock.did(CRITEO, "rows", EXAMPLES.stat().st_size)


@side("parse_criteo_plain", "TensorFlow", "criteo.tfrecord", python="tf")
@side("parse_criteo_gzip", "TensorFlow", "criteo.tfrecord.gz", python="tf")
def parse_with_tensorflow(clock: Clock, file: str) -> None:
    import tensorflow as tf

    spec, batches = spec_of(tf.io.FixedLenFeature), dataset(file).batch(1024)
    batches = batches.map(lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE)
    batches = batches.prefetch(tf.data.AUTOTUNE)
    assert drain(clock, batches, lambda batch: tf.reduce_sum(batch["label"])) == clicks()


@side("encode_criteo_plain", "feedline")
def encode(clock: Clock) -> None:
    import feedline

    columns = dict(feedline.read(EXAMPLES))
    with clock:
        feedline.write(OUTPUT, columns, sync=False)
    take_output(OUTPUT, EXAMPLES)
    clock.did(CRITEO, "rows", EXAMPLES.stat().st_size)


@side("encode_criteo_plain", "TensorFlow", python="tf")
def encode_with_tensorflow(clock: Clock) -> None:
    floats, ints = inputs.criteo_columns()
    inputs.criteo_records(floats[:1], ints[:1])  # Loads TensorFlow.
    with clock:
        inputs.write(OUTPUT, inputs.criteo_records(floats, ints))
    take_output(OUTPUT, EXAMPLES)


main(inputs.make, python="tf")
