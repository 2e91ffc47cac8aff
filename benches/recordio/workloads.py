"""RecordIO beside the SageMaker SDK, its Spark jar and dmlc. The SDK writes the inputs.

    dense.pbr    20,000 rows of 784 float32 and a label (64 MB)
    sparse.pbr   100,000 rows of 1,000,000 columns, about 40 entries and a label (33 MB)
    raw100.rec   1,000,000 records of 100 bytes (108 MB)

Writers go from rows of doubles in memory to a new file. Readers go from the page cache to one
matrix and its labels, or visit each raw record.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse
from harness import PEERS, PROGRAMS, Clock, main, side

HERE, HOME, SDK = Path(__file__).parent, PEERS / "recordio", "recordio/py"
ROWS, COLUMNS, RECORDS = {"dense": 20_000, "sparse": 100_000}, 1_000_000, 1_000_000
Arrays = tuple[Any, np.ndarray]


def rows_of(kind: str) -> Arrays:
    random, rows = np.random.default_rng(0), ROWS[kind]
    labels = random.integers(0, 10, rows).astype("f4")
    if kind == "dense":
        return random.random((rows, 784), "f4"), labels
    offsets = np.concatenate([[0], np.cumsum(random.poisson(40, rows))])
    entries = random.random(offsets[-1], "f4"), random.integers(0, COLUMNS, offsets[-1])
    matrix = scipy.sparse.csr_matrix((*entries, offsets), shape=(rows, COLUMNS))
    matrix.sum_duplicates()
    return matrix, labels


def make() -> None:
    from sagemaker_io import sdk

    with open("dense.pbr", "wb") as file:
        sdk.write_numpy_to_dense_tensor(file, *rows_of("dense"))
    with open("sparse.pbr", "wb") as file:
        sdk.write_spmatrix_to_sparse_tensor(file, *rows_of("sparse"))
    data = np.random.default_rng(1).bytes(100 * RECORDS)
    with open("raw100.rec", "wb") as file:
        for start in range(0, len(data), 100):
            sdk._write_recordio(file, data[start : start + 100])


def check(kind: str, features: Any, labels: np.ndarray) -> None:
    expected = rows_of(kind)
    assert (features != expected[0]).sum() == 0 and np.array_equal(labels, expected[1])


@side("dense-write", "feedline", "dense")
@side("sparse-write", "feedline", "sparse")
def write(clock: Clock, kind: str) -> None:
    import feedline

    features, labels = (part.astype("f8") for part in rows_of(kind))
    output = Path("output.pbr")
    with clock:
        feedline.write(output, {"features": features, "label": labels}, sync=False)
    assert output.read_bytes() == Path(f"{kind}.pbr").read_bytes()
    clock.did(ROWS[kind], "rows", output.stat().st_size)
    output.unlink()


@side("dense-read-array", "feedline", "dense")
@side("sparse-read-array", "feedline", "sparse")
def read(clock: Clock, kind: str) -> None:
    import feedline

    with clock:
        rows = dict(feedline.read(f"{kind}.pbr"))
    check(kind, rows["features"], rows["label"])
    clock.did(ROWS[kind], "rows", Path(f"{kind}.pbr").stat().st_size)


@side("dense-read-array", "sagemaker-sdk", "dense", python=SDK)
@side("sparse-read-array", "sagemaker-sdk", "sparse", python=SDK)
def read_with_sdk(clock: Clock, kind: str) -> None:
    from sagemaker_io import sdk

    def tensors(file: BinaryIO) -> Iterator[tuple[Any, float]]:
        for record in map(sdk.Record.FromString, sdk.read_recordio(file)):
            label = record.label["values"].float32_tensor.values[0]
            yield record.features["values"].float32_tensor, label

    with clock, open(f"{kind}.pbr", "rb") as file:
        arrays = (dense_of if kind == "dense" else sparse_of)(tensors(file))
    check(kind, *arrays)


def dense_of(tensors: Iterator[tuple[Any, float]]) -> Arrays:
    """A dense tensor's bytes end with its packed floats, so none need become a Python number."""
    rows, labels = [], []
    for tensor, label in tensors:
        rows.append(tensor.SerializeToString()[-4 * len(tensor.values) :])
        labels.append(label)
    return np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1), np.array(labels, "f4")


def sparse_of(tensors: Iterator[tuple[Any, float]]) -> Arrays:
    values, keys, offsets, labels = [], [], [0], []
    for tensor, label in tensors:
        values += tensor.values[:]
        keys += tensor.keys[:]
        offsets.append(len(keys))
        labels.append(label)
    parts = np.array(values, "f4"), np.array(keys, "i4"), offsets
    return scipy.sparse.csr_matrix(parts, shape=(len(labels), COLUMNS)), np.array(labels, "f4")


@side("dense-write", "sagemaker-spark", "write", "dense")
@side("sparse-write", "sagemaker-spark", "write", "sparse")
@side("dense-read-array", "sagemaker-spark", "read", "dense")
@side("sparse-read-array", "sagemaker-spark", "read", "sparse")
def with_jar(clock: Clock, job: str, kind: str) -> None:
    [spark] = HOME.glob("spark/lib/python3*/site-packages/pyspark/jars")
    java = "java", "-Xms2g", "-Xmx3g", "-XX:+UseParallelGC"
    jars = f"{HOME}/sagemaker-spark.jar:{spark}/*"
    clock.self_timed(*java, "-cp", jars, HERE / "SparkConverter.java", job, f"{kind}.pbr")


@side("raw100-read", "dmlc", "read", "raw100.rec")
@side("raw100-write", "dmlc", "write", "raw100.rec", "output.rec")
def with_dmlc(clock: Clock, *arguments: str) -> None:
    clock.self_timed(HOME / "dmlc", *arguments)


@side("raw100-read", "feedline", "read-recordio")
@side("raw100-write", "feedline", "write-recordio")
def raw(clock: Clock, job: str) -> None:
    clock.self_timed(PROGRAMS / "records", job, "raw100.rec", RECORDS)
    clock.did(RECORDS, "records", Path("raw100.rec").stat().st_size)


main(make, python=SDK)
