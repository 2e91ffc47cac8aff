"""`format("tfrecord")`, with the options of spark-tfrecord."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pyspark.sql.types import BinaryType, DataType, StructType

from feedline._errors import SchemaError, UsageError
from feedline.spark import _native
from feedline.spark._commit import Job, PartsWriter
from feedline.spark._records import RecordsSource
from feedline.spark._storage import Location
from feedline.spark._types import arrow_schema, plain_type

if TYPE_CHECKING:
    import pyarrow as pa

_CONTENTS = {"Example": "example", "SequenceExample": "sequence-example", "ByteArray": "raw"}

# By short name or Hadoop's class: the compression, and the suffix that Hadoop gives it.
_CODECS = {
    **dict.fromkeys(("none", "uncompressed"), ("none", "")),
    "gzip": ("gzip", ".gz"),
    **dict.fromkeys(("default", "deflate", "zlib"), ("zlib", ".deflate")),
    **dict.fromkeys(("zstd", "zstandard"), ("zstd", ".zst")),
}


class ExampleEncoding(NamedTuple):
    content: str
    compression: str
    vectors: str
    lossy: bool


class TFRecordSource(RecordsSource):
    """Reads and writes TFRecord files.

    `recordType` is `Example`, `SequenceExample` or `ByteArray`. A write also takes `codec`,
    `vectors` and `lossy`.
    """

    @classmethod
    def name(cls) -> str:
        return "tfrecord"

    def _content(self) -> str:
        return _CONTENTS[self._settings.choice("recordType", *_CONTENTS)]

    def _spark_type(self, field: _native.Field) -> DataType:
        return plain_type(field)

    def writer(self, schema: StructType, overwrite: bool) -> PartsWriter:
        compression, suffix = self._codec()
        if self._content() == "raw" and [field.dataType for field in schema] != [BinaryType()]:
            raise SchemaError(f"ByteArray takes one binary column, not {schema.simpleString()}")
        encoding = ExampleEncoding(
            self._content(),
            compression,
            self._settings.choice("vectors", "dense", "sparse"),
            self._settings.flag("lossy"),
        )
        columns = arrow_schema(schema)
        if self._content() == "raw":
            columns = columns.set(0, columns[0].with_name("payload"))
        _native.ExamplePart.check(columns.empty_table(), encoding)
        job = Job(self._settings.location(), overwrite, f".tfrecord{suffix}")
        return _Writer(job, columns, encoding)

    def _codec(self) -> tuple[str, str]:
        given = self._settings.text("codec") or self._settings.text("compression") or "none"
        name = given.rpartition(".")[2].lower().removesuffix("codec")
        if name not in _CODECS:
            raise UsageError(f"the codec {given!r} is not supported; use gzip, deflate or zstd")
        return _CODECS[name]


class PrefixedTFRecordSource(TFRecordSource):
    """The same source as `feedline-tfrecord`, for clusters that have the original jar."""

    @classmethod
    def name(cls) -> str:
        return "feedline-tfrecord"


@dataclass
class _Writer(PartsWriter):
    columns: pa.Schema
    encoding: ExampleEncoding

    def write_part(self, file: Location, batches: Iterable[pa.RecordBatch]) -> list[str]:
        with file.output() as output:
            part = _native.ExamplePart(output, self.columns.empty_table(), self.encoding)
            for batch in batches:
                part.write(batch)
            return part.finish()
