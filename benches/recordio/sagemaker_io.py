"""The SageMaker SDK's RecordIO functions, loaded without the parts of it that need boto3."""

import importlib
import importlib.util
import sys
import types


def _load() -> types.ModuleType:
    folder = importlib.util.find_spec("sagemaker").submodule_search_locations[0]
    for package in ("sagemaker", "sagemaker.amazon"):
        sys.modules[package] = types.ModuleType(package)
        sys.modules[package].__path__ = [folder + package[len("sagemaker") :].replace(".", "/")]
    sys.modules["sagemaker.utils"] = types.SimpleNamespace(DeferredError=None)
    return importlib.import_module("sagemaker.serializer_utils")


sdk = _load()
