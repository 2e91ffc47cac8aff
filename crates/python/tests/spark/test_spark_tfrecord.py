"""`format("tfrecord")`: files that TensorFlow wrote, and the options of spark-tfrecord."""

import base64
import datetime
import gzip
import hashlib
import json
import shutil
import zlib
from decimal import Decimal

import feedline
import numpy as np
import pytest
from feedline.spark import TFRecordSource
from pyspark.ml.linalg import DenseMatrix, DenseVector, MatrixUDT, SparseVector, VectorUDT
from pyspark.sql import types as t
from spark_support import TFRECORD, listing, parts, plan, read, write

LONGS = t.ArrayType(t.LongType())
DECODE = {"int64_list": int, "float_list": np.float32, "bytes_list": base64.b64decode}


def schema_of(**columns):
    return t.StructType([t.StructField(name, data_type) for name, data_type in columns.items()])


def expected(path):
    return [json.loads(line) for line in path.with_name(f"{path.name}.jsonl").open()]


def as_features(row):
    """A row as a list of values for each key that it has."""
    lists = {k: v if isinstance(v, list) else [v] for k, v in row.asDict().items() if v is not None}
    return {k: [v.encode() if isinstance(v, str) else v for v in vs] for k, vs in lists.items()}


def test_spark_reads_tensorflows_shards(spark):
    shards = sorted((TFRECORD / "sharded").glob("*.gz"))
    rows = spark.read.format("tfrecord").load(str(TFRECORD / "sharded/*.gz")).collect()
    examples = [example["features"]["feature"] for shard in shards for example in expected(shard)]
    assert len(rows) == len(examples) > 0
    for row, example in zip(rows, examples, strict=True):
        assert as_features(row) == {
            key: [DECODE[kind](value) for value in values.get("value", [])]
            for key, feature in example.items()
            for kind, values in feature.items()
        }


def test_spark_writes_and_reads_every_type(spark, tmp_path):
    schema = schema_of(
        int=t.IntegerType(),
        long=t.LongType(),
        double=t.DoubleType(),
        decimal=t.DecimalType(10, 2),
        text=t.StringType(),
        binary=t.BinaryType(),
        longs=LONGS,
        texts=t.ArrayType(t.StringType()),
        steps=t.ArrayType(t.ArrayType(t.FloatType())),
        vector=VectorUDT(),
    )
    rows = [
        (
            1,
            2**40,
            0.5,
            Decimal("1.25"),
            "é",
            b"\xff",
            [1],
            ["a", ""],
            [[1.0], []],
            DenseVector([1, 2]),
        ),
        (None,) * 10,
        (-1, 0, -2.0, Decimal(3), "", b"", [], [], [], SparseVector(2, [1], [3.0])),
    ]
    writer = spark.createDataFrame(rows, schema).write.format("feedline-tfrecord").mode("overwrite")
    codec = "org.apache.hadoop.io.compress.GzipCodec"
    writer.options(recordType="SequenceExample", codec=codec).save(str(tmp_path))
    assert all(part.name.endswith("-c000.tfrecord.gz") for part in parts(tmp_path))
    reader = spark.read.format("tfrecord").option("recordType", "SequenceExample").schema(schema)
    assert reader.load([str(part) for part in parts(tmp_path)]).collect() == rows


def test_damage_fails_the_job_with_file_and_offset(spark):
    path = TFRECORD / "damaged/flip_data.tfrecord"
    frame = spark.read.format("tfrecord").option("recordType", "ByteArray").load(str(path))
    with pytest.raises(
        Exception, match="ChecksumError: .*flip_data.tfrecord: record 2, offset 112"
    ):
        frame.collect()


