"""Sends arrays and JSON Lines through feedline, and fails on any difference."""

import io
import itertools
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.json
from scipy import sparse

FEEDLINE, WORK = sys.argv[1], Path(sys.argv[2])
RANDOM = np.random.default_rng(1)


def convert(source: str, target: str, *flags: str) -> Path:
    command = [FEEDLINE, "convert", WORK / source, WORK / target, "--quiet", "--no-sync"]
    subprocess.run([*command, *flags], check=True)
    return WORK / target


def same(found: np.ndarray, wanted: np.ndarray) -> None:
    native = wanted.astype(wanted.dtype.newbyteorder("="))
    np.testing.assert_array_equal(found, native, strict=True)


def json_rows(path: Path) -> list[dict]:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    with path.open(encoding="utf-8") as lines:
        return [json.loads(line, parse_constant=refuse) for line in lines]


def dense_arrays() -> None:
    """Every type, order and shape comes back as the bytes that NumPy writes for it."""
    codes = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]
    layouts = [("<", "C", (1000,)), (">", "C", (7, 5)), ("<", "F", (5000, 33))]
    layouts += [(">", "F", (9, 4, 3, 2)), ("<", "C", (0, 3))]
    for code, (byte_order, order, shape) in itertools.product(codes, layouts):
        size = int(np.prod(shape)) * np.dtype(code).itemsize
        noise = RANDOM.integers(0, 2 if code == "?" else 256, size, np.uint8)
        array = noise.view(code).reshape(shape)
        np.save(WORK / "in.npy", array.astype(byte_order + code, order=order))
        wanted = io.BytesIO()
        np.save(wanted, array)
        assert convert("in.npy", "out.npy").read_bytes() == wanted.getvalue(), (code, shape)

    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    np.save(WORK / "in.npy", halves)
    same(np.load(convert("in.npy", "out.npy")), halves.astype(np.float32))


def archives() -> None:
    rows = 50_000
    arrays = {
        "images": np.asfortranarray(RANDOM.integers(0, 256, (rows, 4, 3), np.uint8)),
        "größe": RANDOM.normal(size=rows).astype(">f8"),
        "name": np.array([f"é😀{row}" for row in range(rows)]),
        "key": np.array([b"\0\xff%d" % row for row in range(rows)]),
    }
    for save, flags in [(np.savez, ["--compression", "gzip"]), (np.savez_compressed, [])]:
        save(WORK / "in.npz", **arrays)
        path = convert("in.npz", "out.npz", *flags)
        method = zipfile.ZIP_DEFLATED if flags else zipfile.ZIP_STORED
        assert all(member.compress_type == method for member in zipfile.ZipFile(path).infolist())
        assert zipfile.ZipFile(path).testzip() is None
        found = np.load(path)
        assert list(found) == list(arrays)
        for name, wanted in arrays.items():
            same(found[name], wanted)

    table = pd.DataFrame({"id": [1, 2], "x": [0.5, np.nan], "ok": [True, False]})
    np.save(WORK / "in.npy", table.to_records(index=False))
    pd.testing.assert_frame_equal(pd.DataFrame(dict(np.load(convert("in.npy", "out.npz")))), table)


def sparse_matrices() -> None:
    matrix = sparse.random_array((3000, 400), density=0.05, dtype=np.float32, rng=RANDOM)
    banded = sparse.diags_array([1.0, 2.0, 3.0], offsets=[-2, 0, 5], shape=(300, 200))
    for wanted in [matrix.tocsr(), matrix.tocsc(), matrix, matrix.tobsr((3, 2)), banded]:
        sparse.save_npz(WORK / "in.npz", wanted)
        found = sparse.load_npz(convert("in.npz", "out.npz"))
        found.check_format()
        same(found.toarray(), wanted.toarray())
        same(np.load(convert("in.npz", "out.npy")), wanted.toarray())

    sparse.save_npz(WORK / "in.npz", matrix.tocsr())
    label = RANDOM.integers(0, 10, 3000)
    np.savez(WORK / "labelled.npz", **np.load(WORK / "in.npz"), label=label)
    for row, wanted in zip(
        json_rows(convert("labelled.npz", "sparse.jsonl")), matrix.toarray(), strict=True
    ):
        found = np.zeros(row["features"]["size"], np.float32)
        found[row["features"]["indices"]] = row["features"]["values"]
        same(found, wanted)
    path = convert("sparse.jsonl", "out.npz")
    same(sparse.load_npz(path).toarray().astype(np.float32), matrix.toarray())
    same(np.load(path)["label"], label)


def json_lines() -> None:
    rows = [
        {
            "id": int(RANDOM.integers(-(2**63), 2**63)),
            "x": float(RANDOM.normal() * 10.0 ** RANDOM.integers(-300, 300)),
            "ok": row % 3 == 0,
            "note": None if row % 5 == 0 else f'é😀 "{row}" \\ / \n\t\x1b\x7f\u2028',
            "point": RANDOM.normal(size=3).tolist(),
            "tokens": RANDOM.integers(0, 1000, row % 4).tolist(),
        }
        for row in range(5000)
    ]
    (WORK / "python.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    path = convert("python.jsonl", "out.jsonl")
    assert json_rows(path) == rows
    assert pyarrow.json.read_json(path).to_pylist() == rows
    table = pd.DataFrame(rows)
    pd.testing.assert_frame_equal(
        pd.read_json(path, lines=True, precise_float=True), table, check_exact=True
    )

    table.to_json(WORK / "pandas.jsonl", orient="records", lines=True)
    wanted = pyarrow.json.read_json(WORK / "pandas.jsonl").to_pylist()
    assert json_rows(convert("pandas.jsonl", "out.jsonl")) == wanted

    special = np.array([np.nan, np.inf, -np.inf, 0.5])
    (WORK / "special.jsonl").write_text("".join(json.dumps({"x": x}) + "\n" for x in special))
    same(np.load(convert("special.jsonl", "out.npz"))["x"], special)
    same(pd.read_json(convert("special.jsonl", "out.jsonl"), lines=True)["x"].to_numpy(), special)


for check in [dense_arrays, archives, sparse_matrices, json_lines]:
    check()
    print(f"{check.__name__}: ok")
