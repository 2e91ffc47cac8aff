"""WebDataset, MosaicML Streaming, Megatron and torchvision read what feedline writes."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import webdataset
from streaming import StreamingDataset
from torchvision.datasets import ImageFolder

if not hasattr(torch.jit, "script"):  # Megatron asks for this on import, and never uses it here.
    torch.jit.script = lambda function: function
from megatron.core.datasets.indexed_dataset import IndexedDataset

TREE = Path("crates/containers/tests/vectors/imagefolder/tree").resolve()
os.chdir(os.environ["WORK"])


def convert(*arguments: object) -> None:
    subprocess.run([os.environ["FEEDLINE"], "convert", "--quiet", *map(str, arguments)], check=True)


rng = np.random.default_rng(0)
rows = [
    {
        "__key__": f"größe/{'k' * (number % 130)}{number}",
        "label": number - 5,
        "caption": "雪" * (number % 7),
        "data": rng.bytes(number * 3),
        "score": number / 4,
        "tokens": rng.integers(0, 50_000, number % 9 * 40).tolist(),
    }
    for number in range(300)
]
pq.write_table(pa.Table.from_pylist(rows), "rows.parquet")

for name, pattern in [
    ("a.tar", "a.tar"),
    ("b.tgz", "b.tgz"),
    ("c@3.tar.gz", "c-0000{0..2}-of-00003.tar.gz"),
]:
    convert("rows.parquet", name)
    samples = webdataset.WebDataset(pattern, shardshuffle=False).decode()
    for row, sample in zip(rows, samples, strict=True):
        fields = ["__key__", "label.cls", "caption.txt", "data"]
        found = [
            *(sample[field] for field in fields),
            float(sample["score.npy"]),
            sample["tokens.npy"].tolist(),
        ]
        assert found == list(row.values()), name

for codec in ["none", "zstd", "gzip", "bzip2", "brotli", "snappy"]:
    convert("rows.parquet", codec, "--to", "mds", "--compression", codec, "--shard-size", "100K")
    # It checks a hash only of what it copies.
    dataset = StreamingDataset(
        remote=codec, local=f"{codec}-copy", batch_size=1, validate_hash="xxh3_64"
    )
    assert dataset.num_samples == len(rows) and len(dataset.shards) > 2
    for number, row in enumerate(rows):
        sample = dataset[number]
        assert sample | {"tokens": sample["tokens"].tolist()} == row, codec

convert("rows.parquet", "tokens", "--to", "megatron", "--columns", "tokens", "--dtype", "uint16")
indexed = IndexedDataset("tokens")
assert [indexed[row].tolist() for row in range(len(indexed))] == [row["tokens"] for row in rows]
assert indexed[1].dtype == np.uint16 and indexed.document_indices.tolist() == list(range(301))

shutil.copytree(TREE, "tree")
convert("tree", "packed.tfrecord")
convert("packed.tfrecord", "unpacked", "--to", "files")
convert("tree", "small", "--to", "files", "--shrink", 2)
folders = [ImageFolder(folder) for folder in ["tree", "unpacked", "small"]]
for (before, label), (after, same), (small, also) in zip(*folders, strict=True):
    assert before.tobytes() == after.tobytes() and label == same == also and min(small.size) == 2
