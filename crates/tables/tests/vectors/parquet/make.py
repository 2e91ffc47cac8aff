"""Writes the files of pyarrow, pandas and polars into the folder of this script."""

import base64
import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent


def small_table() -> pa.Table:
    """Six rows, in which row `i` is made of `i`."""
    rows = range(6)
    return pa.table(
        {
            "id": pa.array(rows, pa.int64()),
            "name": [None if i == 4 else f"row {i % 3}" for i in rows],
            "vector": pa.array([[i, i + 0.5] for i in rows], pa.list_(pa.float32())),
        }
    )


def types_table() -> pa.Table:
    """Three rows of many types. The second row is null wherever it can be."""
    moment = dt.datetime(2024, 2, 29, 12, 30, 1, 250000, dt.UTC)
    point = pa.struct([("x", pa.int32()), ("tag", pa.string())])
    columns = {
        "bool": ([True, False], pa.bool_()),
        "uint64": ([0, 2**64 - 1], pa.uint64()),
        "half": ([np.float16(1.5), np.float16(-2)], pa.float16()),
        "money": ([Decimal("0.10"), Decimal("-12.34")], pa.decimal128(9, 2)),
        "count": ([Decimal(7), Decimal(2**62 + 1)], pa.decimal128(38, 0)),
        "date": ([dt.date(1969, 12, 31), dt.date(9999, 12, 31)], pa.date32()),
        "moment": ([moment, moment], pa.timestamp("ms", "Europe/Paris")),
        "wait": ([1500, -1], pa.duration("ms")),
        "level": (["é", "b"], pa.dictionary(pa.int8(), pa.string())),
        "view": (["a string that is not inlined", ""], pa.string_view()),
        "digest": ([b"\x00\xff", b"ab"], pa.binary(2)),
        "nothing": ([None, None], pa.null()),
        "ragged": ([[1, 2], []], pa.large_list(pa.int16())),
        "nested": ([[[1], [2, 3]], [[]]], pa.list_(pa.list_(pa.int8()))),
        "point": ([{"x": 1, "tag": None}, {"x": 2, "tag": "b"}], point),
        "points": ([[{"x": 1, "tag": "a"}], []], pa.list_(point)),
        "map": ([[("k", 1), ("l", 2)], []], pa.map_(pa.string(), pa.int32())),
    }
    arrays = {name: pa.array([a, None, b], t) for name, ([a, b], t) in columns.items()}
    tensors = np.arange(18, dtype=np.float32).reshape(3, 2, 3)
    arrays["tensor"] = pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)
    return pa.table(arrays)


def write_uneven() -> None:
    """Columns of 48 MB, all in 240 of their 200,000 rows; and two files of 3 GB."""

    def column(heavy: object, light: object) -> list[object]:
        return [light, None] * 500 + [heavy] * 240 + [light] * 198_760

    text = column("x" * 200_000, "y")
    texts = column(["x" * 100_000, "", "x" * 100_000], ["y"])
    encodings = {
        "plain": "PLAIN",
        "prefixed": "DELTA_BYTE_ARRAY",
        "lengths": "DELTA_LENGTH_BYTE_ARRAY",
        "plain_lists.list.element": "PLAIN",
        "prefixed_lists.list.element": "DELTA_BYTE_ARRAY",
    }
    table = pa.table(
        dict.fromkeys(["dictionary", "plain", "prefixed", "lengths"], text)
        | dict.fromkeys(["dictionary_lists", "plain_lists", "prefixed_lists"], texts)
        | {"numbers": column([7] * 25_000, [])}
    )
    for version in "12":
        pq.write_table(
            table,
            FOLDER / f"pyarrow_uneven_{version}.parquet",
            compression="zstd",
            data_page_version=f"{version}.0",
            write_batch_size=8,
            write_statistics=False,
            use_dictionary=["dictionary", "dictionary_lists.list.element", "numbers.list.element"],
            column_encoding=encodings,
        )
    strings = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 100_000])
    lists = pa.ListArray.from_arrays([0] + [30_000] * 1000, strings)
    for name, values in [("pyarrow_repeated", strings), ("pyarrow_heavy_row", lists)]:
        pq.write_table(
            pa.table({"s": values}),
            FOLDER / f"{name}.parquet",
            compression="zstd",
            write_statistics=False,
            store_schema=False,
        )


def write_padded() -> None:
    """Null lists, under an Arrow schema that gives them a fixed size of 2^30."""
    texts, fixed = pa.list_(pa.string()), pa.list_(pa.string(), 2**30)
    table = pa.table(
        {"outer": pa.array([None], texts), "inner": pa.array([[None] * 100], pa.list_(texts))}
    )
    stated = pa.schema({"outer": fixed, "inner": pa.list_(fixed)}).serialize()
    with pq.ParquetWriter(
        FOLDER / "pyarrow_padded.parquet", table.schema, store_schema=False
    ) as out:
        out.write_table(table)
        out.add_key_value_metadata({"ARROW:schema": base64.b64encode(stated)})


def main() -> None:
    small = small_table()
    for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]:
        pq.write_table(
            small,
            FOLDER / f"pyarrow_{codec}.parquet",
            compression=codec,
            row_group_size=4,
            write_page_checksum=codec == "snappy",
            write_statistics=False,
            store_schema=False,
        )
    pq.write_table(
        small,
        FOLDER / "pyarrow_delta.parquet",
        compression="none",
        data_page_version="2.0",
        use_dictionary=False,
        column_encoding={
            "id": "DELTA_BINARY_PACKED",
            "name": "DELTA_BYTE_ARRAY",
            "vector.list.element": "BYTE_STREAM_SPLIT",
        },
    )
    words = [f"word {i * i}" for i in range(300)]
    pq.write_table(
        pa.table({"prefixed": words, "lengths": [[word] for word in words]}),
        FOLDER / "pyarrow_delta_strings.parquet",
        compression="zstd",
        use_dictionary=False,
        column_encoding={
            "prefixed": "DELTA_BYTE_ARRAY",
            "lengths.list.element": "DELTA_LENGTH_BYTE_ARRAY",
        },
    )
    write_uneven()
    write_padded()
    pq.write_table(small.slice(0, 0), FOLDER / "pyarrow_empty.parquet")
    pq.write_table(types_table(), FOLDER / "pyarrow_types.parquet")
    lists = pa.table({"tokens": [[1, 2], [3, 4], [5, 6], [7]]})
    pq.write_table(lists, FOLDER / "pyarrow_late_length.parquet", row_group_size=2)

    frame = small.to_pandas().astype({"name": "category"})
    frame.set_index(pd.Index([9, 3, 5, 7, 8, 1])).to_parquet(FOLDER / "pandas.parquet")
    pl.from_arrow(small).with_columns(
        pl.col("vector").list.to_array(2), pl.col("name").cast(pl.Categorical)
    ).write_parquet(FOLDER / "polars.parquet")


if __name__ == "__main__":
    main()
