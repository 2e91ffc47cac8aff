"""Makes the inputs in the current folder, and times the SageMaker SDK's readers on them."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse
from sagemaker_io import sdk

COLUMNS = 1_000_000
Arrays = tuple[Any, np.ndarray]


def dense_rows(random: np.random.Generator, rows: int = 20_000) -> Arrays:
    return random.random((rows, 784), "f4"), random.integers(0, 10, rows).astype("f4")


def sparse_rows(random: np.random.Generator, rows: int = 100_000) -> Arrays:
    offsets = np.concatenate([[0], np.cumsum(random.poisson(40, rows))])
    entries = random.random(offsets[-1], "f4"), random.integers(0, COLUMNS, offsets[-1])
    matrix = scipy.sparse.csr_matrix((*entries, offsets), shape=(rows, COLUMNS))
    matrix.sum_duplicates()
    return matrix, random.integers(0, 2, rows).astype("f4")


def write_raw(file: BinaryIO) -> None:
    data = np.random.default_rng(1).bytes(100_000_000)
    for start in range(0, len(data), 100):
        sdk._write_recordio(file, data[start : start + 100])


def make(name: str, write: Callable[..., None], *arguments: Any) -> None:
    if not Path(name).exists():
        with open("unfinished", "wb") as file:
            write(file, *arguments)
        Path("unfinished").rename(name)


def tensors(file: BinaryIO) -> Iterator[tuple[Any, float]]:
    for record in map(sdk.Record.FromString, sdk.read_recordio(file)):
        label = record.label["values"].float32_tensor.values[0]
        yield record.features["values"].float32_tensor, label


def read_dense(file: BinaryIO) -> Arrays:
    rows = [(np.fromiter(tensor.values[:], "f4"), label) for tensor, label in tensors(file)]
    return np.stack([row for row, _ in rows]), np.array([label for _, label in rows], "f4")


def read_sparse(file: BinaryIO) -> Arrays:
    values, keys, offsets, labels = [], [], [0], []
    for tensor, label in tensors(file):
        values += tensor.values[:]
        keys += tensor.keys[:]
        offsets.append(len(keys))
        labels.append(label)
    parts = np.array(values, "f4"), np.array(keys, "i4"), offsets
    return scipy.sparse.csr_matrix(parts, shape=(len(labels), COLUMNS)), np.array(labels, "f4")


def time_reader(name: str, read: Callable[[BinaryIO], Arrays], expected: Arrays) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        with open(f"{name}.pbr", "rb") as file:
            matrix, labels = read(file)
        times.append(time.perf_counter() - start)
        assert (matrix != expected[0]).sum() == 0
        assert np.array_equal(labels, expected[1])
    print(f"{name}-read-array\tsagemaker-sdk\t{min(times):.6f}", flush=True)


def main() -> None:
    random = np.random.default_rng(0)
    dense, sparse = dense_rows(random), sparse_rows(random)
    make("dense.pbr", sdk.write_numpy_to_dense_tensor, *dense)
    make("sparse.pbr", sdk.write_spmatrix_to_sparse_tensor, *sparse)
    make("raw100.rec", write_raw)
    time_reader("dense", read_dense, dense)
    time_reader("sparse", read_sparse, sparse)


if __name__ == "__main__":
    main()
