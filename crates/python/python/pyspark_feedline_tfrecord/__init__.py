"""Spark finds `format("feedline-tfrecord")` by the name of this package."""

from feedline.spark import PrefixedTFRecordSource as DefaultSource

__all__ = ["DefaultSource"]
