"""A stored matrix: dealing its files to tasks, and committing new ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from feedline._errors import warn
from feedline._files import Location
from feedline._native import Inputs
from feedline.spark import _native
from feedline.spark._blocks import USUAL_BLOCK_SIZE, Grid, Pair, Placed, unique_places
from feedline.spark._commit import Job, Part, task_number, unless_empty
from feedline.spark._native import Cells
from feedline.spark._options import Limits
from feedline.spark._tasks import FileSet, Piece

# Absent blocks are stored as empty ones, which SystemDS needs on Spark, up to so many.
_MOST_EMPTY_BLOCKS = 1_000_000


class MatrixLayout(NamedTuple):
    """What a task must know to read or write one part alone."""

    format: str
    shape: Pair
    block_size: Pair | None

    @staticmethod
    def of(format: str, grid: Grid) -> MatrixLayout:
        block_size = grid.block_size if format == "binary-block" else None
        return MatrixLayout(format, grid.shape, block_size)

    @property
    def grid(self) -> Grid:
        return Grid(self.shape, self.block_size or USUAL_BLOCK_SIZE)

    def blocks(self, pieces: Iterable[Piece]) -> Iterator[Placed]:
        for piece in pieces:
            yield from _native.BlockIterator(piece.input(), self, piece.span)

    def cells(self, pieces: Iterable[Piece]) -> Iterator[Cells]:
        for piece in pieces:
            yield from _native.CellIterator(piece.input(), self, piece.span)


class StoredMatrix:
    """A file or a folder of parts, with its `.mtd`."""

    def __init__(self, location: Location, shape: Pair | None, limits: Limits) -> None:
        self._files = FileSet([location], limits)
        self._matrix = _native.MatrixFiles(self._files.inputs, shape)
        self.layout = MatrixLayout(*self._matrix.layout)
        self.size = self._files.size

    def splits(self, count: int) -> list[list[Piece]]:
        """The pieces of each task. An empty part has no header to be opened by."""
        tasks = self._files.tasks(self._matrix.splits(count))
        return [[piece for piece in pieces if piece.size] for pieces in tasks]

    def verify(self) -> None:
        """Reads everything in this process."""
        self._matrix.verify()

    def check_count(self, nnz: int) -> None:
        """Holds what all tasks read against the `.mtd`, which alone shows a lost part."""
        # Some writers count stored zeros too, so the full check has the last word.
        if self._matrix.declared_nnz not in (None, nnz):
            self.verify()


class MatrixEncoding(NamedTuple):
    layout: MatrixLayout
    generation: str | None
    codec: str | None
    codec_mode: str | None


@dataclass
class MatrixPart(Part):
    nnz: int = 0
    blocks: list[Pair] = field(default_factory=list)


class MatrixJob:
    """One write of a matrix as a folder of parts."""

    def __init__(
        self,
        folder: Location,
        overwrite: bool,
        limits: Limits,
        grid: Grid,
        encoding: MatrixEncoding,
    ) -> None:
        _native.MatrixPart.check(encoding)
        self.grid = grid
        self._encoding = encoding
        self._job = Job(folder, overwrite, limits, "", is_matrix=True)

    def write(self, items: Iterable[Placed] | Iterable[Cells]) -> MatrixPart:
        """Writes a task's blocks, which suit any format, or its cells."""
        return self._write(iter(items), task_number())

    def refuse_repeats(self, parts: Sequence[MatrixPart]) -> None:
        """Reads the tasks' cells back, since no one task can tell that another has the same."""
        files = [Inputs.resolve(self._job.file(part.attempt)) for part in parts if part.attempt]
        _native.MatrixPart.verify((Inputs(files), self._job.options), self._encoding.layout)

    def commit(self, parts: Sequence[MatrixPart]) -> None:
        layout, grid = self._encoding.layout, self.grid
        present = unique_places(index for part in parts for index in part.blocks)
        nnz = sum(part.nnz for part in parts)
        if layout.block_size is not None and grid.block_count - len(present) > _MOST_EMPTY_BLOCKS:
            warn("over a million blocks are empty, and were left out")
        elif layout.block_size is not None:
            absent = (at for at in map(grid.index_of, range(grid.block_count)) if at not in present)
            parts = [*parts, self._write(((at, grid.zeros(at)) for at in absent), len(parts))]
        self._job.commit(parts, _native.MatrixPart.metadata(layout, nnz))

    def abort(self) -> None:
        self._job.abort()

    def _write(self, items: Iterator[Any], task: int) -> MatrixPart:
        some = unless_empty(items)
        if some is None and task > 0:
            return MatrixPart(task)
        (attempt, file), indexes = self._job.new_attempt(), []
        part = _native.MatrixPart(file, self._encoding)
        for item in some or ():
            if isinstance(item, Cells):
                part.write_cells(item)
                continue
            index, block = item
            indexes.append(index)
            if self._encoding.layout.block_size is None:
                part.write_cells(block.to_cells(self.grid, index))
            else:
                part.write_block(index, block)
        return MatrixPart(task, attempt, nnz=part.finish(), blocks=indexes)
