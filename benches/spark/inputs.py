"""Writes the labelled vectors as Parquet, which both versions of Spark read."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import DoubleType, StructType

PARTS = 2
SCHEMA = StructType().add("label", DoubleType()).add("features", VectorUDT())
ARROW = to_arrow_schema(SCHEMA, timezone="UTC").with_metadata(
    {"org.apache.spark.sql.parquet.row.metadata": SCHEMA.json()}
)


def lists(rows: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, rows.size + 1, rows.shape[1]), rows.ravel())


def write(name: str, rows: int, entries: int, size: int | None) -> None:
    random, rows = np.random.default_rng(1), rows // PARTS
    Path(name).mkdir(exist_ok=True)
    for part in range(PARTS):
        if size is None:
            head = [np.ones(rows, np.int8), pa.nulls(rows), pa.nulls(rows)]
        else:
            gaps = random.integers(1, size // entries, (rows, entries))
            head = [np.zeros(rows, np.int8), np.full(rows, size), lists(gaps.cumsum(axis=1))]
        fields = list(ARROW.field("features").type)
        parts = zip([*head, lists(random.random((rows, entries)))], fields, strict=True)
        vectors = pa.StructArray.from_arrays(
            [pa.array(values).cast(field.type) for values, field in parts], fields=fields
        )
        labels = random.integers(0, 10, rows).astype(float)
        table = pa.table([labels, vectors], schema=ARROW)
        pq.write_table(table, f"{name}/{part}.parquet", compression="none", use_dictionary=False)


def make() -> None:
    write("dense.parquet", 40_000, 784, None)
    write("sparse.parquet", 400_000, 40, 1_000_000)