@pytest.mark.parametrize("name", ["basic.tfrecord", "basic.tfrecord.zz", "nested.tfrecord"])
def test_byte_arrays_are_the_payloads(tmp_path, name):
    path = TFRECORD / "raw" / name
    rows = read(TFRecordSource, path, recordType="ByteArray", numPartitions=3)
    digests = [hashlib.sha256(row.byteArray).hexdigest() for row in rows]
    assert digests == [record["sha256"] for record in expected(path)]
    schema = schema_of(any_name=t.BinaryType())
    write(TFRecordSource, tmp_path, schema, [tuple(row) for row in rows], recordType="bytearray")
    assert parts(tmp_path)[0].read_bytes() == path.with_name(name.removesuffix(".zz")).read_bytes()


@pytest.mark.parametrize(
    ("codec", "suffix", "inflate"),
    [
        ("gzip", ".gz", gzip.decompress),
        ("org.apache.hadoop.io.compress.DefaultCodec", ".deflate", zlib.decompress),
    ],
)
@pytest.mark.parametrize("record_type", ["Example", "ByteArray"])
def test_codecs(tmp_path, codec, suffix, inflate, record_type):
    schema, rows = schema_of(x=t.BinaryType()), [(b"abc",)] * 5
    write(TFRecordSource, tmp_path / "plain", schema, rows, recordType=record_type)
    write(TFRecordSource, tmp_path / "packed", schema, rows, recordType=record_type, codec=codec)
    ((plain,), (packed,)) = parts(tmp_path / "plain"), parts(tmp_path / "packed")
    assert packed.name.endswith(f".tfrecord{suffix}")
    assert inflate(packed.read_bytes()) == plain.read_bytes()


def test_lists_of_one_length_stay_feature_lists(tmp_path):
    rows = [([[1], [2]],), ([[3], [4]],), ([[5]],)]
    write(
        TFRecordSource,
        tmp_path,
        schema_of(x=t.ArrayType(LONGS)),
        rows,
        recordType="SequenceExample",
    )
    assert read(TFRecordSource, tmp_path) == rows
    assert read(TFRecordSource, tmp_path, schema_of(x=LONGS)) == [([1, 2],), ([3, 4],), ([5],)]
    with pytest.raises(feedline.SchemaError, match='record 0, offset 0, column "tok": a step'):
        read(TFRecordSource, TFRECORD / "example/sequence.tfrecord", schema_of(tok=LONGS))


def test_vectors_are_dense_unless_asked(tmp_path):
    schema = schema_of(v=VectorUDT(), m=MatrixUDT())
    matrix = DenseMatrix(2, 2, [1, 3, 2, 4])
    rows = [(DenseVector([1, 0, 2]), matrix), (None, None), (SparseVector(3, [1], [5]), matrix)]
    write(TFRecordSource, tmp_path, schema, rows)
    flat = [1, 2, 3, 4]
    assert read(TFRecordSource, tmp_path) == [([1, 0, 2], flat), (None, None), ([0, 5, 0], flat)]

    write(TFRecordSource, tmp_path, schema, rows, vectors="sparse")
    assert plan(TFRecordSource, tmp_path)[0] == schema
    for stated in (None, schema):
        found = read(TFRecordSource, tmp_path, stated)
        assert [row.v for row in found] == [row[0] for row in rows]
        assert np.array_equal(found[2].m.toArray(), matrix.toArray())


def test_stated_decimals_have_every_digit(tmp_path):
    write(TFRecordSource, tmp_path, schema_of(id=t.LongType(), x=t.FloatType()), [(2**53 + 1, 0.1)])
    schema = schema_of(id=t.DecimalType(22, 2), x=t.DecimalType(3, 2))
    assert read(TFRecordSource, tmp_path, schema) == [(Decimal(2**53 + 1), Decimal("0.1"))]


def test_files_may_differ_in_keys_and_lengths(tmp_path):
    write(TFRecordSource, tmp_path / "a", schema_of(x=t.LongType(), y=t.StringType()), [(1, "a")])
    write(TFRecordSource, tmp_path / "b", schema_of(x=LONGS), [([2, 3],)])
    assert read(TFRecordSource, tmp_path) == [([1], "a"), ([2, 3], None)]


