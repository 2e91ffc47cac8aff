"""Reading each container from Python, beside its original. Every side sums the same values."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from harness import FEEDLINE, Clock, main, output_of, side

os.environ.update(HF_HUB_OFFLINE="1", NO_GCE_CHECK="true", TFDS_DISABLE_GCS="1")
SCALE = float(os.environ.get("SCALE", 1))
# Files of 20 KB, as small photographs are; and documents of 500 tokens on average.
FILES, DOCUMENTS, SHARDS = int(16_000 * SCALE), int(200_000 * SCALE), 4
TARS = f"train-{{00000..{SHARDS - 1:05}}}-of-{SHARDS:05}.tar"


def make_inputs() -> None:
    import datasets
    import pyarrow as pa

    rng = np.random.default_rng(0)
    sizes = rng.integers(10_000, 30_000, FILES)
    for number, size in enumerate(sizes):
        path = Path(f"files/{number % 100:03}/{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\xff\xd8\xff" + rng.bytes(size - 3))
    ends = np.concatenate([[0], rng.integers(1, 1000, DOCUMENTS).cumsum()])
    tokens = rng.zipf(1.15, ends[-1]) % 50_000
    lists = pa.ListArray.from_arrays(ends.astype("int32"), tokens.astype("int32"))
    datasets.Dataset(pa.table({"tokens": lists})).save_to_disk("hf", num_shards=SHARDS)
    Path("sums.json").write_text(
        json.dumps({"bytes": int(sizes.sum()), "tokens": int(tokens.sum())})
    )

    def convert(*arguments: str) -> None:
        output_of(FEEDLINE, "convert", "--quiet", "--no-sync", *arguments)

    pictures = ["--columns", "image,label", "--rename", "image=jpg", "--rename", "label=cls"]
    convert("files", f"train@{SHARDS}.tar", *pictures)
    convert("hf", f"tokens@{SHARDS}.array_record")
    convert("hf", "mds", "--to", "mds")
    convert("hf", "tokens", "--to", "megatron", "--dtype", "uint16")
    shutil.rmtree("tfds", ignore_errors=True)
    Path("tfds").mkdir()
    convert("hf", f"tfds/text-train.tfrecord@{SHARDS}")
    lengths = [str(len(part)) for part in np.array_split(np.arange(DOCUMENTS), SHARDS)]
    split = {"name": "train", "shardLengths": lengths}
    info = {"name": "text", "version": "1.0.0", "fileFormat": "tfrecord", "splits": [split]}
    Path("tfds/dataset_info.json").write_text(json.dumps(info))
    module = "tensorflow_datasets.core.features"
    tensor = {"dtype": "int32", "encoding": "none", "shape": {"dimensions": ["-1"]}}
    leaf = {"pythonClassName": f"{module}.tensor_feature.Tensor", "tensor": tensor}
    tree = {"featuresDict": {"features": {"tokens": leaf}}}
    tree["pythonClassName"] = f"{module}.features_dict.FeaturesDict"
    Path("tfds/features.json").write_text(json.dumps(tree))


def check(what: str, parts: Iterable[Any], clock: Clock) -> None:
    with clock:
        total = sum(map(int, parts))
    assert (total - json.loads(Path("sums.json").read_text())[what]) % 2**32 == 0


def sum_of(tokens: Any) -> Any:
    """In 32 bits, since widening each token would take longer than reading it."""
    return tokens.sum(dtype=np.int32 if tokens.dtype == np.int32 else None)


def stored_size(pattern: str) -> int:
    return sum(path.stat().st_size for path in Path().glob(pattern))


@side("webdataset", "feedline", TARS, "jpg", "train-*.tar")
@side("files", "feedline", "files", "image", "files/*/*")
def read_files(clock: Clock, name: str, column: str, pattern: str) -> None:
    import feedline

    def sizes() -> Iterable[int]:
        for batch in feedline.Reader(name).batches():
            yield sum(map(len, batch[column]))

    check("bytes", sizes(), clock)
    clock.did(FILES, "files", stored_size(pattern))


@side("arrayrecord", "feedline", f"tokens@{SHARDS}.array_record", "tokens-*.array_record")
@side("tfds", "feedline", "tfds", "tfds/*")
@side("mds", "feedline", "mds", "mds/*")
@side("hf", "feedline", "hf", "hf/*")
@side("megatron", "feedline", "tokens", "tokens.*")
def read_tokens(clock: Clock, name: str, pattern: str) -> None:
    import feedline

    def sums() -> Iterable[int]:
        for batch in feedline.Reader(name, columns=["tokens"]).batches():
            yield sum_of(batch["tokens"].values)

    check("tokens", sums(), clock)
    clock.did(DOCUMENTS, "documents", stored_size(pattern))


@side("webdataset", "webdataset", python="containers")
def read_tars(clock: Clock) -> None:
    import webdataset

    samples = webdataset.WebDataset(TARS, shardshuffle=False)
    check("bytes", (len(sample["jpg"]) for sample in samples), clock)


@side("files", "ImageFolder", python="containers")
def read_folder(clock: Clock) -> None:
    from torchvision.datasets import ImageFolder

    def sizes() -> Iterable[int]:
        for file, _ in ImageFolder("files", loader=lambda path: Path(path).read_bytes()):
            yield len(file)

    check("bytes", sizes(), clock)


@side("mds", "mosaicml-streaming", python="containers")
def read_shards(clock: Clock) -> None:
    from streaming import LocalDataset

    rows = LocalDataset("mds")
    check("tokens", (sum_of(rows[row]["tokens"]) for row in range(len(rows))), clock)


@side("hf", "datasets", python="containers")
def read_saved(clock: Clock) -> None:
    """In Arrow's own batches, which is its fastest way."""
    import datasets

    def sums() -> Iterable[int]:
        for table in datasets.load_from_disk("hf").with_format("arrow").iter(1000):
            yield from (sum_of(chunk.flatten().to_numpy()) for chunk in table["tokens"].chunks)

    check("tokens", sums(), clock)


