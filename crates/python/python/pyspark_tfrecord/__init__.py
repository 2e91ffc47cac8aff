"""Spark finds `format("tfrecord")` by the name of this package."""

from feedline.spark import TFRecordSource as DefaultSource

__all__ = ["DefaultSource"]
