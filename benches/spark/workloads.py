"""Times feedline on Spark, and prints the lines of `benches/harness.rs`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import feedline
import numpy as np
from feedline.spark import DistributedMatrix
from pyspark.sql import SparkSession
from timing import OUTPUT, best_time, session, time_write


def time_cumsum(spark: SparkSession) -> tuple[float, int, int]:
    expected = feedline.read("systemds-sums.bin")["features"]

    def check() -> None:
        if not np.array_equal(feedline.read(OUTPUT)["features"], expected):
            raise SystemExit("the sums differ from those of SystemDS")

    seconds = best_time(
        lambda: (
            DistributedMatrix.read(spark, "matrix.bin").cumulative("sum").write(OUTPUT, sync=False)
        ),
        check,
    )
    return seconds, expected.size, expected.nbytes


def time_short_batches(spark: SparkSession) -> tuple[float, int, int]:
    """The dense write, with the setting that the manual advises."""
    setting = "spark.sql.execution.arrow.maxRecordsPerBatch"
    spark.conf.set(setting, 1000)
    timing = time_write(spark, "dense")
    spark.conf.unset(setting)
    return timing


def descendants(process: int) -> list[int]:
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def peak_memory() -> int:
    """The peaks of the JVM and its Python workers, added up; or 0 where the system does not say."""
    with suppress(OSError):
        states = "".join(
            Path(f"/proc/{id_}/status").read_text() for id_ in descendants(os.getpid())
        )
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", states))) << 10
    return 0


WORKLOADS = {
    "dense-write": ("rows", lambda spark: time_write(spark, "dense")),
    "dense-write-1000": ("rows", time_short_batches),
    "sparse-write": ("rows", lambda spark: time_write(spark, "sparse")),
    "cumsum": ("values", time_cumsum),
}

with session({}) as spark:
    for name in sys.argv[1:] or WORKLOADS:
        unit, measure = WORKLOADS[name]
        seconds, count, size = measure(spark)
        print(name, "feedline", f"{seconds:.6f}", count, unit, size, peak_memory(), sep="\t")
