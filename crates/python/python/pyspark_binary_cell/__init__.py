"""Spark finds `format("binary-cell")` by the name of this package."""

from feedline.spark import BinaryCellSource as DefaultSource

__all__ = ["DefaultSource"]
