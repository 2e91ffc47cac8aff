"""Cumulative aggregates by the blocked plan.

A forward pass reduces each block to one row. Those rows make a smaller matrix, whose own aggregate
gives each block its offset, and a backward pass scans each block from there. An absent block's row
is zeros under every aggregate, so only the backward pass has to make such blocks up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from pyspark.sql import DataFrame, functions

from feedline._errors import UsageError
from feedline.spark._blocks import (
    KEYED,
    Batches,
    Blocks,
    Grid,
    Pair,
    Placed,
    by_place,
    cores,
    decode,
    groups,
    keyed_batches,
    unique_places,
)
from feedline.spark._native import Block, BlockedPlan
from feedline.spark._options import partition_count

# What the driver holds for each block beside its row: a place, and Python's objects.
_BLOCK_OVERHEAD = 256


def fits_driver(grid: Grid, driver_bytes: int) -> bool:
    """Whether the rows of the forward pass take no more than that."""
    return 8 * grid.blocks[0] * grid.shape[1] + _BLOCK_OVERHEAD * grid.block_count <= driver_bytes


def result_grid(aggregate: str, grid: Grid) -> Grid:
    return Grid(BlockedPlan(aggregate, grid).result_shape, grid.block_size)


def by_broadcast(
    blocks: Blocks, grid: Grid, aggregate: str, on_count: Callable[[int], None] = lambda _: None
) -> Blocks:
    """Finds the offsets on the driver, so that no block moves. `on_count` gets the non-zeros."""
    plan = BlockedPlan(aggregate, grid)

    def forward(stored: Iterable[Placed]) -> list[tuple[Pair, int, Pair, bytes]]:
        rows = ((index, block.nnz, *plan.forward(index, block)) for index, block in stored)
        return [(index, nnz, above, row.to_bytes()) for index, nnz, above, row in rows]

    found = [row for task in blocks.gather(forward) for row in task]
    present = unique_places(index for index, _, _, _ in found)
    on_count(sum(nnz for _, nnz, _, _ in found))
    rows = defaultdict(list)
    for _, _, above, row in found:
        rows[above].append(decode(row))
    offsets = dict(plan.scan_above([(at, Block.merge(all_, at)) for at, all_ in rows.items()]))

    absent = [at for at in map(grid.index_of, range(grid.block_count)) if at not in present]
    if absent:
        size = grid.dense_bytes * len(absent) // grid.block_count
        tasks = partition_count(size, cores(blocks.spark))
        blocks += Blocks.of_numbers(
            blocks.spark, len(absent), tasks, lambda at: [(absent[at], grid.zeros(absent[at]))]
        )
    return blocks.map(lambda index, block: (index, plan.backward(index, block, offsets.get(index))))


def by_join(blocks: Blocks, grid: Grid, aggregate: str, driver_bytes: int) -> Blocks:
    """Leaves the offsets on the executors, and shuffles each to its block."""
    plan = BlockedPlan(aggregate, grid)
    tasks = partition_count(grid.dense_bytes, cores(blocks.spark))
    # Each place has one offset, which is empty in the first block row, and then at most one block.
    offsets = blocks.spark.range(grid.blocks[1]).select(
        functions.lit(0).cast("long").alias("block_row"),
        functions.col("id").alias("block_column"),
        functions.lit(b"").alias("data"),
    )
    if grid.blocks[0] > 1:
        offsets = offsets.union(_later_offsets(blocks, grid, aggregate, driver_bytes))
    both = offsets.withColumn("is_block", functions.lit(False)).union(
        blocks.keyed().withColumn("is_block", functions.lit(True))
    )

    def backward(batches: Batches) -> Iterator[Placed]:
        for index, (offset, *stored) in groups(batches):
            unique_places(index for _ in stored)
            block = decode(stored[0]) if stored else grid.zeros(index)
            # The copy is aligned, which a value among Arrow's bytes need not be.
            start = np.frombuffer(offset).copy() if index[0] else None
            yield index, plan.backward(index, block, start)

    return Blocks.of(by_place(both, tasks, "is_block"), backward)


def _later_offsets(blocks: Blocks, grid: Grid, aggregate: str, driver_bytes: int) -> DataFrame:
    if grid.block_size[0] == 1:
        raise UsageError("blocks of one row never reduce to fit the driver; raise driver_bytes")
    plan = BlockedPlan(aggregate, grid)
    grid_above = Grid((grid.blocks[0], grid.shape[1]), grid.block_size)
    tasks = partition_count(grid_above.dense_bytes, cores(blocks.spark))
    above = Blocks.merged(blocks.map(plan.forward).keyed(), tasks)
    if fits_driver(grid_above, driver_bytes):
        finished = by_broadcast(above, grid_above, aggregate)
    else:
        finished = by_join(above, grid_above, aggregate, driver_bytes)

    def deal(scanned: Iterable[Placed]) -> Batches:
        dealt = (pair for index, block in scanned for pair in plan.offsets(index, block))
        return keyed_batches((index, offset.tobytes()) for index, offset in dealt)

    return finished.frame(deal, KEYED)
