"""`format("sagemaker")` against the bytes of the original jar."""

import json
import re
import shutil
from decimal import Decimal

import feedline
import numpy as np
import pytest
from feedline.spark import SageMakerSource
from pyspark.ml.linalg import (
    DenseMatrix,
    DenseVector,
    MatrixUDT,
    SparseMatrix,
    SparseVector,
    VectorUDT,
)
from pyspark.sql import types
from spark_support import RECORDIO, listing, parts, plan, read, write

TYPES = {
    "vector": VectorUDT(),
    "matrix": MatrixUDT(),
    "double": types.DoubleType(),
    "string": types.StringType(),
}
LABELLED = types.StructType().add("features", VectorUDT()).add("label", types.DoubleType())
SOUND = "dense sparse mixed rounding dense_matrix sparse_matrix no_label options magic".split()


def cell(value):
    if not isinstance(value, dict):
        return value if value is None or isinstance(value, str) else float(value)
    values = [float(number) for number in value["values"]]
    shape = value.get("rows"), value.get("cols")
    match value["type"]:
        case "dense_vector":
            return DenseVector(values)
        case "sparse_vector":
            return SparseVector(value["size"], value["indices"], values)
        case "dense_matrix":
            return DenseMatrix(*shape, values, value["transposed"])
    return SparseMatrix(*shape, value["ptrs"], value["indices"], values, value["transposed"])


def given(name):
    """The schema, the rows and the options that the jar was given."""
    head, *rows = map(json.loads, (RECORDIO / f"spark_{name}.input.jsonl").read_text().splitlines())
    fields = [types.StructField(column, TYPES[kind]) for column, kind in head["columns"].items()]
    rows = [tuple(cell(row[field.name]) for field in fields) for row in rows]
    return types.StructType(fields), rows, head["options"]


@pytest.mark.parametrize("name", SOUND)
def test_spark_writes_the_jars_bytes(spark, tmp_path, name):
    schema, rows, options = given(name)
    options |= {"lossy": True} if name == "rounding" else {}
    frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, 1), schema)
    frame.write.format("sagemaker").options(**options).mode("append").save(str(tmp_path))
    assert [part.read_bytes() for part in parts(tmp_path)] == [
        (RECORDIO / f"spark_{name}.pbr").read_bytes()
    ]


def test_each_partition_with_rows_is_a_part_and_spark_reads_them_back(spark, tmp_path):
    schema, rows, _ = given("parts")
    partitions = spark.sparkContext.parallelize([rows[:2], rows[2:4], [], rows[4:]], 4)
    frame = spark.createDataFrame(partitions.flatMap(list), schema)
    frame.write.format("feedline-sagemaker").mode("overwrite").save((tmp_path / "new").as_uri())

    written = parts(tmp_path / "new")
    names = [re.fullmatch(r"part-(\d+)-[-0-9a-f]{36}-c000\.pbr", part.name) for part in written]
    assert [name[1] for name in names] == ["00000", "00001", "00003"]
    expected = sorted((RECORDIO / "spark_parts").glob("*.pbr"))
    assert [part.read_bytes() for part in written] == [part.read_bytes() for part in expected]
    assert listing(tmp_path / "new").keys() == {"_SUCCESS", *(part.name for part in written)}

    back = spark.read.format("sagemaker").load(str(tmp_path / "new"))
    assert back.schema == schema
    assert back.collect() == rows


