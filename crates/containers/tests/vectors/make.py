#!/usr/bin/env python3
# ruff: noqa
"""Has the originals write the container vectors, then read them back for the expected rows.

    make.py all OUT SEED        rebuilds every case under OUT
    make.py read FORMAT PATH    prints the original's rows for a file or folder of yours (PATH#SPLIT picks a split)

Needs GNU tar and four virtual environments under $PEERS: see README.md. Nothing is read from a network.
"""

import contextlib, decimal, gzip, hashlib, io, json, os, random, re, shutil, subprocess, sys, tempfile, warnings
from pathlib import Path

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    TFDS_DISABLE_GCS="1",
    TF_CPP_MIN_LOG_LEVEL="3",
    HF_DATASETS_DISABLE_PROGRESS_BARS="1",
)
warnings.simplefilter("ignore")
VENV = dict(
    webdataset="hf",
    arrayrecord="tfds",
    tfds="tfds",
    mds="mds",
    imagefolder="hf",
    im2rec="mxnet",
    hf="hf",
    megatron="hf",
)
CASES, rng = [], random.Random()


def plain(v):
    """A value as JSON: see README.md."""
    import numpy as np

    if isinstance(v, (bytes, bytearray)):
        return (
            {"hex": v.hex()}
            if len(v) <= 24
            else {"length": len(v), "sha256": hashlib.sha256(v).hexdigest()}
        )
    if isinstance(v, dict):
        return {k: plain(x) for k, x in sorted(v.items())}
    if isinstance(v, (list, tuple)):
        return [plain(x) for x in v]
    if isinstance(v, np.ndarray) and v.dtype != object and v.ndim:
        return {"dtype": str(v.dtype), "shape": list(v.shape), "values": v.ravel().tolist()}
    if isinstance(v, (np.ndarray, np.generic)):
        return plain(v.tolist())
    if hasattr(v, "getbands"):
        return {
            "image": v.format or "raw",
            "mode": v.mode,
            "size": list(v.size),
            "pixels": hashlib.sha256(v.tobytes()).hexdigest(),
        }
    return v if v is None or isinstance(v, (str, int, float)) else str(v)


def lines(rows):
    return "".join(
        json.dumps(plain(r), ensure_ascii=False, separators=(",", ":")) + "\n" for r in rows
    )


def case(fmt, path, note, verdict="ok", expected=None):
    """Runs the original on one input. A good input's rows become, or must equal, its expected file."""
    rows, said = [], "no error"
    try:
        for row in globals()["read_" + fmt](path):
            rows.append(row)
    except Exception as e:
        if verdict == "ok":
            raise
        said = type(e).__name__
    if verdict != "error" and said == "no error":
        expected = expected or re.sub(r"-?\{.*\}", "", path).replace("#", ".") + ".jsonl"
        if os.path.exists(expected):
            assert Path(expected).read_text() == lines(rows), path
        Path(expected).write_text(lines(rows))
    CASES.append([path, fmt, verdict, expected or "-", f"{len(rows)} rows, {said}", note])


def word():
    return "".join(rng.choice("abcdefghijklmnopqrstuvwxyzé雪") for _ in range(rng.randint(1, 9)))


def array(dtype, *shape):
    import numpy as np

    size = int(np.prod(shape))
    step = 0.25 if "float" in dtype else 1
    return (
        np.array([rng.randrange(2 if dtype == "bool" else 100) * step for _ in range(size)])
        .astype(dtype)
        .reshape(shape)
    )


def picture(mode="RGB"):
    from PIL import Image

    return Image.fromarray(array("uint8", rng.randint(3, 7), rng.randint(3, 7), 3) * 2).convert(
        mode
    )


def encoded(kind, mode="RGB"):
    out = io.BytesIO()
    picture(mode).save(out, kind, **({"optimize": True} if kind == "JPEG" else {}))
    return out.getvalue()


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
    return path


# WebDataset


def read_webdataset(path):
    import webdataset as wds

    for s in wds.WebDataset(path, shardshuffle=False, empty_check=False):
        yield {k: v for k, v in s.items() if k not in ("__url__", "__local_path__")}


