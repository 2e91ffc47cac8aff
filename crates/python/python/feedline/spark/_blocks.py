"""Blocks on executors.

A block that passes from Python to the JVM and back costs more than any kernel. So steps are
chained inside one Python task, and blocks are serialised only where they must be shuffled.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from feedline._errors import MalformedError
from feedline.spark._native import Block

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

T = TypeVar("T")
Pair = tuple[int, int]
Placed = tuple[Pair, Block]
Batches = Iterable["pa.RecordBatch"]

USUAL_BLOCK_SIZE = (1000, 1000)

# A value for a block's place: the form in which anything is shuffled.
KEYED = "block_row long, block_column long, data binary"
_BATCH_BYTES = 4 << 20
_BATCH_ROWS = 10_000


class Grid(NamedTuple):
    """The rows and columns of a matrix, and of a full block."""

    shape: Pair
    block_size: Pair

    @property
    def blocks(self) -> Pair:
        """The block rows and block columns. Even an empty matrix has one of each."""
        (rows, columns), (height, width) = self
        return max(1, -(-rows // height)), max(1, -(-columns // width))

    @property
    def block_count(self) -> int:
        return self.blocks[0] * self.blocks[1]

    @property
    def dense_bytes(self) -> int:
        return 8 * self.shape[0] * self.shape[1]

    def index_of(self, number: int) -> Pair:
        """The place of a block, counted in row-major order."""
        return divmod(number, self.blocks[1])

    def zeros(self, index: Pair) -> Block:
        return Block.zeros(self, index)


@dataclass(frozen=True)
class Blocks:
    """A recipe for blocks: some frames, each with the function that makes blocks of its rows."""

    parts: tuple[tuple[DataFrame, Callable[[Batches], Iterable[Placed]]], ...]

    @staticmethod
    def of(frame: DataFrame, make: Callable[[Batches], Iterable[Placed]]) -> Blocks:
        return Blocks(((frame, make),))

    @staticmethod
    def of_numbers(
        spark: SparkSession, count: int, tasks: int, make: Callable[[int], Iterable[Placed]]
    ) -> Blocks:
        """The blocks that `make` gives for each number below `count`."""

        def make_all(batches: Batches) -> Iterator[Placed]:
            for batch in batches:
                for number in batch.column(0).to_pylist():
                    yield from make(number)

        return Blocks.of(spark.range(count, numPartitions=max(1, min(count, tasks))), make_all)

    @staticmethod
    def merged(pieces: DataFrame, tasks: int | None) -> Blocks:
        """Joins the keyed blocks of each place, which must have no non-zero in common."""

        def merge(batches: Batches) -> Iterator[Placed]:
            for index, values in groups(batches):
                yield index, Block.merge([decode(value) for value in values], index)

        return Blocks.of(by_place(pieces, tasks), merge)

    @property
    def spark(self) -> SparkSession:
        return self.parts[0][0].sparkSession

    def __add__(self, other: Blocks) -> Blocks:
        return Blocks(self.parts + other.parts)

    def map(self, change: Callable[[Pair, Block], Placed]) -> Blocks:
        def change_all(blocks: Iterable[Placed]) -> Iterator[Placed]:
            return (change(index, block) for index, block in blocks)

        return Blocks(tuple((frame, _then(make, change_all)) for frame, make in self.parts))

    def frame(self, rows: Callable[[Iterable[Placed]], Batches], schema: Any) -> DataFrame:
        """The rows that a function makes of each task's blocks."""
        frames = (frame.mapInArrow(_then(make, rows), schema) for frame, make in self.parts)
        return reduce(lambda all_, frame: all_.union(frame), frames)

    def keyed(self) -> DataFrame:
        """The blocks in their stored form."""
        return self.frame(
            lambda blocks: keyed_batches((index, block.to_bytes()) for index, block in blocks),
            KEYED,
        )

    def gather(self, summarise: Callable[[Iterable[Placed]], T]) -> list[T]:
        """Runs a job, and brings a small value from each task to the driver."""

        def row(blocks: Iterable[Placed]) -> Batches:
            import pyarrow as pa

            yield pa.record_batch([[pickle.dumps(summarise(blocks))]], names=["value"])

        return [pickle.loads(value) for (value,) in self.frame(row, "value binary").collect()]


def _then(first: Callable[[Any], Any], second: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda batches: second(first(batches))


def cores(spark: SparkSession) -> int:
    """The tasks that run at once. Spark Connect tells only how many a shuffle gets."""
    if hasattr(spark, "_jsc"):
        return spark.sparkContext.defaultParallelism
    return int(spark.conf.get("spark.sql.shuffle.partitions") or 1)


def decode(value: pa.Buffer | bytes) -> Block:
    return Block.from_bytes(np.frombuffer(value, np.uint8))


def in_groups(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Runs of items that each make an Arrow batch of a few megabytes."""
    group: list[T] = []
    size = 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= _BATCH_BYTES or len(group) == _BATCH_ROWS:
            yield group
            group, size = [], 0
    if group:
        yield group


def keyed_batches(values: Iterable[tuple[Pair, bytes]]) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    for group in in_groups(values, lambda item: len(item[1])):
        rows, columns = np.array([index for index, _ in group], np.int64).T
        data = pa.array([value for _, value in group], pa.binary())
        yield pa.record_batch([rows, columns, data], names=["block_row", "block_column", "data"])


def keyed_values(batches: Batches) -> Iterator[tuple[Pair, pa.Buffer]]:
    for batch in batches:
        rows, columns = batch.column(0).to_pylist(), batch.column(1).to_pylist()
        for row, column, value in zip(rows, columns, batch.column(2), strict=True):
            yield (row, column), value.as_buffer()


def by_place(keyed: DataFrame, tasks: int | None, *then: str) -> DataFrame:
    """Shuffles the rows of each place together, for `groups`. Spark may choose the tasks."""
    place = ("block_row", "block_column")
    dealt = keyed.repartition(*place) if tasks is None else keyed.repartition(tasks, *place)
    return dealt.sortWithinPartitions(*place, *then)


def groups(batches: Batches) -> Iterator[tuple[Pair, list[pa.Buffer]]]:
    for index, items in groupby(keyed_values(batches), lambda item: item[0]):
        yield index, [value for _, value in items]


def unique_places(indexes: Iterable[Pair]) -> set[Pair]:
    places: set[Pair] = set()
    for index in indexes:
        if index in places:
            raise MalformedError(f"the block at {index}, counted from 0, occurs twice")
        places.add(index)
    return places
