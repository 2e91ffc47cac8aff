"""`PROGRAMS FOLDER [WORKLOAD]...`: the Rust programs' workloads from Python.

Both sides follow the rules of harness.rs. They take turns, since the machine drifts by more than
they differ.
"""

import functools
import itertools
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline
import numpy as np
from feedline import sagemaker
from feedline.tfrecord import FixedLenFeature

PROGRAMS, FOLDER = map(Path, sys.argv[1:3])
TURNS, LEAST_RUNS, LEAST_SECONDS = 3, 3, 0.5
CRITEO, CRITEO_ROWS = FOLDER / "criteo.tfrecord", 102_400
ROWS, BATCH, WIDTH = 1_000_000, 256, 303

# The rows and bytes of a run, the run, and the check of its result.
Workload = tuple[int, int, Callable[[], Any], Callable[[Any], None]]


def writing(rows: Any, original: Path) -> Workload:
    output = original.with_stem("feedline")

    def check(_: int) -> None:
        assert output.read_bytes() == original.read_bytes(), "the bytes differ from the peer's"
        output.unlink()

    write = functools.partial(feedline.write, output, rows, sync=False)
    return feedline.count(original), original.stat().st_size, write, check


def write_records(name: str) -> Workload:
    """The rows are doubles, and sparse ones have the 32-bit indices that SciPy usually gives."""
    file = FOLDER / f"{name}.pbr"
    rows = {name: column.astype(np.float64) for name, column in feedline.read(file).items()}
    if name == "sparse":
        matrix = rows["features"]
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    return writing(rows, file)


def read_records(name: str) -> Workload:
    file = FOLDER / f"{name}.pbr"
    count = feedline.count(file)

    def check(rows: dict[str, Any]) -> None:
        features = rows["features"]
        assert features.shape[0] == count
        for row, payload in itertools.islice(enumerate(sagemaker.read_recordio(file)), 0, None, 50):
            record = sagemaker.Record.FromString(payload)
            tensor = record.features["values"].float32_tensor
            assert record.label["values"].float32_tensor.values == [rows["label"][row]]
            if name == "sparse":
                part = slice(*features.indptr[row : row + 2])
                assert tensor.keys == features.indices[part].tolist()
            assert (
                tensor.values
                == (features.data[part] if name == "sparse" else features[row]).tolist()
            )

    return count, file.stat().st_size, lambda: dict(feedline.read(file)), check


def parse_criteo() -> Workload:
    spec = {f"I{at}": FixedLenFeature([], np.float32, 0.0) for at in range(1, 14)}
    for key in [*(f"C{at}" for at in range(1, 27)), "label"]:
        spec[key] = FixedLenFeature([], np.int64, 0)

    def run() -> tuple[int, int]:
        rows = clicks = 0
        with feedline.Reader(CRITEO, spec=spec) as reader:
            for batch in reader.batches():
                arrays = dict(batch)
                rows, clicks = rows + batch.num_rows, clicks + int(arrays["label"].sum())
        return rows, clicks

    def check(found: tuple[int, int]) -> None:
        assert found == (CRITEO_ROWS, int((FOLDER / "clicks.txt").read_text()))

    return CRITEO_ROWS, CRITEO.stat().st_size, run, check


def later_epoch() -> Workload:
    dataset = feedline.Dataset(FOLDER / "table.csv", encoder=feedline.Fit(label="label"))
    names, numbers = np.array(dataset.encoder.feature_names), itertools.count(1)
    sample = {int(id): row for id, row in json.loads((FOLDER / "sample.json").read_text()).items()}
    epoch = functools.partial(dataset.batches, BATCH, last_batch="drop")

    def run() -> tuple[int, list[float]]:
        number = next(numbers)
        return number, [batch["features"][-1, -1] for batch in epoch(first_epoch=number)]

    def check(timed: tuple[int, list[float]]) -> None:
        """An epoch is too large to hold, so it is made again and matched by each last value."""
        seen = np.zeros(ROWS, bool)
        for last, batch in zip(timed[1], epoch(first_epoch=timed[0]), strict=True):
            features, ids = batch["features"], batch["row_ids"]
            assert features.shape == (BATCH, WIDTH) and features[-1, -1] == last
            seen[ids] = True
            for row in np.flatnonzero(ids % 100 == 0)[:1]:
                label, hot, scaled = sample[int(ids[row])]
                slots, found = np.split(features[row], [-len(scaled)])
                assert batch["labels"][row] == label and set(names[slots.nonzero()]) == set(hot)
                assert np.allclose(found, scaled, 1e-6, 1e-6)
        assert seen.sum() == ROWS // BATCH * BATCH

    return ROWS, ROWS * WIDTH * 4, run, check


# The area of the Rust program that does the same, if that is the peer.
WORKLOADS: dict[str, tuple[str | None, Callable[[], Workload]]] = {
    "dense-write": ("recordio", lambda: write_records("dense")),
    "dense-read-array": ("recordio", lambda: read_records("dense")),
    "sparse-write": ("recordio", lambda: write_records("sparse")),
    "sparse-read-array": ("recordio", lambda: read_records("sparse")),
    "parse_criteo_plain": ("tfrecord", parse_criteo),
    "encode_criteo_plain": ("tfrecord", lambda: writing(dict(feedline.read(CRITEO)), CRITEO)),
    "later_epoch": (None, later_epoch),
}


def time_in_python(run: Callable[[], Any], check: Callable[[Any], None]) -> tuple[float, int]:
    """The best time, and the peak memory before any check has allocated."""
    times: list[float] = []
    peak = 0
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        peak = peak or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        check(result)
        del result
    return min(times), peak


def time_in_rust(area: str, name: str) -> float:
    line = subprocess.check_output([PROGRAMS / f"{area}-workloads", FOLDER, name], text=True)
    return float(line.split("\t")[2])


def measure(name: str) -> None:
    area, prepare = WORKLOADS[name]
    rows, size, run, check = prepare()
    ours, in_rust = [], []
    for _ in range(TURNS if area else 1):
        ours.append(time_in_python(run, check))
        in_rust += [time_in_rust(area, name)] if area else []
    if in_rust:
        print(name, "feedline in Rust", f"{min(in_rust):.6f}", sep="\t")
    seconds, peak = min(ours)[0], ours[0][1]
    print(name, "feedline", f"{seconds:.6f}", rows, "rows", size, peak, sep="\t", flush=True)


for workload in sys.argv[3:] or WORKLOADS:
    measure(workload)
