"""`format("sagemaker")`: SageMaker's Records, as sagemaker-spark writes them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pyspark.sql.types import DataType, DoubleType, NumericType, StructType

from feedline._errors import SchemaError
from feedline.spark import _native
from feedline.spark._commit import Job, PartsWriter
from feedline.spark._records import RecordsSource
from feedline.spark._storage import Location
from feedline.spark._types import is_linalg, linalg_type, plain_type

if TYPE_CHECKING:
    import pyarrow as pa


class SageMakerSource(RecordsSource):
    """Reads and writes a vector or a matrix, and a label, for each row.

    A write takes the options `featuresColumnName` and `labelColumnName`.
    """

    @classmethod
    def name(cls) -> str:
        return "sagemaker"

    def _content(self) -> str:
        return "record"

    def _spark_type(self, field: _native.Field) -> DataType:
        is_tensor = field.name.split(".")[0] in ("features", "label")
        if not is_tensor or field.data_type in ("text", "bytes"):
            return plain_type(field)
        return (linalg_type(field) or plain_type(field)) if field.shape else DoubleType()

    def writer(self, schema: StructType, overwrite: bool) -> PartsWriter:
        features = self._settings.text("featuresColumnName") or "features"
        if not is_linalg(found := _type_of(schema, features, "featuresColumnName")):
            raise SchemaError(
                f"the features column {features!r} must hold vectors or matrices, not "
                f"{found.simpleString()}; see pyspark.ml.functions.array_to_vector"
            )
        label = self._settings.text("labelColumnName") or (
            "label" if "label" in schema.names else None
        )
        if label and not isinstance(
            found := _type_of(schema, label, "labelColumnName"), NumericType
        ):
            raise SchemaError(
                f"the label column {label!r} must hold numbers, not {found.simpleString()}"
            )
        return _Writer(Job(self._settings.location(), overwrite, ".pbr"), features, label)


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


class _Writer(PartsWriter):
    def __init__(self, job: Job, features: str, label: str | None) -> None:
        super().__init__(job)
        self._features = features
        self._label = label

    def write_part(self, file: Location, batches: Iterable[pa.RecordBatch]) -> list[str]:
        with file.output() as output:
            part = _native.RecordPart(output)
            for batch in batches:
                part.write(self._columns(batch))
            return part.finish()

    def _columns(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = batch.select([self._features])
        if self._label is None:
            return columns
        # Labels end as floats, so an integer that a double rounds is no further loss.
        labels = batch.column(self._label).cast("float64", safe=False)
        return columns.append_column(self._label, labels)
