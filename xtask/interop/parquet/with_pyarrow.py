"""pyarrow writes a table, feedline rewrites it, and pyarrow must read the same values back."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 30_000
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
WAYS: list[dict[str, Any]] = [
    {},
    {"data_page_version": "2.0", "data_page_size": 4096, "write_page_checksum": True},
    {"row_group_size": 7001, "use_dictionary": False},
    {"store_schema": True, "use_compliant_nested_type": False, "write_page_index": True},
    {"version": "2.4", "row_group_size": 29_999},
    {"write_statistics": False, "dictionary_pagesize_limit": 1024},
]


def make_table() -> pa.Table:
    random = np.random.default_rng(1)

    def nulls() -> np.ndarray:
        return random.random(ROWS) < 0.1

    columns = {"bool": pa.array(random.random(ROWS) < 0.5, mask=nulls())}
    for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint64"]:
        low, high = np.iinfo(name).min, np.iinfo(name).max
        values = random.integers(low, high, ROWS, dtype=name, endpoint=True)
        columns[name] = pa.array(values, mask=nulls())
    columns["float"] = pa.array(random.normal(size=ROWS), mask=nulls())
    words = [f"naïve {n}" for n in random.integers(0, 5000, ROWS)]
    columns["text"] = pa.array(words, mask=nulls())
    columns["bytes"] = pa.array([random.bytes(n % 9) for n in range(ROWS)], mask=nulls())
    offsets = np.concatenate([[0], random.integers(0, 6, ROWS).cumsum()])
    lists = pa.LargeListArray.from_arrays(offsets, random.integers(0, 99, offsets[-1]))
    columns["ragged"] = pa.array(lists.to_pylist(), mask=nulls())
    vectors = random.random((ROWS, 16), dtype=np.float32)
    columns["vector"] = pa.array(list(vectors), mask=nulls())
    columns["tensor"] = pa.FixedShapeTensorArray.from_numpy_ndarray(vectors.reshape(-1, 2, 8))
    return pa.table(columns)


def main() -> None:
    work, rewrite = Path(sys.argv[1]), sys.argv[2:]
    table, theirs, ours = make_table(), work / "pyarrow.parquet", work / "ours.parquet"
    for codec, way in zip(CODECS, WAYS, strict=True):
        pq.write_table(table, theirs, compression=codec, **way)
        subprocess.run([*rewrite, theirs, ours, codec], check=True, stdout=subprocess.DEVNULL)
        found = pq.read_table(ours, page_checksum_verification=True)
        assert found.column_names == table.column_names
        assert found["vector"].type == pa.list_(pa.float32(), 16)
        assert found["tensor"].type == table["tensor"].type
        for name in table.column_names:
            assert found[name].cast(table[name].type).equals(table[name]), (codec, name)

    damaged = bytearray(ours.read_bytes())
    damaged[pq.read_metadata(ours).row_group(0).column(8).data_page_offset + 999] ^= 1
    try:
        pq.read_table(pa.BufferReader(damaged), page_checksum_verification=True)
    except OSError as error:
        assert "CRC" in str(error), error
    else:
        raise AssertionError("pyarrow found no checksum to verify")
    pq.write_table(table.slice(0, 100), work / "plain.parquet")
    print(f"pyarrow: {len(CODECS)} files each way")


if __name__ == "__main__":
    main()
