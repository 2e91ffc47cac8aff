"""Reading from S3 with 30 ms added to each request, beside pyarrow and Polars.

    parquet/     8 files of 1,000,000 rows and 8 columns, in row groups of 250,000 (413 MB)
    tfrecord/    4 files of 100,000 records of 1,000 bytes (405 MB)
    shards/      200 files of 2,000 such records (405 MB)

Parquet is read to a NumPy array for each column, as in the area `parquet`.

The peer of the TFRecords is feedline itself, through the same proxy with no latency. feedline's
side also checks what it has asked of the server: the bytes once, in few requests.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import server
from harness import Clock, main, side

FILES, GROUPS, ROWS, RECORDS, COLUMN = 8, 4, 1_000_000, 400_000, "x3"


def file_system(proxy: str) -> Any:
    from pyarrow.fs import S3FileSystem

    return S3FileSystem(
        access_key=server.KEY,
        secret_key=server.SECRET,
        region="us-east-1",
        endpoint_override=server.endpoint(proxy),
        allow_bucket_creation=True,
    )


def options(proxy: str) -> dict[str, str]:
    """In a spelling that Polars and feedline share."""
    keys = {"aws_access_key_id": server.KEY, "aws_secret_access_key": server.SECRET}
    place = {"aws_endpoint_url": server.endpoint(proxy), "aws_region": "us-east-1"}
    return keys | place | {"aws_allow_http": "true"}


def make() -> None:
    import feedline
    import pyarrow as pa
    import pyarrow.fs
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = Path(name).resolve()
        for kind in ("parquet", "tfrecord", "shards"):
            (folder / kind).mkdir()
        sizes = {"column": 0}
        for number in range(FILES):
            columns = {"id": np.arange(ROWS) + number * ROWS, "label": random.integers(0, 99, ROWS)}
            columns |= {f"x{n}": random.random(ROWS, "f8" if n < 3 else "f4") for n in range(6)}
            path = folder / f"parquet/{number}.parquet"
            pq.write_table(pa.table(columns), path, row_group_size=ROWS // GROUPS)
            footer = pq.read_metadata(path)
            groups = map(footer.row_group, range(footer.num_row_groups))
            chunks = (group.column([*columns].index(COLUMN)) for group in groups)
            sizes["column"] += footer.serialized_size + sum(c.total_compressed_size for c in chunks)
        rows = random.random((RECORDS, 243), "f4")
        feedline.write(folder / "tfrecord/x@4.tfrecord", rows, sync=False)
        feedline.write(folder / "shards/x@200.tfrecord", rows, sync=False)
        for kind in folder.iterdir():
            sizes[kind.name] = sum(file.stat().st_size for file in kind.iterdir())
        for kind, size in sizes.items():
            Path(f"{kind}.size").write_text(str(size))
        bucket = file_system("direct")
        bucket.create_dir("bench")
        pyarrow.fs.copy_files(str(folder), "bench", destination_filesystem=bucket)


def check_traffic(proxy: str, wanted: str, objects: int) -> int:
    """Holds all requests, listings included, to the bytes that are wanted, and gives those."""
    requests = server.traffic(server.endpoint(proxy))
    needed, moved = int(Path(f"{wanted}.size").read_text()), sum(it.answered for it in requests)
    assert needed <= moved <= 1.1 * needed, f"{moved} bytes for {needed}"
    # One column's chunks lie apart, so each of them takes a request however small it is.
    ranges = FILES * GROUPS if wanted == "column" else needed / (2 << 20)
    assert len(requests) <= 2 * objects + ranges, f"{len(requests)} requests"
    return needed


def check_table(table: Any, columns: list[str] | None) -> None:
    if columns is None:
        assert np.array_equal(table["id"], np.arange(FILES * ROWS))
    assert len(table[COLUMN]) == FILES * ROWS and abs(np.asarray(table[COLUMN]).mean() - 0.5) < 0.01


@side("parquet-read", "feedline", None)
@side("parquet-column", "feedline", [COLUMN])
def read_parquet(clock: Clock, columns: list[str] | None) -> None:
    import feedline

    store = options("slow")
    server.traffic(server.endpoint("slow"))
    with clock:
        table = dict(feedline.read("s3://bench/parquet/", columns=columns, storage_options=store))
    check_table(table, columns)
    size = check_traffic("slow", "column" if columns else "parquet", FILES)
    clock.did(FILES * ROWS, "rows", size)


@side("parquet-read", "pyarrow", None)
@side("parquet-column", "pyarrow", [COLUMN])
def read_by_pyarrow(clock: Clock, columns: list[str] | None) -> None:
    import pyarrow as pa
    import pyarrow.dataset as ds

    pa.set_io_thread_count(32)
    bucket, scan = file_system("slow"), ds.ParquetFragmentScanOptions(pre_buffer=True)
    with clock:
        files = ds.dataset("bench/parquet", filesystem=bucket, format="parquet")
        table = files.to_table(columns, fragment_readahead=FILES, fragment_scan_options=scan)
        arrays = {name: table[name].to_numpy() for name in table.column_names}
    check_table(arrays, columns)


@side("parquet-read", "polars", None)
@side("parquet-column", "polars", [COLUMN])
def read_by_polars(clock: Clock, columns: list[str] | None) -> None:
    import polars as pl

    store = options("slow")
    with clock:
        frame = pl.scan_parquet("s3://bench/parquet/*.parquet", storage_options=store)
        arrays = {it.name: it.to_numpy() for it in frame.select(columns or pl.all()).collect()}
    check_table(arrays, columns)


@side("tfrecord-read", "feedline", "tfrecord", 4, "slow")
@side("tfrecord-read", "no-latency", "tfrecord", 4, "fast")
@side("tfrecord-shards", "feedline", "shards", 200, "slow")
@side("tfrecord-shards", "no-latency", "shards", 200, "fast")
def read_tfrecords(clock: Clock, folder: str, objects: int, proxy: str) -> None:
    import feedline

    store = options(proxy)
    server.traffic(server.endpoint(proxy))
    with clock:
        reader = feedline.Reader(f"s3://bench/{folder}/", storage_options=store)
        rows = sum(batch.num_rows for batch in reader.batches())
    assert rows == RECORDS
    clock.did(RECORDS, "records", check_traffic(proxy, folder, objects))


if __name__ == "__main__":
    main(make)
