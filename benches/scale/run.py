"""Shows how time and memory grow: `run.py FEEDLINE FOLDER` prints a Markdown table."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

FEEDLINE, FOLDER = os.path.abspath(sys.argv[1]), Path(sys.argv[2])
ROWS = 500_000
RUNS = 3

# Each runs on what the commands before it wrote.
STREAMING = [
    "convert table.csv train.pbr --label y",
    "convert train.pbr train.tfrecord",
    "convert train.tfrecord train@4.tfrecord.zst",
    "verify train@4.tfrecord.zst",
    "convert train.pbr train.parquet",
    "convert train.parquet train.npz",
    "convert train.pbr train.jsonl",
    "convert train.jsonl train.libsvm",
    "convert train.libsvm back.csv",
    "convert train.pbr shuffled.pbr --shuffle --memory 64M",
    "convert table.csv matrix.bin",
    "cumulative sum matrix.bin sums.bin",
    "fit table.csv --label y --output encoder.json",
    "encode table.csv encoded.npy --encoder encoder.json",
]


def run(arguments: str, threads: int = 2) -> tuple[float, float]:
    """The least seconds and the highest peak MiB of a few runs of a command."""
    inputs, results = set(FOLDER.iterdir()), []
    for _ in range(RUNS):
        # Neither freeing an earlier output nor writing back another command's is this one's work.
        for output in set(FOLDER.iterdir()) - inputs:
            output.unlink()
        os.sync()
        results.append(run_once(arguments, threads))
    seconds, peaks = zip(*results, strict=True)
    return min(seconds), max(peaks)


def run_once(arguments: str, threads: int = 2) -> tuple[float, float]:
    # A child of this process would inherit its peak; one of GNU time's starts afresh.
    command = [FEEDLINE, "--quiet", "--no-sync", f"--threads={threads}", *arguments.split()]
    start = time.perf_counter()
    subprocess.run(
        ["time", "-f%M", "-o", "peak", *command], cwd=FOLDER, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start, int((FOLDER / "peak").read_text()) / 1024


def write_table(rows: int, columns: int) -> None:
    numbers = random.Random(1)
    distinct = min(rows, 1000)
    lines = "".join(
        ",".join(f"{numbers.gauss(0, 9):.3f}" for _ in range(columns)) + f",{row % 2}\n"
        for row in range(distinct)
    )
    with open(FOLDER / "table.csv", "w") as table:
        table.write(",".join(f"x{column}" for column in range(columns)) + ",y\n")
        for _ in range(rows // distinct):
            table.write(lines)


def clear() -> None:
    subprocess.run(["find", FOLDER, "-mindepth", "1", "-delete"], check=True)


def run_streaming(rows: int, threads: int) -> list[tuple[float, float]]:
    clear()
    write_table(rows, 10)
    return [run(command, threads) for command in STREAMING]


def streaming() -> None:
    settings = [(ROWS, 2), (10 * ROWS, 2), (ROWS, 1), (ROWS, 32)]
    columns = [run_streaming(rows, threads) for rows, threads in settings]
    print("| Command | Time | For 10x the rows | Second thread | Peak | For 10x | On 32 threads |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for command, *results in zip(STREAMING, *columns, strict=True):
        (seconds, peak), (longer, larger), (alone, _), (_, widest) = results
        times = f"{seconds:.2f} s | {longer / seconds:.1f}x | {alone / seconds:.1f}x"
        print(f"| `{command}` | {times} | {peak:.0f} MiB | {larger:.0f} MiB | {widest:.0f} MiB |")


def small_files() -> None:
    write_table(10_000, 10)
    run_once("convert table.csv part@10000.tfrecord")


def large_record() -> None:
    with open(FOLDER / "large.rec", "wb") as file:
        size = 200_000_000
        file.write(b"\x0a\x23\xd7\xce" + size.to_bytes(4, "little") + b"\xff" * size)


def many_levels() -> None:
    lines = (f"user{level * 7919 % 1_000_003},{level % 2}\n" for level in range(1_000_000))
    (FOLDER / "table.csv").write_text("user,y\n" + "".join(lines))


def other_axes() -> None:
    to_records = "convert table.csv train.pbr --label y"
    axes: list[tuple[str, Callable[[], None], str]] = [
        ("10 rows, start-up included", lambda: write_table(10, 10), to_records),
        ("2 GB of 784 columns", lambda: write_table(400_000, 784), to_records),
        ("100,000 columns, 100 rows", lambda: write_table(100, 100_000), to_records),
        ("10,000 files", small_files, "convert part@10000.tfrecord all.parquet"),
        ("One record of 200 MB", large_record, "convert large.rec large.tfrecord"),
        ("A million levels", many_levels, "fit table.csv --label y --output encoder.json"),
    ]
    print("\n| Input | Command | Time | Peak | On 32 threads |\n|---|---|--:|--:|--:|")
    for name, make, command in axes:
        clear()
        make()
        (seconds, peak), (_, widest) = run(command), run(command, threads=32)
        print(f"| {name} | `{command}` | {seconds:.3f} s | {peak:.0f} MiB | {widest:.0f} MiB |")


if __name__ == "__main__":
    streaming()
    other_axes()
