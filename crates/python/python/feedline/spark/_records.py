"""Reading files of records: what `sagemaker` and `tfrecord` share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pyspark.sql.datasource import DataSource, DataSourceReader
from pyspark.sql.types import DataType, StructField, StructType

from feedline._errors import UsageError
from feedline.spark import _native
from feedline.spark._files import FileSet, Piece, PiecesReader
from feedline.spark._options import PARTITION_BYTES, Options
from feedline.spark._types import arrow_schema, with_doubles

if TYPE_CHECKING:
    import pyarrow as pa


class RecordsSource(DataSource):
    """A source whose schema is inferred from the records, unless the user states one."""

    # Spark calls `schema` only where none is stated, and keeps the instance.
    _is_inferred = False

    @abstractmethod
    def _content(self) -> str:
        """The native reader's name for what the records hold."""

    @abstractmethod
    def _spark_type(self, field: _native.Field) -> DataType: ...

    @cached_property
    def _settings(self) -> Options:
        return Options(self.options)

    @cached_property
    def _files(self) -> FileSet:
        return FileSet(self._settings.locations())

    def schema(self) -> StructType:
        self._is_inferred = True
        inference = self._settings.choice("inference", "auto", "sample", "all")
        if inference == "auto":
            inference = "all" if self._files.size <= PARTITION_BYTES else "sample"
        found = _native.infer_fields(self._files.inputs(), self._content(), inference)
        fields = [StructField(field.name, self._spark_type(field)) for field in found]
        fields = [field for field in fields if field.name not in self._files.keys]
        if not fields:
            raise UsageError("the files hold no column to infer a schema from; state one")
        return StructType(fields + self._files.key_fields())

    def reader(self, schema: StructType) -> DataSourceReader:
        count = self._settings.partitions(self._files.size)
        tasks = self._files.deal(
            count, lambda file, n: _native.cut_records(file, self._content(), n)
        )
        return _Reader(tasks, self._content(), schema, self._is_inferred)

    def __getstate__(self) -> dict[str, object]:
        # Spark sends the source to every task, and plans each query anew.
        return {name: value for name, value in vars(self).items() if name != "_files"}


@dataclass
class _Reader(PiecesReader):
    content: str
    schema: StructType
    is_inferred: bool

    def read_pieces(self, pieces: list[Piece]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        wanted = arrow_schema(self.schema)
        known = set(wanted.names) if self.is_inferred else None
        for piece in pieces:
            stored = pa.schema(field for field in wanted if field.name not in piece.keys)
            batches = _native.RecordBatches(
                piece.input(), self.content, piece.span, with_doubles(stored).empty_table(), known
            )
            for batch in batches:
                yield _complete(pa.record_batch(batch), piece.keys, wanted)


def _complete(
    batch: pa.RecordBatch, keys: dict[str, str | None], wanted: pa.Schema
) -> pa.RecordBatch:
    """Adds the columns that folders name, and makes decimals of doubles."""
    import pyarrow as pa

    def column(field: pa.Field) -> pa.Array:
        if field.name in keys:
            return pa.repeat(pa.scalar(keys[field.name], pa.string()).cast(field.type), len(batch))
        values = batch.column(field.name)
        return values if values.type == field.type else values.cast(field.type)

    return pa.record_batch([column(field) for field in wanted], schema=wanted)
