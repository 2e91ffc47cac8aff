"""Spark jobs beside sagemaker-spark's jar and SystemDS, with Spark's default settings.

    dense.parquet    40,000 vectors of 784 values and a label (127 MB as Records)
    sparse.parquet   400,000 vectors of size 1,000,000 with 40 entries, and a label (133 MB)
    matrix.bin       20,000 x 2,000 dense, in binary block (320 MB)

Each side runs on `local[2]` in a session that has started and warmed up. A write goes from a cached
DataFrame to a committed folder; cumsum goes from one stored matrix to another. feedline
is registered as the manual shows, but for one row, in which Spark finds it by itself.
"""

import os
from pathlib import Path

from harness import PEERS, Clock, main, peak_memory, side
from timing import OUTPUT, session, time_write, warm_time


def make() -> None:
    import feedline
    import inputs
    import numpy as np

    inputs.make()
    matrix = np.random.default_rng(1).uniform(-1, 1, (20_000, 2_000))
    feedline.write("matrix.bin", matrix, sync=False)


def descendants(process: int) -> list[int]:
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def peaks_of_spark() -> int:
    """Those of the JVM and its Python workers, added up."""
    return sum(map(peak_memory, descendants(os.getpid())))


@side("dense-write", "feedline", "dense", True)
@side("dense-write-unregistered", "feedline", "dense", False)
@side("sparse-write", "feedline", "sparse", True)
def write(clock: Clock, kind: str, registers: bool) -> None:
    import feedline.spark

    with session({}) as spark:
        if registers:
            feedline.spark.register(spark)
        clock.seconds, rows, size = time_write(spark, kind)
        clock.peak = peaks_of_spark()
    clock.did(rows, "rows", size)


@side("dense-write", "sagemaker-spark", "dense", python="recordio/spark")
@side("sparse-write", "sagemaker-spark", "sparse", python="recordio/spark")
def write_with_jar(clock: Clock, kind: str) -> None:
    with session({"spark.driver.extraClassPath": f"{PEERS}/recordio/sagemaker-spark.jar"}) as spark:
        clock.seconds = time_write(spark, kind)[0]


@side("cumsum", "feedline")
def cumsum(clock: Clock) -> None:
    import feedline
    import numpy as np
    from feedline.spark import DistributedMatrix

    expected = feedline.cumulative_array("sum", feedline.read("matrix.bin")["features"])

    def run() -> None:
        DistributedMatrix.read(spark, "matrix.bin").cumulative("sum").write(OUTPUT, sync=False)

    def check() -> None:
        assert np.allclose(feedline.read(OUTPUT)["features"], expected, 0, 1e-9)

    with session({}) as spark:
        clock.seconds, clock.peak = warm_time(run, check), peaks_of_spark()
    clock.did(expected.size, "values", expected.nbytes)


@side("cumsum", "SystemDS")
def cumsum_with_systemds(clock: Clock) -> None:
    packages = ["nio", "io", "util", "util.concurrent", "lang", "lang.ref", "lang.invoke"]
    packages = [f"java.{name}" for name in packages] + ["sun.nio.ch"]
    opened = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in packages]
    Path("log4j2.properties").write_text("rootLogger.level=off\n")
    jars = [f"{PEERS}/matrix/{name}" for name in ("ds/SystemDS.jar", "spark3/*", "ds/lib/*")]
    java = "java", "-Xmx4g", "--add-modules=jdk.incubator.vector", *opened
    source = Path(__file__).with_name("SystemDsOnSpark.java")
    clock.self_timed(*java, "-cp", ":".join([".", *jars]), source)


main(make)
