"""Exchanges matrices with SystemDS, SystemML and SciPy, and fails on any difference."""

import os
import subprocess
from pathlib import Path

import jvm
import numpy as np
import scipy.io
import scipy.sparse

WORK = Path(os.environ["WORK"]).resolve()
RANDOM = np.random.default_rng(7)
BLOCK = 200
# SystemDS's wheel has no native Zstandard, and SystemML's Hadoop no Snappy or LZ4 either.
CODECS = {"sysds": ["zlib", "gzip", "bzip2", "snappy", "lz4"], "sysml": ["zlib", "gzip", "bzip2"]}
GENERATIONS = {"sysds": "systemds", "sysml": "systemml"}
AGGREGATES = ["sum", "prod", "min", "max"]


def samples() -> dict[str, np.ndarray]:
    """The first has each kind of block, one larger than a codec's buffer, and ragged edges."""
    density = np.kron([[1, 0.05, 0.002], [0, 0.45, 0.5]], np.ones((BLOCK, BLOCK)))[:230, :401]
    mixed = RANDOM.normal(size=density.shape) * (RANDOM.random(density.shape) < density)
    special = np.array([[np.nan, np.inf, 5e-324], [-np.inf, 0, 2e23], [0, 0, 0]])
    return {"mixed": mixed, "special": special, "zeros": np.zeros((4, 3))}


def migrate(source: Path, name: str, *settings: str) -> Path:
    subprocess.run([os.environ["MIGRATE"], source, WORK / name, *settings], check=True)
    return WORK / name


def read_ijv(path: Path, shape: tuple[int, int]) -> np.ndarray:
    matrix = np.zeros(shape)
    for part in sorted(path.glob("[!._]*")) if path.is_dir() else [path]:
        for row, column, value in map(str.split, part.read_text().splitlines()):
            if row != "0":
                matrix[int(row) - 1, int(column) - 1] = float(value)
    return matrix


def read_with_feedline(path: Path) -> np.ndarray:
    return scipy.io.mmread(migrate(path, "back.mtx", "format=mtx")).toarray()


def same(found: np.ndarray, expected: np.ndarray, what: object) -> None:
    if not np.array_equal(found, expected, equal_nan=True):
        raise SystemExit(f"{what} differs")


def run_dml(package: str, java: jvm.Jvm, statements: list[str]) -> None:
    """Runs a script on one thread."""
    script, config = java.work / "script.dml", java.work / "config.xml"
    script.write_text("\n".join(statements) + "\n")
    settings = {"defaultblocksize": BLOCK, "cp.parallel.ops": "false", "localtmpdir": java.work}
    tags = [f"<{package}.{key}>{value}</{package}.{key}>" for key, value in settings.items()]
    config.write_text(f"<root>{''.join(tags)}</root>")
    main = f"org.apache.{package}.api.DMLScript"
    printed = java.run(main, "-f", script, "-exec", "singlenode", "-config", config)
    if "Error" in printed or "Exception" in printed:
        raise SystemExit(printed)


def ways_to_write(package: str) -> list[list[str]]:
    generation = f"generation={GENERATIONS[package]}"
    blocks = [generation, f"block={BLOCK}"]
    binary = [blocks, [generation, "format=binary-cell"]] if package == "sysml" else [blocks]
    ways = [*binary, ["format=ijv"]]
    ways += [[*way, "parts=3"] for way in ways] + [["format=mtx"]]
    for codec in CODECS[package]:
        for mode in ("record", "block"):
            ways += [[*way, f"codec={codec}", f"mode={mode}"] for way in binary]
    return ways