@side("megatron", "megatron-core", python="containers")
def read_indexed(clock: Clock) -> None:
    import torch

    if not hasattr(torch.jit, "script"):  # It asks for this on import, and never uses it here.
        torch.jit.script = lambda function: function
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    rows = IndexedDataset("tokens")
    check("tokens", (rows[row].sum() for row in range(len(rows))), clock)


@side("arrayrecord", "array_record", python="tfds")
def read_array_records(clock: Clock) -> None:
    """Its threaded reader, with TensorFlow's parser on a thousand records at a time."""
    import tensorflow as tf
    from array_record.python.array_record_module import ArrayRecordReader

    spec = {"tokens": tf.io.RaggedFeature(tf.int64)}

    def sums() -> Iterable[int]:
        for path in sorted(Path().glob("tokens-*.array_record")):
            records = ArrayRecordReader(str(path)).read_all()
            for start in range(0, len(records), 1000):
                parsed = tf.io.parse_example(records[start : start + 1000], spec)
                yield parsed["tokens"].values.numpy().sum()

    tf.io.parse_example([b""], spec)
    check("tokens", sums(), clock)


@side("tfds", "TFDS", python="tfds")
def read_with_tfds(clock: Clock) -> None:
    """Inside one graph, so that Python is not what is timed."""
    import tensorflow as tf
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True
    config = tfds.ReadConfig(try_autocache=False)
    rows = tfds.builder_from_directory("tfds").as_dataset("train", read_config=config)

    @tf.function
    def total() -> Any:
        return rows.reduce(
            np.int64(0), lambda n, row: n + tf.reduce_sum(tf.cast(row["tokens"], tf.int64))
        )

    total.get_concrete_function()
    check("tokens", (total() for _ in range(1)), clock)


main(make_inputs, python="containers")