def make_webdataset():
    import tarfile, webdataset as wds
    from webdataset.shardlists import expand_urls

    def write(name, samples, mtime=0):
        with wds.TarWriter("webdataset/" + name, mtime=mtime) as w:
            for s in samples:
                w.write(s)
        return "webdataset/" + name

    def gnu(name, form, members):
        with tempfile.TemporaryDirectory() as d:
            for m in members:
                p = Path(d, m)
                p.parent.mkdir(parents=True, exist_ok=True)
                if m.endswith("/"):
                    p.mkdir(exist_ok=True)
                elif "soft" in m:
                    p.symlink_to(members[-1])
                elif "hard" in m:
                    os.link(Path(d, members[1]), p)
                else:
                    p.write_bytes(word().encode())
            subprocess.run(
                [
                    "tar",
                    "-b1",
                    "--format=" + form,
                    "--owner=0",
                    "--group=0",
                    "--numeric-owner",
                    "--mtime=@0",
                    "--no-recursion",
                    *(
                        ["--pax-option=delete=atime,delete=ctime,comment=x"]
                        if form == "pax"
                        else []
                    ),
                    "-cf",
                    os.path.abspath("webdataset/" + name),
                    *members,
                ],
                cwd=d,
                check=True,
            )
        return "webdataset/" + name

    c = lambda *a, **k: case("webdataset", *a, **k)
    first = rng.randrange(10**5)
    basic = [
        {
            "__key__": f"{first + i:06d}",
            "jpg": encoded("JPEG"),
            "cls": rng.randrange(1000),
            "json": {"caption": word()},
            "npy": array("float32", 2, 3),
        }
        for i in range(3)
    ]
    c(
        write("basic.tar", basic, 1700000000.25 + first),
        "TarWriter; the fractional time gives each member a pax header",
    )
    for z in ("tar.gz", "tgz", "tar.bz2", "tar.xz"):
        c(
            write("basic." + z, basic),
            "the whole tar compressed",
            expected="webdataset/basic.tar.jsonl",
        )
    c(write("empty.tar.gz", []), "no samples")
    c(
        write(
            "uneven.tar",
            [
                {"__key__": "a", "txt": word(), "seg.png": encoded("PNG", "L")},
                {"__key__": "b", "txt": "", "json.gz": [1, 2]},
                {"__key__": "a", "bin": rng.randbytes(512)},
                {"__key__": "v1.2/" + "k" * rng.randint(101, 300) + "雪", "cls": -1},
            ],
        ),
        "fields differ; empty and 512-byte members; two-part extensions; a key comes back; long UTF-8 pax path",
    )
    deep = "d" * rng.randint(70, 90) + "/" + "n" * rng.randint(60, 90)
    for form in ("gnu", "ustar", "pax"):
        c(
            gnu(f"long_{form}.tar", form, [deep + ".cls", deep + ".txt", "short.txt"]),
            f"GNU tar --format={form}: a name over 100 bytes"
            + ("; a global header" if form == "pax" else ""),
        )
    k = f"x{rng.randrange(1000)}"
    c(
        gnu(
            "odd.tar",
            "gnu",
            [
                "./",
                f"./{k}.JPG",
                "README",
                f"./{k}.a.b.txt",
                "__meta__/a.txt",
                ".hidden",
                "._y.txt",
                "y.soft",
                "y.hard",
                "y.txt",
                "sub/._z.txt",
                "sub/z.txt",
                "sub/__m__.txt",
                "p.1.txt",
                "p.2.txt",
                "end.",
            ],
        ),
        "folder, ./, upper case, no dot, __meta__, leading dots, links, dots in the stem, empty extension",
    )
    start = rng.randint(7, 9)
    with wds.ShardWriter(
        "webdataset/shard-%06d.tar.gz", maxcount=3, start_shard=start, verbose=0, mtime=0
    ) as w:
        for i in [0, 1, 2, 2, 3, 4, 5, 6, 7, 8]:
            w.write({"__key__": f"s{i}", "txt": word()})
    c(
        f"webdataset/shard-{{{start:06d}..{start + 3:06d}}}.tar.gz",
        "ShardWriter; one key ends a shard and starts the next",
    )
    c(f"webdataset/shard-{{{start:06d}..{start + 4:06d}}}.tar.gz", "last shard missing", "error")
    n = rng.randint(7, 9)
    Path("webdataset/braces.jsonl").write_text(
        lines(
            {"pattern": p, "names": expand_urls(p)}
            for p in [
                f"a{{{n}..11}}",
                f"a{{0{n}..11}}",
                f"a{{{n}..011}}",
                f"a{{{n}..5}}",
                f"a{{0..{n}..3}}",
                "a{0..10..5}",
                "{x,y}/{0..1}",
                "{x,{y,z}1,}t",
                "{a..c}",
                "a{1}",
                "a{}",
                "a{1..2}::b{x,y}",
                "a\\{1..2\\}",
                "a*",
            ]
        )
    )
    CASES.append(
        [
            "webdataset/braces.jsonl",
            "braces",
            "ok",
            "webdataset/braces.jsonl",
            "expand_urls",
            "patterns with their names",
        ]
    )

    good = gnu("small.tar", "ustar", ["a.cls", "a.txt", "b.cls", "b.txt", "c.cls", "c.txt"])
    c(good, "three samples; the source of bad_*")
    data = Path(good).read_bytes()
    at = 1024 * rng.choice([3, 5])
    for name, bad, note in [
        ("cut_data", data[: at + 512], "ends after a header"),
        ("cut_header", data[: at + 100], "ends inside a header"),
        ("cut_member", data[:at], "ends between two members of a sample"),
        ("checksum", flip(data, at), "a header changed"),
        ("duplicate", data[:1024] + data, "one extension twice in a sample"),
    ]:
        c(put(f"webdataset/bad_{name}.tar", bad), note, "error")
    c(
        put("webdataset/bad_joined.tar.gz", gzip.compress(data + data, mtime=0)),
        "two tars joined: read all 6 samples or refuse",
        "error",
    )
    z = gzip.compress(data, mtime=0)
    c(put("webdataset/bad_crc.tar.gz", flip(z, len(z) - 8)), "gzip CRC wrong", "error")
    c(put("webdataset/bad_trailer.tar.gz", z[:-8]), "gzip trailer cut off", "error")


