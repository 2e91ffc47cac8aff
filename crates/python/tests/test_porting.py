"""The functions of the SageMaker SDK and of mxnet, on files that those wrote."""

import hashlib
import io
import json
import multiprocessing
import pickle
import subprocess
import sys
from pathlib import Path

import feedline
import numpy as np
import pytest
import scipy.sparse
from feedline import recordio, sagemaker

pytestmark = pytest.mark.usefixtures("here")
TYPES = {"float32_tensor": "f4", "float64_tensor": "f8", "int32_tensor": "i8"}


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def digest(payload):
    return hashlib.sha256(payload).hexdigest()


def tensors(records, side):
    """The type and the tensors of the features or labels in protobuf's JSON."""
    pairs = [next(iter(record[side]["values"].items())) for record in records]
    return TYPES[pairs[0][0]], [tensor for _, tensor in pairs]


@pytest.mark.parametrize("dtype", ["f32", "f64", "i32"])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_the_sdks_bytes(layout, dtype, vectors):
    path = vectors("recordio") / f"sdk_{layout}_{dtype}.pbr"
    records, labels, file = lines(path.with_suffix(".jsonl")), None, io.BytesIO()
    if "label" in records[0]:
        kind, found = tensors(records, "label")
        labels = np.array([tensor["values"][0] for tensor in found], kind)
    kind, rows = tensors(records, "features")
    values = [np.array(row.get("values", []), kind) for row in rows]
    if layout == "dense":
        sagemaker.write_numpy_to_dense_tensor(file, np.stack(values), labels)
    else:
        keys = [int(key) for row in rows for key in row.get("keys", [])]
        parts = np.concatenate(values), keys, np.cumsum([0, *map(len, values)])
        matrix = scipy.sparse.csr_array(parts, (len(rows), int(rows[0]["shape"][0])))
        sagemaker.write_spmatrix_to_sparse_tensor(file, matrix, labels)
    assert file.getvalue() == path.read_bytes()


def test_records_have_the_sdks_fields(vectors):
    with open(vectors("recordio") / "sdk_all_kinds.pbr", "rb") as file:
        first, second, *_ = sagemaker.read_records(file)
    assert first.uid == "row-1" and first.label["weight"].float64_tensor.values == [2.5]
    assert first.features["b"].bytes == sagemaker.Bytes([b"\0\xff\xfe", b""], "image/png")
    value = second.features["values"]
    assert (value.WhichOneof("value"), value.int32_tensor.shape) == ("int32_tensor", [2, 3, 2])
    assert not value.HasField("float32_tensor") and value.float32_tensor.values == []


def test_what_the_sdk_lets_through_is_refused(vectors):
    with pytest.raises(ValueError, match="expected 2 rows"):
        sagemaker.write_numpy_to_dense_tensor(io.BytesIO(), np.ones((2, 3)), np.ones(3))
    with pytest.raises(feedline.TruncatedError):
        sagemaker.read_records(vectors("recordio") / "damaged" / "cut_in_magic.pbr")
    with pytest.raises(feedline.MalformedError, match="bad_protobuf.pbr: record"):
        sagemaker.read_records(vectors("recordio") / "damaged" / "bad_protobuf.pbr")


@pytest.mark.parametrize("name", ["mx_magic", "mx_padding", "mx_empty"])
def test_mxnets_records(name, vectors):
    path = vectors("recordio") / f"{name}.rec"
    expected = lines(path.with_suffix(".raw.jsonl"))
    reader = recordio.MXRecordIO(path, "r")
    payloads = list(reader)
    assert [digest(each) for each in payloads] == [line["sha256"] for line in expected]
    assert reader.read() is None
    reader.reset()
    assert list(reader) == payloads
    with recordio.MXRecordIO("x.rec", "w") as writer:
        for payload, line in zip(payloads, expected, strict=True):
            assert writer.tell() == line["offset"]
            writer.write(payload)
    assert Path("x.rec").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(("name", "key_type"), [("mx_indexed", int), ("mx_indexed_str", str)])
def test_mxnets_indexes(name, key_type, vectors):
    index, data = (vectors("recordio") / f"{name}.{suffix}" for suffix in ("idx", "rec"))
    reader = pickle.loads(pickle.dumps(recordio.MXIndexedRecordIO(index, data, "r", key_type)))
    payloads = list(reader)
    for line in lines(data.with_suffix(".keys.jsonl")):
        assert digest(reader.read_idx(key_type(line["key"]))) == line["sha256"]
    reader.seek(reader.keys[-1])
    assert [reader.read(), reader.read()] == [payloads[-1], None]
    with recordio.MXIndexedRecordIO("x.idx", "x.rec", "w", key_type) as writer:
        for key, payload in zip(reader.keys, payloads, strict=True):
            writer.write_idx(key, payload)
    assert Path("x.idx").read_bytes() == index.read_bytes()
    assert Path("x.rec").read_bytes() == data.read_bytes()


def test_mxnets_image_headers(vectors):
    path = vectors("recordio") / "mx_images.rec"
    expected = lines(path.with_suffix(".images.jsonl"))
    for payload, line in zip(recordio.MXRecordIO(path, "r"), expected, strict=True):
        header, body = recordio.unpack(payload)
        assert (header.flag, header.id, digest(body)) == (
            line["flag"],
            int(line["id"]),
            line["sha256"],
        )
        np.testing.assert_array_equal(header.label, np.float32(line["label"]))
        assert recordio.pack(header, body) == payload
    with pytest.raises(feedline.DataError):
        recordio.unpack(b"short")


@pytest.mark.parametrize(("ending", "files"), [("pass", ["x.rec"]), ("1 / 0", [])])
def test_a_writer_that_is_never_closed(ending, files, here):
    script = "from feedline import recordio; w = recordio.MXRecordIO('x.rec', 'w'); w.write(b'a'); "
    subprocess.run([sys.executable, "-c", script + ending], capture_output=True)
    assert [path.name for path in here.iterdir()] == files


def test_a_forked_reader_does_not_move_its_parent():
    payloads = [bytes([number]) * 100_000 for number in range(40)]
    feedline.write("x.rec", {"payload": payloads})
    reader = recordio.MXRecordIO("x.rec", "r")
    reader.read()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(list(reader) != payloads[1:])
    )
    child.start()
    child.join()
    assert child.exitcode == 0 and list(reader) == payloads[1:]
