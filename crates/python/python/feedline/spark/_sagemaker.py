"""`format("sagemaker")`: SageMaker's Records, as sagemaker-spark writes them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyspark.sql.types import DataType, DoubleType, NumericType, StructType

from feedline._errors import SchemaError
from feedline.spark import _native
from feedline.spark._commit import Job, NewFile, PartsWriter
from feedline.spark._options import Options, spark_spelling
from feedline.spark._records import RecordsSource
from feedline.spark._types import is_linalg, linalg_type, plain_type

if TYPE_CHECKING:
    import pyarrow as pa


class SageMakerSource(RecordsSource):
    """Reads and writes a vector or a matrix, and a label, for each row.

    A write takes the options `featuresColumnName`, `labelColumnName` and `lossy`.
    """

    @classmethod
    def name(cls) -> str:
        return "sagemaker"

    def _content(self, options: Options) -> str:
        return "record"

    def _spark_type(self, field: _native.Field) -> DataType:
        is_tensor = field.name.split(".")[0] in ("features", "label")
        if not is_tensor or field.data_type in ("text", "bytes"):
            return plain_type(field)
        return (linalg_type(field) or plain_type(field)) if field.shape else DoubleType()

    @spark_spelling()
    def writer(self, schema: StructType, overwrite: bool) -> PartsWriter:
        options = Options(self.options, "features_column_name", "label_column_name", "lossy")
        features = options["features_column_name"]
        if not is_linalg(found := _type_of(schema, features, "featuresColumnName")):
            raise SchemaError(
                f"the features column {features!r} must hold vectors or matrices, not "
                f"{found.simpleString()}; see pyspark.ml.functions.array_to_vector"
            )
        # Spark ignores case in names, so a column `Label` must not be left out in silence.
        has_label = "label" in map(str.lower, schema.names)
        label = options["label_column_name"] or ("label" if has_label else None)
        if label and not isinstance(
            found := _type_of(schema, label, "labelColumnName"), NumericType
        ):
            raise SchemaError(
                f"the label column {label!r} must hold numbers, not {found.simpleString()}"
            )
        job = Job(options.location(), overwrite, options.limits, ".pbr")
        columns = [features] if label is None else [features, label]
        return _Writer(job, columns, options["lossy"])


class PrefixedSageMakerSource(SageMakerSource):
    """The same source as `feedline-sagemaker`, for clusters that have the original jar."""

    @classmethod
    def name(cls) -> str:
        return "feedline-sagemaker"


def _type_of(schema: StructType, name: str, option: str) -> DataType:
    if (count := schema.names.count(name)) != 1:
        raise SchemaError(
            f"expected one column {name!r}, found {count} among {schema.names}; "
            f"see the option {option}"
        )
    return schema[name].dataType


@dataclass
class _Writer(PartsWriter):
    columns: list[str]
    lossy: bool

    def write_part(self, file: NewFile, batches: Iterable[pa.RecordBatch]) -> list[str]:
        part = _native.RecordPart(file, self.lossy)
        for batch in batches:
            part.write(batch.select(self.columns))
        return part.finish()
