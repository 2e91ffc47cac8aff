"""Run by check.sh in an environment that has only the wheel and NumPy."""

import importlib.util
import io

import feedline

assert not any(map(importlib.util.find_spec, ["scipy", "pyarrow", "fsspec"]))

rows = feedline.read(io.BytesIO(b"1 1:0.5 3:2\n0 2:1\n"), format="libsvm", index_base=1)
assert isinstance(rows["features"], feedline.Sparse)
assert rows["features"].toarray().tolist() == [[0.5, 0, 2], [0, 1, 0]]

again = io.BytesIO()
assert feedline.write(again, dict(rows), format="sagemaker") == 2

try:
    feedline.read("memory://train.pbr")
except feedline.UnsupportedError as error:
    assert "install fsspec" in str(error)
else:
    raise AssertionError("a URL was read without fsspec")
