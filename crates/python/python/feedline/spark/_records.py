"""Reading files of records: what `sagemaker` and `tfrecord` share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyspark.sql.datasource import DataSource, DataSourceReader
from pyspark.sql.types import BinaryType, DataType, StructField, StructType

from feedline._errors import SchemaError, UsageError
from feedline._files import key_of
from feedline.spark import _native
from feedline.spark._options import PARTITION_BYTES, TASKS, Options, spark_spelling
from feedline.spark._tasks import FileSet, Piece, PiecesReader
from feedline.spark._types import arrow_schema

if TYPE_CHECKING:
    import pyarrow as pa


class RecordsSource(DataSource):
    """A source whose schema is inferred from the records, unless the user states one."""

    # Spark calls `schema` only where none is stated, and keeps the instance.
    _is_inferred = False
    # What reads obey in this format, beside the options of all formats.
    _read_options: tuple[str, ...] = ()

    @abstractmethod
    def _content(self, options: Options) -> str:
        """The native reader's name for what the records hold."""

    @abstractmethod
    def _spark_type(self, field: _native.Field) -> DataType: ...

    def _options(self) -> Options:
        inference = ("inference",) if self._is_inferred else ()
        return Options(self.options, *TASKS, *inference, *self._read_options)

    @spark_spelling()
    def schema(self) -> StructType:
        self._is_inferred = True
        options = self._options()
        files, content = FileSet(options.locations(), options.limits), self._content(options)
        inference = options["inference"] or ("all" if files.size <= PARTITION_BYTES else "sample")
        found = _native.infer_fields(files.inputs, content, inference)
        fields = [StructField(field.name, self._spark_type(field)) for field in found]
        if content == "raw":
            fields = [StructField("byteArray", BinaryType())]
        if not fields:
            raise UsageError("the files hold no column to infer a schema from; state one")
        stored = {field.name for field in fields}
        return StructType(fields + [f for f in files.key_fields() if f.name not in stored])

    @spark_spelling()
    def reader(self, schema: StructType) -> DataSourceReader:
        options = self._options()
        files, content = FileSet(options.locations(), options.limits), self._content(options)
        count = options.partitions(files.size)
        tasks = files.deal(count, lambda file, shares: _native.cut_records(file, content, shares))
        return _Reader(tasks, content, schema, self._is_inferred)


@dataclass
class _Reader(PiecesReader):
    content: str
    schema: StructType
    is_inferred: bool

    def read_pieces(self, pieces: list[Piece]) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        wanted = arrow_schema(self.schema)
        for piece in pieces:
            stored = pa.schema(self._stored(field, piece) for field in wanted).empty_table()
            for batch in _native.RecordBatches(
                piece.input(), self.content, piece.span, stored, self.is_inferred
            ):
                pairs = zip(pa.record_batch(batch).columns, wanted.names, strict=True)
                columns = [_with_key(column, name, piece) for column, name in pairs]
                yield pa.record_batch(columns, schema=wanted)

    def _stored(self, field: pa.Field, piece: Piece) -> pa.Field:
        """The column to ask of the file, which need not hold one that a folder names."""
        if field.name in piece.keys:
            return field.with_nullable(True)
        return field.with_name("payload") if self.content == "raw" else field


def _with_key(stored: pa.Array, name: str, piece: Piece) -> pa.Array:
    """The column, or else the value of a folder `name=value`, which no record may contradict."""
    import pyarrow as pa

    if (text := piece.keys.get(name)) is None:
        return stored
    value = pa.scalar(text).cast(stored.type)
    if others := [other for other in stored.drop_null().unique() if other != value]:
        message = f"a record holds {others[0]}, but its folder says {text}"
        raise SchemaError(
            message, file=key_of(piece.file), column=name, hint="load that folder alone"
        )
    return pa.repeat(value, len(stored))