# ArrayRecord


def read_arrayrecord(path):
    from array_record.python.array_record_module import ArrayRecordReader

    with tempfile.TemporaryDirectory() as d:
        if path.endswith(".stored"):
            path = put(d + "/f", gzip.decompress(Path(path).read_bytes()))
        reader = ArrayRecordReader(path)
        if not reader.ok():
            reader.close()
        yield from (reader.read([i])[0] for i in range(reader.num_records()))


def make_arrayrecord():
    from array_record.python.array_record_module import ArrayRecordWriter

    def write(options, records):
        with tempfile.TemporaryDirectory() as d:
            w = ArrayRecordWriter(d + "/f", options)
            for r in records:
                w.write(r)
            w.close()
            return Path(d, "f").read_bytes()

    def c(name, data, note, *a, **k):
        case(
            "arrayrecord",
            put(f"arrayrecord/{name}.array_record.stored", gzip.compress(data, mtime=0)),
            note,
            *a,
            **k,
        )

    text = lambda n: (word().encode() * n)[:n]
    basic = (
        [b""]
        + [text(rng.randint(1, 400)) for _ in range(rng.choice([9, 11]))]
        + [rng.randbytes(200), b""]
    )
    case(
        "arrayrecord",
        put("arrayrecord/basic.array_record", write("group_size:1", basic)),
        "group_size:1, zstd: as TFDS writes",
    )
    same = dict(expected="arrayrecord/basic.array_record.jsonl")
    g = rng.randint(3, 5)
    for name, o in [
        ("none", "group_size:1,uncompressed"),
        ("none_grouped", f"group_size:{g},uncompressed"),
        ("zstd_grouped", f"group_size:{g},zstd:{g}"),
        ("brotli", f"group_size:{g},brotli"),
        ("snappy", f"group_size:{g},snappy"),
        ("one_group", "group_size:65536"),
        ("padded", f"group_size:{g + 3},pad_to_block_boundary:true"),
    ]:
        c(name, write(o, basic), o, **same)
    c(
        "transposed",
        write(f"group_size:{g},transpose", basic),
        "transposed chunks",
        "may refuse",
        **same,
    )
    c("empty", write("group_size:1", []), "no records")
    none = "group_size:1,uncompressed"
    c(
        "long",
        write(none, [text(9), text(rng.randint(140000, 200000)), text(9)]),
        "one record over three blocks or more",
    )
    fill = 65536 - 64 - 40 - 5
    c(
        "split_header",
        write(none, [text(fill - rng.randint(1, 39)), text(30), text(5)]),
        "a block header inside a chunk header",
    )
    c("on_boundary", write(none, [text(fill), text(30)]), "a chunk that starts at 65536")
    c(
        "many_empty",
        write(f"group_size:{rng.randint(130, 150)}", [b""] * 160 + [text(3)]),
        "a chunk with more records than bytes, so padded",
    )
    data = write(none, [text(50), text(70000), text(50)])
    c("small", data, "the source of bad_*")
    for name, bad, note in [
        ("data", flip(data, 110 + g), "record byte changed"),
        ("header", flip(data, 64 + 8), "chunk header changed"),
        ("block", flip(data, 65536 + 9), "block header changed"),
        ("signature", flip(data, 48), "signature changed"),
        ("cut", data[:-g], "last bytes missing"),
        ("cut_block", data[:-65536], "last block missing"),
        (
            "joined",
            data + write(none, [text(50), text(70000), text(50), text(7)]),
            "two files joined",
        ),
    ]:
        c("bad_" + name, bad, note, "error")


