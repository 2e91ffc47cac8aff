"""Spark's types, and their Arrow forms.

Spark imports this package in every session to find its sources, so `pyarrow` and `pyspark.ml`,
which are slow to load and may be absent, are imported only where they are used.
"""

from __future__ import annotations

import inspect
import math
from typing import TYPE_CHECKING

from pyspark.sql import types

if TYPE_CHECKING:
    import pyarrow as pa

    from feedline.spark import _native

_SCALARS: dict[str, types.DataType] = {
    "int32": types.IntegerType(),
    "int64": types.LongType(),
    "float32": types.FloatType(),
    "float64": types.DoubleType(),
    "text": types.StringType(),
    "bytes": types.BinaryType(),
}


def vector_type() -> types.DataType:
    from pyspark.ml.linalg import VectorUDT

    return VectorUDT()


def matrix_type() -> types.DataType:
    from pyspark.ml.linalg import MatrixUDT

    return MatrixUDT()


def is_linalg(data_type: types.DataType) -> bool:
    """Whether it is a vector or a matrix, of `pyspark.ml` or of `pyspark.mllib`."""
    is_user_defined = isinstance(data_type, types.UserDefinedType)
    return is_user_defined and data_type.simpleString() in ("vector", "matrix")


def plain_type(field: _native.Field) -> types.DataType:
    """Scalars and arrays for a column, unless it is sparse."""
    data_type = _SCALARS[field.data_type]
    if field.is_sparse:
        return linalg_type(field) or types.StructType(
            [
                types.StructField("indices", types.ArrayType(types.LongType())),
                types.StructField("values", types.ArrayType(data_type)),
            ]
        )
    for _ in field.shape:
        data_type = types.ArrayType(data_type)
    return data_type


def linalg_type(field: _native.Field) -> types.DataType | None:
    """A matrix or a vector for a column of numbers, if their 32-bit sizes can hold it."""
    sizes = [size for size in field.shape if size is not None]
    if len(sizes) == 2 and max(sizes) < 1 << 31:
        return matrix_type()
    return vector_type() if math.prod(sizes) < 1 << 31 else None


def arrow_schema(schema: types.StructType) -> pa.Schema:
    """The schema that Spark demands of a reader's batches."""
    from pyspark.sql.pandas.types import to_arrow_schema

    # Early releases of Spark 4 take no zone, and assume this one.
    takes_zone = "timezone" in inspect.signature(to_arrow_schema).parameters
    return to_arrow_schema(schema, timezone="UTC") if takes_zone else to_arrow_schema(schema)
