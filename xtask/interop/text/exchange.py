"""Has feedline read what pyarrow, pandas and scikit-learn write, and the reverse.

Files of another format carry the values to and from feedline, so that a fault in its reader
cannot be undone by one in its writer.
"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as pcsv
import pyarrow.parquet as pq
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

FEEDLINE, WORK = sys.argv[1], Path(sys.argv[2])
RNG = np.random.default_rng(1)
ROWS = 20_000
WORDS = ["plain", "a,b", "a;b", 'say "hi"', "two\nlines", " padded ", "Köln €", "NA", "=1+1", "#"]


def convert(source: Path, suffix: str, *flags: str) -> Path:
    target = source.with_name(f"{source.stem}-converted{suffix}")
    subprocess.run([FEEDLINE, "convert", "--quiet", source, target, *flags], check=True)
    return target


def check(case: str, is_same: bool) -> None:
    if not is_same:
        sys.exit(f"{case}: the data differs")
    print(f"{case}: same")


def sample_table() -> pa.Table:
    columns = {
        "integer": RNG.integers(-(2**63), 2**63 - 1, ROWS) >> RNG.integers(0, 63, ROWS),
        "double": RNG.normal(size=ROWS) * 10.0 ** RNG.integers(-12, 12, ROWS),
        "extreme": RNG.choice([5e-324, 1.7976931348623157e308, np.inf, -np.inf, 0.1], ROWS),
        "text, quoted": RNG.choice(WORDS, ROWS),
    }
    gaps = {name: pa.array(cells, mask=RNG.random(ROWS) < 0.05) for name, cells in columns.items()}
    return pa.table({"row": np.arange(ROWS), **gaps})


def exchange_csv() -> None:
    table = sample_table()
    frame = table.to_pandas(integer_object_nulls=True)
    writers = {
        "pyarrow": lambda path: pcsv.write_csv(table, path),
        "pandas": lambda path: frame.to_csv(path, index=False),
        "pandas-quoted": lambda path: frame.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
        "pandas-utf16": lambda path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
        "pandas-european": lambda path: frame.to_csv(
            path, index=False, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"
        ),
    }
    for name, write in writers.items():
        write(WORK / f"{name}.csv")
        flags = ["--encoding", "cp1252"] if name == "pandas-european" else []
        found = pq.read_table(convert(WORK / f"{name}.csv", ".parquet", *flags))
        check(f"CSV from {name}", found.to_pydict() == table.to_pydict())

    pq.write_table(table, WORK / "table.parquet")
    found = pcsv.read_csv(
        convert(WORK / "table.parquet", ".csv", "--no-guard-formulas"),
        parse_options=pcsv.ParseOptions(newlines_in_values=True),
        convert_options=pcsv.ConvertOptions(null_values=[""], strings_can_be_null=True),
    )
    check("CSV to pyarrow", found.equals(table))


def exchange_libsvm() -> None:
    features = sp.random_array((2000, 50), density=0.1, format="csr", rng=RNG)
    features.data = (features.data * 200 - 100).round(8)
    dense, labels = features.toarray(), RNG.integers(-1, 3, 2000).astype(np.float64)
    queries = np.sort(RNG.integers(0, 99, 2000))
    for base in (0, 1):
        path = WORK / f"base{base}.libsvm"
        options = {"zero_based": base == 0, "query_id": queries, "comment": "A comment: 1:2"}
        dump_svmlight_file(features, labels, str(path), **options)
        # It prints 16 digits, so its own reading of them is the truth.
        x, y, qid = load_svmlight_file(str(path), query_id=True)
        found = np.loadtxt(convert(path, ".csv"), delimiter=",", skiprows=1)
        expected = np.column_stack([x.toarray(), y, qid])
        check(f"LIBSVM from scikit-learn, base {base}", np.array_equal(found, expected))

    vectors = pa.FixedSizeListArray.from_arrays(dense.ravel(), dense.shape[1])
    table = pa.table({"features": vectors, "label": labels, "qid": queries})
    pq.write_table(table, WORK / "ranking.parquet")
    path = convert(WORK / "ranking.parquet", ".libsvm")
    x, y, qid = load_svmlight_file(str(path), zero_based=False, query_id=True)
    pairs = [(x.toarray(), dense), (y, labels), (qid, queries)]
    check("LIBSVM to scikit-learn", all(np.array_equal(*pair) for pair in pairs))


if __name__ == "__main__":
    exchange_csv()
    exchange_libsvm()
