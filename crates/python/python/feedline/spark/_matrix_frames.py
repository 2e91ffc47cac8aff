"""A matrix as the rows of a DataFrame: one for each block, each cell or each row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from pyspark.sql.types import (
    DoubleType,
    IntegralType,
    LongType,
    NumericType,
    StructField,
    StructType,
)

from feedline._errors import SchemaError, UsageError, warn
from feedline.spark import _native
from feedline.spark._blocks import USUAL_BLOCK_SIZE, Batches, Grid, Pair, Placed, in_groups
from feedline.spark._native import Cells
from feedline.spark._types import arrow_schema, is_linalg, matrix_type, vector_type

if TYPE_CHECKING:
    import pyarrow as pa

BLOCK_COLUMNS = ("block_row", "block_column", "block")
CELL_COLUMNS = ("row", "column", "value")
ROW_COLUMNS = ("row", "features")

# The key in a column's metadata under which a frame remembers its matrix's grid.
_GRID = "feedline.grid"


def _schema(names: tuple[str, ...], last: Any, grid: Grid) -> StructType:
    indexes = [StructField(name, LongType(), False) for name in names[:-1]]
    metadata = {_GRID: [*grid.shape, *grid.block_size]}
    return StructType([*indexes, StructField(names[-1], last, False, metadata)])


def block_schema(grid: Grid) -> StructType:
    return _schema(BLOCK_COLUMNS, matrix_type(), grid)


def cell_schema(grid: Grid) -> StructType:
    return _schema(CELL_COLUMNS, DoubleType(), grid)


def row_schema(grid: Grid) -> StructType:
    return _schema(ROW_COLUMNS, vector_type(), grid)


def grid_of(
    schema: StructType, names: tuple[str, ...], shape: Pair | None, block_size: Pair | None
) -> Grid:
    """Checks a frame's columns, and completes its grid from what it remembers."""
    holds_numbers = names == CELL_COLUMNS
    for name in names:
        if schema.names.count(name) != 1:
            raise SchemaError(f"expected the columns {list(names)}, found {schema.names}")
        found = schema[name].dataType
        if name != names[-1]:
            fits, wanted = isinstance(found, IntegralType), "integers"
        elif holds_numbers:
            fits, wanted = isinstance(found, NumericType), "numbers"
        else:
            wanted = "matrix" if names == BLOCK_COLUMNS else "vector"
            fits = is_linalg(found) and found.simpleString() == wanted
        if not fits:
            raise SchemaError(f"column {name!r}: expected {wanted}, found {found.simpleString()}")
    known = schema[names[-1]].metadata.get(_GRID)
    if shape is None and known is None:
        raise UsageError("give the matrix's shape, since zeros at its edges cannot be seen")
    known = known or (0, 0, *USUAL_BLOCK_SIZE)
    grid = Grid(shape or (known[0], known[1]), block_size or (known[2], known[3]))
    _native.check_grid(grid)
    return grid


def cells_of(batches: Batches, grid: Grid, lossy: bool = False) -> Iterator[Cells]:
    for batch in batches:
        cells, notes = Cells.from_cells(batch.select(CELL_COLUMNS), grid.shape, lossy)
        for note in notes:
            warn(note)
        yield cells


def blocks_of(batches: Batches, grid: Grid) -> Iterator[Placed]:
    for batch in batches:
        yield from _native.BlockIterator.of_rows(batch.select(BLOCK_COLUMNS), grid)


def cells_of_rows(batches: Batches, grid: Grid) -> Iterator[Cells]:
    return (Cells.from_rows(batch.select(ROW_COLUMNS), grid.shape) for batch in batches)


def pieces_of(cells: Iterable[Cells], grid: Grid) -> Iterator[Placed]:
    """Cells as blocks, of which several may have the same place."""
    for group in in_groups(cells, lambda some: 24 * len(some)):
        yield from Cells.cut_into_blocks(group, grid)


def cell_batches(cells: Iterable[Cells], schema: StructType) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    wanted = arrow_schema(schema)
    batches = (pa.record_batch(some.to_arrow()) for some in cells)
    return (pa.record_batch(batch.columns, schema=wanted) for batch in batches)


def block_batches(blocks: Iterable[Placed], schema: StructType) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    wanted = arrow_schema(schema)
    # A dense block takes at most 2.5 values for each non-zero, and a sparse one an index a row.
    for group in in_groups(blocks, lambda placed: 20 * placed[1].nnz + 4 * placed[1].shape[0]):
        rows, columns = np.array([index for index, _ in group], np.int64).T
        matrices = [pa.record_batch(block.to_matrix()).column(0) for _, block in group]
        yield pa.record_batch([rows, columns, pa.concat_arrays(matrices)], schema=wanted)


def row_batches(
    block_row: int, blocks: list[Placed], grid: Grid, schema: StructType
) -> Iterator[pa.RecordBatch]:
    """The rows of a block row, whose absent blocks are zeros."""
    import pyarrow as pa

    vectors = pa.record_batch(_native.vectors_of_blocks(block_row, blocks, grid)).column(0)
    rows = block_row * grid.block_size[0] + np.arange(len(vectors))
    yield pa.record_batch([rows, vectors], schema=arrow_schema(schema))