def exchange_with(package: str, java: jvm.Jvm, matrices: dict[str, np.ndarray]) -> None:
    statements, theirs, ours = [], [], []
    for name, matrix in matrices.items():
        for settings in ways_to_write(package):
            # A codec's stream for each cell is slow, and no different for more cells.
            if name == "mixed" and {"format=binary-cell", "mode=record"} <= set(settings):
                continue
            path = migrate(WORK / f"{name}.mtx", "-".join([package, name, *settings]), *settings)
            # The replacement changes nothing, but keeps the file from being merely copied.
            value = f"M{len(theirs)}"
            statements += [
                f'{value} = replace(target=read("{path}"), pattern=12345, replacement=1);',
                f'write({value}, "{path}.back", format="text");',
            ]
            theirs.append((Path(f"{path}.back"), matrix))
        for format in ("binary", "text", "mm"):
            ours.append((WORK / f"{package}-{name}.{format}", matrix))
            statements.append(f'write({value}, "{ours[-1][0]}", format="{format}");')
    run_dml(package, java, statements)
    for path, matrix in theirs:
        same(read_ijv(path, matrix.shape), matrix, path)
    for path, matrix in ours:
        same(read_with_feedline(path), matrix, path)
    print(f"{GENERATIONS[package]} read {len(theirs)} of ours; we read {len(ours)} of its own")


def oblong_blocks(java: jvm.Jvm, matrix: np.ndarray) -> None:
    path = migrate(WORK / "mixed.mtx", "oblong", "block=70x110")
    java.compile(Path(__file__).resolve().with_name("ReadBlocks.java"))
    java.run("ReadBlocks", path, WORK / "oblong.back", *matrix.shape, 70, 110)
    same(read_ijv(WORK / "oblong.back", matrix.shape), matrix, path)


def cumulative(java: jvm.Jvm) -> None:
    """Our aggregates must have the bits of SystemDS's."""
    cases = [(f"cum{name}", [name], 250) for name in AGGREGATES]
    cases += [("rowcumsum", ["sum", "--along-rows"], 250), ("cumsumprod", ["sumprod"], 2)]
    statements = []
    for function, arguments, columns in cases:
        scipy.io.mmwrite(WORK / "dense.mtx", RANDOM.uniform(-2, 2, (450, columns)))
        path = migrate(WORK / "dense.mtx", f"{function}.bin", f"block={BLOCK}")
        command = [os.environ["FEEDLINE"], "cumulative", *arguments, path, f"{path}.ours.mtx"]
        subprocess.run(command, check=True)
        statements += [
            f'R{function} = {function}(read("{path}"));',
            f'write(R{function}, "{path}.theirs", format="text");',
        ]
    run_dml("sysds", java, statements)
    for function, _, _ in cases:
        ours = scipy.io.mmread(WORK / f"{function}.bin.ours.mtx").toarray()
        same(ours, read_ijv(WORK / f"{function}.bin.theirs", ours.shape), function)
    print(f"{len(cases)} aggregates have SystemDS's bits")


def scipy_dialects() -> None:
    square = RANDOM.integers(-3, 4, (30, 30))
    symmetries = {
        "general": square,
        "symmetric": square + square.T,
        "skew-symmetric": square - square.T,
    }
    path = WORK / "dialect.mtx"
    for symmetry, integers in symmetries.items():
        for matrix in (integers, integers / 7):
            for form in (matrix, scipy.sparse.coo_array(matrix)):
                scipy.io.mmwrite(path, form, symmetry=symmetry)
                same(read_with_feedline(path), matrix, path.read_text().splitlines()[0])
    scipy.io.mmwrite(path, scipy.sparse.coo_array(square), field="pattern")
    same(read_with_feedline(path), square != 0, "a pattern")
    print("SciPy's dialects of Matrix Market are read")


def main() -> None:
    matrices = samples()
    for name, matrix in matrices.items():
        scipy.io.mmwrite(WORK / f"{name}.mtx", scipy.sparse.coo_array(matrix), symmetry="general")
    systemds, systemml = jvm.systemds(WORK / "ds"), jvm.systemml(WORK / "ml")
    scipy_dialects()
    exchange_with("sysds", systemds, matrices)
    exchange_with("sysml", systemml, matrices)
    oblong_blocks(systemml, matrices["mixed"])
    cumulative(systemds)


if __name__ == "__main__":
    main()