# TFDS


def tfds_module():
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True
    return tfds


def read_tfds(path):
    """Rows in file order, through the dataset's own features; images stay encoded."""
    import tensorflow as tf

    tfds = tfds_module()
    folder, split = path.split("#")
    b = tfds.builder_from_directory(folder)
    skip = {
        k: tfds.decode.SkipDecoding()
        for k, f in b.info.features.items()
        if isinstance(f, tfds.features.Image)
    }
    if b.info.file_format.value == "array_record":
        rows = (
            b.info.features.deserialize_example(r, decoders=skip)
            for r in b.as_data_source(
                split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
            )
        )
    else:
        rows = b.as_dataset(
            split,
            decoders=skip,
            read_config=tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False),
        )
    for row in rows:
        yield tf.nest.map_structure(
            lambda t: t.to_list() if isinstance(t, tf.RaggedTensor) else t.numpy(), row
        )


def make_tfds():
    import numpy as np, tensorflow as tf

    tfds = tfds_module()
    F = tfds.features

    def build(name, features, splits, form="tfrecord", shards=1):
        class Made(tfds.core.GeneratorBasedBuilder, skip_registration=True):
            VERSION = tfds.core.Version("1.0.0")

            def _info(self):
                return tfds.core.DatasetInfo(
                    builder=self,
                    features=F.FeaturesDict(features),
                    supervised_keys=("image", "label") if "image" in features else None,
                )

            def _split_generators(self, _):
                return {s: self._generate_examples(r) for s, r in splits.items()}

            def _generate_examples(self, rows):
                yield from enumerate(rows)

        Made.name = name
        with tempfile.TemporaryDirectory() as d:
            b = Made(data_dir=d, file_format=form)
            b.download_and_prepare(
                download_config=tfds.download.DownloadConfig(
                    num_shards=shards, try_download_gcs=False
                )
            )
            return shutil.copytree(b.data_dir, f"tfds/{name}/1.0.0")

    def c(folder, split, note, *a):
        name = folder.split("/")[1] + "." + re.sub(r"\W+", "_", split).strip("_")
        case("tfds", f"{folder}#{split}", note, *a, expected=None if a else f"tfds/{name}.jsonl")

    names = [word() for _ in range(4)]
    vision = lambda: {
        "image": F.Image(shape=(None, None, 3)),
        "label": F.ClassLabel(names=names),
        "id": F.Text(),
    }
    row = lambda: {
        "image": io.BytesIO(encoded(rng.choice(["PNG", "JPEG"]))),
        "label": rng.choice([-1, 0, 1, 2, 3]),
        "id": word(),
    }
    d = build(
        "pictures",
        vision(),
        {"train": [row() for _ in range(10)], "test": [row() for _ in range(3)]},
        shards=3,
    )
    c(d, "train", "TFRecord, three shards; images, labels, text")
    c(d, "test", "a second split")
    c(d, "train[25%:75%]", "both ends fall on a half: 2.5 and 7.5")
    c(d, f"train[-{rng.randint(2, 4)}:]+test[:1]", "negative index; a sum")
    c(
        build("pictures_ar", vision(), {"train": [row() for _ in range(4)]}, "array_record"),
        "train",
        "ArrayRecord",
    )
    c(
        build("pictures_pq", vision(), {"train": [row() for _ in range(4)]}, "parquet"),
        "train",
        "Parquet of serialized Examples",
    )

    kinds = {
        "flag": np.bool_,
        "u8": np.uint8,
        "u64": np.uint64,
        "f64": np.float64,
        "f16": np.float16,
        "scalar": F.Scalar(np.int32),
        "fixed": F.Tensor(shape=(2, 3), dtype=np.float32),
        "rows": F.Tensor(shape=(None, 2), dtype=np.int32),
        "raw": F.Tensor(shape=(3,), dtype=np.int16, encoding="bytes"),
        "zipped": F.Tensor(shape=(None, None), dtype=np.float64, encoding="zlib"),
        "meta": {"a/b": F.Text(), "inner": {"n": np.int64}},
        "tokens": F.Sequence(np.int64),
        "pair": F.Sequence(F.Text(), length=2),
        "objects": F.Sequence({"box": F.BBoxFeature(), "kind": F.ClassLabel(num_classes=5)}),
        "nested": F.Sequence(F.Sequence(np.int32)),
        "deep": F.Sequence(F.Sequence(F.Sequence(np.int32))),
        "audio": F.Audio(sample_rate=8000),
        "words": F.Translation(["de", "en"]),
    }
    ints = lambda n: [rng.randint(-9, 999) for _ in range(n)]
    rows = [
        {
            "flag": i % 2 == 0,
            "u8": rng.randrange(256),
            "u64": 2**64 - 1 - i,
            "f64": 0.1 + i,
            "f16": 0.5 * i,
            "scalar": ints(1)[0],
            "fixed": array("float32", 2, 3),
            "rows": array("int32", i, 2),
            "raw": array("int16", 3),
            "zipped": array("float64", i + 1, 2) + 0.1,
            "meta": {"a/b": word(), "inner": {"n": i}},
            "tokens": ints(i * 2),
            "pair": [word(), ""],
            "objects": [
                {"box": F.BBox(0.0, 0.25, 0.5, 1.0), "kind": rng.randrange(5)} for _ in range(i)
            ],
            "nested": [ints(rng.randint(0, 3)) for _ in range(i)],
            "deep": [[ints(2), []], [ints(i)]],
            "audio": array("int64", 4),
            "words": {"de": word(), "en": word()},
        }
        for i in range(3)
    ]
    d = build("kinds", kinds, {"train": rows})
    c(d, "train", "every way of flattening; the keys as stored are in kinds.flat.jsonl")
    flat = [
        tf.train.Example.FromString(r.numpy()).features.feature
        for r in tf.data.TFRecordDataset(d + "/kinds-train.tfrecord-00000-of-00001")
    ]
    Path("tfds/kinds.flat.jsonl").write_text(
        lines(
            {
                k: {f.WhichOneof("kind"): list(getattr(f, f.WhichOneof("kind")).value)}
                for k, f in e.items()
            }
            for e in flat
        )
    )

    d = build("bad_short", {"n": np.int64}, {"train": [{"n": i + 1} for i in range(6)]}, shards=2)
    shard = Path(d, "bad_short-train.tfrecord-00001-of-00002")
    shard.write_bytes(shard.read_bytes()[: shard.stat().st_size * 2 // 3])
    c(d, "train", "a shard cut between records", "error")


# MDS


def read_mds(path):
    from streaming import StreamingDataset

    with tempfile.TemporaryDirectory() as d:  # The original writes into the folder that it reads.
        rows = StreamingDataset(
            local=shutil.copytree(path, d + "/copy"), batch_size=1, download_retry=0
        )
        yield from (rows[i] for i in range(rows.num_samples))


def make_mds():
    from streaming import MDSWriter
    from streaming.base.util import merge_index

    def write(name, columns, rows, **options):
        with MDSWriter(out="mds/" + name, columns=columns, **options) as w:
            for r in rows:
                w.write(r)
        return "mds/" + name

    numbers = "uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64".split()
    kinds = {n: (n, lambda n=n: array(n, 1)[0]) for n in numbers} | {
        "Bytes": ("bytes", lambda: rng.randbytes(rng.randint(0, 9))),
        "text": ("str", word),
        "n": ("int", lambda: rng.randint(-(2**62), 2**62)),
        "any": ("ndarray", lambda: array(rng.choice(numbers), 2, rng.randint(1, 3))),
        "typed": ("ndarray:uint8", lambda: array("uint8", rng.choice([3, 256]))),
        "shaped": ("ndarray:float32:2,2", lambda: array("float32", 2, 2)),
        "json": ("json", lambda: {"k": [word(), None]}),
        "big": ("str_int", lambda: 10**30 + rng.randrange(99)),
        "real": ("str_float", rng.random),
        "exact": ("str_decimal", lambda: decimal.Decimal("1.10")),
        "pil": ("pil", lambda: picture(rng.choice(["L", "RGB", "RGBA"]))),
        "jpeg": ("jpeg", lambda: encoded("JPEG")),
        "png": ("png", picture),
        "pngs": ("list[png]", lambda: [picture() for _ in range(rng.randint(0, 2))]),
        "jpegs": ("jpeg_array", lambda: [encoded("JPEG", "L")] * 2),
    }
    case(
        "mds",
        write(
            "kinds",
            {k: v[0] for k, v in kinds.items()},
            [{k: v[1]() for k, v in kinds.items()} for _ in range(3)],
        ),
        "the encodings",
    )
    columns = {"tokens": "ndarray:int32", "id": "int", "text": "str"}
    rows = [
        {"tokens": array("int32", rng.randint(1, 12)), "id": i, "text": word()}
        for i in range(rng.randint(9, 12))
    ]
    case(
        "mds",
        write("basic", columns, rows, size_limit=500, hashes=["sha1", "xxh64"]),
        "several shards, with hashes",
    )
    same = dict(expected="mds/basic.jsonl")
    for z in ["zstd", f"gz:{rng.randint(1, 9)}", "br", "bz2", "snappy"]:
        case(
            "mds",
            write(z.split(":")[0], columns, rows, compression=z, hashes=["xxh3_64"]),
            "compression " + z,
            **same,
        )
    cut = rng.randint(2, 6)
    (
        write("merged/0", columns, rows[:cut]),
        write("merged/1", columns, rows[cut:], compression="zstd:7"),
    )
    merge_index(
        [os.path.abspath(f"mds/merged/{i}/index.json") for i in (0, 1)],
        os.path.abspath("mds/merged"),
    )
    case("mds", "mds/merged", "merge_index: names with folders, mixed compression", **same)
    case(
        "mds",
        write("pickled", {"p": "pkl"}, [{"p": [1]}]),
        "a pickle: give its bytes or refuse, never load it",
        "may refuse",
    )
    for name, change, note in [
        ("changed", lambda b: flip(b, len(b) - 1), "a value changed; the index has its hash"),
        ("cut", lambda b: b[:-4], "last token missing"),
    ]:
        shard = Path(
            write(
                "bad_" + name,
                {"data": "bytes"},
                [{"data": rng.randbytes(12)} for _ in range(3)],
                hashes=["sha1"],
            ),
            "shard.00000.mds",
        )
        shard.write_bytes(change(shard.read_bytes()))
        case("mds", str(shard.parent), note, "error")


# Folders of images


def read_imagefolder(path):
    from torchvision.datasets import ImageFolder

    rows = ImageFolder(path)
    for (name, label), (image, _) in zip(rows.samples, rows):
        yield {
            "path": os.path.relpath(name, path),
            "label": label,
            "class": rows.classes[label],
            "rgb": image,
        }


def make_imagefolder():
    a, b = rng.choice([("cat", "Zebra"), ("ant", "Yak"), ("bee", "Wren")])
    for name, kind, mode in [
        ("10/a.jpg", "JPEG", "RGB"),
        ("9/b.JPEG", "JPEG", "L"),
        ("9/cmyk.jpg", "JPEG", "CMYK"),
        ("9/png_inside.jpg", "PNG", "RGB"),
        (f"{b}/a.png", "PNG", "RGBA"),
        (f"{b}/b.webp", "WEBP", "RGB"),
        (f"{a}/z.png", "PNG", "P"),
        (f"{a}/s/t/a.png", "PNG", "L"),
        (f"{a}/s-x/a.png", "PNG", "RGB"),
        (f"{a}/.h.png", "PNG", "RGB"),
        (f"{a}/no.gif", "GIF", "P"),
        ("top.png", "PNG", "RGB"),
    ]:
        put("imagefolder/tree/" + name, encoded(kind, mode))
    case(
        "imagefolder",
        "imagefolder/tree",
        "order of classes and subfolders; grey, CMYK, alpha, palette; a false extension; skipped files",
    )
    (
        put("imagefolder/bad_empty/a/a.png", encoded("PNG")),
        put("imagefolder/bad_empty/b/notes.txt", b"x"),
    )
    case("imagefolder", "imagefolder/bad_empty", "a class with no image", "error")


def read_im2rec(path):
    from mxnet import recordio
    from mxnet.tools import im2rec

    if path.endswith(".lst"):
        with contextlib.redirect_stdout(io.StringIO()):
            rows = list(im2rec.read_list(path))
        yield from ({"id": r[0], "path": r[1], "labels": r[2:]} for r in rows)
        return
    records = recordio.MXIndexedRecordIO(path[:-4] + ".idx", path, "r")
    for key in records.keys:
        header, body = recordio.unpack(records.read_idx(key))
        yield {"key": key, "id": header.id, "label": header.label, "body": body}


def make_im2rec():
    from mxnet.tools import im2rec

    run = lambda name, *a: subprocess.run(
        [sys.executable, im2rec.__file__, "im2rec/" + name, "imagefolder/tree", *a],
        check=True,
        capture_output=True,
    )
    run("tree", "--list", "--recursive"), run("tree", "--pass-through")
    case("im2rec", "im2rec/tree.lst", "--list --recursive on imagefolder/tree")
    case("im2rec", "im2rec/tree.rec", "--pass-through")
    paths = [r["path"] for r in read_im2rec("im2rec/tree.lst")][:3]
    for name, flags in [("multi", ["--pack-label"]), ("first", [])]:
        put(
            f"im2rec/{name}.lst",
            "".join(
                f"{rng.randrange(10**6)}\t"
                + "".join(f"{rng.randrange(40) / 4}\t" for _ in range(i + 1))
                + p
                + "\r\n"
                for i, p in enumerate(paths)
            ).encode(),
        )
        run(name, "--pass-through", *flags)
        case(
            "im2rec",
            f"im2rec/{name}.rec",
            "one to three labels in a CRLF list, "
            + ("with" if flags else "without")
            + " --pack-label",
        )
    case("im2rec", "im2rec/multi.lst", "that list (written by this script)")
    case(
        "im2rec",
        put("im2rec/bad.lst", f"0\t1\t{paths[0]}\n1 1 {paths[1]}\n2\tcat\t{paths[2]}\n".encode()),
        "spaces for tabs; a word for a label",
        "error",
    )


# Hugging Face datasets


def read_hf(path):
    import datasets

    folder, _, split = path.partition("#")
    rows = datasets.load_from_disk(folder)
    rows = rows[split] if split else rows
    for name, feature in rows.features.items():
        if isinstance(feature, datasets.Image):
            rows = rows.cast_column(name, datasets.Image(decode=False))
    yield from rows.with_format(None)


def make_hf():
    import datasets as D, pyarrow as pa

    V = D.Value

    def save(name, rows, **options):
        rows.save_to_disk("hf/" + name, **options)
        return "hf/" + name

    features = D.Features(
        {
            "text": V("string"),
            "long": V("large_string"),
            "blob": V("binary"),
            "flag": V("bool"),
            "half": V("float16"),
            "label": D.ClassLabel(names=[word() for _ in range(3)]),
            "ids": D.List(V("int32")),
            "vector": D.List(V("float32"), length=3),
            "grid": D.Array2D((2, 2), "int16"),
            "meta": {"n": V("int64")},
            "objects": D.List({"k": V("uint8")}),
            "image": D.Image(),
        }
    )
    rows = [
        {
            "text": None if i == 1 else word(),
            "long": word(),
            "blob": rng.randbytes(i),
            "flag": i == 0,
            "half": array("float16", 1)[0],
            "label": i - 1,
            "ids": None if i == 2 else array("int32", i * 3),
            "vector": array("float32", 3),
            "grid": array("int16", 2, 2),
            "meta": {"n": rng.randrange(99)},
            "objects": [{"k": rng.randrange(9)}] * i,
            "image": {"bytes": encoded("PNG"), "path": None},
        }
        for i in range(3)
    ]
    case(
        "hf",
        save("kinds", D.Dataset.from_list(rows, features=features)),
        "the feature types; nulls",
    )
    text = lambda n: D.Dataset.from_dict(
        {
            "input_ids": [array("int64", rng.randint(0, 6)).tolist() for _ in range(n)],
            "text": [word() for _ in range(n)],
        }
    )
    folder = save(
        "dict",
        D.DatasetDict(train=text(rng.randint(10, 14)).shuffle(seed=1), test=text(2)),
        num_shards={"train": 3, "test": 1},
    )
    case("hf", folder + "#train", "a DatasetDict; three shards, saved after a shuffle")
    case("hf", folder + "#test", "its other split")
    numbers = lambda n: D.Dataset.from_dict({"n": pa.array(array("int8", n))})
    case("hf", save("batches", numbers(rng.randint(1001, 1050))), "two record batches in a file")
    folder = save("stale", text(4), num_shards=2)
    text(3).save_to_disk(folder)
    case("hf", folder, "saved twice: two old shards are still there")
    for name, size, note in [
        ("cut", -30, "ends inside a batch"),
        ("cut_batch", None, "ends between batches"),
    ]:
        file = Path(save("bad_" + name, numbers(1005)), "data-00000-of-00001.arrow")
        data = file.read_bytes()
        file.write_bytes(data[: size or data.rindex(b"\xff" * 4, 0, len(data) - 8)])
        case("hf", str(file.parent), note, "error")


# Megatron token files


def megatron_module():
    import torch

    if not hasattr(
        torch.jit, "script"
    ):  # The package asks for it on import; its token files never use it.
        torch.jit.script = lambda f: f
    from megatron.core.datasets import indexed_dataset

    return indexed_dataset


def read_megatron(path):
    prefix, _, modes = path.partition("#")
    rows = megatron_module().IndexedDataset(prefix, multimodal=bool(modes))
    for i in range(len(rows)):
        tokens, mode = (
            rows[i] if modes else (rows[i], None)
        )  # A view that dangles once `rows` is dropped.
        yield {
            "document": int(rows.document_indices.searchsorted(i, "right")) - 1,
            "tokens": tokens.copy(),
        } | ({"mode": mode} if modes else {})


def make_megatron():
    import numpy as np

    def write(name, dtype, documents, multimodal=False):
        w = megatron_module().IndexedDatasetBuilder(
            f"megatron/{name}.bin", getattr(np, dtype), multimodal
        )
        for lengths in documents:
            tokens = [
                rng.randrange(min(np.iinfo(dtype).max, 200000) + 1) for _ in range(sum(lengths))
            ]
            w.add_document(tokens, lengths, [rng.randrange(3) for _ in lengths])
        w.finalize(f"megatron/{name}.idx")
        return "megatron/" + name

    n = lambda: rng.randint(1, 12)
    case(
        "megatron",
        write("u16", "uint16", [[n()] for _ in range(rng.randint(5, 8))]),
        "a sequence for each document",
    )
    case(
        "megatron",
        write("i32", "int32", [[n(), n(), n()], [], [n(), 0], [n()]]),
        "several sequences in a document; an empty document and sequence",
    )
    case(
        "megatron",
        write("modes", "int32", [[n(), n()], [n()]], True) + "#modes",
        "a mode for each sequence",
        expected="megatron/modes.jsonl",
    )
    for name, ending, change, note in [
        ("cut_bin", "bin", lambda b: b[:-2], "last token missing"),
        ("cut_idx", "idx", lambda b: b[:-3], "index cut"),
        ("long_bin", "bin", lambda b: b[:6] + b, "tokens that are not this index's"),
        (
            "dtype",
            "idx",
            lambda b: b[:17] + b"\1" + b[18:],
            "the type changed from uint16 to uint8",
        ),
    ]:
        file = Path(write("bad_" + name, "uint16", [[n() + 3], [n()], [n()]]) + "." + ending)
        file.write_bytes(change(file.read_bytes()))
        case("megatron", str(file.with_suffix("")), note, "error")


if __name__ == "__main__":
    verb, *args = sys.argv[1:] or sys.exit(__doc__)
    inside = lambda fmt, *a: subprocess.run(
        [f"{os.environ['PEERS']}/{VENV[fmt]}/bin/python", os.path.abspath(__file__), *a], check=True
    )
    if verb == "read":
        inside(args[0], "_read", *args)
    elif verb == "_read":
        print(lines(globals()["read_" + args[0]](args[1])), end="")
    elif verb == "all":
        Path(args[0]).mkdir(parents=True, exist_ok=True)
        Path(args[0], "cases.tsv").write_text(
            "input\tformat\tverdict\texpected\toriginal\texercises\n"
        )
        for fmt in VENV:
            inside(fmt, "_make", fmt, *args)
    elif verb == "_make":
        fmt, out, seed = args
        os.chdir(out)
        shutil.rmtree(fmt, ignore_errors=True)
        os.mkdir(fmt)
        rng.seed(f"{fmt} {seed}")
        globals()["make_" + fmt]()
        with open("cases.tsv", "a") as f:
            f.writelines("\t".join(c) + "\n" for c in CASES)
