"""Writes the files of pyarrow and polars into the folder of this script."""

from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import feather

FOLDER = Path(__file__).parent


def rows(numbers: range) -> pa.RecordBatch:
    """Row `i` is made of `i`. Each call has a dictionary of its own."""
    names = pa.array([None if i == 4 else f"row {i}" for i in numbers])
    vectors = pa.array([[i, i + 0.5] for i in numbers], pa.list_(pa.float32()))
    return pa.record_batch({"id": numbers, "name": names.dictionary_encode(), "vector": vectors})


def main() -> None:
    table = pa.table(rows(range(6)))
    for codec in ["uncompressed", "lz4", "zstd"]:
        feather.write_feather(table, FOLDER / f"{codec}.arrow", compression=codec, chunksize=4)
    for name, is_old in [("stream", False), ("old_stream", True)]:
        options = pa.ipc.IpcWriteOptions(use_legacy_format=is_old)
        with pa.ipc.new_stream(FOLDER / f"{name}.arrow", table.schema, options=options) as out:
            out.write(rows(range(4)))
            out.write(rows(range(4, 6)))
    frame = pl.DataFrame(table).with_columns(pl.col("name").cast(pl.String))
    frame.write_ipc(FOLDER / "polars.arrow")
    frame.write_ipc_stream(FOLDER / "polars_stream.arrow")
    repeated = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 100_000])
    for name, array in [("repeated", repeated), ("nulls", pa.nulls(2**31 - 1))]:
        with pa.ipc.new_file(
            FOLDER / f"{name}.arrow",
            pa.schema({"x": array.type}),
            options=pa.ipc.IpcWriteOptions(compression="zstd"),
        ) as out:
            out.write(pa.record_batch({"x": array}))


if __name__ == "__main__":
    main()
