"""Output appears as a whole, whatever becomes of the tasks."""

import json
import os
import shutil

import feedline
import pytest
from feedline.spark import TFRecordSource
from pyspark import TaskContext
from pyspark.sql.types import LongType, StructType
from spark_support import batches_of, listing, parts, plan, read, start_write, write

IDS = StructType().add("id", LongType())


def ids(path, **options):
    return feedline.read(path, **options)["id"].tolist()


def register_flaky_source(spark, log):
    """A source whose first attempts fail: 1 raises midway, 2 dies midway, 3 after its file."""

    class Flaky(TFRecordSource):
        @classmethod
        def name(cls):
            return "flaky"

        def writer(self, schema, overwrite):
            writer = super().writer(schema, overwrite)

            class FlakyWriter(type(writer)):
                def write(self, iterator):
                    task = TaskContext.get()
                    fault = 0 if task.attemptNumber() else task.partitionId()
                    (log / f"{task.partitionId()}.{task.attemptNumber()}").touch()

                    def batches():
                        yield next(iterator)
                        if fault == 1:
                            raise RuntimeError("midway")
                        if fault == 2:
                            os._exit(1)
                        yield from iterator

                    part = super().write(batches())
                    if fault == 3:
                        raise RuntimeError("after the file is complete")
                    return part

            writer.__class__ = FlakyWriter
            return writer

    spark.dataSource.register(Flaky)


def test_retried_tasks_leave_no_extra_rows(spark, tmp_path):
    log, output = tmp_path / "log", tmp_path / "output"
    log.mkdir()
    register_flaky_source(spark, log)
    spark.range(60_000, numPartitions=4).write.format("flaky").mode("append").save(str(output))
    assert sorted(listing(log)) == ["0.0", "1.0", "1.1", "2.0", "2.1", "3.0", "3.1"]
    assert ids(output) == list(range(60_000))
    assert len(parts(output)) == 4 == len(listing(output)) - 1


def test_a_failed_job_leaves_the_earlier_output(spark, tmp_path):
    write(TFRecordSource, tmp_path, IDS, [(7,)])
    before = listing(tmp_path)
    frame = spark.range(60_000, numPartitions=3)
    frame = frame.selectExpr("if(id = 55000, raise_error('a bad row'), id) AS id")
    with pytest.raises(Exception, match="a bad row"):
        frame.write.format("tfrecord").mode("overwrite").save(str(tmp_path))
    assert listing(tmp_path) == before


def test_a_job_can_overwrite_its_own_input_by_a_relative_path(spark, tmp_path):
    write(TFRecordSource, tmp_path, IDS, [(1,), (2,)])
    path = os.path.relpath(tmp_path)
    frame = spark.read.format("tfrecord").load(path).selectExpr("10 * id AS id")
    frame.write.format("tfrecord").mode("overwrite").save(path)
    assert ids(tmp_path) == [10, 20]


def test_what_sparks_api_cannot_do_fails_before_anything_is_written(spark, tmp_path):
    frame, path = spark.range(1).selectExpr("id", "id AS key"), str(tmp_path / "out")
    with pytest.raises(Exception, match="UNSUPPORTED_DATA_SOURCE_SAVE_MODE"):
        frame.write.format("tfrecord").save(path)
    with pytest.raises(Exception, match="(?i)partition"):
        frame.write.format("tfrecord").mode("append").partitionBy("key").save(path)
    assert listing(tmp_path) == {}


def test_spark_writes_to_and_reads_from_a_store(spark, bucket):
    url, options = f"{bucket.url}/ids", {"storageOptions": json.dumps(bucket.options)}
    write(TFRecordSource, url, IDS, [(-1,)], **options)
    writer = spark.range(5000, numPartitions=2).write.format("tfrecord").options(**options)
    writer.mode("overwrite").save(url)
    assert [key[:14] for key in bucket.keys()] == [
        "ids/_SUCCESS",
        "ids/part-00000",
        "ids/part-00001",
    ]
    frame = spark.read.format("tfrecord").options(numPartitions=4, **options).load(url)
    assert [row.id for row in frame.collect()] == list(range(5000))


def test_a_failed_write_leaves_a_store_as_it_was(bucket):
    url, options = f"{bucket.url}/ids", {"storageOptions": json.dumps(bucket.options)}
    write(TFRecordSource, url, IDS, [(1,)], **options)
    before = bucket.keys()
    writer = start_write(TFRecordSource, url, IDS, **options)
    writer.abort([writer.write(batches_of([(2,)], IDS)), None])
    assert bucket.keys() == before
    bucket.fs.pipe(f"{bucket.url}/{before[1]}", bucket.fs.cat(f"{bucket.url}/{before[1]}")[:-1])
    with pytest.raises(feedline.TruncatedError, match=f"^{url}/part-00000.*offset 0"):
        read(TFRecordSource, url, **options)


def test_append_adds_and_overwrite_replaces(tmp_path):
    write(TFRecordSource, tmp_path, IDS, [(1,)])
    write(TFRecordSource, tmp_path, IDS, [(2,)], overwrite=False)
    assert sorted(ids(tmp_path)) == [1, 2]
    (tmp_path / f".{parts(tmp_path)[0].name}.crc").touch()
    (tmp_path / "_notes").touch()
    write(TFRecordSource, tmp_path, IDS, [(3,)])
    assert ids(tmp_path) == [3]
    assert listing(tmp_path).keys() == {"_SUCCESS", "_notes", parts(tmp_path)[0].name}


