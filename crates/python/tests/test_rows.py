"""Conditions and partitions, held to DuckDB's answers."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import feedline
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

START = dt.datetime(2026, 1, 1)
NUMBERS = ["-2", "0", "1", "2", "0.5", "1.25", "-0.75", "0.1", "300"]
TIMES = ["'2026-01-02'", "date '2026-01-03'", "timestamp '2026-01-02 12:00:00.5'"]
# Each column's type, its values, its literals, and the group that it can be compared with.
COLUMNS = {
    "i": (pa.int64(), [-2, 0, 1, 2, 2**62], NUMBERS, "exact"),
    "u": (pa.uint8(), [0, 1, 2, 255], NUMBERS, "exact"),
    "d": (pa.decimal128(9, 2), [Decimal(n) for n in NUMBERS], NUMBERS, "exact"),
    "w": (pa.decimal128(30, 4), [Decimal(n) for n in NUMBERS], NUMBERS, "exact"),
    "f": (pa.float32(), [-0.0, 0.1, 1.25, np.inf, np.nan], NUMBERS, "float"),
    "g": (pa.float64(), [0.0, 0.1, -2.0, -np.inf, np.nan], NUMBERS, "float"),
    "b": (pa.bool_(), [True, False], ["true", "false"], "truth"),
    "s": (pa.string(), ["", "a", "ab", "B", "é", "it's"], ["''", "'a'", "'b'", "'it''s'"], "text"),
    "day": (pa.date32(), [(START + dt.timedelta(n)).date() for n in range(4)], TIMES, "time"),
    "ts": (pa.timestamp("ms"), [START + dt.timedelta(n / 2) for n in range(6)], TIMES, "time"),
    "who.age": (pa.int32(), [0, 1, 2], NUMBERS, "exact"),
}


def random_table(rng, rows):
    """In runs of few values, so that row groups can be left out."""
    columns = {"id": pa.array(range(rows))}
    for name, (kind, values, _, _) in COLUMNS.items():
        runs = [rng.sample([*values, None], rng.randint(1, 2)) for _ in range(rows)]
        columns[name] = pa.array([rng.choice(runs[row // 8]) for row in range(rows)], kind)
    mask = pa.array([rng.random() < 0.2 for _ in range(rows)])
    columns["who"] = pa.StructArray.from_arrays([columns.pop("who.age")], ["age"], mask=mask)
    return pa.table(columns)


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        forms = [f"{left} and {right}", f"{left} or {right}", f"not {left}", f"not ({left})"]
        return rng.choice([*forms, f"({left} or {right})"])
    name = rng.choice(list(COLUMNS))
    _, _, literals, group = COLUMNS[name]
    one, two = (rng.choice(literals if rng.random() < 0.9 else ["null"]) for _ in range(2))
    alike = rng.choice([other for other, column in COLUMNS.items() if column[3] == group])
    sign, no = rng.choice(["=", "!=", "<>", "<", "<=", ">", ">="]), rng.choice(["", "not "])
    pattern = rng.choice(["a%", "_", "%'' _", "%b", "%"])
    return rng.choice(
        [
            f"{name} {sign} {one}",
            f"{one} {sign} {name}",
            f"{name} {sign} {alike}",
            f"{name} is {no}null",
            f"{name} {no}in ({one}, {two})",
            f"{name} {no}between {one} and {two}",
            rng.choice(["b", f"s {no}like '{pattern}'"]),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_condition_picks_the_rows_that_duckdb_does(here, seed):
    rng = random.Random(seed)
    table = random_table(rng, 96)
    pq.write_table(table, "t.parquet", row_group_size=8)
    # In a table of its own, since DuckDB overlooks NaN when it prunes Parquet or Arrow.
    database = duckdb.connect()
    database.from_arrow(table).create("t")
    sizes = set()
    for _ in range(150):
        condition = random_condition(rng, 3)
        expected = database.sql(f"select id from t where {condition} order by id").fetchall()
        found = feedline.read("t.parquet", where=condition, columns=["id"])["id"]
        assert found.tolist() == [row[0] for row in expected], condition
        sizes.add(len(expected))
    assert len(sizes) > 30


def test_a_row_group_that_cannot_match_is_not_read(here):
    days = pa.array([dt.date(2026, 1, 1 + row // 100) for row in range(300)])
    pq.write_table(pa.table({"id": range(300), "day": days}), "t.parquet", row_group_size=100)
    chunk = pq.read_metadata("t.parquet").row_group(1).column(1)
    with open("t.parquet", "r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert feedline.count("t.parquet", where="day < '2026-01-02' or id >= 250") == 150
    with pytest.raises(feedline.Error):
        feedline.count("t.parquet", where="day < '2026-01-03'")


def test_parquet_keeps_its_types_through_a_condition_and_partitions(here):
    table = random_table(random.Random(1), 96).drop_columns(["f", "g"])
    people = pa.array([{"id": row, "email": "a@b"} for row in range(96)])
    pq.write_table(table.append_column("user", people), "t.parquet")
    options = {"where": "d > 0 and who.age is not null", "exclude": ["user.email", "u"]}
    feedline.convert("t.parquet", "p.parquet", partition_by="day", **options)
    kept = table.filter((pc.field("d") > Decimal(0)) & pc.field("who", "age").is_valid())
    expected = kept.append_column("user", pa.array({"id": row} for row in kept["id"].to_pylist()))
    found = pa.table(feedline.read("p.parquet")).sort_by("id")
    assert len(kept) > 10 and found.to_pylist() == expected.drop_columns("u").to_pylist()


KEYS = {
    "integers": [-1, 0, 20, None],
    "dates": [dt.date(2026, 1, 5), dt.date(1999, 12, 31), None],
    "codes": ["007", "1", "+2"],
    "text": ["a b", "a/b=c", "100%", "é+:", "NULL", "x.crc", None],
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_partitions_are_those_that_duckdb_writes_and_reads(here, kind, suffix):
    keys = KEYS[kind] * 2
    table = pa.table({"id": range(len(keys)), "k": keys})
    duckdb.sql(f"copy (from \"table\") to 'theirs' (format {suffix}, partition_by k)")
    feedline.write("ours", table, to=suffix, partition_by="k")
    for folder in ["theirs", "ours"]:
        assert pa.table(feedline.read(folder)).sort_by("id").to_pydict() == table.to_pydict()
    rows = duckdb.sql(f"select id, k from 'ours/*/*.{suffix}' order by id").fetchall()
    assert rows == list(enumerate(keys))


def test_an_empty_text_is_read_as_a_partition_but_not_written(here):
    duckdb.sql("copy (select 1 as id, '' as k) to 'theirs' (format parquet, partition_by k)")
    assert feedline.read("theirs")["k"].tolist() == [""]
    with pytest.raises(feedline.LossError, match="lossy=True"):
        feedline.convert("theirs", "ours", to="parquet", partition_by="k")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "tfrecord", "parquet"])
def test_rows_are_the_same_at_any_threads_and_splits(here, suffix):
    ids = np.arange(30_000)
    feedline.write("t", {"id": ids, "x": ids % 7, "k": ids // 12_000}, to=suffix, partition_by="k")
    options = {"where": "x > 1 and k != 1", "sample": 0.5, "seed": 2, "skip": 5_000}
    matching = ids[(ids % 7 > 1) & (ids // 12_000 != 1)]
    feedline.write("matching.npy", matching)
    expected = feedline.read("matching.npy", sample=0.5, seed=2)["features"].ravel()[5_000:]
    assert 1_000 < len(expected) == feedline.count("t", **options)
    for threads in [1, 3]:
        reader = feedline.Reader("t", threads=threads, columns=["id"], **options)
        parts = [list(reader.batches(split=split)) for split in reversed(reader.splits(7))]
        found = np.concatenate([batch["id"] for part in reversed(parts) for batch in part])
        assert found.tolist() == expected.tolist()


def test_a_dataset_takes_the_options_of_reading(here):
    ids = np.arange(10)
    feedline.write("t", {"id": ids, "x": ids / 2, "y": ids % 2}, to="csv", partition_by="y")
    options = {"where": "id >= 6", "rename": {"y": "label", "id": "key"}, "extra_columns": ["key"]}
    for encoder in [None, feedline.Fit(ignore="key", transform="none")]:
        (batch,) = feedline.Dataset("t", encoder=encoder, **options).batches(8, shuffle=False)
        assert batch["labels"].tolist() == [0, 0, 1, 1]
        assert batch["features"].ravel().tolist() == [3, 4, 3.5, 4.5]
        assert batch["extra"]["key"].tolist() == [6, 8, 7, 9]


def test_one_seed_serves_a_sample_and_a_shuffle(here):
    feedline.write("t.csv", {"id": np.arange(40)})
    feedline.convert("t.csv", "o.csv", sample=0.2, shuffle=True, seed=1)
    feedline.convert("t.csv", "s.csv", sample=0.2, seed=1)
    feedline.convert("s.csv", "p.csv", shuffle=True, seed=1)
    assert feedline.read("s.csv")["id"].tolist() == [2, 7, 13, 16, 22, 25, 26, 35]
    assert (here / "o.csv").read_text() == (here / "p.csv").read_text()


def test_an_inspection_has_numpys_statistics(here):
    values = np.random.default_rng(1).lognormal(size=100_000) + 1e9
    for count, tolerance in [(1_000, 1e-6), (100_000, 0.05)]:
        some = values[:count]
        feedline.write("t.npz", {"x": some, "n": np.arange(count) // 2 * 7919})
        x, n = feedline.inspect("t.npz", exact=True)["columns"]
        assert x["deviation"] == pytest.approx(some.std(ddof=1))
        quartiles = [x["quantiles"][name] for name in ["p25", "p50", "p75"]]
        assert quartiles == pytest.approx(np.quantile(some, [0.25, 0.5, 0.75]), abs=tolerance)
        assert x["quantiles"]["exact"] == (n["distinct"] is not None) == (count == 1_000)
        assert (n["distinct"] or n["distinct_estimated"]) == pytest.approx(count / 2, rel=tolerance)


def test_pandas_indexes_and_gaps_are_not_lost(here):
    import pandas as pd

    feedline.write(
        "sums.parquet", pd.DataFrame({"k": ["a", "b"], "x": [1, 2]}).groupby("k").x.sum()
    )
    assert feedline.read("sums.parquet")["k"].tolist() == ["a", "b"]

    feedline.write(
        "gaps.parquet", [{"at": pd.Timestamp(2026, 1, 1), "n": 1}, {"at": pd.NaT, "n": pd.NA}]
    )
    assert feedline.count("gaps.parquet", where="at is null and n is null") == 1

    frame = pd.DataFrame({"s": ["a", None], "b": [True, None], "l": [[1], None], "f": [0.5, None]})
    frame = frame.astype(object).where(frame.notna(), np.nan)
    feedline.write("gaps.parquet", frame.to_dict("records"))
    assert pq.read_table("gaps.parquet").drop(["f"]).to_pylist() == [
        {"s": "a", "b": True, "l": [1]},
        {"s": None, "b": None, "l": None},
    ]
    assert feedline.Batch({"s": frame["s"].to_numpy()}).nulls("s").tolist() == [False, True]


@pytest.mark.parametrize("name, step", [("id", 1), ("id", -3), (None, 2), ("x", 1)])
def test_a_range_index_in_parquet_is_a_column(here, name, step):
    import pandas as pd

    frame = pd.DataFrame({"x": range(7)}, pd.RangeIndex(5, 5 + 7 * step, step, name=name))
    frame.to_parquet("in.parquet", row_group_size=3)
    column = "id" if name == "id" else "__index_level_0__"
    assert feedline.read("in.parquet", columns=[column])[column].tolist() == list(frame.index)
    assert feedline.read("in.parquet", where=f"{column} = {frame.index[4]}")["x"].tolist() == [4]

    feedline.convert("in.parquet", "copy.parquet", compression="zstd")
    assert pq.read_table("copy.parquet").equals(pq.read_table("in.parquet"), check_metadata=True)
    feedline.convert("in.parquet", "mixed.parquet", shuffle=True, where="x > 0")
    mixed = pd.read_parquet("mixed.parquet")
    assert mixed.index.name == name and mixed.loc[frame.index[1:]].equals(frame[1:])
    feedline.convert("in.parquet", "mixed.feather", shuffle=True)
    assert pd.read_feather("mixed.feather").loc[frame.index].equals(frame)
    feedline.convert("in.parquet", "bare.parquet", shuffle=True, exclude=[column])
    assert list(pd.read_parquet("bare.parquet").index) == list(range(7))


def test_a_renamed_column_keeps_its_parquet_type_and_metadata(here):
    import pandas as pd

    sizes = pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True)
    columns = {"at": pd.to_datetime(["2026-01-01"] * 2), "size": sizes, "tags": [["a"], []]}
    frame = pd.DataFrame(columns, pd.Index([7, 3], name="id")).assign(n=pd.array([1, None]))
    table = pa.Table.from_pandas(frame)
    table = table.replace_schema_metadata(table.schema.metadata | {b"owner": b"us"})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)
    names = {"at": "size", "size": "at", "tags": "words", "n": "count", "id": "key"}
    feedline.convert("in.parquet", "out.parquet", rename=names)
    expected = pd.read_parquet("in.parquet").rename(columns=names).rename_axis("key")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    assert pq.read_metadata("out.parquet").schema.column(0).physical_type == "INT96"
    assert pq.read_schema("out.parquet").metadata[b"owner"] == b"us"


def test_rows_in_memory_are_picked_as_those_of_files_are(here):
    rows = {"x": np.arange(40.0), "y": np.arange(40) % 3, "z": np.arange(40)}
    feedline.write("all.parquet", rows)
    options = dict(where="y > 0", sample=0.5, seed=2, skip=3, exclude=["y", "z"], rename={"x": "w"})
    expected = feedline.read("all.parquet", **options)["w"].tolist()
    for data in rows, pa.table(rows), pa.table(rows).to_reader():
        feedline.write("some", data, format="parquet", **options)
        assert pq.read_table("some").to_pydict() == {"w": expected}
    assert next(feedline.stream(rows, **options).batches(40))["w"].tolist() == expected
    assert len(feedline.Dataset(rows, **options)) == len(expected)
    assert feedline.Encoder.fit(rows, **options).feature_names == ["w"]
    with pytest.raises(feedline.UsageError, match="in memory"):
        feedline.write("some.csv", rows, salvage=True)


def test_columns_keep_their_types_outside_their_batch(here):
    table = pa.table(
        {
            "at": pa.array([0, 1], pa.timestamp("ms", "Europe/Oslo")),
            "clock": pa.array([5, None], pa.time64("us")),
            "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
            "doc": pa.array(["{}", "[1]"], pa.json_()),
            "ats": pa.array([[0], [1, 2]], pa.list_(pa.timestamp("us", "UTC"))),
        }
    )
    batch = feedline.Batch(table)
    feedline.write("whole.parquet", batch)
    feedline.write("apart.parquet", {name: column[:2] for name, column in batch.items()})
    assert pq.read_table("apart.parquet").equals(pq.read_table("whole.parquet"))


def test_a_missing_word_leaves_times_times():
    times = [f"2026-01-{day:02}T10:00:00" for day in range(1, 29)]
    clean = feedline.Encoder.fit({"at": times, "label": [0] * 28})
    gapped = feedline.Encoder.fit({"at": [*times, "NA"], "label": [0] * 29})
    assert "at.day.1" in clean.feature_names
    assert set(clean.feature_names) <= set(gapped.feature_names)


@pytest.mark.parametrize(
    ("text", "same", "other"),
    [
        ("1", 1, 7),
        ("1", 1.0, 1.5),
        ("nan", np.nan, 1.0),
        ("0.1", float(np.float32(0.1)), 0.2),
        ("true", True, False),
        ("007", "007", "7"),
        ("a", "a", ""),
        ("a", b"a", b"b"),
        ("a%5CxFF", b"a\xff", b"a\xfe"),
        ("00010203-0405-0607-0809-0a0b0c0d0e0f", bytes(range(16)), bytes(16)),
    ],
)
def test_a_stored_column_must_agree_with_its_partition(tmp_path, text, same, other):
    (folder := tmp_path / f"key={text}").mkdir()
    pq.write_table(pa.table({"key": [same, None, same]}), folder / "a.parquet")
    assert feedline.read(tmp_path).num_rows == 3
    pq.write_table(pa.table({"key": [same, None, other]}), folder / "a.parquet")
    with pytest.raises(feedline.LossError, match="record 2.*partitions=False"):
        feedline.read(tmp_path)
    assert feedline.read(tmp_path, partitions=False)["key"][2] == other
