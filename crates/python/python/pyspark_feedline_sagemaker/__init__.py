"""Spark finds `format("feedline-sagemaker")` by the name of this package."""

from feedline.spark._sagemaker import PrefixedSageMakerSource as DefaultSource

__all__ = ["DefaultSource"]
