"""Parsing by spec, against what TensorFlow gave."""

import base64
import json
from pathlib import Path

import feedline
import numpy as np
import pytest
from feedline import tfrecord
from numpy.testing import assert_array_equal

VECTORS = Path(__file__).parents[2] / "tfrecord" / "tests" / "vectors"
CASES = list(map(json.loads, (VECTORS / "parse.jsonl").read_text().splitlines()))
TYPES = {"float": np.float32, "int64": np.int64, "bytes": bytes}
PARTITIONS = {
    name.lower(): kind for name, kind in vars(tfrecord.RaggedFeature).items() if name[0].isupper()
}


def decoded(value, dtype):
    if isinstance(value, list):
        return [decoded(item, dtype) for item in value]
    return {"float": np.float32, "int64": int, "bytes": base64.b64decode}[dtype](value)


def feature(spec):
    dtype = TYPES[spec["dtype"]]
    default = decoded(spec["default"], spec["dtype"]) if "default" in spec else None
    match spec["type"]:
        case "fixed":
            return tfrecord.FixedLenFeature(spec["shape"], dtype, default)
        case "fixed_sequence":
            allows = spec.get("allow_missing", True)
            return tfrecord.FixedLenSequenceFeature(spec["shape"], dtype, allows, default)
        case "varlen":
            return tfrecord.VarLenFeature(dtype)
        case "sparse":
            return tfrecord.SparseFeature(spec["index_key"], spec["value_key"], dtype, spec["size"])
    pairs = [pair for each in spec.get("partitions", []) for pair in each.items()]
    partitions = [PARTITIONS[name.replace("_", "")](value) for name, value in pairs]
    return tfrecord.RaggedFeature(dtype, spec.get("value_key"), partitions)


def check(tensors, specs, results):
    assert tensors.keys() == results.keys()
    for name, expected in results.items():
        tensor = tensors[name]
        if "indices" in expected:
            assert tensor.indices.tolist() == expected["indices"]
            assert list(tensor.dense_shape) == expected["dense_shape"]
        elif "row_splits" in expected:
            assert [level.tolist() for level in tensor.offsets] == expected["row_splits"]
            assert list(tensor.values.shape[1:]) == expected.get("inner_shape", [])
        else:
            assert list(tensor.shape) == expected["shape"]
        values = getattr(tensor, "values", tensor)
        wanted = decoded(expected["values"], specs[name]["dtype"])
        assert_array_equal(values.ravel(), np.array(wanted, values.dtype))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_tensorflows_results(case):
    payloads = feedline.read(VECTORS / case["file"], as_="raw")["payload"][slice(*case["rows"])]
    sides = [case[side] for side in ("spec", "sequence_spec") if side in case]
    specs = [{name: feature(spec) for name, spec in side.items()} for side in sides]
    parse = tfrecord.parse_example if len(specs) == 1 else tfrecord.parse_sequence_example
    # TensorFlow gives a tensor whose index lies outside it.
    if "error" in case or case["name"] == "sparse_feature_index_past_size":
        with pytest.raises(feedline.Error):
            parse(payloads, *specs)
    elif len(specs) == 1:
        check(parse(payloads, *specs), sides[0], case["result"])
    else:
        context, lists, lengths = parse(payloads, *specs)
        check(context, sides[0], case["result"]["context"])
        check(lists, sides[1], case["result"]["sequence"])
        assert {name: each.tolist() for name, each in lengths.items()} == case["result"]["lengths"]


def test_a_spec_on_files_and_on_one_record(here):
    feedline.write("x.tfrecord", {"a": [[1, 2], [3]], "b": [0.5, None], "unread": [1, 2]})
    spec = {"b": tfrecord.FixedLenFeature([], "float32", -1), "a": tfrecord.VarLenFeature(np.int64)}
    batch = feedline.read("x.tfrecord", spec=spec)
    assert {name: batch[name].tolist() for name in batch} == {"b": [0.5, -1], "a": [[1, 2], [3]]}
    one = tfrecord.parse_single_example(
        feedline.Reader("x.tfrecord", as_="raw")[1]["payload"], spec
    )
    assert (one["b"], one["a"].indices.tolist(), one["a"].dense_shape) == (-1, [[0]], (1,))
