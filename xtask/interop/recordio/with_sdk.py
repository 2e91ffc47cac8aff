"""The SageMaker SDK reads what feedline writes, and the reverse.

Leaves `dense.pbr` and `sparse.pbr`, which feedline wrote, for the Spark converter.
"""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from command import WORK, cat, feedline
from google.protobuf import json_format
from sagemaker_io import sdk

RANDOM = np.random.default_rng(0)
MAGIC_AS_FLOAT = -1804698880


def read(path: Path) -> list[Any]:
    with path.open("rb") as file:
        return sdk.read_records(file)


def assert_same(ours: Path, write: Callable[..., None], rows: Any, labels: np.ndarray) -> None:
    theirs = io.BytesIO()
    write(theirs, rows, labels)
    assert ours.read_bytes() == theirs.getvalue(), f"{ours} differs from the SDK's bytes"
    assert len(read(ours)) == len(labels)
    assert [json_format.ParseDict(row, sdk.Record()) for row in cat(ours, "record")] == read(ours)


def dense_tables() -> None:
    for name, own_type, sdk_type in [
        ("f64", "float64", "f8"),
        ("i32", "int32", "i8"),
        ("dense", "float32", "f4"),
    ]:
        rows = (RANDOM.normal(size=(3000, 37)) * 1e4).astype(sdk_type)
        rows[5, 3] = MAGIC_AS_FLOAT
        labels = RANDOM.integers(-3, 3, len(rows)).astype(sdk_type)
        table, ours = WORK / f"{name}.csv", WORK / f"{name}.pbr"
        header = ",".join(["y", *(f"x{at}" for at in range(rows.shape[1]))])
        np.savetxt(table, np.column_stack([labels, rows]), "%.17g", ",", header=header, comments="")
        feedline(
            "convert", table, ours, "--label", "y", "--dtype", own_type, "--label-type", own_type
        )
        assert_same(ours, sdk.write_numpy_to_dense_tensor, rows, labels)


def sparse_rows() -> None:
    rows = scipy.sparse.random(2000, 3_000_000, 1e-5, "csr", "f4", RANDOM).tolil()
    rows[7, :], rows[8, -1] = 0, 1
    rows, labels = rows.tocsr(), RANDOM.integers(0, 2, 2000).astype("f4")
    theirs, text, ours = WORK / "theirs.pbr", WORK / "sparse.libsvm", WORK / "sparse.pbr"
    with theirs.open("wb") as file:
        sdk.write_spmatrix_to_sparse_tensor(file, rows, labels)
    feedline("convert", theirs, text)
    feedline("convert", text, ours)
    assert_same(ours, sdk.write_spmatrix_to_sparse_tensor, rows, labels)


def every_kind() -> None:
    records = [sdk.Record(uid=f"row-{row}", metadata="é") for row in range(50)]
    for row, record in enumerate(records):
        record.features["values"].float64_tensor.values.extend(RANDOM.random(row % 4))
        record.features["image"].bytes.value.extend([RANDOM.bytes(row), b""])
        record.features["image"].bytes.content_type = "image/png"
        if row % 2:
            record.label["class"].int32_tensor.values.append(-row)
    theirs, ours = WORK / "kinds.pbr", WORK / "kinds-again.pbr"
    with theirs.open("wb") as file:
        for record in records:
            sdk._write_recordio(file, record.SerializeToString())
    assert [json_format.ParseDict(row, sdk.Record()) for row in cat(theirs, "record")] == records
    columns = "features,features.image,content_type.features.image,label.class,uid,metadata"
    feedline("convert", theirs, ours, "--columns", columns, "--extras")
    assert read(ours) == records


if __name__ == "__main__":
    dense_tables()
    sparse_rows()
    every_kind()
