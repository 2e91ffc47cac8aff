"""`feedline.sagemaker` writes the SDK's bytes, and each reads the same Records from them."""

import io
import itertools

import numpy as np
import scipy.sparse
from feedline import sagemaker as ours
from sagemaker_io import sdk

RANDOM = np.random.default_rng(0)
TYPES = ["float32", "float64", "int64"]
TENSORS = ["float32_tensor", "float64_tensor", "int32_tensor"]
FIELDS = list(itertools.product(TENSORS, ["values", "keys", "shape"]))


def contents(records: list) -> list:
    return [
        (key, value.WhichOneof("value"), [list(getattr(getattr(value, t), f)) for t, f in FIELDS])
        for record in records
        for side in (record.features, record.label)
        for key, value in side.items()
    ]


def compare(function: str, matrix: object, labels: np.ndarray | None) -> None:
    theirs, mine = io.BytesIO(), io.BytesIO()
    getattr(sdk, function)(theirs, matrix, labels)
    getattr(ours, function)(mine, matrix, labels)
    assert mine.getvalue() == theirs.getvalue(), (function, matrix.dtype, labels)
    theirs.seek(0), mine.seek(0)
    read = contents(sdk.read_records(mine))
    assert read and read == contents(ours.read_records(theirs))


for dtype, label_type in itertools.product(TYPES, [*TYPES, None]):
    dense = (RANDOM.normal(0, 1000, (200, 9)) * (RANDOM.random((200, 9)) < 0.2)).astype(dtype)
    labels = label_type and RANDOM.normal(0, 5, 200).astype(label_type)
    for layout in (np.asarray, np.asfortranarray):
        compare("write_numpy_to_dense_tensor", layout(dense), labels)
    for layout in (scipy.sparse.csr_matrix, scipy.sparse.coo_matrix):
        compare("write_spmatrix_to_sparse_tensor", layout(dense), labels)
