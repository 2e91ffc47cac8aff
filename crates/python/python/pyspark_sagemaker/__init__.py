"""Spark finds `format("sagemaker")` by the name of this package."""

from feedline.spark import SageMakerSource as DefaultSource

__all__ = ["DefaultSource"]
