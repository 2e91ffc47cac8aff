"""Read, write, check and convert the record formats of ML and genomics pipelines.

>>> import numpy as np, feedline
>>> feedline.write("train.pbr", {"features": np.eye(3), "label": [0, 1, 0]})
3
>>> feedline.read("train.pbr")["features"].shape
(3, 3)
"""

from feedline import _native, keywords, recordio, sagemaker, tfrecord, variants
from feedline._batch import Batch
from feedline._columns import Field, Ragged, Sparse, Structs
from feedline._dataset import Dataset, TrainingBatches
from feedline._encoder import Encoder, Fit
from feedline._errors import (
    ChecksumError,
    DataError,
    Error,
    InternalError,
    IoError,
    LimitError,
    LossError,
    MalformedError,
    Note,
    NotFoundError,
    SchemaChangedError,
    SchemaError,
    TruncatedError,
    UnsupportedError,
    UsageError,
)
from feedline._jobs import (
    Inspection,
    convert,
    count,
    cumulative,
    cumulative_array,
    finish,
    index,
    inspect,
    read,
    verify,
    write,
)
from feedline._reader import Batches, Reader
from feedline._stream import Stream, StreamBatches, mix, stream
from feedline._writer import Writer

__version__ = _native.VERSION

__all__ = [
    "Batch",
    "Batches",
    "ChecksumError",
    "DataError",
    "Dataset",
    "Encoder",
    "Error",
    "Field",
    "Fit",
    "Inspection",
    "InternalError",
    "IoError",
    "LimitError",
    "LossError",
    "MalformedError",
    "NotFoundError",
    "Note",
    "Ragged",
    "Reader",
    "SchemaChangedError",
    "SchemaError",
    "Sparse",
    "Stream",
    "StreamBatches",
    "Structs",
    "TrainingBatches",
    "TruncatedError",
    "UnsupportedError",
    "UsageError",
    "Writer",
    "convert",
    "count",
    "cumulative",
    "cumulative_array",
    "finish",
    "index",
    "inspect",
    "keywords",
    "mix",
    "read",
    "recordio",
    "sagemaker",
    "stream",
    "tfrecord",
    "variants",
    "verify",
    "write",
]
