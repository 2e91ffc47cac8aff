"""The table, and what a user of pyarrow and NumPy writes to make batches of it."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv

ROWS, BATCH, WIDTH = 1_000_000, 256, 303
TABLE, SAMPLE = Path("table.csv"), Path("sample.json")
LEVELS = [6, 100, 2, 25, 12, 60, 3, 16, 40, 4, 8, 2]
NUMERIC = [f"n{i}" for i in range(13)]
CATEGORICAL = [f"c{i}" for i in range(len(LEVELS))]
RANDOM = np.random.default_rng(1)

Epoch = Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]


def make() -> None:
    """Writes the table, with 2% of the cells missing, and a sample of its encoded rows."""

    def gaps() -> np.ndarray:
        return RANDOM.random(ROWS) < 0.02

    columns = {"label": pa.array(RANDOM.integers(0, 2, ROWS))}
    for i, name in enumerate(NUMERIC):
        if i % 2:
            values = RANDOM.lognormal(i % 5, 1.2, ROWS).astype(np.int64)
        else:
            values = np.round(RANDOM.normal(i, 10 + i, ROWS), 4)
        columns[name] = pa.array(values, mask=gaps())
    for name, count in zip(CATEGORICAL, LEVELS, strict=True):
        odds = 1 / np.arange(1, count + 1)
        words = pa.array([f"k{v:05x}" for v in RANDOM.choice(1 << 20, count, replace=False)])
        choices = RANDOM.choice(count, ROWS, p=odds / odds.sum())
        columns[name] = words.take(pa.array(choices, mask=gaps()))
    with TABLE.open("wb") as file:
        file.write((",".join(columns) + "\n").encode())
        options = pcsv.WriteOptions(include_header=False, quoting_style="none")
        pcsv.write_csv(pa.table(columns), file, options)
    write_sample(TABLE, SAMPLE)


def write_sample(table: Path, sample: Path) -> None:
    """Every hundredth row as its label, hot slots by name, and numbers, to check feedline by."""
    names, hot, numbers, labels = compact(table)
    rows = {
        row: [float(labels[row]), [names[slot] for slot in hot[row]], numbers[row].tolist()]
        for row in range(0, ROWS, 100)
    }
    sample.write_text(json.dumps(rows))


def compact(path: Path) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The names of the slots, and each row's hot slots, standardised numbers and label."""
    types = dict.fromkeys(CATEGORICAL, pa.dictionary(pa.int32(), pa.string()))
    options = pcsv.ConvertOptions(column_types=types, strings_can_be_null=True)
    table = pcsv.read_csv(path, convert_options=options).unify_dictionaries()
    names: list[str] = []
    hot = np.empty((len(CATEGORICAL), ROWS), np.int16)
    for i, name in enumerate(CATEGORICAL):
        column = table[name].combine_chunks()
        count = len(column.dictionary)
        slots = np.append(np.argsort(pc.sort_indices(column.dictionary).to_numpy()), count)
        hot[i] = (slots + len(names))[column.indices.fill_null(count).to_numpy()]
        levels = [*sorted(column.dictionary.to_pylist()), "missing(NA)"]
        names += [f"{name}.{level}" for level in levels]
    numbers = np.empty((len(NUMERIC), ROWS), np.float32)
    for i, name in enumerate(NUMERIC):
        column = table[name].cast(pa.float64())
        mean, sigma = pc.mean(column).as_py(), pc.stddev(column, ddof=1).as_py()
        numbers[i] = (column.fill_null(mean).to_numpy() - mean) / sigma
    return names, hot.T.copy(), numbers.T.copy(), table["label"].to_numpy().astype(np.float32)


def expand(hot: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    features = np.zeros((len(hot), WIDTH), np.float32)
    features.reshape(-1)[hot + np.arange(0, features.size, WIDTH)[:, None]] = 1
    features[:, -len(NUMERIC) :] = numbers
    return features


def order() -> np.ndarray:
    return RANDOM.permutation(ROWS)[: ROWS // BATCH * BATCH].reshape(-1, BATCH)


def one_hot_per_batch(path: Path) -> Epoch:
    _, hot, numbers, labels = compact(path)
    return lambda: ((expand(hot.take(i, 0), numbers.take(i, 0)), labels.take(i)) for i in order())


def pre_encoded(path: Path) -> Epoch:
    _, hot, numbers, labels = compact(path)
    features = expand(hot, numbers)
    return lambda: ((features.take(i, 0), labels.take(i)) for i in order())
