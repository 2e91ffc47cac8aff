"""Data sources for PySpark 4, and matrices that are spread over a cluster.

Spark finds the sources by itself wherever feedline is installed::

    frame.write.format("sagemaker").mode("overwrite").save("train")
    clicks = spark.read.format("tfrecord").load("clicks/*.tfrecord.gz")
    DistributedMatrix.read(spark, "x.bin").cumulative("sum").write("sums.bin")
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyspark.errors import AnalysisException

from feedline.spark._matrix import DistributedMatrix
from feedline.spark._matrix_sources import BinaryBlockSource, BinaryCellSource
from feedline.spark._sagemaker import PrefixedSageMakerSource, SageMakerSource
from feedline.spark._tfrecord import PrefixedTFRecordSource, TFRecordSource

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = [
    "BinaryBlockSource",
    "BinaryCellSource",
    "DistributedMatrix",
    "SageMakerSource",
    "TFRecordSource",
    "register",
]

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"


def register(spark: SparkSession, *, plain_names: bool = True) -> None:
    """Makes a session ready: registers the sources, and has Spark hand them short batches.

    Those make dense vectors quicker to write. A length that the session states already is kept.

    Where the original jars are installed, Spark refuses their names: `plain_names=False` leaves
    out `sagemaker` and `tfrecord`, and keeps `feedline-sagemaker` and `feedline-tfrecord`.
    """
    # Spark measures a whole batch after each row, which takes time by the square of its length.
    if spark.conf.get(_BATCH_ROWS, None) is None:
        spark.conf.set(_BATCH_ROWS, "1000")
    ours = [PrefixedSageMakerSource, PrefixedTFRecordSource, BinaryBlockSource, BinaryCellSource]
    plain = [SageMakerSource, TFRecordSource] if plain_names else []
    for source in (*ours, *plain):
        try:
            spark.dataSource.register(source)
        except AnalysisException as error:
            # No jar has the first name. Spark 4.0 refuses it if it has found the sources by itself.
            if source is ours[0] and error.getCondition() == "DATA_SOURCE_ALREADY_EXISTS":
                return
            raise