def test_key_value_folders_become_columns(tmp_path):
    for folder in ("day=1/city=a%2Fb", "day=2/city=__HIVE_DEFAULT_PARTITION__"):
        write(TFRecordSource, tmp_path / folder, schema_of(x=t.LongType()), [(5,)])
    schema = schema_of(x=t.LongType(), day=t.IntegerType(), city=t.StringType())
    assert plan(TFRecordSource, tmp_path)[0] == schema
    assert read(TFRecordSource, tmp_path) == [(5, 1, "a/b"), (5, 2, None)]
    assert read(TFRecordSource, tmp_path, schema_of(day=t.StringType())) == [("1",), ("2",)]


def test_a_folder_never_replaces_or_merges_values(tmp_path):
    for folder in ("code=1", "code=01"):
        write(TFRecordSource, tmp_path / "a" / folder, schema_of(x=t.LongType()), [(5,)])
    assert read(TFRecordSource, tmp_path / "a") == [(5, "01"), (5, "1")]
    write(TFRecordSource, tmp_path / "b/x=5", schema_of(x=t.LongType()), [(5,), (None,)])
    assert read(TFRecordSource, tmp_path / "b") == [(5,), (5,)]
    write(TFRecordSource, tmp_path / "b/x=6", schema_of(x=t.LongType()), [(7,)])
    with pytest.raises(feedline.SchemaError, match="holds 7, but its folder says 6"):
        read(TFRecordSource, tmp_path / "b")


@pytest.mark.parametrize(
    ("field", "words"),
    [
        (t.StructField("big", t.IntegerType()), 'record 0, offset 0, column "big"'),
        (t.StructField("big", t.DecimalType(12, 0)), "1099511627776 does not fit decimal"),
        (t.StructField("eighth", t.DecimalType(5, 2)), "0.125 does not fit decimal"),
        (t.StructField("two", t.LongType()), 'record 0, offset 0, column "two"'),
        (t.StructField("raw", t.StringType()), 'record 0, offset 0, column "raw"'),
        (t.StructField("absent", t.LongType(), False), 'column "absent": the row is null'),
    ],
)
def test_a_stated_schema_bends_no_value(tmp_path, field, words):
    schema = schema_of(big=t.LongType(), two=LONGS, raw=t.BinaryType(), eighth=t.FloatType())
    write(TFRecordSource, tmp_path, schema, [(2**40, [1, 2], b"\xff", 0.125)])
    with pytest.raises(feedline.DataError, match=words):
        read(TFRecordSource, tmp_path, t.StructType([field]))


@pytest.mark.parametrize(
    ("data_type", "value", "options", "words"),
    [
        (t.LongType(), 1, {"recordType": "Exmaple"}, 'recordType.*did you mean "Example"'),
        (t.LongType(), 1, {"codec": "org.apache.hadoop.io.compress.SnappyCodec"}, "use gzip"),
        (t.LongType(), 1, {"recordType": "ByteArray"}, "one binary column"),
        (t.BinaryType(), None, {"recordType": "ByteArray"}, "record 0: a payload is missing"),
        (t.ArrayType(LONGS), [[1]], {}, 'column "x"'),
        (t.DoubleType(), 1e300, {}, 'record 0, column "x".*lossy'),
        (t.DoubleType(), 1700000030.5, {}, 'record 0, column "x".*lossy'),
        (t.DecimalType(20, 0), Decimal(2**53 + 1), {}, 'record 0, column "x".*lossy'),
        (t.ArrayType(t.DecimalType(12, 2)), [Decimal(2**24 + 1)], {}, 'column "x".*lossy'),
        (VectorUDT(), DenseVector([1e39]), {}, 'record 0, column "x".*lossy'),
        (t.LongType(), 1, {"maxRecordsPerFile": 5}, "no option.*repartition"),
        (t.LongType(), 1, {"numPartitions": 5}, "has no effect"),
        (t.LongType(), 1, {"codec": "gzip", "compression": "zstd"}, "disagree"),
        (t.BinaryType(), b"", {"recordType": "ByteArray", "lossy": True}, "has no effect"),
        (t.DoubleType(), 1e39, {}, r'option\("lossy", "true"\)'),
        (LONGS, [None], {}, 'record 0, column "x"'),
        (VectorUDT(), SparseVector(100, [], []), {"maxColumns": 10}, "100"),
    ],
)
def test_a_write_that_cannot_be_done_leaves_nothing(tmp_path, data_type, value, options, words):
    with pytest.raises(feedline.Error, match=words):
        write(TFRecordSource, tmp_path / "out", schema_of(x=data_type), [(value,)], **options)
    assert listing(tmp_path) == {}


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("pathGlobFilter", "*.x", "no option.*put the pattern in the path"),
        ("modifiedBefore", "2020-01-01T00:00:00", "no option.*list of the files"),
        ("basePath", "/", "no option.*load that folder"),
        ("recordTyp", "Example", 'no option.*"recordType"'),
        ("codec", "gzip", r'option\("codec", ...\) has no effect'),
        ("inference", "all", "has no effect"),
        ("numPartitions", 0, "numPartitions.*from 1"),
    ],
)
def test_no_option_of_a_read_is_ignored(tmp_path, option, value, words):
    with pytest.raises(feedline.UsageError, match=words):
        read(TFRecordSource, tmp_path, schema_of(x=t.LongType()), **{option: value})


