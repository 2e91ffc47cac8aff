"""Writes the files in this folder with NumPy 2.4 and SciPy 1.17."""

import os
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

os.chdir(Path(__file__).parent)

# Every numeric type, in both byte orders: rows [0, 1, 2] and [3, 4, 5].
grid = np.arange(6).reshape(2, 3)
for order, word in [("<", "little"), (">", "big")]:
    codes = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
    np.savez(f"types_{word}.npz", **{code: grid.astype(order + code) for code in codes})

np.save("matrix.npy", grid.astype("<f4"))
np.save("vector.npy", np.array([True, False, True]))
np.save("scalar.npy", np.float64(2.5))
np.save("no_rows.npy", np.zeros((0, 3), "<i2"))
np.save("no_columns.npy", np.zeros((2, 0), "<u1"))
np.save("cube_fortran.npy", np.asfortranarray(np.arange(24, dtype=">i4").reshape(2, 3, 4)))
np.save("halves.npy", np.array([-0.0, 2.0**-24, 2.0**-14, 65504, np.inf, -np.inf, np.nan], "f2"))
np.save("complex.npy", np.array([1 + 2j, 3 - 4j], ">c8"))
np.save("times.npy", np.array(["1970-01-02", "NaT"], "M8[s]"))
np.save("text.npy", np.array(["", "a\0b", "é😀"], ">U3"))
np.save("bytes.npy", np.array([b"", b"\0\xff", b"abc"]))
np.save("pickle.npy", np.array([{}, None]))
np.save("long_double.npy", np.zeros(1, np.longdouble))
with open("version_2.npy", "wb") as file:
    npy.write_array(file, grid.astype("<f4"), version=(2, 0))
with open("version_3.npy", "wb") as file:
    npy.write_array(file, np.array([(1, 2)], [("温度", "i1"), ("it's\t\\", "i1")]), version=(3, 0))

fields = [
    (("A title", "id"), "u1"),
    ("größe", ">f8"),
    ("name", "U2"),
    ("point", "<i2", (2,)),
    ("inner", [("flag", "?"), ("count", "<i4")]),
]
records = np.zeros(2, np.dtype(fields, align=True))
records[:] = [(1, 0.5, "ab", (1, 2), (True, 7)), (2, 1.5, "c", (3, 4), (False, 8))]
np.save("structured.npy", records)

table = {"x": np.asfortranarray(grid.astype("f4")), "y": np.array([7, 8]), "name": ["a", "bc"]}
np.savez("table.npz", **table)
np.savez_compressed("table_deflated.npz", **table)
with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
    np.savez("table_zip64.npz", **table)
with open("table_streamed.npz", "wb") as file:
    # A writer that cannot seek puts each member's sizes after it.
    np.savez(mock.Mock(spec=["read", "write", "flush"], write=file.write), **table)
np.savez("uneven.npz", train=grid, test=grid[:1], notes=np.array([{}, {}]))
np.savez("records.npz", row=records[["id", "name"]])

dense = np.array([[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 4], [0, 5, 6, 0]], "f4")
for name in ["csr", "csc", "coo", "dia"]:
    sparse.save_npz(f"{name}.npz", sparse.csr_matrix(dense).asformat(name))
sparse.save_npz("bsr.npz", sparse.bsr_matrix(dense, blocksize=(2, 2)))
sparse.save_npz("csr_array.npz", sparse.csr_array(dense), compressed=False)
repeats = ([6, 1, 2, 3, 1, 5, 3], ([3, 2, 0, 2, 0, 3, 2], [2, 3, 3, 0, 1, 1, 3]))
sparse.save_npz("coo_repeats.npz", sparse.coo_array(repeats, shape=(4, 4), dtype="f4"))
sparse.save_npz("coo_cube.npz", sparse.coo_array(dense.reshape(4, 2, 2)))
sparse.save_npz("coo_vector.npz", sparse.coo_array(dense[0]))
sparse.save_npz("csr_vector.npz", sparse.csr_array(dense[0]))
