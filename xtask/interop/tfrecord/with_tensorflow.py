"""Exchanges files with TensorFlow, in $WORK."""

import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from numpy.testing import assert_equal

Example, SequenceExample = tf.train.Example, tf.train.SequenceExample
COMPRESSIONS = {"": "", ".gz": "GZIP", ".zz": "ZLIB"}
ROWS = 3000
rng = np.random.default_rng(7)
os.chdir(os.environ["WORK"])


def feedline(*arguments: str) -> str:
    return subprocess.check_output([os.environ["FEEDLINE"], "--quiet", *arguments], text=True)


def read(path: str) -> list[bytes]:
    dataset = tf.data.TFRecordDataset(path, COMPRESSIONS.get(Path(path).suffix, ""))
    return [record for batch in dataset.batch(1024) for record in batch.numpy()]


def write(path: str, records: list[bytes]) -> None:
    with tf.io.TFRecordWriter(path, COMPRESSIONS.get(Path(path).suffix, "")) as writer:
        for record in records:
            writer.write(record)


def fill(features: Any, row: int) -> None:
    features["id"].int64_list.value.append(row)
    features["embedding"].float_list.value.extend(rng.standard_normal(40))
    features["ids"].int64_list.value.extend(rng.integers(-(2**63), 2**63, row % 5).tolist())
    features["blob"].bytes_list.value.append(rng.bytes(row % 300))
    if row % 3:
        features["größe/name"].bytes_list.value.append(f"näme {row}".encode())


def example(row: int) -> Example:
    message = Example()
    fill(message.features.feature, row)
    return message


def sequence_example(row: int) -> SequenceExample:
    message = SequenceExample()
    fill(message.context.feature, row)
    for key in ["id", "tokens"]:
        steps = message.feature_lists.feature_list[key].feature
        for step in range(row % 4):
            steps.add().int64_list.value.extend(rng.integers(0, 50_000, step).tolist())
    return message


def check_messages(name: str, messages: list[Any]) -> None:
    """Feedline prints them, copies them under each compression, and rebuilds them from columns."""
    kind, records = type(messages[0]), [message.SerializeToString() for message in messages]
    for suffix in COMPRESSIONS:
        theirs, ours = f"{name}.tfrecord{suffix}", f"copy-{name}.tfrecord{suffix}"
        write(theirs, records)
        printed = feedline("cat", theirs).splitlines()
        assert [json_format.Parse(line, kind()) for line in printed] == messages, theirs
        feedline("convert", f"{name}.tfrecord", ours)
        assert read(ours) == records, ours

    feedline("convert", f"{name}.tfrecord", f"shard-{name}.tfrecord.gz", "--shards", "3")
    shards = sorted(map(str, Path().glob(f"shard-{name}*")))
    assert len(shards) == 3 and sum(map(read, shards), []) == records

    feedline("convert", f"{name}.tfrecord", f"{name}.parquet")
    feedline("convert", f"{name}.parquet", f"rebuilt-{name}.tfrecord")
    assert list(map(kind.FromString, read(f"rebuilt-{name}.tfrecord"))) == messages, name


def check_table() -> None:
    Path("table.csv").write_text("n,x,s\n-1,0.5,a\n,1e-3,b c\n")
    feedline("convert", "table.csv", "table.tfrecord")
    spec = {
        "n": tf.io.FixedLenFeature([], tf.int64, 99),
        "x": tf.io.FixedLenFeature([], tf.float32),
        "s": tf.io.FixedLenFeature([], tf.string),
    }
    found = tf.io.parse_example(read("table.tfrecord"), spec)
    expected = {"n": [-1, 99], "x": np.float32([0.5, 1e-3]), "s": [b"a", b"b c"]}
    assert_equal({key: tensor.numpy() for key, tensor in found.items()}, expected)


def check_columns() -> None:
    """The file of the example `write_columns`."""
    records = read("columns.tfrecord")
    spec = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "age": tf.io.FixedLenFeature([], tf.int64, -1),
        "pixels": tf.io.FixedLenFeature([2, 2], tf.float32),
        "tags": tf.io.RaggedFeature(tf.string),
        "words": tf.io.SparseFeature("words/indices", "words/values", tf.float32, 1000),
    }
    found = tf.io.parse_example(records, spec)
    assert_equal(found["id"].numpy(), [-(2**63), 2**63 - 1])
    assert_equal(found["age"].numpy(), [31, -1])
    assert_equal(found["pixels"].numpy(), np.arange(8).reshape(2, 2, 2))
    assert found["tags"].to_list() == [[b"red", "grün".encode(), b"blue"], []]
    assert_equal(found["words"].indices.numpy(), [[0, 4], [0, 900], [1, 7]])
    assert_equal(found["words"].values.numpy(), [2, 1, 3])

    path = {"path": tf.io.FixedLenSequenceFeature([2], tf.float32)}
    _, lists, lengths = tf.io.parse_sequence_example(records, sequence_features=path)
    assert_equal(lists["path"].numpy(), [[[0, 0.5], [0, 0]], [[1, 1.5], [2, 2.5]]])
    assert_equal(lengths["path"].numpy(), [1, 2])


check_columns()
check_table()
check_messages("examples", [example(row) for row in range(ROWS)])
check_messages("sequences", [sequence_example(row) for row in range(ROWS)])
print("tfrecord: TensorFlow agrees")
