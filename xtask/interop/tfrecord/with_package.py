"""Exchanges files and indexes with the `tfrecord` package, in $WORK."""

import json
import os
import subprocess
from pathlib import Path

import tfrecord
from tfrecord.tools.tfrecord2idx import create_index

ROWS = 100
os.chdir(os.environ["WORK"])


def feedline(*arguments: str) -> str:
    return subprocess.check_output([os.environ["FEEDLINE"], "--quiet", *arguments], text=True)


writer = tfrecord.TFRecordWriter("package.tfrecord")
for row in range(ROWS):
    writer.write({"id": (row**5, "int"), "name": (b"x" * row, "byte")})
writer.close()
printed = [json.loads(line) for line in feedline("cat", "package.tfrecord").splitlines()]
found = [message["features"]["feature"]["id"]["int64_list"]["value"] for message in printed]
assert found == [[str(row**5)] for row in range(ROWS)]

Path("ids.csv").write_text("id\n" + "".join(f"{row**5}\n" for row in range(ROWS)))
feedline("convert", "ids.csv", "ids.tfrecord")
for name in ["package.tfrecord", "ids.tfrecord"]:
    feedline("index", name)
    create_index(name, "package.idx")
    assert Path(f"{name}.idx").read_bytes() == Path("package.idx").read_bytes(), name

    workers = [
        tfrecord.tfrecord_loader(name, f"{name}.idx", {"id": "int"}, (i, 3)) for i in range(3)
    ]
    found = [example["id"].item() for worker in workers for example in worker]
    assert found == [row**5 for row in range(ROWS)], name
print("tfrecord: the tfrecord package agrees")
