"""Matrices beside SystemDS, SystemML, SciPy and NumPy.

dense.bin   20,000 x 2,000, written by SystemDS
sparse.bin  1,000,000 x 10,000 with about 10 M non-zeros, written by SystemDS
cell.bin    100,000 x 10,000 with 5 M shuffled cells, in SystemML's classes
cell.mtx    the same cells, written by SciPy
*.digest    what each matrix, and SystemDS's one-thread cumsum of the first, must add up to
"""

from pathlib import Path
from typing import Any

import feedline
import jvm
import numpy as np
import scipy.io
import scipy.sparse
from harness import Clock, main, output_of, side

HERE, OUTPUT = Path(__file__).parent, Path("output.bin")
SYSTEMDS, SYSTEMML = jvm.systemds(Path.cwd() / "ds"), jvm.systemml(Path.cwd() / "ml")


def digest(matrix: Any) -> str:
    if isinstance(matrix, np.ndarray):
        values, places = matrix.ravel(), np.arange(matrix.size, dtype=np.uint64)
    else:
        cells = matrix.tocoo()
        values = cells.data
        places = cells.row.astype(np.uint64) * np.uint64(cells.shape[1]) + cells.col.astype("u8")
    return str(np.dot(values.view(np.uint64), 2 * places + 1))


def make() -> None:
    shape, count, random = (100_000, 10_000), 5_000_000, np.random.default_rng(3)
    rows, columns = np.divmod(random.choice(shape[0] * shape[1], count, replace=False), shape[1])
    cells = scipy.sparse.coo_array((random.uniform(-1, 1, count), (rows, columns)), shape)
    scipy.io.mmwrite("cell.mtx", cells)
    np.rec.fromarrays([rows + 1, columns + 1, cells.data], formats=">i8,>i8,>f8").tofile("cells")
    Path("cell.digest").write_text(digest(cells))
    for java, name, job in [
        (SYSTEMDS, "SystemDsPeer", "make"),
        (SYSTEMML, "SystemMlPeer", "cells"),
    ]:
        java.compile(HERE / "Timing.java", HERE / f"{name}.java")
        output_of(*java.command(name, job))


def load(file: str | Path) -> Any:
    return feedline.read(file)["features"]


def check(clock: Clock, matrix: Any, name: str, file: str) -> None:
    assert digest(matrix) == Path(f"{name}.digest").read_text()
    parts = [Path(file), *Path(file).glob("*")]
    size = sum(part.stat().st_size for part in parts if part.is_file())
    clock.did(matrix.size, "values" if isinstance(matrix, np.ndarray) else "cells", size)


def take_output() -> Any:
    matrix = load(OUTPUT)
    OUTPUT.unlink()
    OUTPUT.with_suffix(".bin.mtd").unlink()
    return matrix


@side("read-dense", "feedline", "dense", "dense.bin")
@side("read-sparse", "feedline", "sparse", "sparse.bin")
@side("read-cell", "feedline", "cell", "cell.bin")
@side("read-mtx", "feedline", "cell", "cell.mtx")
def read(clock: Clock, name: str, file: str) -> None:
    with clock:
        matrix = load(file)
    check(clock, matrix, name, file)


@side("write-dense", "feedline", "dense")
@side("write-sparse", "feedline", "sparse")
def write(clock: Clock, name: str) -> None:
    matrix = load(f"{name}.bin")
    with clock:
        feedline.write(OUTPUT, matrix, sync=False)
    check(clock, take_output(), name, f"{name}.bin")


@side("cumsum-dense-memory", "feedline")
def sum_array(clock: Clock) -> None:
    matrix = load("dense.bin")
    with clock:
        sums = feedline.cumulative_array("sum", matrix)
    check(clock, sums, "cumsum", "dense.bin")


@side("cumsum-dense-file", "feedline")
def sum_file(clock: Clock) -> None:
    with clock:
        feedline.cumulative("sum", "dense.bin", OUTPUT, sync=False)
    check(clock, take_output(), "cumsum", "dense.bin")


@side("read-dense", "SystemDS", "read-dense")
@side("read-sparse", "SystemDS", "read-sparse")
@side("read-mtx", "SystemDS", "read-mtx")
@side("write-dense", "SystemDS", "write-dense")
@side("write-sparse", "SystemDS", "write-sparse")
@side("cumsum-dense-memory", "SystemDS", "cumsum-dense-memory")
@side("cumsum-dense-file", "SystemDS", "cumsum-dense-file")
def with_systemds(clock: Clock, job: str) -> None:
    clock.self_timed(*SYSTEMDS.command("SystemDsPeer", job))


@side("read-cell", "SystemML")
def with_systemml(clock: Clock) -> None:
    clock.self_timed(*SYSTEMML.command("SystemMlPeer"))


@side("read-mtx", "SciPy")
def read_with_scipy(clock: Clock) -> None:
    with clock:
        matrix = scipy.io.mmread("cell.mtx").tocsr()
    check(clock, matrix, "cell", "cell.mtx")


@side("cumsum-dense-memory", "NumPy")
def sum_with_numpy(clock: Clock) -> None:
    """NumPy's fastest way down the columns. It has no compensation."""
    matrix = load("dense.bin")
    with clock:
        sums = np.empty_like(matrix)
        sums[0] = matrix[0]
        for row in range(1, len(matrix)):
            np.add(sums[row - 1], matrix[row], out=sums[row])
    assert np.allclose(sums[-1], matrix.sum(axis=0))


main(make)
