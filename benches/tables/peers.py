"""Makes the tables in a folder, and times pyarrow and scikit-learn on them.

Beside each input goes a `.json` of its row count and checksum, which both sides must arrive at.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

RNG = np.random.default_rng(1)
LEVELS = [6, 100, 2, 25, 12, 60, 3, 16, 40, 4, 8, 2]


def of_array(array: np.ndarray) -> pa.Table:
    return pa.table({f"x{i}": column for i, column in enumerate(array.T)})


def mixed(rows: int) -> pa.Table:
    """A label, 13 numbers and 12 categories, with 2% of the cells empty."""
    columns = {"label": pa.array(RNG.integers(0, 2, rows))}
    for i in range(13):
        counts = RNG.lognormal(i % 5, 1.2, rows).astype(np.int64)
        values = counts if i % 2 else RNG.normal(i, 10 + i, rows).round(4)
        columns[f"n{i}"] = pa.array(values, mask=RNG.random(rows) < 0.02)
    for i, levels in enumerate(LEVELS):
        words = pa.array(
            [f"k{word:x}" for word in RNG.integers(0, 16 ** RNG.integers(1, 9, levels))]
        )
        picks = pa.array(RNG.integers(0, levels, rows), mask=RNG.random(rows) < 0.02)
        columns[f"c{i}"] = words.take(picks)
    return pa.table(columns)


def pixels(rows: int) -> pa.Table:
    return of_array(RNG.integers(0, 256, (rows, 784)) * (RNG.random((rows, 784)) < 0.2))


TABLES: dict[str, Callable[[], pa.Table]] = {
    "numeric": lambda: of_array(RNG.normal(0, 100, (400_000, 20)).round(4)),
    "doubles": lambda: of_array(RNG.normal(0, 1, (200_000, 20))),
    "mixed": lambda: mixed(500_000),
    "quoted": lambda: mixed(500_000),
    "784-columns": lambda: pixels(30_000),
    "100000-columns": lambda: of_array(RNG.normal(0, 10, (100, 100_000)).round(2)),
}


def checksum(table: pa.Table) -> float:
    """The sizes of all numbers and the lengths of all texts, added up."""
    sizes = (pc.binary_length(c) if c.type == pa.string() else pc.abs(c) for c in table.columns)
    return sum(pc.sum(size).as_py() for size in sizes)


def expect(path: Path, rows: int, total: float) -> Callable[[int, float], None]:
    """Records what a file holds, and gives a check of that."""
    path.with_suffix(".json").write_text(json.dumps({"rows": rows, "checksum": total}))

    def check(found_rows: int, found_total: float) -> None:
        if found_rows != rows or not math.isclose(found_total, total, rel_tol=1e-9):
            sys.exit(f"{path}: expected {rows, total}, found {found_rows, found_total}")

    return check


def report(workload: str, peer: str, run: Callable[[], Any], check: Callable[[Any], None]) -> None:
    """Prints the best of three runs, or of fewer if they are slow."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        check(result)
    print(f"{workload}\t{peer}\t{min(times):.6f}", flush=True)


def time_csv(folder: Path, name: str) -> None:
    table, path = TABLES[name](), folder / f"{name}.csv"
    style = pcsv.WriteOptions(quoting_style="needed" if name == "quoted" else "none")
    pcsv.write_csv(table, path, style)
    check = expect(path, table.num_rows, checksum(table))

    # pyarrow's default block of 1 MiB is too small for a wide table to be read quickly, or at all.
    block = pcsv.ReadOptions(block_size=min(max(1 << 20, table.num_columns << 12), 32 << 20))
    nulls = pcsv.ConvertOptions(strings_can_be_null=True)

    def read(path: Path) -> pa.Table:
        return pcsv.read_csv(path, read_options=block, convert_options=nulls)

    def check_table(found: pa.Table) -> None:
        check(found.num_rows, checksum(found))

    report(f"csv-read-{name}", "pyarrow", lambda: read(path), check_table)
    if name == "mixed":
        out = folder / "pyarrow.csv"

        def check_output(_: None) -> None:
            check_table(read(out))
            out.unlink()

        report(
            "csv-write-mixed", "pyarrow", lambda: pcsv.write_csv(table, out, style), check_output
        )


def time_libsvm(folder: Path) -> None:
    rows, width = 100_000, 100_000
    features = sp.random_array((rows, width), density=40 / width, format="csr", rng=RNG)
    features.data = features.data.round(6)
    labels = RNG.integers(0, 2, rows).astype(np.float64)
    path = folder / "sparse.libsvm"
    check = expect(path, rows, features.sum() + labels.sum())

    def read() -> tuple[Any, ...]:
        return load_svmlight_file(str(path))

    def check_arrays(found: tuple[Any, ...]) -> None:
        check(found[0].shape[0], found[0].sum() + found[1].sum())

    def write() -> None:
        dump_svmlight_file(features, labels, str(path), zero_based=False)

    report("libsvm-write", "scikit-learn", write, lambda _: check_arrays(read()))
    # scikit-learn writes 16 digits, where the files that people bring have those of the data.
    with path.open("w") as file:
        for row, label in enumerate(labels):
            entries = slice(features.indptr[row], features.indptr[row + 1])
            pairs = zip(
                features.indices[entries].tolist(), features.data[entries].tolist(), strict=True
            )
            print(f"{label:g}", *(f"{index + 1}:{value}" for index, value in pairs), file=file)
    report("libsvm-read", "scikit-learn", read, check_arrays)


def main() -> None:
    folder = Path(sys.argv[1])
    for name in TABLES:
        time_csv(folder, name)
    time_libsvm(folder)


if __name__ == "__main__":
    main()