def test_a_large_file_is_split_among_the_executors(spark, tmp_path):
    path, features = tmp_path / "large.pbr", np.arange(30_000, dtype="f4").reshape(-1, 3)
    feedline.write(path, {"features": features, "label": features[:, 0]})
    frame = spark.read.format("sagemaker").option("maxPartitionBytes", 150_000).load(str(path))
    rows = frame.selectExpr("*", "spark_partition_id() AS task").collect()
    assert np.array_equal([row.features.toArray() for row in rows], features)
    assert {row.task for row in rows} == set(range(-(-path.stat().st_size // 150_000)))


def test_a_sparse_matrix_keeps_the_keys_that_the_jar_wraps(tmp_path):
    schema, rows, _ = given("key_overflow")
    write(SageMakerSource, tmp_path, schema, rows)
    ((matrix, _),) = read(SageMakerSource, tmp_path)
    assert (matrix.numRows, matrix.numCols) == (4, 1_500_000_000)
    assert (list(matrix.colPtrs), list(matrix.rowIndices)) == ([0, 0, 0, 1, 2], [0, 0])


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("null_label", feedline.LossError, 'record 0, column "label": the value is null'),
        ("misspelt_label", feedline.SchemaError, "'lable'.*labelColumnName"),
    ],
)
def test_labels_that_the_jar_loses_are_errors(tmp_path, name, error, words):
    schema, rows, options = given(name)
    with pytest.raises(error, match=words):
        write(SageMakerSource, tmp_path / "out", schema, rows, **options)
    assert listing(tmp_path) == {}


def test_features_must_be_vectors_and_labels_any_numbers(tmp_path):
    arrays = types.StructType().add("features", types.ArrayType(types.DoubleType()))
    with pytest.raises(feedline.SchemaError, match="array_to_vector"):
        write(SageMakerSource, tmp_path, arrays, [([1.0],)])
    with pytest.raises(feedline.LossError, match='record 2, column "features"'):
        write(SageMakerSource, tmp_path, LABELLED, [(DenseVector([1]), 1.0)] * 2 + [(None, 1.0)])
    integers = types.StructType().add("label", types.LongType()).add("features", VectorUDT())
    write(SageMakerSource, tmp_path, integers, [(7, DenseVector([1, 2]))])
    assert read(SageMakerSource, tmp_path) == [(DenseVector([1, 2]), 7.0)]


@pytest.mark.parametrize(
    ("label_type", "label", "feature", "column"),
    [
        (types.DoubleType(), 1.0, 1e39, "features"),
        (types.DoubleType(), 1.0, 123456789.0, "features"),
        (types.DoubleType(), 1e39, 1.0, "label"),
        (types.LongType(), 2**24 + 1, 1.0, "label"),
        (types.LongType(), 2**53 + 1, 1.0, "label"),
        (types.DecimalType(20, 0), Decimal(2**53 + 1), 1.0, "label"),
        (types.DecimalType(20, 2), Decimal("16777217.25"), 1.0, "label"),
    ],
)
def test_a_whole_part_changes_only_if_lossy(tmp_path, label_type, label, feature, column):
    schema = types.StructType().add("features", VectorUDT()).add("label", label_type)
    rows = [(DenseVector([0.1]), type(label)(2**24))] * 2 + [(DenseVector([feature]), label)]
    with pytest.raises(feedline.LossError, match=f'record 2, column "{column}".*lossy'):
        write(SageMakerSource, tmp_path, schema, rows)
    with pytest.warns(feedline.Note, match="1 values changed"):
        write(SageMakerSource, tmp_path, schema, rows, lossy=True)


def test_a_label_in_another_case_is_not_left_out(tmp_path):
    schema = types.StructType().add("features", VectorUDT()).add("Label", types.DoubleType())
    with pytest.raises(feedline.SchemaError, match="labelColumnName"):
        write(SageMakerSource, tmp_path, schema, [(DenseVector([1]), 1.0)])


def test_the_jars_files_are_read_as_vectors():
    _, rows, _ = given("dense")
    found = read(SageMakerSource, RECORDIO / "spark_dense.pbr")
    for (vector, label), (expected, expected_label) in zip(found, rows, strict=True):
        assert np.array_equal(vector.toArray(), expected.toArray().astype("f4"))
        assert label == np.float32(expected_label)


def test_matrices_come_back_as_matrices(tmp_path):
    for name in ("dense_matrix", "sparse_matrix"):
        schema, rows, _ = given(name)
        write(SageMakerSource, tmp_path, schema, rows[:2])
        found = [row.features.toArray() for row in read(SageMakerSource, tmp_path)]
        assert np.array_equal(found, [matrix.toArray() for matrix, _ in rows[:2]])


def test_rows_may_turn_sparse_long_after_the_sample(tmp_path):
    rows = [(DenseVector(np.full(64, at)), 1.0) for at in range(3000)]
    rows += [(SparseVector(64, [5], [2.0]), 2.0)]
    write(SageMakerSource, tmp_path, LABELLED, rows)
    found = read(SageMakerSource, tmp_path, inference="sample")
    assert np.array_equal([row[0].toArray() for row in found], [row[0].toArray() for row in rows])


def test_a_column_that_the_sample_lacks_is_never_dropped(tmp_path):
    for at in range(20):
        shutil.copy(RECORDIO / "spark_no_label.pbr", tmp_path / f"{at:02}.pbr")
    shutil.copy(RECORDIO / "spark_magic.pbr", tmp_path / "01.pbr")
    assert plan(SageMakerSource, tmp_path)[0].names == ["features", "label"]
    (tmp_path / "01.pbr").write_bytes(
        (RECORDIO / "spark_no_label.pbr").read_bytes() * 1000 + (tmp_path / "01.pbr").read_bytes()
    )
    with pytest.raises(
        feedline.SchemaChangedError, match='01.pbr: column "label".*"inference", "all"'
    ):
        read(SageMakerSource, tmp_path, inference="sample")
    labels = read(SageMakerSource, tmp_path, types.StructType().add("label", types.DoubleType()))
    assert [label for (label,) in labels if label is not None] == [-1804698880.0, 1.0]
