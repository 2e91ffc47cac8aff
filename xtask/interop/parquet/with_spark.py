"""Spark writes vectors, feedline rewrites them, and Spark must read them back as vectors."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from make_spark import start, write


def main() -> None:
    work, rewrite = Path(sys.argv[1]).absolute(), sys.argv[2:]
    spark, theirs, ours = start(), work / "spark.parquet", work / "vectors.parquet"
    write(spark, theirs)
    subprocess.run([*rewrite, theirs, ours, "--spark-vectors"], check=True)

    def load(path: Path) -> Any:
        return spark._jsparkSession.read().parquet(f"file://{path}")

    def cells(path: Path, query: str) -> list[Any]:
        load(path).createOrReplaceTempView("loaded")
        rows = spark._jsparkSession.sql(f"select {query} from loaded").collectAsList()
        return [row.get(0) for row in rows]

    def dense(vectors: list[Any]) -> list[list[float] | None]:
        return [None if vector is None else list(vector.toArray()) for vector in vectors]

    assert cells(ours, "label") == cells(theirs, "label")
    for name in ["dense", "mixed"]:
        assert dense(cells(ours, name)) == dense(cells(theirs, name)), name
    flat = [0.0, 0.0, 8.0, 7.0, 0.0, 0.0]
    assert dense(cells(ours, "sparse_matrix")) == [flat, None, flat]
    assert cells(ours, "matrix[1]") == [2.0, None, 2.0]
    assert cells(ours, "until") == ["9999-12-31T23:59:59.000001"] * 3

    # With a vector in the file, Spark takes the types of all columns from our footer.
    plain = work / "plain.parquet"
    subprocess.run([*rewrite, plain, ours, "--spark-vectors"], check=True)
    for name in load(plain).columns():
        if name == "vector":
            lists = cells(plain, "to_json(cast(vector as array<double>))")
            assert dense(cells(ours, name)) == [text and json.loads(text) for text in lists]
        else:
            query = f"to_json(struct(`{name}`))"
            assert cells(ours, query) == cells(plain, query), name
    print("Spark: vectors each way")


if __name__ == "__main__":
    main()
