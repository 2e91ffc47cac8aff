"""Spark finds `format("feedline-tfrecord")` by the name of this package."""

from feedline.spark._tfrecord import PrefixedTFRecordSource as DefaultSource

__all__ = ["DefaultSource"]
