"""What both sides share: the session, the cached input and the clock."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

OUTPUT = Path("output").resolve()
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # A task for each input file, so that the parts of both sides can be compared.
    "spark.sql.files.maxPartitionBytes": "1g",
    "spark.sql.files.openCostInBytes": "1g",
}


@contextmanager
def session(settings: dict[str, str]) -> Iterator[SparkSession]:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master("local[2]")
    for name, value in (SETTINGS | settings).items():
        builder = builder.config(name, value)
    with builder.getOrCreate() as spark:
        spark.sparkContext.setLogLevel("ERROR")
        yield spark


def warm_time(run: Callable[[], object], check: Callable[[], None]) -> float:
    """The seconds of a run after two that warm up. Each writes `OUTPUT` anew."""
    for _ in range(3):
        start = time.perf_counter()
        run()
        seconds = time.perf_counter() - start
        check()
        shutil.rmtree(OUTPUT)
    return seconds


def time_write(spark: SparkSession, kind: str) -> tuple[float, int, int]:
    """The seconds, rows and bytes of a write. All runs in a folder must give the same bytes."""
    frame = spark.read.parquet(f"{kind}.parquet").cache()
    rows, sizes = frame.count(), []

    def check() -> None:
        parts = [part.read_bytes() for part in OUTPUT.glob("part-*.pbr")]
        digest = " ".join(sorted(hashlib.sha256(part).hexdigest() for part in parts))
        expected = Path(f"{kind}.digest")
        if not expected.exists():
            expected.write_text(digest)
        if not parts or digest != expected.read_text():
            raise SystemExit(f"the {kind} Records differ from those written before")
        sizes.append(sum(map(len, parts)))

    writer = frame.write.format("sagemaker").mode("overwrite").option("sync", "false")
    seconds = warm_time(lambda: writer.save(str(OUTPUT)), check)
    frame.unpersist(blocking=True)
    return seconds, rows, sizes[0]
