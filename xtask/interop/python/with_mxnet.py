"""The same calls to `feedline.recordio` and to mxnet give the same files, which each reads."""

import random
from pathlib import Path
from types import ModuleType

import numpy as np
from feedline import recordio as ours
from mxnet import recordio as theirs

RANDOM = random.Random(0)
MAGIC = bytes.fromhex("0a23d7ce")
IMAGES = {
    key: (
        (0, RANDOM.choice([RANDOM.random(), key, [1.5], np.arange(4)]), key, 2**63 + key),
        b"".join(RANDOM.choices([MAGIC, RANDOM.randbytes(8), b"abc"], k=RANDOM.randrange(9))),
    )
    for key in RANDOM.sample(range(10**6), 1000)
}


def write(module: ModuleType, name: str) -> list[bytes]:
    indexed = module.MXIndexedRecordIO(f"{name}.idx", f"{name}.rec", "w")
    plain = module.MXRecordIO(f"{name}.plain", "w")
    for key, (header, body) in IMAGES.items():
        indexed.write_idx(key, module.pack(module.IRHeader(*header), body))
        plain.write(MAGIC + body)
    indexed.close()
    plain.close()
    return [Path(f"{name}.{suffix}").read_bytes() for suffix in ("idx", "rec", "plain")]


def read(module: ModuleType, name: str) -> list[tuple]:
    indexed = module.MXIndexedRecordIO(f"{name}.idx", f"{name}.rec", "r")
    assert indexed.keys == list(IMAGES)
    plain = module.MXRecordIO(f"{name}.plain", "r")
    assert list(iter(plain.read, None)) == [MAGIC + body for _, body in IMAGES.values()]
    images = [module.unpack(indexed.read_idx(key)) for key in sorted(IMAGES)]
    return [(h.flag, np.asarray(h.label).tolist(), h.id, h.id2, body) for h, body in images]


assert write(ours, "ours") == write(theirs, "theirs")
assert read(theirs, "ours") == read(ours, "theirs")
