"""Paths on an S3-compatible server."""

import functools
import http.server
import itertools
import multiprocessing
import os
import pickle
import signal
import threading
import zipfile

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
def test_a_matrix_of_hadoops_is_checked(name, on, bucket, vectors):
    local = vectors("sparse-matrix") / name
    bucket.fs.pipe({f"{bucket.url}/X/{file.name}": file.read_bytes() for file in local.iterdir()})
    bucket.fs.put_file(f"{local}.mtd", f"{bucket.url}/X.mtd")
    assert pa.table(on(feedline.read, "X")) == pa.table(feedline.read(local))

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
    on(feedline.write, "x.rec", {"payload": [b"other"]}, force=True)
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


def on_each_request(monkeypatch, action):
    """Calls `action` with the name of each request to S3, before it is sent."""
    original = s3fs.S3FileSystem._call_s3

    async def call(fs, method, *arguments, **options):
        action(method)
        return await original(fs, method, *arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", call)


def assert_old_or_new(on, bucket, key):
    """One whole set is there, or else readers fail until `finish` has put the new one in place."""
    try:
        found = on(feedline.read, key)["features"]
    except feedline.NotFoundError as error:
        (marker,) = (key for key in bucket.keys() if key.endswith(".feedline-unfinished"))
        assert marker in str(error)
        on(feedline.finish, marker)
        assert_array_equal(on(feedline.read, key)["features"], -FEATURES)
        return "finished"
    assert_array_equal(found, FEATURES if found[0, 0] > 0 else -FEATURES)
    return "old" if found[0, 0] > 0 else "new"


@pytest.mark.parametrize(
    ("name", "folder", "options"),
    [("d/x@2.pbr", "d", {}), ("m", "m", {"format": "binary-block", "block_size": 10, "shards": 2})],
)
def test_no_refused_request_loses_a_set(name, folder, options, on, bucket, monkeypatch):
    on(feedline.write, name, FEATURES, **options)
    old, outcomes = bucket.fs.cat(bucket.url, recursive=True, on_error="omit"), set()
    for refused in itertools.count():
        changes = []

        def refuse(method, changes=changes, refused=refused):
            changes += [method] if method.startswith(("put", "copy", "delete")) else []
            if len(changes) > refused:
                raise PermissionError("refused")

        with monkeypatch.context() as patch:
            on_each_request(patch, refuse)
            try:
                on(feedline.write, name, -FEATURES, **options)
                break
            except feedline.IoError as error:
                assert "refused" in str(error)
        outcomes.add(assert_old_or_new(on, bucket, folder))
        bucket.fs.rm(bucket.fs.find(bucket.url))
        bucket.fs.pipe(old)
    assert outcomes >= {"old", "finished"} and assert_old_or_new(on, bucket, folder) == "new"


def test_ctrl_c_loses_no_set(on, bucket, monkeypatch):
    on(feedline.write, "d/x@2.pbr", FEATURES)
    is_over = threading.Event()

    def interrupt(method):
        if method == "copy_object" and not is_over.is_set():
            is_over.set()
            os.kill(os.getpid(), signal.SIGINT)
            raise ConnectionAbortedError("the program has ended")

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_each_request(patch, interrupt)
        on(feedline.write, "d/x@2.pbr", -FEATURES)
    assert assert_old_or_new(on, bucket, "d") == "finished"


def test_an_object_that_is_replaced_after_it_was_listed_is_an_error(on):
    on(feedline.write, "x.pbr", np.zeros((100, 1000)))
    reader = on(feedline.Reader, "x.pbr")
    on(feedline.write, "x.pbr", np.ones((100, 1000)))
    with pytest.raises(feedline.IoError, match="x.pbr: .*has changed since it was listed"):
        list(reader.batches())


def test_a_pickled_reader_has_the_same_files_or_fails(on):
    on(feedline.write, "d/x.pbr", FEATURES)
    pickled = pickle.dumps(on(feedline.Reader, "d"))
    assert len(pickle.loads(pickled)) == 20
    on(feedline.write, "d/y.pbr", FEATURES)
    with pytest.raises(feedline.IoError, match="have changed"):
        pickle.loads(pickled)


def test_an_index_is_written_and_used(on, bucket):
    on(feedline.write, "x.tfrecord", FEATURES)
    assert on(feedline.index, "x.tfrecord") == [f"{bucket.url}/x.tfrecord.idx"]
    assert_array_equal(on(feedline.Reader, "x.tfrecord")[7]["features"], FEATURES[7])


@pytest.mark.parametrize("key", ["_delta_log/0.json", "y.pbr._COPYING_"])
def test_a_folder_is_refused_as_on_disk(key, on, bucket):
    on(feedline.write, "d/x.pbr", FEATURES)
    bucket.fs.pipe(f"{bucket.url}/d/{key}", b"?")
    with pytest.raises(feedline.Error, match="Delta Lake|being copied"):
        on(feedline.read, "d")


def test_an_empty_object_does_not_hide_the_folder_of_its_name(on, bucket):
    on(feedline.write, "d/x.pbr", FEATURES)
    bucket.fs.pipe(f"{bucket.url}/d", b"")
    assert on(feedline.count, "d") == on(feedline.count, "") == 20


def test_a_web_server_that_ignores_ranges(tmp_path):
    feedline.write(tmp_path / "x.parquet", FEATURES)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert_array_equal(feedline.read(f"{url}/x.parquet?sig=secret")["features"], FEATURES)
        with pytest.raises(feedline.NotFoundError) as caught:
            feedline.read(f"{url}/absent?sig=secret")
        server.shutdown()
    assert caught.value.file == f"{url}/absent" and "secret" not in str(caught.value)


def test_a_file_in_an_archive(tmp_path):
    feedline.write(tmp_path / "x.pbr", FEATURES)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "x.pbr", "inner/x.pbr")
    for name in ("inner/x.pbr", "inner", "*/*.pbr"):
        assert feedline.count(f"zip://{name}::{tmp_path}/a.zip") == 20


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