def test_overwriting_never_deletes_what_is_not_a_part(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(feedline.UsageError, match="thesis.tex"):
        write(TFRecordSource, tmp_path, IDS, [(1,)])
    assert listing(tmp_path) == {"thesis.tex": b"mine"}


def test_a_commit_that_fails_is_taken_back(tmp_path):
    write(TFRecordSource, tmp_path, IDS, [(1,)])
    before = listing(tmp_path)
    writer = start_write(TFRecordSource, tmp_path, IDS)
    first, lost = (writer.write(batches_of([(2,)], IDS)) for _ in range(2))
    lost.task = 1
    next(tmp_path.glob(f"_temporary*/{lost.attempt}")).unlink()
    with pytest.raises(feedline.NotFoundError, match="driver does not see"):
        writer.commit([first, lost])
    writer.abort([first, lost])
    assert listing(tmp_path) == before


def test_a_task_that_reported_nothing_is_not_left_out(tmp_path):
    writer = start_write(TFRecordSource, tmp_path, IDS)
    with pytest.raises(feedline.InternalError, match="1 of 2 tasks"):
        writer.commit([writer.write(batches_of([(1,)], IDS)), None])
    assert not parts(tmp_path)


def test_a_speculative_attempt_adds_no_rows(tmp_path):
    writer = start_write(TFRecordSource, tmp_path, IDS)
    _, winner = (writer.write(batches_of([(1,)], IDS)) for _ in range(2))

    def outlives_the_commit():
        yield from batches_of([(1,)], IDS)
        writer.commit([winner])

    with pytest.raises(feedline.IoError):
        writer.write(outlives_the_commit())
    assert ids(tmp_path) == [1] and len(listing(tmp_path)) == 2


@pytest.mark.parametrize("remedy", ["finish", "overwrite"])
def test_a_commit_that_is_cut_short_never_looks_whole_and_loses_nothing(proxy, bucket, remedy):
    url = f"{bucket.url}/ids"
    write(TFRecordSource, url, IDS, [(1,)])
    proxy.fault = lambda request: 403 if "x-amz-copy-source" in request.headers else None
    with pytest.raises(feedline.IoError, match="403"):
        write(TFRecordSource, url, IDS, [(2,)])
    proxy.fault = lambda request: None
    for path in (url, f"{url}/*.tfrecord"):
        with pytest.raises(feedline.NotFoundError, match="interrupted") as caught:
            read(TFRecordSource, path)
    if remedy == "finish":
        feedline.finish(caught.value.file)
    else:
        write(TFRecordSource, url, IDS, [(2,)])
    assert read(TFRecordSource, url) == [(2,)]


def test_two_jobs_that_overwrite_at_once_never_look_whole(proxy, bucket):
    url = f"{bucket.url}/ids"

    def after_the_other_job(request):
        if request.method == "PUT" and request.path.endswith("unfinished"):
            proxy.fault = lambda request: None
            write(TFRecordSource, url, IDS, [(2,)])

    proxy.fault = after_the_other_job
    with pytest.raises(feedline.IoError, match="another job"):
        write(TFRecordSource, url, IDS, [(1,)])
    with pytest.raises(feedline.NotFoundError):
        read(TFRecordSource, url)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_delta_table_is_neither_read_nor_written(tmp_path, overwrite):
    write(TFRecordSource, tmp_path, IDS, [(1,)])
    (tmp_path / "_delta_log").mkdir()
    before = listing(tmp_path)
    with pytest.raises(feedline.UnsupportedError, match="Delta Lake"):
        write(TFRecordSource, tmp_path, IDS, [(2,)], overwrite=overwrite)
    with pytest.raises(feedline.UnsupportedError, match="Delta Lake"):
        read(TFRecordSource, tmp_path)
    assert listing(tmp_path) == before


def test_a_file_that_is_still_being_copied_is_not_read(tmp_path):
    write(TFRecordSource, tmp_path, IDS, [(1,)])
    (tmp_path / "part-9.tfrecord._COPYING_").write_bytes(parts(tmp_path)[0].read_bytes())
    with pytest.raises(feedline.NotFoundError, match="being copied"):
        read(TFRecordSource, tmp_path)


def test_a_task_reads_the_listed_file_or_a_true_copy_of_it(tmp_path):
    path, copy = tmp_path / "x.tfrecord", tmp_path / "copy"
    feedline.write(path, {"id": [1]})
    os.utime(path, (1, 1))
    _, reader, (partition,) = plan(TFRecordSource, path)
    os.replace(shutil.copy2(path, copy), path)
    assert [batch["id"].to_pylist() for batch in reader.read(partition)] == [[1]]
    feedline.write(path, {"id": [2]})
    with pytest.raises(feedline.IoError, match="has changed since it was listed"):
        list(reader.read(partition))


def test_a_relative_path_is_refused_where_spark_would_delete_it(here, monkeypatch):
    write(TFRecordSource, "in", IDS, [(1,)])
    monkeypatch.setenv("SPARK_JOB_ARTIFACT_UUID", "a-session-of-spark-connect")
    with pytest.raises(feedline.UsageError, match="^out: .*absolute path"):
        write(TFRecordSource, "out", IDS, [(1,)])
    with pytest.raises(feedline.UsageError, match="^in: .*absolute path"):
        read(TFRecordSource, "in")
    assert read(TFRecordSource, here / "in") == [(1,)]


def test_a_task_that_outlives_its_job_leaves_nothing(tmp_path):
    writer = start_write(TFRecordSource, tmp_path / "out", IDS)
    writer.abort([None])
    with pytest.raises(feedline.IoError):
        writer.write(batches_of([(1,)], IDS))
    assert listing(tmp_path) == {}
