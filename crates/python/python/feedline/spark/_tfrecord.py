"""`format("tfrecord")`, with the options of spark-tfrecord."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pyspark.sql.types import BinaryType, DataType, StructType

from feedline._errors import SchemaError, UsageError
from feedline.spark import _native
from feedline.spark._commit import Job, NewFile, PartsWriter
from feedline.spark._options import Options, spark_spelling
from feedline.spark._records import RecordsSource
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

    _read_options = ("record_type",)

    @classmethod
    def name(cls) -> str:
        return "tfrecord"

    def _content(self, options: Options) -> str:
        return _CONTENTS[options["record_type"]]

    def _spark_type(self, field: _native.Field) -> DataType:
        return plain_type(field)

    @spark_spelling()
    def writer(self, schema: StructType, overwrite: bool) -> PartsWriter:
        options = Options(self.options, "record_type", "codec", "compression", "vectors", "lossy")
        content, columns = self._content(options), arrow_schema(schema)
        if content == "raw":
            Options(self.options, "record_type", "codec", "compression")  # Refuses the others.
            if [field.dataType for field in schema] != [BinaryType()]:
                raise SchemaError(f"ByteArray takes one binary column, not {schema.simpleString()}")
            columns = columns.set(0, columns[0].with_name("payload"))
        compression, suffix = _codec(options)
        encoding = ExampleEncoding(content, compression, options["vectors"], options["lossy"])
        _native.ExamplePart.check(columns.empty_table(), encoding)
        job = Job(options.location(), overwrite, options.limits, f".tfrecord{suffix}")
        return _Writer(job, columns, encoding)


class PrefixedTFRecordSource(TFRecordSource):
    """The same source as `feedline-tfrecord`, for clusters that have the original jar."""

    @classmethod
    def name(cls) -> str:
        return "feedline-tfrecord"


def _codec(options: Options) -> tuple[str, str]:
    codecs = set()
    for given in filter(None, (options["codec"], options["compression"])):
        name = given.rpartition(".")[2].lower().removesuffix("codec")
        if name not in _CODECS:
            raise UsageError(f"the codec {given!r} is not supported; use gzip, deflate or zstd")
        codecs.add(_CODECS[name])
    if len(codecs) > 1:
        raise UsageError("the options codec and compression disagree")
    return codecs.pop() if codecs else _CODECS["none"]


@dataclass
class _Writer(PartsWriter):
    columns: pa.Schema
    encoding: ExampleEncoding

    def write_part(self, file: NewFile, batches: Iterable[pa.RecordBatch]) -> list[str]:
        part = _native.ExamplePart(file, self.columns.empty_table(), self.encoding)
        for batch in batches:
            # A task's timestamps are marked with the session's zone, which the driver cannot see.
            for at, field in enumerate(self.columns):
                if batch.schema[at].type != field.type and "timestamp" in str(field.type):
                    batch = batch.set_column(at, field, batch.column(at).cast(field.type))
            part.write(batch)
        return part.finish()
