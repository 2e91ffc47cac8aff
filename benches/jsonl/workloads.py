"""JSON beside polars and DuckDB. Python's `json` writes the inputs.

    flat.jsonl      500,000 rows of two integers, four floats, a flag and two words (75 MB)
    flat.json       the same rows as one array
    vectors.jsonl   30,000 rows of an id and 256 floats (80 MB)
    chat.jsonl      40,000 conversations of 2 to 8 messages (73 MB)

Readers go from the page cache to whole columns in memory, and infer the schema. Each result is
checked by the sum of its ids and of one more column.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import FEEDLINE, Clock, main, side

ROWS = {"flat": 500_000, "vectors": 30_000, "chat": 40_000}
WORDS = ["the", "of", "model", "answer", "because", "naïve", "data", "return", '"quoted"', "end.\n"]
WEIGHTS = [0.2, 0.2, 0.15, 0.15, 0.1, 0.01, 0.1, 0.05, 0.01, 0.03]


def rows_of(kind: str) -> Iterator[dict[str, Any]]:
    random = np.random.default_rng(0)
    for row in range(ROWS[kind]):
        if kind == "flat":
            a, b, c, d = random.normal(0, 100, 4).round(4).tolist()
            words = {"city": f"city{row * 7919 % 500}", "device": WORDS[row % 5]}
            numbers = {"clicks": row * 31 % 1000, "price": a, "score": b, "x": c, "y": d}
            yield {"id": row, **numbers, "is_new": row % 3 == 0, **words}
        elif kind == "vectors":
            yield {"id": row, "vector": random.normal(0, 1, 256).round(6).tolist()}
        else:
            lengths = random.integers(10, 110, random.integers(2, 9))
            texts = (" ".join(random.choice(WORDS, length, p=WEIGHTS)) for length in lengths)
            roles = ("user", "assistant")
            messages = [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]
            yield {"id": row, "turns": len(messages), "messages": messages}


def checksum(table: pa.Table) -> list[float]:
    if "vector" in table.column_names:
        values = pc.list_flatten(table["vector"])
    elif "messages" in table.column_names:
        texts = pc.struct_field(pc.list_flatten(table["messages"]), "content")
        values = pc.binary_length(texts.cast(pa.large_string()))
    else:
        values = table["price"]
    return [pc.sum(table["id"]).as_py(), pc.sum(values).as_py()]


def make() -> None:
    sums = {}
    for kind in ROWS:
        rows = list(rows_of(kind))
        Path(f"{kind}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        sums[kind] = checksum(pa.Table.from_pylist(rows))
        if kind == "flat":
            Path("flat.json").write_text(json.dumps(rows))
        if kind == "chat":
            sums["long"] = checksum(pa.Table.from_pylist([row for row in rows if row["turns"] > 4]))
    Path("sums.json").write_text(json.dumps(sums))


def check(name: str, table: pa.Table) -> None:
    assert np.allclose(checksum(table), json.loads(Path("sums.json").read_text())[name])


def read(clock: Clock, library: str, name: str) -> None:
    if library == "feedline":
        import feedline

        with clock:
            table = feedline.read(name)
        clock.did(table.num_rows, "rows", Path(name).stat().st_size)
    elif library == "polars":
        import polars

        with clock:
            table = (polars.read_ndjson if name.endswith(".jsonl") else polars.read_json)(name)
    else:
        import duckdb

        with clock:
            table = duckdb.sql(f"from read_json('{name}')").to_arrow_table()
    check(Path(name).stem, pa.table(table))


for library in ("feedline", "polars", "duckdb"):
    for kind in ROWS:
        side(f"jsonl-read-{kind}", library, library, f"{kind}.jsonl")(read)
    side("json-read-array", library, library, "flat.json")(read)


def check_output(name: str) -> None:
    import pyarrow.json

    check(name, pyarrow.json.read_json("output.jsonl"))
    Path("output.jsonl").unlink()


@side("jsonl-write-flat", "feedline", "feedline")
@side("jsonl-write-flat", "polars", "polars")
def write(clock: Clock, library: str) -> None:
    if library == "feedline":
        import feedline

        table = feedline.read("flat.jsonl")
        with clock:
            feedline.write("output.jsonl", table, sync=False)
        clock.did(table.num_rows, "rows", Path("output.jsonl").stat().st_size)
    else:
        import polars

        frame = polars.read_ndjson("flat.jsonl").rechunk()
        with clock:
            frame.write_ndjson("output.jsonl")
    check_output("flat")


@side("jsonl-filter-chat", "feedline", "feedline")
@side("jsonl-filter-chat", "polars", "polars")
@side("jsonl-filter-chat", "duckdb", "duckdb")
def filter_chat(clock: Clock, library: str) -> None:
    if library == "feedline":
        options = "--where", "turns > 4", "--no-sync", "--quiet"
        clock.command(FEEDLINE, "convert", "chat.jsonl", "output.jsonl", *options)
        clock.did(ROWS["chat"], "rows", Path("output.jsonl").stat().st_size)
    elif library == "polars":
        import polars

        with clock:
            rows = polars.scan_ndjson("chat.jsonl").filter(polars.col("turns") > 4)
            rows.sink_ndjson("output.jsonl")
    else:
        import duckdb

        with clock:
            duckdb.sql("copy (from 'chat.jsonl' where turns > 4) to 'output.jsonl'")
    check_output("long")


if __name__ == "__main__":
    main(make)
