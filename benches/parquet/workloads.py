"""Parquet beside polars and pyarrow. pyarrow writes the inputs, with its defaults.

    numbers.parquet   3,000,000 rows of 12 floats and integers, one with nulls
    mixed.parquet     2,000,000 rows of 4 numbers, 3 strings with few values, and 1 with many
    tokens.parquet    200,000 lists of about 250 int32 from a vocabulary of 50,000
    text.parquet      150,000 documents of about 1,300 characters

Readers go from the page cache to a NumPy array for each column: of objects for strings, and of flat
values beside their offsets for lists. `rewrite` goes from mixed.parquet to a new file with Snappy.
"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import Clock, main, side

KINDS = ("numbers", "mixed", "tokens", "text")
Arrays = dict[str, Any]


def make() -> None:
    random = np.random.default_rng(0)

    def words(count: int, distinct: int) -> pa.Array:
        known = pa.array([f"{number * 2654435761 % 2**32:x}" for number in range(distinct)])
        return known.take((random.zipf(1.2, count) - 1) % distinct)

    def lists(rows: int, mean: int, make_values: Any) -> pa.Array:
        offsets = np.concatenate([[0], np.cumsum(random.integers(1, 2 * mean, rows))])
        return pa.ListArray.from_arrays(offsets, make_values(offsets[-1]))

    rows = 3_000_000
    numbers = {f"f{at}": random.random(rows, "f4" if at % 2 else "f8") for at in range(6)}
    numbers |= {f"i{at}": random.integers(0, 10 ** (2 * at + 1), rows) for at in range(5)}
    holes = pa.array(random.random(rows), mask=random.random(rows) < 0.1)
    pq.write_table(pa.table(numbers | {"holes": holes}), "numbers.parquet")

    rows = 2_000_000
    mixed = {name: numbers[name][:rows] for name in ("f0", "f1", "i0", "i4")}
    mixed |= {f"s{distinct}": words(rows, distinct) for distinct in (10, 1000, 50_000)}
    mixed["id"] = pa.array(random.integers(10**11, 10**12, rows)).cast(pa.string())
    pq.write_table(pa.table(mixed), "mixed.parquet")

    tokens = lists(200_000, 250, lambda count: (random.zipf(1.2, count) % 50_000).astype("i4"))
    pq.write_table(pa.table({"tokens": tokens}), "tokens.parquet")
    text = pc.binary_join(lists(150_000, 160, lambda count: words(count, 50_000)), " ")
    pq.write_table(pa.table({"text": text}), "text.parquet")


def from_arrow(table: pa.Table) -> Arrays:
    arrays = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_list(column.type):
            arrays["ends"] = np.cumsum(pc.list_value_length(column).to_numpy())
            column = pc.list_flatten(column)
        arrays[name] = column.to_numpy()
    return arrays


def check(kind: str, arrays: Arrays) -> None:
    expected = from_arrow(pq.read_table(f"{kind}.parquet"))
    assert arrays.keys() == expected.keys()
    for name, array in expected.items():
        assert np.array_equal(arrays[name], array, equal_nan=array.dtype.kind == "f"), name


def feedline_read(clock: Clock, kind: str) -> None:
    import feedline

    with clock:
        batch = feedline.read(f"{kind}.parquet")
        arrays = dict(batch)
    if kind == "tokens":
        arrays = {"tokens": arrays["tokens"].values, "ends": arrays["tokens"].offsets[0][1:]}
    check(kind, {name: np.ma.getdata(array) for name, array in arrays.items()})
    clock.did(batch.num_rows, "rows", pa.table(batch).nbytes)


def polars_read(clock: Clock, kind: str) -> None:
    with clock:
        frame = pl.read_parquet(f"{kind}.parquet")
        if kind == "tokens":
            ends = frame["tokens"].list.len().cum_sum().to_numpy()
            arrays = {"tokens": frame["tokens"].explode().to_numpy(), "ends": ends}
        else:
            arrays = {column.name: column.to_numpy() for column in frame}
    check(kind, arrays)


def pyarrow_read(clock: Clock, kind: str) -> None:
    with clock:
        arrays = from_arrow(pq.ParquetFile(f"{kind}.parquet").read())
    check(kind, arrays)


for kind in KINDS:
    side(f"read-{kind}", "feedline", kind)(feedline_read)
    side(f"read-{kind}", "polars", kind)(polars_read)
    side(f"read-{kind}", "pyarrow", kind)(pyarrow_read)


def check_copy() -> None:
    assert pl.read_parquet("copy.parquet").equals(pl.read_parquet("mixed.parquet"))
    Path("copy.parquet").unlink()


@side("rewrite", "feedline")
def feedline_rewrite(clock: Clock) -> None:
    import feedline

    with clock:
        rows = feedline.convert("mixed.parquet", "copy.parquet", sync=False)
    clock.did(rows, "rows", Path("copy.parquet").stat().st_size)
    check_copy()


@side("rewrite", "polars")
def polars_rewrite(clock: Clock) -> None:
    with clock:
        pl.scan_parquet("mixed.parquet").sink_parquet("copy.parquet", compression="snappy")
    check_copy()


if __name__ == "__main__":
    main(make)
