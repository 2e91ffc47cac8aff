"""Paths on an S3-compatible server."""

import multiprocessing
import pickle

import feedline
import numpy as np
import pyarrow as pa
import pytest
import s3fs
from feedline import recordio
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::feedline.Note")
FEATURES = np.arange(60.0).reshape(20, 3) + 1


@pytest.fixture
def on(bucket):
    """Calls a function with the URL of a key, and the options of the server."""

    def call(function, key, *arguments, **options):
        return function(
            f"{bucket.url}/{key}", *arguments, storage_options=bucket.options, **options
        )

    return call


@pytest.mark.parametrize("name", ["x.pbr", "a/b/x.tfrecord.gz", "x.parquet", "x.npy"])
def test_one_object(name, on, bucket):
    on(feedline.write, name, FEATURES)
    assert bucket.keys() == [name]
    assert_array_equal(on(feedline.read, name)["features"], FEATURES)
    with bucket.fs.open(f"{bucket.url}/{name}") as file:
        assert feedline.verify(file) == 20


def test_sets_folders_and_globs(on, bucket):
    on(feedline.write, "d/x@3.pbr", FEATURES)
    on(feedline.write, "d/x@2.pbr", FEATURES)
    assert bucket.keys() == ["d/x-00000-of-00002.pbr", "d/x-00001-of-00002.pbr"]
    bucket.fs.pipe({f"{bucket.url}/{key}": b"?" for key in ("d/_SUCCESS", "d/x.idx", "d2/y.pbr")})
    for key in ("d/x@2.pbr", "d", "d/", "d/*.pbr", "*/x-*"):
        assert_array_equal(on(feedline.read, key)["features"], FEATURES)
    bucket.fs.rm(f"{bucket.url}/d/x-00001-of-00002.pbr")
    with pytest.raises(feedline.NotFoundError) as caught:
        on(feedline.read, "d")
    assert caught.value.file == f"{bucket.url}/d/x-00001-of-00002.pbr"


def test_a_matrix_goes_with_its_description(on, bucket):
    matrix = np.pad(FEATURES, (0, 5))
    for shards in (3, 2):
        on(feedline.write, "X", matrix, format="binary-cell", shards=shards)
    assert len(bucket.keys()) == 3 and "X.mtd" in bucket.keys()
    assert_array_equal(on(feedline.read, "X")["features"].toarray(), matrix)
    assert "feedline-" not in str(on(feedline.inspect, "X"))


@pytest.mark.parametrize("name", ["block/spark.bin", "text/spark.ijv"])
def test_a_matrix_of_hadoops_is_read_by_ranges_and_checked(name, on, bucket, vectors, monkeypatch):
    local = vectors("sparse-matrix") / name
    bucket.fs.pipe({f"{bucket.url}/X/{file.name}": file.read_bytes() for file in local.iterdir()})
    bucket.fs.put_file(f"{local}.mtd", f"{bucket.url}/X.mtd")
    fetched, original = [], s3fs.S3FileSystem._get_file

    async def get_file(fs, path, *arguments, **options):
        fetched.append(path.rpartition(".")[2])
        return await original(fs, path, *arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_get_file", get_file)
    options = {"storage_options": bucket.options | {"skip_instance_cache": True}}
    found, expected = feedline.read(f"{bucket.url}/X", **options), feedline.read(local)
    assert pa.table(found) == pa.table(expected) and set(fetched) == {"mtd", "crc"}

    sums = (local / ".part-00000.crc").read_bytes()
    bucket.fs.pipe(f"{bucket.url}/X/.part-00000.crc", sums[:-1] + bytes([sums[-1] ^ 1]))
    with pytest.raises(feedline.ChecksumError, match=f"file {bucket.url}/X/.part-00000.crc"):
        on(feedline.read, "X")


def test_new_data_removes_the_old_index(on, bucket):
    names = [f"{bucket.url}/x.idx", f"{bucket.url}/x.rec"]
    with recordio.MXIndexedRecordIO(*names, "w", storage_options=bucket.options) as writer:
        writer.write_idx(7, b"seven")
    reader = recordio.MXIndexedRecordIO(*names, "r", storage_options=bucket.options)
    assert reader.read_idx(7) == b"seven"
    on(feedline.write, "x.rec", {"payload": [b"other"]})
    assert bucket.keys() == ["x.rec"]


def test_errors_name_the_url(on, bucket):
    on(feedline.write, "x.pbr", FEATURES)
    url = f"{bucket.url}/x.pbr"
    bucket.fs.pipe(url, bucket.fs.cat(url)[:-2])
    with pytest.raises(feedline.TruncatedError) as caught:
        on(feedline.read, "x.pbr")
    assert (caught.value.file, caught.value.record) == (url, 19)
    with pytest.raises(feedline.NotFoundError, match=f"^{bucket.url}/absent"):
        on(feedline.read, "absent")
    with pytest.raises(feedline.IoError, match="-absent"):
        feedline.write(f"{bucket.url}-absent/x.pbr", FEATURES, storage_options=bucket.options)


def test_a_failed_write_leaves_no_object(on, bucket):
    with pytest.raises(ZeroDivisionError), on(feedline.Writer, "x.pbr") as writer:
        writer.write(np.ones((2000, 1000)))
        raise ZeroDivisionError
    with pytest.raises(feedline.LossError):
        on(feedline.write, "x@2.pbr", [[1.0], [1e300]])
    assert bucket.keys() == []


@pytest.mark.parametrize(("step", "keeps_the_old"), [("put_file", True), ("cp_file", False)])
def test_a_failed_upload_leaves_no_mixture(step, keeps_the_old, on, bucket, monkeypatch):
    on(feedline.write, "x@3.pbr", FEATURES)
    before, calls = bucket.keys(), []
    original = getattr(s3fs.S3FileSystem, f"_{step}")

    async def fail_the_second(*arguments, **options):
        calls.append(step)
        if len(calls) == 2:
            raise ConnectionError("cut off")
        return await original(*arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, f"_{step}", fail_the_second)
    options = bucket.options | {"skip_instance_cache": True}
    with pytest.raises(feedline.IoError, match="cut off"):
        feedline.write(f"{bucket.url}/x@3.pbr", -FEATURES, storage_options=options)
    assert bucket.keys() == (before if keeps_the_old else [])
    if keeps_the_old:
        assert_array_equal(on(feedline.read, "x@3.pbr")["features"], FEATURES)


def test_a_reader_goes_by_ranges_in_any_process(on):
    large = np.arange(3_000_000, dtype="f4").reshape(-1, 1000)
    on(feedline.write, "x.tfrecord", large)
    reader = pickle.loads(pickle.dumps(on(feedline.Reader, "x.tfrecord")))
    parts = [b["features"] for split in reader.splits(2) for b in reader.batches(split=split)]
    assert_array_equal(np.concatenate(parts), large)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(reader[2999]["features"]), daemon=True).start()
    assert_array_equal(results.get(timeout=60), large[2999])


def test_a_whole_bucket_is_a_folder(on, bucket):
    for key in ("a.pbr", "inner/b.pbr"):
        on(feedline.write, key, FEATURES)
    assert on(feedline.count, "") == 40


def test_a_file_system_that_is_no_object_store():
    for shards in (3, 2):
        feedline.write(f"memory://folder/x@{shards}.pbr", FEATURES)
    assert_array_equal(feedline.read("memory://folder")["features"], FEATURES)
