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
from feedline.spark._files import Piece, PiecesReader
from feedline.spark._matrix_files import (
    MatrixEncoding,
    MatrixJob,
    MatrixLayout,
    MatrixPart,
    StoredMatrix,
)
from feedline.spark._options import Options

if TYPE_CHECKING:
    import pyarrow as pa


class _MatrixSource(DataSource):
    _has_blocks: bool

    def schema(self) -> StructType:
        return self._schema_of(self._open())

    def reader(self, schema: StructType) -> DataSourceReader:
        options, stored = Options(self.options), self._open()
        if schema.simpleString() != (own := self._schema_of(stored).simpleString()):
            raise SchemaError(f"the schema of {self.name()} is {own}, and cannot be changed")
        if options.flag("verify", default=True):
            stored.verify()
        tasks = stored.splits(options.partitions(stored.size))
        return _Reader(tasks, stored.layout, schema, self._has_blocks)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        options = Options(self.options)
        names = frames.BLOCK_COLUMNS if self._has_blocks else frames.CELL_COLUMNS
        grid = frames.grid_of(schema, names, _shape(options), _block_size(options))
        layout = MatrixLayout.of(self.name(), grid)
        choices = (options.text(name) for name in ("generation", "codec", "codecMode"))
        job = MatrixJob(options.location(), overwrite, grid, MatrixEncoding(layout, *choices))
        return _Writer(job, self._has_blocks, options.flag("lossy"))

    def _open(self) -> StoredMatrix:
        options = Options(self.options)
        return StoredMatrix(options.location(), _shape(options))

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

    @classmethod
    def name(cls) -> str:
        return "binary-block"


class BinaryCellSource(_MatrixSource):
    """A row of `row`, `column` and `value` for each non-zero, from 0. Reads any matrix format."""

    _has_blocks = False

    @classmethod
    def name(cls) -> str:
        return "binary-cell"


def _shape(options: Options) -> Pair | None:
    rows, columns = options.number("rows", least=0), options.number("cols", least=0)
    if rows is not None and columns is not None:
        return rows, columns
    if rows != columns:
        raise UsageError("the options rows and cols go together")
    return None


def _block_size(options: Options) -> Pair | None:
    size = options.number("blockSize")
    rows, columns = options.number("rowsInBlock") or size, options.number("colsInBlock") or size
    if rows and columns:
        return rows, columns
    if rows or columns:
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
    lossy: bool

    def write(self, iterator: Iterator[pa.RecordBatch]) -> MatrixPart:
        if self.takes_blocks:
            return self.job.write(frames.blocks_of(iterator, self.job.grid))
        return self.job.write(frames.cells_of(iterator, self.job.grid, self.lossy))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.commit(reported(messages, MatrixPart))

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self.job.abort()
