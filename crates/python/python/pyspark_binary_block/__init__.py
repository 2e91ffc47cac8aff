"""Spark finds `format("binary-block")` by the name of this package."""

from feedline.spark import BinaryBlockSource as DefaultSource

__all__ = ["DefaultSource"]
