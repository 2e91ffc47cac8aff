"""Makes the matrix inputs in a folder and times the peers. See peers.sh.

dense.bin   20,000 x 2,000, written by SystemDS
sparse.bin  1,000,000 x 10,000 with about 10 M non-zeros, written by SystemDS
cell.bin    100,000 x 10,000 with 5 M shuffled cells, in SystemML's classes
cell.mtx    the same cells, written by SciPy
*.digest    what each matrix, and SystemDS's one-thread cumsum of the first, must add up to
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jvm
import numpy as np
import scipy.io
import scipy.sparse

HERE = Path(__file__).resolve().parent


def timed(workload: str, peer: str, run: Callable[[], Any]) -> Any:
    """Prints the best of three runs after one to warm up, and gives the last result."""
    times = []
    for _ in range(4):
        result = None
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    print(workload, peer, f"{min(times[1:]):.6f}", sep="\t", flush=True)
    return result


def digest(matrix: Any) -> int:
    cells = matrix.tocoo()
    places = cells.row.astype(np.uint64) * np.uint64(cells.shape[1]) + cells.col.astype(np.uint64)
    return int((cells.data.view(np.uint64) * (2 * places + 1)).sum())


def make_cells(folder: Path, raw: Path) -> int:
    """Writes cell.mtx, and the same cells for SystemML to `raw`. Gives their digest."""
    shape, count, random = (100_000, 10_000), 5_000_000, np.random.default_rng(3)
    rows, columns = np.divmod(random.choice(shape[0] * shape[1], count, replace=False), shape[1])
    cells = scipy.sparse.coo_array((random.uniform(-1, 1, count), (rows, columns)), shape)
    scipy.io.mmwrite(folder / "cell.mtx", cells)
    np.rec.fromarrays([rows + 1, columns + 1, cells.data], formats=">i8,>i8,>f8").tofile(raw)
    (folder / "cell.digest").write_text(str(digest(cells)))
    return digest(cells)


def add_row_by_row(matrix: np.ndarray) -> np.ndarray:
    """NumPy's fastest way down the columns. It has no compensation."""
    sums = np.empty_like(matrix)
    sums[0] = matrix[0]
    for row in range(1, len(matrix)):
        np.add(sums[row - 1], matrix[row], out=sums[row])
    return sums


def time_original(java: jvm.Jvm, main: str, *arguments: object) -> None:
    java.compile(HERE / "Timing.java", HERE / f"{main}.java")
    for line in java.run(main, *arguments).splitlines():
        if line.count("\t") == 2:
            print(line, flush=True)


def main(folder: Path, work: Path) -> None:
    expected = make_cells(folder, work / "cells")
    time_original(jvm.systemds(work / "ds"), "SystemDsPeer", folder, expected)
    time_original(jvm.systemml(work / "ml"), "SystemMlPeer", folder, expected, work / "cells")

    cells = timed("read-mtx", "SciPy", lambda: scipy.io.mmread(folder / "cell.mtx").tocsr())
    assert digest(cells) == expected
    dense = np.random.default_rng(1).uniform(-1, 1, (20_000, 2_000))
    sums = timed("cumsum-dense-memory", "NumPy", lambda: add_row_by_row(dense))
    assert np.allclose(sums[-1], dense.sum(axis=0))


if __name__ == "__main__":
    inputs = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=inputs) as scratch:
        main(inputs, Path(scratch))
