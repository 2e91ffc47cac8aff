"""Matrices to and from DataFrames, against files that SystemDS and SystemML wrote."""

import json

import feedline
import numpy as np
import pytest
from feedline.spark import BinaryBlockSource, BinaryCellSource, DistributedMatrix
from pyspark.ml.linalg import DenseMatrix, MatrixUDT, SparseMatrix
from pyspark.sql import types as t
from spark_support import MATRIX, dense, listing, mtx, of_cells, parts, plan, read, write

CELLS = (
    t.StructType()
    .add("row", t.IntegerType())
    .add("column", t.LongType())
    .add("value", t.DoubleType())
)
BLOCKS = (
    t.StructType()
    .add("block_row", t.LongType())
    .add("block_column", t.LongType())
    .add("block", MatrixUDT())
)
CASES = [line.split("\t") for line in (MATRIX / "cases.tsv").read_text().splitlines()]
SMALL = [
    (name, expected)
    for name, action, expected, *_ in CASES
    if action == "read"
    and name.startswith(("block/", "cell/", "seq/"))
    and not any(word in name for word in ("huge", "long-nnz", "duplicates"))
]


def stored(path):
    return dense(feedline.read(path)["features"])


@pytest.mark.parametrize(("name", "expected"), SMALL)
def test_the_cells_of_any_split_are_the_matrix(name, expected):
    expected = mtx(MATRIX / expected)
    cells = read(BinaryCellSource, MATRIX / name, numPartitions=3)
    np.testing.assert_array_equal(of_cells(cells, expected.shape), expected)


@pytest.mark.parametrize("name", ["mixed", "oblong", "special", "last-column", "zeros", "no-rows"])
def test_blocks_keep_their_values_and_their_grid(tmp_path, name):
    path, copy = MATRIX / f"block/{name}.bin", tmp_path / "copy"
    rows = [tuple(row) for row in read(BinaryBlockSource, path, numPartitions=2)]
    write(BinaryBlockSource, copy, plan(BinaryBlockSource, path)[0], rows)
    np.testing.assert_array_equal(stored(copy), mtx(path.with_suffix(".mtx")))
    ours, theirs = (
        json.loads(data.with_name(f"{data.name}.mtd").read_text()) for data in (copy, path)
    )
    for key in ("rows", "cols", "rows_in_block", "cols_in_block", "nnz", "format"):
        assert ours[key] == theirs[key]


def test_absent_blocks_are_stored_for_systemds(tmp_path):
    rows = [
        (0, 1, DenseMatrix(2, 1, [1, 2])),
        (1, 0, SparseMatrix(1, 2, [0, 0, 1], [0], [3.0])),
    ]
    write(BinaryBlockSource, tmp_path / "m", BLOCKS, rows, rows=3, cols=3, blockSize=2)
    assert stored(tmp_path / "m").tolist() == [[0, 0, 1], [0, 0, 2], [0, 3, 0]]
    assert len(read(BinaryBlockSource, tmp_path / "m")) == 4


ONE = DenseMatrix(1, 1, [1])


@pytest.mark.parametrize(
    ("source", "rows", "options", "words"),
    [
        (BinaryCellSource, [(0, 0, 1.0)], {"rows": "", "cols": ""}, "expected a whole number"),
        (BinaryCellSource, [(-1, 0, 1.0)], {}, r"\(-1, 0\) is outside 2 x 2"),
        (BinaryCellSource, [(0, 2, 1.0)], {}, r"\(0, 2\) is outside 2 x 2"),
        (BinaryCellSource, [(0, 0, None)], {}, 'column "value": the value is null'),
        (BinaryCellSource, [(0, 1, 1.0), (1, 1, 1.0), (0, 1, 2.0)], {}, "stored twice"),
        (BinaryCellSource, [], {"blockSize": 2}, "has no effect"),
        (BinaryCellSource, [], {"generation": "systemds"}, "cannot read binary cell"),
        (BinaryBlockSource, [(0, 0, ONE)], {}, r"expected the shape \[2, 2\], found \[1, 1\]"),
        (BinaryBlockSource, [(0, -1, ONE)], {}, "there are 1 x 1 blocks"),
        (BinaryBlockSource, [(0, 0, None)], {}, "null"),
        (BinaryBlockSource, [(1, 1, ONE)] * 2, {"blockSize": 1}, "occurs twice"),
    ],
)
def test_a_frame_that_is_no_matrix_leaves_nothing(tmp_path, source, rows, options, words):
    schema = CELLS if source is BinaryCellSource else BLOCKS
    with pytest.raises(feedline.Error, match=words):
        write(source, tmp_path / "m", schema, rows, **{"rows": 2, "cols": 2} | options)
    assert listing(tmp_path) == {}


