"""`format("binary-block")` and `format("binary-cell")`: SystemML's and SystemDS's matrices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType

from feedline._errors import SchemaError, UsageError
from feedline.spark import _matrix_frames as frames
from feedline.spark._blocks import Pair
from feedline.spark._commit import reported
from feedline.spark._matrix_files import (
    MatrixEncoding,
    MatrixJob,
    MatrixLayout,
    MatrixPart,
    StoredMatrix,
)
from feedline.spark._options import TASKS, Options, spark_spelling
from feedline.spark._tasks import Piece, PiecesReader

if TYPE_CHECKING:
    import pyarrow as pa


class _MatrixSource(DataSource):
    _has_blocks: bool
    # What a write obeys in this format, beside the options of both.
    _write_options: tuple[str, ...]

    @spark_spelling()
    def schema(self) -> StructType:
        return self._schema_of(self._open()[1])

    @spark_spelling()
    def reader(self, schema: StructType) -> DataSourceReader:
        options, stored = self._open()
        if schema.simpleString() != (own := self._schema_of(stored).simpleString()):
            raise SchemaError(f"the schema of {self.name()} is {own}, and cannot be changed")
        if options["verify"]:
            stored.verify()
        tasks = stored.splits(options.partitions(stored.size))
        return _Reader(tasks, stored.layout, schema, self._has_blocks)

    @spark_spelling()
    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        choices = ("generation", "codec", "codec_mode")
        options = Options(self.options, "rows", "cols", *choices, *self._write_options)
        if self._has_blocks:
            grid = frames.grid_of(
                schema, frames.BLOCK_COLUMNS, _shape(options), _block_size(options)
            )
        else:
            grid = frames.grid_of(schema, frames.CELL_COLUMNS, _shape(options), None)
        layout = MatrixLayout.of(self.name(), grid)
        encoding = MatrixEncoding(layout, *(options[name] for name in choices))
        job = MatrixJob(options.location(), overwrite, options.limits, grid, encoding)
        return _Writer(job, self._has_blocks, options)

    def _open(self) -> tuple[Options, StoredMatrix]:
        options = Options(self.options, *TASKS, "rows", "cols", "verify")
        return options, StoredMatrix(options.location(), _shape(options), options.limits)

    def _schema_of(self, stored: StoredMatrix) -> StructType:
        if not self._has_blocks:
            return frames.cell_schema(stored.layout.grid)
        if stored.layout.block_size is None:
            raise UsageError(
                f"{stored.layout.format} has no blocks; read it as binary-cell, or by "
                "DistributedMatrix.read(...).to_blocks()"
            )
        return frames.block_schema(stored.layout.grid)


class BinaryBlockSource(_MatrixSource):
    """A row of `block_row`, `block_column` and the matrix `block` for each block, from 0."""

    _has_blocks = True
    _write_options = ("block_size", "rows_in_block", "cols_in_block")

    @classmethod
    def name(cls) -> str:
        return "binary-block"


class BinaryCellSource(_MatrixSource):
    """A row of `row`, `column` and `value` for each non-zero, from 0. Reads any matrix format."""

    _has_blocks = False
    _write_options = ("lossy", "verify")

    @classmethod
    def name(cls) -> str:
        return "binary-cell"


def _shape(options: Options) -> Pair | None:
    rows, columns = options["rows"], options["cols"]
    if rows is not None and columns is not None:
        return rows, columns
    if rows != columns:
        raise UsageError("the options rows and cols go together")
    return None


def _block_size(options: Options) -> Pair | None:
    given = options["rows_in_block"], options["cols_in_block"]
    pairs = zip(given, options["block_size"] or (None, None), strict=True)
    rows, columns = (both if own is None else own for own, both in pairs)
    if rows is not None and columns is not None:
        return rows, columns
    if rows != columns:
        raise UsageError("the options rowsInBlock and colsInBlock go together")
    return None


@dataclass
class _Reader(PiecesReader):
    layout: MatrixLayout
    schema: StructType
    gives_blocks: bool

    def read_pieces(self, pieces: list[Piece]) -> Iterator[pa.RecordBatch]:
        if self.gives_blocks:
            return frames.block_batches(self.layout.blocks(pieces), self.schema)
        return frames.cell_batches(self.layout.cells(pieces), self.schema)


@dataclass
class _Writer(DataSourceArrowWriter):
    job: MatrixJob
    takes_blocks: bool
    options: Options

    @spark_spelling()
    def write(self, iterator: Iterator[pa.RecordBatch]) -> MatrixPart:
        if self.takes_blocks:
            return self.job.write(frames.blocks_of(iterator, self.job.grid))
        return self.job.write(frames.cells_of(iterator, self.job.grid, self.options["lossy"]))

    @spark_spelling()
    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        parts = reported(messages, MatrixPart)
        if not self.takes_blocks and self.options["verify"]:
            self.job.refuse_repeats(parts)
        self.job.commit(parts)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.abort()
