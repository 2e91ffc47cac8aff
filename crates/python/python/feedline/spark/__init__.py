"""Data sources for PySpark 4, and matrices that are spread over a cluster.

Spark finds the sources by itself wherever feedline is installed::

    frame.write.format("sagemaker").mode("overwrite").save("train")
    clicks = spark.read.format("tfrecord").load("clicks/*.tfrecord.gz")
    DistributedMatrix.read(spark, "x.bin").cumulative("sum").write("sums.bin")
"""

from __future__ import annotations

from typing import TYPE_CHECKING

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


def register(spark: SparkSession, *, plain_names: bool = True) -> None:
    """Registers the sources with a session that has not found them by itself.

    Where the original jars are installed, Spark refuses their names: `plain_names=False` leaves
    out `sagemaker` and `tfrecord`, and keeps `feedline-sagemaker` and `feedline-tfrecord`.
    """
    ours = [PrefixedSageMakerSource, PrefixedTFRecordSource, BinaryBlockSource, BinaryCellSource]
    plain = [SageMakerSource, TFRecordSource] if plain_names else []
    for source in (*ours, *plain):
        spark.dataSource.register(source)