def test_a_missing_shard_is_an_error(tmp_path):
    for shard in sorted((TFRECORD / "sharded").glob("*.gz"))[:2]:
        shutil.copy(shard, tmp_path)
    with pytest.raises(feedline.NotFoundError, match="shard 2 of 3"):
        read(TFRecordSource, tmp_path)
    listed = TFRecordSource({"paths": json.dumps([str(path) for path in tmp_path.iterdir()])})
    with pytest.raises(feedline.NotFoundError, match="shard 2 of 3"):
        listed.schema()


def test_no_rows_make_one_empty_part(tmp_path):
    schema = schema_of(x=t.LongType())
    write(TFRecordSource, tmp_path, schema, [])
    assert [part.stat().st_size for part in parts(tmp_path)] == [0]
    assert read(TFRecordSource, tmp_path, schema) == []
    with pytest.raises(feedline.UsageError, match="state one"):
        read(TFRecordSource, tmp_path)


def test_times_read_back_under_the_frames_schema(spark, tmp_path):
    at = datetime.datetime(2024, 2, 29, 3, 4, 5, 678901)
    columns = "at timestamp, local timestamp_ntz, day date, all array<timestamp>, flag boolean"
    spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
    try:
        frame = spark.createDataFrame([(at, at, at.date(), [at], True), (None,) * 5], columns)
        frame.coalesce(1).write.format("feedline-tfrecord").mode("overwrite").save(str(tmp_path))
        back = spark.read.format("feedline-tfrecord").schema(frame.schema).load(str(tmp_path))
        assert back.collect() == frame.collect()
    finally:
        spark.conf.unset("spark.sql.session.timeZone")


def test_a_catalog_table_is_refused_and_a_view_works(spark, tmp_path):
    feedline.spark.register(spark)  # Once more does no harm.
    feedline.write(tmp_path / "a.tfrecord", {"id": [7]})
    source = f"USING tfrecord OPTIONS (path '{tmp_path}')"
    with pytest.raises(Exception, match="CREATE TEMPORARY VIEW"):
        spark.sql(f"CREATE TABLE clicks {source}")
    spark.sql(f"CREATE OR REPLACE TEMPORARY VIEW clicks {source}")
    assert spark.sql("SELECT id FROM clicks").first().id == 7


def test_registering_shortens_batches_unless_their_length_is_stated(spark):
    key = "spark.sql.execution.arrow.maxRecordsPerBatch"
    before = spark.conf.get(key)
    try:
        spark.conf.set(key, "77")
        feedline.spark.register(spark)
        assert spark.conf.get(key) == "77"
        spark.conf.unset(key)
        feedline.spark.register(spark)
        assert spark.conf.get(key) == "1000"
    finally:
        spark.conf.set(key, before)
