"""The seeded inputs, which TensorFlow writes.

small.tfrecord         500,000 records of 100 bytes, text that gzip shrinks to about half
head.tfrecord[.gz]     the first 200,000 of those
large.tfrecord         1,000 records of 100,000 bytes: half random, half that text
criteo.tfrecord[.gz]   102,400 Examples with I1..I13 (float), C1..C26 and label (int64)
"""

from pathlib import Path

import numpy as np

SMALL, SMALL_HEAD, LARGE, CRITEO = 500_000, 200_000, 1_000, 102_400
FLOATS = [f"I{i}" for i in range(1, 14)]
INTS = [f"C{i}" for i in range(1, 27)] + ["label"]


def compression(path: Path) -> str:
    return "GZIP" if path.suffix == ".gz" else ""


def write(path: Path, records: list[bytes]) -> int:
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path), compression(path)) as writer:
        for record in records:
            writer.write(record)
    return len(records)


def criteo_columns() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(3)
    floats = np.log1p(rng.zipf(1.5, (CRITEO, len(FLOATS))) % 10_000).astype("f4")
    ints = rng.zipf(1.2, (CRITEO, len(INTS))) % 10**7 * 2654435761 % 2**32
    ints[:, -1] = rng.random(CRITEO) < 0.25
    return floats, ints


def criteo_records(floats: np.ndarray, ints: np.ndarray) -> list[bytes]:
    import tensorflow as tf

    # Reusing one message is several times faster than building each anew.
    example = tf.train.Example()
    features = example.features.feature
    slots = [features[key].float_list.value for key in FLOATS]
    slots += [features[key].int64_list.value for key in INTS]
    for slot in slots:
        slot.append(0)
    records = []
    for some_floats, some_ints in zip(floats.tolist(), ints.tolist(), strict=True):
        for slot, value in zip(slots, some_floats + some_ints, strict=True):
            slot[0] = value
        records.append(example.SerializeToString(deterministic=True))
    return records


def make() -> None:
    rng = np.random.default_rng(1)
    words = rng.integers(ord("a"), ord("z") + 1, (50_000, 8), dtype="u1")
    words[:, -1] = ord(" ")

    def text(size: int) -> bytes:
        return words[rng.zipf(1.1, size // 8) % len(words)].tobytes()

    whole = text(100 * SMALL)
    small = [whole[start : start + 100] for start in range(0, len(whole), 100)]
    write(Path("small.tfrecord"), small)
    write(Path("head.tfrecord"), small[:SMALL_HEAD])
    write(Path("head.tfrecord.gz"), small[:SMALL_HEAD])
    write(Path("large.tfrecord"), [rng.bytes(50_000) + text(50_000) for _ in range(LARGE)])
    floats, ints = criteo_columns()
    criteo = criteo_records(floats, ints)
    write(Path("criteo.tfrecord"), criteo)
    write(Path("criteo.tfrecord.gz"), criteo)
