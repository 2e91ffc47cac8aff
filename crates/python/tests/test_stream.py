"""Streams, as a training script uses them."""

import gzip
import json
import os
import pickle
import shutil
import signal
import threading
import zipfile
import zlib
from pathlib import Path

import feedline
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.usefixtures("here")

ROWS = 3000
SMALL = {"memory": "256K", "lanes": 4}


def rows(start=0, end=ROWS):
    ids = np.arange(start, end)
    return {"id": ids, "x": np.stack([ids, -ids], 1).astype("f4")}


def ids(batches, column="id"):
    return [int(value) for batch in batches for value in np.ravel(batch[column])]


def global_batches(stream, ranks, states=None, most=10**9, **options):
    world = [stream.batches(24 // ranks, rank=r, world_size=ranks, **options) for r in range(ranks)]
    for batches in world if states else ():
        batches.load_state_dict(states)
    steps = [
        sorted(ids(step)) for _, step in zip(range(most), zip(*world, strict=True), strict=False)
    ]
    return steps, json.loads(json.dumps([batches.state_dict() for batches in world]))


@pytest.mark.parametrize(
    "suffix", ["tfrecord", "tfrecord.gz", "csv", "csv.gz", "jsonl", "parquet", "npz"]
)
def test_four_ranks_go_on_as_three_through_a_filter(suffix):
    os.mkdir("set")
    for part, (start, end) in enumerate([(0, 700), (700, 710), (710, ROWS)]):
        feedline.write(f"set/{part}.{suffix}", {"id": np.arange(start, end)})
    stream = feedline.stream("set", where="id < 500 or id >= 900").shuffle(1, **SMALL)
    expected, _ = global_batches(stream, 1)
    assert sorted(sum(expected, [])) == [*range(500), *range(900, ROWS)]
    before, states = global_batches(stream, 4, most=40)
    assert before + global_batches(stream, 3, states)[0] == expected
    assert global_batches(stream, 2, states[0])[0] == expected[40:]


def test_columns_keep_their_types():
    table = pa.table({"n": pa.array([1, None], "int16"), "s": ["a", "b"], "l": [[1], [2, 3]]})
    (batch,) = feedline.stream(table).cast({"l": np.int32}).rename({"s": "t"}).batches(5)
    assert batch["n"].dtype == np.int16 and batch["n"].tolist() == [1, None]
    assert batch["t"].tolist() == ["a", "b"] and batch["l"].values.dtype == np.int32
    (batch,) = feedline.stream(table, columns=["l"]).batches(5, pad={"l": -100})
    assert batch["l"].tolist() == [[1, -100], [2, 3]] and batch["l_lengths"].tolist() == [1, 2]


def test_an_arrow_stream_is_read_once_on_any_rank():
    def reader():
        return pa.table({"id": range(100)}).to_reader(7)

    shares = [feedline.stream(reader()).shuffle().batches(5, rank=r, world_size=2) for r in (0, 1)]
    assert sorted(ids(shares[0]) + ids(shares[1])) == list(range(100))
    with pytest.raises(feedline.UsageError, match="only once"):
        ids(feedline.stream(reader()).batches(5, epochs=2))


def tokenize(batch, rng):
    return {"input_ids": [list(text.encode()) for text in batch["text"]]}


def test_text_becomes_packed_tokens():
    lines = [f"line {number}" for number in range(500)]
    Path("a.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in lines))
    stream = feedline.stream("a.jsonl").shuffle(**SMALL).map(tokenize).pack("input_ids", 32, eos=10)
    tokens = ids(pickle.loads(pickle.dumps(stream)).batches(4), "input_ids")
    one_lane = feedline.stream("a.jsonl").shuffle().map(tokenize).pack("input_ids", 32, eos=10)
    text = bytes(ids(one_lane.batches(4), "input_ids")).rstrip(b"\0").decode()
    assert sorted(text.splitlines()) == sorted(lines)
    assert sorted(filter(None, tokens)) == sorted(text.encode())


def test_a_functions_randomness_follows_from_seed_and_epoch():
    def noisy(batch, rng):
        return {"id": batch["id"] * 1000 + rng.integers(0, 1000, batch.num_rows)}

    def epoch(threads=None, **options):
        stream = feedline.stream(rows(), threads=threads).shuffle(**SMALL).map(noisy)
        return ids(stream.batches(100, **options))

    assert epoch() == epoch(threads=1) == epoch(threads=5)
    assert len(set(epoch()) & set(epoch(first_epoch=1))) < 20


@pytest.mark.parametrize("raised", [KeyError("k"), StopIteration()])
def test_what_a_function_raises_reaches_the_loop_each_time(raised):
    def fail(batch, rng):
        raise raised

    batches = feedline.stream(rows()).map(fail).batches(4)
    for _ in range(2):
        with pytest.raises(KeyError if isinstance(raised, KeyError) else RuntimeError):
            next(batches)


def test_a_mix_keeps_its_proportions_and_its_places_under_new_weights():
    sources = {"a": feedline.stream(rows()), "b": feedline.stream(rows(5000, 5050))}
    before = feedline.mix(sources, {"b": 1, "a": 3}).batches(8, steps=9)
    assert [int(next(before)["source"].sum()) for _ in range(5)] == [2] * 5
    after = feedline.mix(sources, [1, 1]).batches(8, steps=9)
    after.load_state_dict(before.state_dict())
    assert sorted(ids(after)) == [*range(30, 46), *range(5010, 5026)]
    with pytest.raises(feedline.UsageError, match="one weight for each"):
        feedline.mix(sources, {"a": 1, "c": 1})


def test_a_split_moves_no_row_when_files_are_added():
    os.mkdir("set")
    feedline.write("set/b.tfrecord", rows())
    training, validation = feedline.stream("set").split(0.1)
    held = ids(validation.batches(500))
    assert sorted(held + ids(training.shuffle(**SMALL).batches(500))) == list(range(ROWS))
    feedline.write("set/a.tfrecord", rows(ROWS, 2 * ROWS))
    later = ids(feedline.stream("set").shuffle(**SMALL).split(0.1)[1].batches(500))
    assert sorted(row for row in later if row < ROWS) == held and 220 < len(held) < 380


def test_an_encoder_is_fitted_on_the_training_part_and_the_result_written():
    table = {"city": ["oslo", "lima"] * 50, "age": np.arange(100.0), "y": np.arange(100) % 2}
    training, _ = feedline.stream(table).split(0.2)
    encoder = feedline.Encoder.fit(training, label="y")
    count = training.encode(encoder).write("out.npz")
    written = feedline.read("out.npz")
    assert count == written.num_rows < 100 and abs(written["features"][:, -1].mean()) < 1e-6


def damage(path, record):
    data = bytearray(Path(path).read_bytes())
    feedline.index(path)
    offset = int(Path(f"{path}.idx").read_text().splitlines()[record].split()[0])
    data[offset + 20] ^= 1
    Path(path).write_bytes(data)
    os.remove(f"{path}.idx")


def test_damage_names_its_record_or_is_masked_in_its_place():
    feedline.write("a.tfrecord", rows())
    expected = ids(feedline.stream("a.tfrecord").shuffle(**SMALL).batches(64))
    damage("a.tfrecord", 2345)
    with pytest.raises(feedline.ChecksumError) as caught:
        ids(feedline.stream("a.tfrecord").shuffle(**SMALL).batches(64))
    assert (caught.value.file, caught.value.record) == ("a.tfrecord", 2345)

    with pytest.warns(feedline.Note, match="masked a bad row: a.tfrecord: offset"):
        batches = list(feedline.stream("a.tfrecord", bad_rows="mask").shuffle(**SMALL).batches(64))
    found = [
        row if real else 2345 for row, real in zip(ids(batches), ids(batches, "mask"), strict=True)
    ]
    assert found == expected and sum(ids(batches, "mask")) == ROWS - 1


def test_a_bad_line_is_masked_in_a_compressed_file_too():
    lines = [b'{"id": %d}\n' % row for row in range(50_000)]
    lines[49_000] = b'{"id": \n'
    Path("a.jsonl.gz").write_bytes(gzip.compress(b"".join(lines)))
    with pytest.warns(feedline.Note, match="line 49001"):
        (batch,) = feedline.stream("a.jsonl.gz", bad_rows="mask").batches(50_000)
    assert np.flatnonzero(~batch["mask"]).tolist() == [49_000]
    assert batch["id"][49_001:].tolist() == list(range(49_001, 50_000))


def test_a_compressed_file_under_a_plain_name_is_read_whole():
    os.mkdir("set")
    feedline.write("set/a.tfrecord", rows())
    feedline.write("set/b.tfrecord", rows(ROWS, 2 * ROWS), compression="gzip", level=0)
    assert sorted(ids(feedline.stream("set").shuffle(**SMALL).batches(99))) == list(range(2 * ROWS))


def test_changed_files_are_refused_and_copies_taken_on_request():
    os.mkdir("set")
    feedline.write("set/a.npz", rows())
    batches = feedline.stream("set").shuffle().batches(10)
    next(batches)
    state = batches.state_dict()
    shutil.copytree("set", "same")
    feedline.stream("same").shuffle().batches(10).load_state_dict(state)

    feedline.write("set/a.npz", rows(1, ROWS + 1))
    with pytest.raises(feedline.UsageError, match="written again.*copied_files=True"):
        feedline.stream("set").shuffle().batches(10).load_state_dict(state)
    feedline.stream("set", copied_files=True).shuffle().batches(10).load_state_dict(state)
    with pytest.raises(feedline.UsageError, match="where=id > 5"):
        feedline.stream("same", where="id > 5").shuffle().batches(10).load_state_dict(state)


def test_an_index_or_a_cache_spares_the_count():
    os.mkdir("set")
    feedline.write(
        "set/part@4.tfrecord", {"id": np.arange(8000), "pad": np.zeros((8000, 250), "f4")}
    )
    size = sum(path.stat().st_size for path in Path("set").iterdir())

    def first_batch(**options):
        stream = feedline.stream("set", columns=["id"], **options).shuffle(memory="32M", lanes=16)
        batches = stream.batches(8, rank=0, world_size=16, prefetch=0)
        return ids([next(batches)]), batches.stats()["bytes"] < size / 4

    expected, is_spared = first_batch(cache="cache")
    assert not is_spared and first_batch(cache="cache") == (expected, True)
    assert feedline.index("set")[-1].name == "_feedline_index.json"
    assert first_batch() == (expected, True)


@pytest.mark.parametrize("name", ["sorted@4.tfrecord", "sorted.tfrecord.gz", "sorted.parquet"])
def test_sorted_data_is_mixed_and_starts_at_once(name):
    """A tenth of the promise's rows, in a tenth of its memory. A benchmark has all."""
    count = 100_000
    noise = np.random.default_rng(0).random((count, 27), "f4")
    table = {"id": np.arange(count), "x": noise}
    if name.endswith("parquet"):
        lists = pa.FixedSizeListArray.from_arrays(noise.ravel(), 27)
        pq.write_table(pa.table({**table, "x": lists}), name, use_dictionary=False)
    else:
        feedline.write(name, table, **{"level": 0} if name.endswith("gz") else {})
    batches = feedline.stream(name).shuffle(memory="1.6M").batches(1024, prefetch=0)
    found = [next(batches)["id"]]
    assert batches.stats()["bytes"] < noise.nbytes / 3
    found += [next(batches)["id"] for _ in range(50)]
    found += [batch["id"] for batch in pickle.loads(pickle.dumps(batches))]
    assert np.array_equal(np.sort(np.concatenate(found)), table["id"])
    assert np.mean([len(set(batch // 1000)) for batch in found]) >= 60


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_under_steps_an_epoch_ends_before_the_next_begins(suffix):
    os.mkdir("set")
    for part, (start, end) in enumerate([(0, 70), (70, 71), (71, 250), (250, 300)]):
        feedline.write(f"set/{part}.{suffix}", {"id": np.arange(start, end)})
    stream = feedline.stream("set").shuffle(**SMALL)
    before, states = global_batches(stream, 4, most=14, steps=25)
    steps = before + global_batches(stream, 3, states, steps=25)[0]
    assert len(set(sum(steps[:12], []))) == 12 * 24
    assert sorted(sum(steps, [])) == sorted([*range(300)] * 2)


def test_a_row_group_larger_than_memory_is_read_from_a_copy(bucket):
    noise = np.random.default_rng(0).integers(0, 2**62, (6, 50_000))
    table = pa.table({"id": np.arange(50_000), **dict(zip("abcdef", noise, strict=True))})
    pq.write_table(table, "a.parquet", data_page_size=4096)
    bucket.fs.put_file("a.parquet", url := f"{bucket.url}/a.parquet")
    options = {"storage_options": bucket.options, "exclude": ["a"], "memory": "2M"}
    found = feedline.read(url, **options)
    assert np.array_equal(found["id"], table["id"]) and np.array_equal(found["f"], noise[5])
    with pytest.raises(feedline.IoError, match="temp_dir"):
        feedline.read(url, temp_dir="absent", **options)


def test_row_groups_that_would_hold_too_much_wait_on_disk_in_the_same_order():
    count = 64_000
    words = np.array([f"{n:01000}" for n in range(1000)], object)[np.arange(count) % 1000]
    pq.write_table(pa.table({"id": np.arange(count), "word": words}), "a.parquet", 2000)

    def read(**options):
        stream = feedline.stream("a.parquet", threads=2).shuffle(memory="16M", lanes=8, **options)
        # The streams of a mix share the room for open row groups, so one dictionary is too much.
        mixed = feedline.mix([stream] * 16, [1] + [0] * 15)
        batches, found = mixed.batches(1000, steps=count // 1000), []
        for batch in batches:
            assert np.array_equal(batch["word"], words[batch["id"]])
            found += batch["id"].tolist()
        return found, "spill" in batches.stats()["seconds"]

    expected, _ = read(spill=0)
    assert read() == (expected, True) and sorted(expected) == list(range(count))


def test_a_damaged_page_is_masked_and_the_counts_hold():
    count = 40_000
    table = pa.table({"id": np.arange(count), "x": [b"%0200d" % row for row in range(count)]})
    pages = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(table, "a.parquet", row_group_size=30_000, write_statistics=False, **pages)
    data = Path("a.parquet").read_bytes()
    for row in (12_345, 35_000):
        data = data.replace(b"%0200d" % row, b"%0200d" % 0)
    Path("a.parquet").write_bytes(data)
    with pytest.raises(feedline.ChecksumError, match="a.parquet"):
        ids(feedline.stream("a.parquet").batches(1000))

    stream = feedline.stream("a.parquet", bad_rows="mask")
    with pytest.warns(feedline.Note, match=r"masked \d+ bad rows: a.parquet"):
        (batch,) = stream.batches(count)
        shuffled = stream.shuffle(**SMALL)
        shares = [list(shuffled.batches(1000, rank=r, world_size=2)) for r in (0, 1)]
    good = np.flatnonzero(batch["mask"])
    assert batch.num_rows == count and np.array_equal(batch["id"][good], good)
    assert {0, 29_999} <= set(good) and not {12_345, 35_000} & set(good)
    assert list(map(len, shares)) == [20, 20]
    assert sorted(np.concatenate([it["id"][it["mask"]] for it in sum(shares, [])])) == list(good)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_batches_go_on_in_a_forked_child():
    stream = feedline.stream(rows()).shuffle(**SMALL)
    expected, batches = ids(stream.batches(100)), stream.batches(100)
    first = ids([next(batches)])
    if (child := os.fork()) == 0:
        os._exit(0 if first + ids(batches) == expected else 1)
    assert first + ids(batches) == expected and os.waitpid(child, 0)[1] == 0


def test_ctrl_c_loses_no_batch():
    interrupted = threading.Event()

    def slow(batch, rng):
        if not interrupted.is_set():
            os.kill(os.getpid(), signal.SIGINT)
            interrupted.wait(0.5)
            interrupted.set()
        return batch

    batches = feedline.stream(rows()).map(slow).batches(1000)
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert ids(batches) == list(range(ROWS))
    assert batches.stats()["rows"] == ROWS and batches.stats()["seconds"]["map"] > 0


def pinned_recipe(path, recipe):
    stream = feedline.stream(path, copied_files=True).shuffle(7, memory="16K", lanes=2)
    if recipe == "split":
        return stream.split(0.3, seed=2)[0]
    if recipe == "packed":
        lists = stream.map(lambda batch, rng: {"id": [[id] * (id % 5) for id in batch["id"]]})
        return lists.pack("id", 6, method="best-fit")
    return stream


def test_the_first_orders_and_states_hold(vectors):
    """Nothing in that folder may ever change."""
    folder = vectors("batch-iterator") / "saved" / "stream"
    cases = json.loads((folder / "cases.json").read_text())
    assert len(cases) > 10
    for case in cases:
        stream = pinned_recipe(folder / case["file"], case["recipe"])
        options = case.get("options", {"epochs": 2})
        whole = list(stream.batches(8, **options))
        order = zlib.crc32(np.array(ids(whole, case["column"]), "<i8"))
        assert order == case["order"], case["file"]
        resumed = stream.batches(8, **options)
        resumed.load_state_dict(case["state"])
        rest = whole[case["state"]["steps"] :]
        assert ids(resumed, case["column"]) == ids(rest, case["column"]), case["file"]


@pytest.mark.parametrize("prefetch", [None, 0])
def test_a_function_may_hand_its_batch_to_pyarrow(prefetch):
    stream = feedline.stream(rows()).map(lambda batch, rng: pa.table(batch).select(["id"]))
    assert ids(stream.batches(100, prefetch=prefetch)) == list(range(ROWS))


def test_a_set_with_the_same_names_moves_no_row_wherever_it_is_put():
    for first, name in enumerate("ab"):
        Path(name).mkdir()
        pq.write_table(pa.table({"id": np.arange(100) + 100 * first}), f"{name}/part.parquet")

    def held_out(*names):
        return set(ids(feedline.stream(names).split(0.2)[1].batches(99)))

    assert held_out("a", "b") == held_out("b", "a") == held_out("a") | held_out("b")


def test_many_short_files_that_a_split_cannot_tell_apart_are_refused():
    files = [Path(f"shop{shop}/part.parquet") for shop in range(9)]
    for file in files:
        file.parent.mkdir()
        pq.write_table(pa.table({"id": [1, 2]}), file)
    with pytest.raises(ValueError, match="9 short files.*by a column"):
        feedline.stream(files).split(0.1)


@pytest.mark.parametrize(
    ("folder", "is_named"), [("shop={}", False), ("shop={}", True), ("shop{}", False)]
)
def test_files_of_one_name_are_split_apart(folder, is_named):
    def held_out(shops):
        files = [f"set/{folder.format(shop)}/part.parquet" for shop in range(shops)]
        for shop, file in enumerate(files):
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table({"id": np.arange(10) + 10 * shop}), file)
        return set(ids(feedline.stream(files if is_named else "set").split(0.1)[1].batches(99)))

    found = held_out(60)
    assert 35 < len(found) < 85 and len({row % 10 for row in found}) > 7
    assert {row for row in held_out(70) if row < 600} == found


@pytest.mark.parametrize("columns", [None, ["id", "x"]])
def test_the_lines_after_a_masked_one_have_all_their_keys(columns):
    Path("a.jsonl").write_text('{oops\n{"id":1}\n{"id\n{"id":2,"x":3}\n')
    with pytest.warns(feedline.Note, match="masked"):
        (batch,) = feedline.stream("a.jsonl", bad_rows="mask", columns=columns).batches(9)
    assert batch["id"][batch["mask"]].tolist() == [1, 2] and batch["x"][3] == 3


def test_an_index_keeps_the_counts_of_a_condition():
    feedline.write("a@3.tfrecord", rows())
    (place,) = feedline.index("a@3.tfrecord", where="id < 1000")
    (counts,) = json.loads(Path(place).read_text())["rows"].values()
    assert sum(map(sum, counts.values())) == 1000


@pytest.mark.parametrize("name", ["a.tfrecord", "a.array_record"])
@pytest.mark.parametrize("bad", [0, 1500])
def test_a_damaged_record_masks_no_other(name, bad):
    texts = [f"row {row:04}" for row in range(ROWS)]
    feedline.write(name, {"x": texts, "id": np.arange(ROWS)}, compression="none")
    Path(name).write_bytes(Path(name).read_bytes().replace(b"row %04d" % bad, b"row none"))
    with pytest.warns(feedline.Note, match="masked"):
        (batch,) = feedline.stream(name, bad_rows="mask").batches(ROWS)
    assert np.flatnonzero(~batch["mask"]).tolist() == [bad] and batch["x"][7] == "row 0007"


def write_archive(version):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", f"id\n{version}\n7\n")
    return "a.zip"


def write_partitions(version):
    if version == 0:
        feedline.write("set", {"k": [0, 5], "id": [1, 2]}, format="csv", partition_by=["k"])
    else:
        os.rename("set/k=0", "set/k=1")
    return sorted(map(str, Path("set").glob("*/*.csv")))


def write_sequences(version):
    feedline.write(
        f"v{version}", {"tokens": [[1], [2, 3]] if version else [[1, 2], [3]]}, format="megatron"
    )
    os.replace(f"v{version}.idx", "v0.idx")
    return "v0.bin"


@pytest.mark.parametrize("write", [write_archive, write_partitions, write_sequences])
def test_a_state_is_refused_after_a_change_that_keeps_all_sizes(write):
    state = feedline.stream(source := write(0)).batches(1).state_dict()
    feedline.stream(source).batches(1).load_state_dict(state)
    with pytest.raises(feedline.UsageError, match="changed|copied_files"):
        feedline.stream(write(1)).batches(1).load_state_dict(state)


DAYS = np.arange(200)
NOON = DAYS * 86_400 + 43_200


@pytest.mark.parametrize(
    ("first", "others"),
    [
        (DAYS, [DAYS * 1.0, DAYS.astype("uint8"), DAYS.astype(str), DAYS.astype("S")]),
        (DAYS, [pa.array(DAYS).cast(pa.decimal128(30, 2)), [f"{day}.0" for day in DAYS]]),
        ((DAYS / 7).astype("float32"), [DAYS / 7, (DAYS / 7).astype("float32").astype(str)]),
        (DAYS / 4, [(DAYS / 4).astype("float16"), (DAYS / 4).astype(str)]),
        ([[day, 1] for day in DAYS], [[[day, 1.0] + [0] * (day % 2) for day in DAYS]]),
        ([{"a": day} for day in DAYS], [[{"b": None, "a": day * 1.0} for day in DAYS]]),
        (DAYS.astype("M8[D]"), [DAYS.astype("M8[D]").astype(it) for it in (str, "M8[ns]")]),
        (
            NOON.astype("M8[s]"),
            [
                pa.array(NOON * 1000, pa.timestamp("ms", "Asia/Tokyo")),
                [f"{time}+01:00" for time in (NOON + 3600).astype("M8[s]")],
                [str(time).replace("T", " ") + ".000" for time in NOON.astype("M8[s]")],
            ],
        ),
    ],
)
def test_a_split_by_a_column_does_not_depend_on_its_type(first, others):
    def held_out(keys):
        table = pa.table({"id": DAYS, "key": keys})
        return ids(feedline.stream(table).split(0.3, by="key")[1].batches(999))

    assert 40 < len(held_out(first)) < 80
    assert all(held_out(keys) == held_out(first) for keys in others)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize("last", [[4], []])
def test_a_short_last_list_is_known_from_the_start(name, last):
    tokens = [[1, 2, 3]] * 500 + [last]
    table = pa.table(
        {
            "s": [{"a": [1, 2]}] * 300 + [{"a": [1]}] * 201,
            "t": tokens,
            "x": [None] + [[0.5, 1.5]] * 500,
        }
    )
    if name == "a.parquet":
        pq.write_table(table, name, row_group_size=10)
    else:
        with pa.ipc.new_file(name, table.schema) as writer:
            writer.write_table(table, 10)
    (batch,) = feedline.stream(name).batches(999)
    assert batch["t"].tolist() == tokens and batch["x"].shape == (501, 2)


def test_lengths_that_cancel_out_change_the_schema():
    tokens = [[1, 2]] * 10 + [[3], [4, 5, 6]]
    pq.write_table(pa.table({"t": tokens}), "a.parquet", row_group_size=2)
    with pytest.raises(feedline.SchemaChangedError, match="record 10.*inference"):
        list(feedline.stream("a.parquet").batches(99))
    assert feedline.read("a.parquet")["t"].tolist() == tokens


def test_lists_of_one_length_are_padded_by_name_and_mixed_with_others():
    even = feedline.stream(pa.table({"t": [[1, 2], None]}))
    assert next(even.batches(9, pad={"t": 0}))["t_lengths"].tolist() == [2, 0]
    uneven = feedline.stream(pa.table({"t": [[3], [4, 5, 6]]}))
    found = next(feedline.mix([even, uneven], [1, 1]).batches(4, steps=1))["t"].tolist()
    assert sorted(filter(None, found)) == [[1, 2], [3], [4, 5, 6]]
    longer = feedline.stream(pa.table({"t": [[4, 5, 6]]}))
    assert [4, 5, 6] in next(feedline.mix([even, longer], [1, 1]).batches(4))["t"].tolist()
    with pytest.raises(ValueError, match="below 2"):
        next(uneven.batches(9, pad=2**53 + 1))


@pytest.mark.parametrize("step", [1, -1])
def test_a_function_passes_on_text_that_is_all_null(step):
    texts = (["a"] * 500 + [None] * 500)[::step]
    pq.write_table(pa.table({"s": texts}), "a.parquet", row_group_size=500)
    stream = feedline.stream("a.parquet").map(lambda batch, rng: {**batch, "z": batch["s"]})
    (batch,) = stream.batches(1000)
    assert batch["s"].tolist() == batch["z"].tolist() == texts
