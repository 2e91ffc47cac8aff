"""mxnet and dmlc read what feedline writes, and the reverse.

The arguments are the command that runs the example `pack_images`.
"""

import base64
import hashlib
import os
import random
import sys

from command import WORK, cat, feedline, run
from mxnet import recordio

RANDOM = random.Random(0)
MAGIC = bytes.fromhex("0a23d7ce")


def tricky_bytes() -> bytes:
    pieces = [MAGIC, MAGIC, b"\4\0\0\0", RANDOM.randbytes(8), RANDOM.randbytes(3)]
    return b"".join(RANDOM.choices(pieces, k=RANDOM.randrange(12)))


def raw_records() -> None:
    payloads = [tricky_bytes() for _ in range(2000)]
    theirs, ours = WORK / "theirs.rec", WORK / "ours.rec"
    writer = recordio.MXIndexedRecordIO(str(WORK / "theirs.idx"), str(theirs), "w")
    for key, payload in enumerate(payloads):
        writer.write_idx(key, payload)
    writer.close()
    assert [base64.b64decode(row["base64"]) for row in cat(theirs, "raw")] == payloads

    feedline("convert", theirs, ours)
    feedline("index", ours)
    for suffix in (".rec", ".idx"):
        assert ours.with_suffix(suffix).read_bytes() == theirs.with_suffix(suffix).read_bytes()
    reader = recordio.MXIndexedRecordIO(str(WORK / "ours.idx"), str(ours), "r")
    assert [reader.read_idx(key) for key in reader.keys] == payloads
    assert sum(map(int, run(os.environ["DMLC"], "split", ours, 7).split())) == len(payloads)


def images() -> None:
    labels = [3.0, [0.5, 2.0], -1804698880.0, [1.0, 2.0, 3.0]]
    bodies = [b"\x89PNG" + MAGIC + tricky_bytes() for _ in labels]
    ours, arguments = WORK / "images.rec", []
    for key, (label, body) in enumerate(zip(labels, bodies, strict=True)):
        path = WORK / f"{key}.png"
        path.write_bytes(body)
        arguments.append(f"{str(label).strip('[]').replace(' ', '')}={path}")
    run(*sys.argv[1:], ours, *arguments)

    reader = recordio.MXIndexedRecordIO(str(WORK / "images.idx"), str(ours), "r")
    for key, (label, body, row) in enumerate(zip(labels, bodies, cat(ours, "image"), strict=True)):
        assert reader.read_idx(key) == recordio.pack(recordio.IRHeader(0, label, key, 0), body)
        header, unpacked = recordio.unpack(reader.read_idx(key))
        assert (row["flag"], int(row["id"])) == (header.flag, header.id)
        assert row["sha256"] == hashlib.sha256(unpacked).hexdigest()


if __name__ == "__main__":
    raw_records()
    images()
