"""Grain reads feedline's ArrayRecords, and feedline reads the episodes that TFDS writes."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader
from grain.python import ArrayRecordDataSource
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True
os.chdir(os.environ["WORK"])


def feedline(*arguments: object) -> str:
    command = [os.environ["FEEDLINE"], "--quiet", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


# Enough records for a footer of several blocks, and some that are longer than a block.
rows = [{"n": n, "text": "x" * (150_000 if n % 9000 == 1 else n % 50)} for n in range(20_000)]
Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
for codec in ["zstd", "none", "snappy", "brotli"]:
    count = 200 if codec == "brotli" else len(rows)
    feedline("convert", "rows.jsonl", "x.array_record", "--compression", codec, "--limit", count)
    assert ArrayRecordReader("x.array_record").writer_options_string().startswith("group_size:1,")
    source = ArrayRecordDataSource(["x.array_record"])
    assert len(source) == count
    for row, record in zip(rows, source.__getitems__(range(count)), strict=False):
        features = tf.train.Example.FromString(record).features.feature
        assert features["n"].int64_list.value == [row["n"]], codec
        assert features["text"].bytes_list.value == [row["text"].encode()], codec

F = tfds.features
rng = np.random.default_rng(0)


def step(number: int) -> dict[str, Any]:
    return {
        "action": rng.integers(0, 99, 3).astype("float32"),
        "is_last": number == 2,
        "observation": {
            "depth": rng.integers(0, 99, (number + 1, 2)).astype("uint16"),
            "mask": rng.integers(0, 9, (2, 2)).astype("int8"),
            "words": [f"w{word}" for word in range(number)],
            "boxes": [rng.integers(0, 9, 2).astype("int32") for _ in range(number)],
        },
    }


episodes = [{"id": number, "steps": [step(at) for at in range(number % 4)]} for number in range(9)]


class Robots(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self) -> Any:
        observation = {
            "depth": F.Tensor(shape=(None, None), dtype=np.uint16, encoding="zlib"),
            "mask": F.Tensor(shape=(2, 2), dtype=np.int8, encoding="bytes"),
            "words": F.Sequence(F.Text()),
            "boxes": F.Sequence(F.Tensor(shape=(2,), dtype=np.int32)),
        }
        action = F.Tensor(shape=(3,), dtype=np.float32)
        steps = F.Dataset({"action": action, "is_last": np.bool_, "observation": observation})
        features = F.FeaturesDict({"id": np.int64, "steps": steps})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, _: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[Any]:
        yield from enumerate(episodes)


builder = Robots(data_dir="robots")
builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
names = ["action", "is_last", *(f"observation.{name}" for name in step(0)["observation"])]
columns = ",".join(["id", *(f"steps.{name}" for name in names)])
found = [
    json.loads(line)
    for line in feedline("cat", builder.data_dir, "--columns", columns).splitlines()
]
assert sorted(row["id"] for row in found) == list(range(len(episodes)))
for row in found:
    for name in names:
        expected = episodes[row["id"]]["steps"]
        for part in name.split("."):
            expected = [one[part] for one in expected]
        assert row[f"steps.{name}"] == [np.asarray(one).tolist() for one in expected], name