def test_an_integer_that_no_double_holds_needs_lossy(tmp_path):
    schema, path = t.StructType(CELLS.fields[:2]).add("value", t.LongType()), tmp_path / "m"
    write(BinaryCellSource, path, schema, [(0, 0, 2**60)], rows=1, cols=1)
    with pytest.raises(feedline.LossError, match="9007199254740993 would become.*lossy"):
        write(BinaryCellSource, path, schema, [(0, 0, 2**53 + 1)], rows=1, cols=1)
    assert stored(path).tolist() == [[2**60]]
    with pytest.warns(feedline.Note, match="integers changed"):
        write(BinaryCellSource, path, schema, [(0, 0, 2**53 + 1)], rows=1, cols=1, lossy=True)


def test_a_lost_part_is_found_in_a_matrix_of_any_size(tmp_path):
    path, values = tmp_path / "m", np.tile([0.0, 1.0], (5000, 2200))
    feedline.write(path, values, format="binary-block", shards=5, sync=False)
    parts(path)[-1].unlink()
    assert sum(part.stat().st_size for part in parts(path)) > 128 << 20
    with pytest.raises(feedline.TruncatedError, match="declares 11000000 non-zeros"):
        plan(BinaryBlockSource, path)


def test_a_repeated_cell_is_read_only_on_request(tmp_path):
    path = tmp_path / "m.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n1 1 2\n1 1 2\n1 1 3\n")
    with pytest.raises(feedline.DataError, match="stored twice"):
        read(BinaryCellSource, path)
    assert read(BinaryCellSource, path, verify=False) == [(0, 0, 2.0), (0, 0, 3.0)]


def test_a_matrix_replaces_a_file_and_its_checksums_but_is_not_appended_to(tmp_path):
    path = tmp_path / "m.bin"
    feedline.write(path, np.ones((2, 2)), format="binary-block")
    (tmp_path / ".m.bin.mtd.crc").write_bytes(b"crc\0")
    with pytest.raises(feedline.UsageError, match="cannot be appended to"):
        write(BinaryCellSource, path, CELLS, [], overwrite=False, rows=1, cols=2)
    write(BinaryCellSource, path, CELLS, [(0, 1, 5.0)], rows=1, cols=2)
    assert stored(path).tolist() == [[0, 5]]
    assert listing(tmp_path).keys() == {"m.bin", "m.bin.mtd"}


@pytest.mark.parametrize("path", sorted((MATRIX / "bad").glob("*.bin")), ids=lambda path: path.stem)
def test_damage_is_an_error_that_names_the_file(path):
    with pytest.raises(feedline.DataError, match=path.name):
        read(BinaryCellSource, path, numPartitions=2)


def test_spark_copies_blocks_and_cells(spark, tmp_path):
    path = MATRIX / "block/mixed.bin"
    for name, codec in (("binary-block", "snappy"), ("binary-cell", "gzip")):
        frame = spark.read.format(name).option("numPartitions", 2).load(str(path))
        frame.write.format(name).option("codec", codec).mode("append").save(str(tmp_path / name))
        np.testing.assert_array_equal(stored(tmp_path / name), mtx(path.with_suffix(".mtx")))


def test_a_matrix_goes_through_every_kind_of_frame(spark, tmp_path):
    expected = mtx(MATRIX / "cell/sorted.mtx")
    matrix = DistributedMatrix.read(spark, MATRIX / "cell/parts.bin", block_size=(7, 4))
    matrix = DistributedMatrix.from_blocks(matrix.to_blocks())
    matrix = DistributedMatrix.from_cells(matrix.to_cells(), block_size=2)
    rows = matrix.to_rows().cache()
    assert np.array_equal([vector.toArray() for _, vector in sorted(rows.collect())], expected)
    DistributedMatrix.from_rows(rows).transpose().write(tmp_path / "m", "ijv")
    rows.unpersist()
    np.testing.assert_array_equal(stored(tmp_path / "m"), expected.T)


def test_a_lost_part_that_no_task_can_see_fails_the_write(spark, tmp_path):
    feedline.write(
        tmp_path / "m", np.ones((8, 2)), format="binary-cell", compression="gzip", shards=2
    )
    parts(tmp_path / "m")[1].unlink()
    with pytest.raises(feedline.TruncatedError, match="declares 16 non-zeros, but there are 8"):
        DistributedMatrix.read(spark, tmp_path / "m").write(tmp_path / "copy")
    assert listing(tmp_path).keys() == {"m", "m.mtd"}


def test_a_matrix_in_a_store(spark, bucket):
    options, values = {"storage_options": bucket.options}, np.eye(5, 4)
    feedline.write(f"{bucket.url}/x", values, format="binary-block", block_size=(2, 2), **options)
    matrix = DistributedMatrix.read(spark, f"{bucket.url}/x", partitions=2, **options)
    matrix.cumulative("sum").write(f"{bucket.url}/sums", **options)
    found = feedline.read(f"{bucket.url}/sums", **options)["features"]
    np.testing.assert_array_equal(dense(found), values.cumsum(axis=0))
