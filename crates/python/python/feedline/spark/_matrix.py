"""A matrix whose blocks are spread over a cluster."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

from feedline._errors import UsageError
from feedline.spark import _cumulative, _native
from feedline.spark import _matrix_frames as frames
from feedline.spark._blocks import (
    Batches,
    Blocks,
    Grid,
    Pair,
    Placed,
    cores,
    decode,
    keyed_values,
)
from feedline.spark._matrix_files import MatrixEncoding, MatrixJob, MatrixLayout, StoredMatrix
from feedline.spark._native import Cells
from feedline.spark._options import partition_count, shared_location

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession


class DistributedMatrix:
    """A matrix of doubles in blocks, as SystemDS holds one on Spark. Indexes count from 0.

    Like a DataFrame it is a recipe, which each use computes anew. Make one with `read`,
    `from_blocks`, `from_cells` or `from_rows`.
    """

    def __init__(
        self, blocks: Blocks, grid: Grid, unchecked: StoredMatrix | None = None, /
    ) -> None:
        """Private: use `read` or one of the `from_` methods."""
        self._blocks = blocks
        self._grid = grid
        # The files behind the blocks, until a job has counted their non-zeros.
        self._unchecked = unchecked

    @classmethod
    def read(
        cls,
        spark: SparkSession,
        path: str | os.PathLike[str],
        *,
        shape: Pair | None = None,
        block_size: int | Pair | None = None,
        partitions: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> DistributedMatrix:
        """Opens binary block, binary cell, ijv or Matrix Market.

        `shape` stands in for a `.mtd`. Cells are shuffled into blocks of `block_size`, 1000 by
        default, as are blocks of another size. `options` are limits, such as `max_block_size`.
        """
        stored = StoredMatrix(shared_location(path, storage_options), shape, options)
        layout = stored.layout
        tasks = stored.splits(partitions or partition_count(stored.size, cores(spark)))
        grid = Grid(layout.shape, _pair(block_size) or layout.grid.block_size)
        _native.check_grid(grid)
        is_in_blocks = grid.block_size == layout.block_size

        def read_task(task: int) -> Iterator[Placed]:
            if is_in_blocks:
                return layout.blocks(tasks[task])
            return frames.pieces_of(layout.cells(tasks[task]), grid)

        blocks = Blocks.of_numbers(spark, len(tasks), len(tasks), read_task)
        return cls(
            blocks if is_in_blocks else Blocks.merged(blocks.keyed(), len(tasks)), grid, stored
        )

    @classmethod
    def from_blocks(
        cls, frame: DataFrame, shape: Pair | None = None, block_size: int | Pair | None = None
    ) -> DistributedMatrix:
        """From `block_row`, `block_column` and the matrix `block`. An absent block is zeros.

        A frame that feedline made remembers its shape and block size.
        """
        grid = frames.grid_of(frame.schema, frames.BLOCK_COLUMNS, shape, _pair(block_size))
        frame = frame.select(*frames.BLOCK_COLUMNS)
        return cls(Blocks.of(frame, lambda batches: frames.blocks_of(batches, grid)), grid)

    @classmethod
    def from_cells(
        cls, frame: DataFrame, shape: Pair | None = None, block_size: int | Pair | None = None
    ) -> DistributedMatrix:
        """From `row`, `column` and `value`. A non-zero that is given twice is an error."""
        grid = frames.grid_of(frame.schema, frames.CELL_COLUMNS, shape, _pair(block_size))
        return cls._shuffled(frame.select(*frames.CELL_COLUMNS), frames.cells_of, grid)

    @classmethod
    def from_rows(
        cls, frame: DataFrame, shape: Pair | None = None, block_size: int | Pair | None = None
    ) -> DistributedMatrix:
        """From `row` and the vector `features`. An absent row is zeros."""
        grid = frames.grid_of(frame.schema, frames.ROW_COLUMNS, shape, _pair(block_size))
        frame = frame.select(*frames.ROW_COLUMNS)
        return cls._shuffled(frame, frames.cells_of_rows, grid)

    @classmethod
    def _shuffled(
        cls, frame: DataFrame, cells: Callable[[Batches, Grid], Iterable[Cells]], grid: Grid
    ) -> DistributedMatrix:
        pieces = Blocks.of(frame, lambda batches: frames.pieces_of(cells(batches, grid), grid))
        return cls(Blocks.merged(pieces.keyed(), None), grid)

    @property
    def shape(self) -> Pair:
        """The numbers of rows and columns."""
        return self._grid.shape

    @property
    def block_size(self) -> Pair:
        """The rows and columns of a full block."""
        return self._grid.block_size

    def __repr__(self) -> str:
        return f"DistributedMatrix(shape={self.shape}, block_size={self.block_size})"

    def count_nonzeros(self) -> int:
        """Runs a job that counts the non-zeros. NaN is one."""
        count = sum(self._blocks.gather(lambda blocks: sum(block.nnz for _, block in blocks)))
        self._check_count(count)
        return count

    def cumulative(
        self,
        aggregate: Literal["sum", "prod", "min", "max", "sumprod"] = "sum",
        *,
        along_rows: bool = False,
        driver_bytes: int = 32 << 20,
    ) -> DistributedMatrix:
        """The aggregate down each column, or along each row. Absent cells are zeros and take part.

        The matrix is computed twice, and must be the same both times. The driver gets one row for
        each block row if those take at most `driver_bytes`; otherwise they are reduced further.
        """
        if along_rows:
            return self.transpose().cumulative(aggregate, driver_bytes=driver_bytes).transpose()
        grid = _cumulative.result_grid(aggregate, self._grid)
        if _cumulative.fits_driver(self._grid, driver_bytes):
            blocks = _cumulative.by_broadcast(
                self._blocks, self._grid, aggregate, self._check_count
            )
        else:
            blocks = _cumulative.by_join(self._checked(), self._grid, aggregate, driver_bytes)
        return DistributedMatrix(blocks, grid)

    def transpose(self) -> DistributedMatrix:
        """The transpose. No block moves."""
        (rows, columns), (height, width) = self._grid
        blocks = self._blocks.map(lambda index, block: ((index[1], index[0]), block.transpose()))
        return DistributedMatrix(blocks, Grid((columns, rows), (width, height)), self._unchecked)

    def to_blocks(self) -> DataFrame:
        """`block_row`, `block_column` and the matrix `block`, for each block that is present."""
        schema = frames.block_schema(self._grid)
        return self._checked().frame(lambda blocks: frames.block_batches(blocks, schema), schema)

    def to_cells(self) -> DataFrame:
        """`row`, `column` and `value`, for each non-zero."""
        grid, schema = self._grid, frames.cell_schema(self._grid)
        return self._checked().frame(
            lambda blocks: frames.cell_batches(_cells(blocks, grid), schema), schema
        )

    def to_rows(self) -> DataFrame:
        """`row` and the vector `features`, for each row. A task holds a block row at a time."""
        grid, schema = self._grid, frames.row_schema(self._grid)
        # A place before the first column stands for each block row, even one with no block.
        block_rows = self._blocks.spark.range(grid.blocks[0]).selectExpr("id", "-1L", "X''")
        keyed = self._checked().keyed().union(block_rows)

        def rows(batches: Batches) -> Iterator[pa.RecordBatch]:
            for block_row, stored in groupby(keyed_values(batches), lambda item: item[0][0]):
                blocks = [(index, decode(data)) for index, data in stored if index[1] >= 0]
                yield from frames.row_batches(block_row, blocks, grid, schema)

        in_order = keyed.repartition("block_row").sortWithinPartitions("block_row", "block_column")
        return in_order.mapInArrow(rows, schema)

    def write(
        self,
        path: str | os.PathLike[str],
        format: Literal["binary-block", "binary-cell", "ijv"] = "binary-block",
        *,
        generation: str | None = None,
        codec: str | None = None,
        codec_mode: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        """Writes a folder of parts and its `.mtd`, which replace an earlier matrix as a whole.

        Among the `options`, `sync=False` does not wait for the disk.
        """
        encoding = MatrixEncoding(
            MatrixLayout.of(format, self._grid), generation, codec, codec_mode
        )
        job = MatrixJob(shared_location(path, storage_options), True, options, self._grid, encoding)
        try:
            parts = self._blocks.gather(job.write)
            self._check_count(sum(part.nnz for part in parts))
            job.commit([replace(part, task=task) for task, part in enumerate(parts)])
        except BaseException:
            job.abort()
            raise

    def _check_count(self, count: int) -> None:
        if self._unchecked is not None:
            self._unchecked.check_count(count)
            self._unchecked = None

    def _checked(self) -> Blocks:
        """The blocks, for a use that gives the driver no count of its own."""
        if self._unchecked is not None:
            self.count_nonzeros()
        return self._blocks


def _cells(blocks: Iterable[Placed], grid: Grid) -> Iterator[Cells]:
    return (block.to_cells(grid, index) for index, block in blocks)


def _pair(size: int | Pair | None) -> Pair | None:
    if size is None:
        return None
    rows, columns = (size, size) if isinstance(size, int) else size
    if not 0 < min(rows, columns) <= max(rows, columns) < 1 << 31:
        raise UsageError(f"a block cannot be {rows} x {columns}")
    return rows, columns
