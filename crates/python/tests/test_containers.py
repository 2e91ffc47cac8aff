"""The containers of data sets, and pictures in a stream."""

import io
import json
import pickle
import shutil
import struct
import tarfile

import feedline
import numpy as np
import pyarrow as pa
import pytest
from feedline import recordio
from PIL import Image


def picture(number, kind="JPEG", **options):
    y, x = np.mgrid[: 40 + number % 7, : 50 + number % 11]
    planes = [x * 4 + number, y * 5, 128 + 100 * np.sin(x / 3 + y / 5 + number)]
    Image.fromarray(np.dstack(planes).astype("uint8")).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture
def photos(tmp_path):
    files = [picture(number, ["JPEG", "PNG", "WEBP"][number % 3]) for number in range(24)]
    feedline.write(tmp_path / "train@3.tar", {"jpg": files, "cls": np.arange(24)})
    return str(tmp_path / "train-{00000..00002}-of-00003.tar"), files


def pixels_by_row(batches):
    return {
        int(row): one.tobytes()
        for batch in batches
        for row, one in zip(batch["cls"], batch["jpg"], strict=True)
    }


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        ("tfds/pictures/1.0.0", {"split": "train[25%:75%]"}, 6),
        ("tfds/pictures_ar", {}, 4),
        ("hf/dict", {"split": "train"}, 12),
        ("mds/merged", {}, 12),
        ("megatron/i32", {}, 6),
        ("imagefolder/tree", {}, 10),
        ("arrayrecord/basic.array_record", {}, 14),
        ("webdataset/basic.tar", {}, 3),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out")
def test_each_container_is_read_indexed_and_streamed(vectors, name, options, rows):
    path = vectors("containers") / name
    assert feedline.count(path, **options) == feedline.verify(path, **options) == rows
    whole = feedline.read(path, **options)
    reader = pickle.loads(pickle.dumps(feedline.Reader(path, **options)))
    assert len(reader) == rows and list(reader[rows - 1]) == list(whole)
    assert (
        sum(batch.num_rows for batch in feedline.stream(path, **options).shuffle().batches(5))
        == rows
    )


def test_pixels_are_within_one_of_pillows(photos):
    name, files = photos
    (batch,) = feedline.stream(name).image("jpg", (16, 20)).batches(24)
    expected = [Image.open(io.BytesIO(file)).resize((20, 16), Image.BILINEAR) for file in files]
    assert batch["jpg"].dtype == np.uint8 and batch["jpg"].shape == (24, 16, 20, 3)
    assert np.abs(batch["jpg"] - np.array(expected, float)).mean() < 1
    (floats,) = (
        feedline.stream(name)
        .image("jpg", (16, 20), mean=0.5, std=[1, 2, 4], layout="chw")
        .batches(24)
    )
    expected = (batch["jpg"] / 255 - 0.5) / [1, 2, 4]
    np.testing.assert_allclose(floats["jpg"], expected.transpose(0, 3, 1, 2), atol=1e-6)


def test_crops_follow_from_seed_epoch_and_row(photos):
    stream = feedline.stream(photos[0]).shuffle(seed=1).image("jpg", 8, crop="random", flip=True)
    first = pixels_by_row(stream.batches(4))
    assert (
        len(first) == 24 and pixels_by_row(pickle.loads(pickle.dumps(stream)).batches(6)) == first
    )
    second = pixels_by_row(stream.batches(4, first_epoch=1))
    assert sum(first[row] == second[row] for row in first) < 3

    batches = stream.batches(4)
    resumed = pixels_by_row([next(batches), next(batches)])
    for rank in range(2):
        again = stream.batches(2, rank=rank, world_size=2)
        again.load_state_dict(batches.state_dict())
        resumed |= pixels_by_row(again)
    assert resumed == first


def test_a_bad_picture_is_named_or_masked(tmp_path):
    files = [picture(0), picture(1)[:-200], b"GIF89a", picture(2)]
    feedline.write(path := tmp_path / "x.tar", {"__key__": list("abcd"), "jpg": files})
    with pytest.raises(feedline.Error, match=r'x\.tar: .*key "b": the jpeg picture is cut'):
        list(feedline.stream(path).rename({"jpg": "x"}).image("x", 8).batches(4))
    with pytest.warns(Warning):
        (batch,) = feedline.stream(path, bad_rows="mask").image("jpg", 8).batches(4)
    assert batch["mask"].tolist() == [True, False, False, True]


def test_pictures_inside_hugging_faces_structs(vectors):
    (batch,) = (
        feedline.stream(vectors("containers") / "hf/kinds", columns=["image"])
        .image("image", 4)
        .batches(3)
    )
    assert batch["image"].shape == (3, 4, 4, 3)


def test_pack_img_has_opencvs_order_of_channels():
    header, rgb = (
        recordio.IRHeader(0, 3.0, 7, 0),
        np.asarray(Image.open(io.BytesIO(picture(0, "PNG")))),
    )
    packed = recordio.pack_img(header, rgb[:, :, ::-1], img_fmt=".png")
    assert np.array_equal(Image.open(io.BytesIO(recordio.unpack(packed)[1])), rgb)
    found, pixels = recordio.unpack_img(packed)
    assert found == header and np.array_equal(pixels, rgb[:, :, ::-1]) and pixels.flags.writeable
    assert recordio.unpack_img(packed, 0)[1].shape == rgb.shape[:2]
    assert (
        np.abs(
            recordio.unpack_img(recordio.pack_img(header, pixels))[1] - pixels.astype(float)
        ).mean()
        < 4
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_unpack_img_turns_a_jpeg_upright_unless_it_is_to_be_unchanged(orientation):
    from PIL import ImageOps

    exif = Image.Exif()
    exif[0x112] = orientation
    file = picture(0, exif=exif)
    packed, stored = recordio.pack((0, 0, 0, 0), file), Image.open(io.BytesIO(file))
    assert np.array_equal(recordio.unpack_img(packed)[1][:, :, ::-1], stored)
    assert np.array_equal(
        recordio.unpack_img(packed, 1)[1][:, :, ::-1], ImageOps.exif_transpose(stored)
    )


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize(
    ("name", "rows"),
    [("mds/merged", 12), ("tfds/pictures_ar/1.0.0", 4), ("hf/stale", 3), ("imagefolder/tree", 10)],
)
def test_a_folder_in_a_bucket_is_streamed_through_the_cache(vectors, bucket, tmp_path, name, rows):
    folder = vectors("containers") / name
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        bucket.fs.pipe(f"{bucket.url}/set/{file.relative_to(folder)}", file.read_bytes())
    options = {"storage_options": bucket.options}
    assert feedline.verify(f"{bucket.url}/set", **options) == rows
    batches = feedline.stream(f"{bucket.url}/set", cache=tmp_path, **options).shuffle().batches(5)
    assert sum(batch.num_rows for batch in batches) == rows
    assert any(path.is_file() for path in tmp_path.rglob("*"))


@pytest.mark.parametrize(
    ("name", "to"), [("m", "mds"), ("t", "megatron"), ("a.array_record", "arrayrecord")]
)
def test_containers_are_written_to_a_bucket(bucket, name, to):
    rows, options = {"tokens": np.arange(12).reshape(4, 3)}, {"storage_options": bucket.options}
    feedline.write(f"{bucket.url}/{name}", rows, to=to, **options)
    reader = feedline.Reader(f"{bucket.url}/{name}", **options)
    assert reader[2]["tokens"].tolist() == [6, 7, 8]


@pytest.fixture
def pets(tmp_path):
    for kind in ("cat", "dog"):
        (tmp_path / "pets" / kind).mkdir(parents=True)
        for number in range(1, 41):
            (tmp_path / "pets" / kind / f"{number:02}.jpg").write_bytes(b"%d" % number)
    return tmp_path / "pets"


def test_a_split_knows_a_picture_by_its_path_in_the_folder(pets, tmp_path):
    def held_out(folder, **options):
        batches = feedline.stream(folder, **options).split(0.3)[1].batches(99)
        return {path for batch in batches for path in batch["path"]} - {"cat/00.jpg"}

    found = held_out(pets)
    (pets / "cat/00.jpg").write_bytes(b"0")
    assert 12 < len(found) < 36 and held_out(shutil.copytree(pets, tmp_path / "a/b")) == found
    assert held_out(pets, where="label = 1") == {path for path in found if path.startswith("dog")}


@pytest.mark.parametrize(
    "change",
    [
        lambda pets: (pets / "cat/40.jpg").rename(pets / "dog/00.jpg"),
        lambda pets: (pets / "dog/07.jpg").write_bytes(b"another"),
    ],
)
def test_a_state_is_refused_once_a_picture_has_changed(pets, change):
    state = feedline.stream(pets).batches(10).state_dict()
    feedline.stream(pets).batches(10).load_state_dict(state)
    change(pets)
    with pytest.raises(feedline.UsageError, match="the data has changed"):
        feedline.stream(pets).batches(10).load_state_dict(state)


def test_a_batch_of_only_bad_pictures_is_masked(tmp_path):
    feedline.write(tmp_path / "a.tar", {"jpg": [picture(0), picture(1)[:400]], "cls": [3, 4]})
    stream = feedline.stream(tmp_path / "a.tar", bad_rows="mask").image("jpg", 8)
    with pytest.warns(feedline.Note, match="masked"):
        good, bad = stream.batches(1)
    assert (good["mask"].tolist(), bad["mask"].tolist()) == ([True], [False])
    assert type(bad["jpg"]) is np.ndarray and np.array_equal(bad["jpg"], np.zeros((1, 8, 8, 3)))


@pytest.mark.parametrize("mode", ["1", "P", "I;16", "I;16B"])
def test_masks_and_depth_maps_in_mds(tmp_path, mode):
    image = Image.frombytes(mode, (11, 3), bytes(range(100, 166)))
    stored = struct.pack("<III", 11, 3, len(mode)) + mode.encode() + image.tobytes()
    feedline.write(tmp_path / "set", {"x": [stored]}, format="mds")
    index = tmp_path / "set/index.json"
    index.write_text(index.read_text().replace('["bytes"]', '["pil"]'))
    found = Image.open(io.BytesIO(feedline.read(tmp_path / "set")["x"][0]))
    assert np.array_equal(np.asarray(found), np.asarray(image))


def test_an_optional_tensor_of_tfds_has_nulls(tmp_path):
    feedline.write(tmp_path / "d-train.tfrecord@1", {"x": [None, 7, None, 9], "n": [0, 1, 2, 3]})
    info = {"name": "d", "splits": [{"name": "train", "shardLengths": ["4"]}]}
    tensor = {"tensor": {"dtype": "int32", "shape": {}, "optional": True}}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    features = {"featuresDict": {"features": {"x": tensor}}}
    (tmp_path / "features.json").write_text(json.dumps(features))
    assert feedline.read(tmp_path)["x"].tolist() == [None, 7, None, 9]


def test_a_list_is_split_alike_with_and_without_its_pictures(pets):
    (pets / "a.lst").write_text("".join(f"{n}\t0\tcat/{n:02}.jpg\n" for n in range(1, 41)))

    def held_out(**options):
        (batch,) = feedline.stream(pets / "a.lst", **options).split(0.3)[1].batches(99)
        return batch["id"].tolist()

    assert held_out() == held_out(columns=["id"])


def test_a_list_is_split_alike_after_another(pets):
    for name, ids in [("a", range(1, 11)), ("b", range(11, 41))]:
        (pets / f"{name}.lst").write_text("".join(f"{n}\t0\tcat/{n:02}.jpg\n" for n in ids))

    def held_out(*names):
        lists = [pets / f"{name}.lst" for name in names]
        (batch,) = feedline.stream(lists).split(0.3)[1].batches(99)
        assert [(pets / path).read_bytes() for path in batch["path"]] == list(batch["image"])
        return batch["id"].tolist()

    assert held_out("a", "b") == held_out("a") + held_out("b")


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_inputs_that_number_their_classes_differently_are_refused(tmp_path, suffix):
    def saved(name, classes):
        features = {"label": {"_type": "ClassLabel", "names": classes}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = pa.table({"label": [0, 1], "x": [5, 6]}, metadata=metadata)
        feedline.write(path := tmp_path / f"{name}.{suffix}", table)
        return path

    first, same = saved("a", ["cat", "dog"]), saved("b", ["cat", "dog"])
    other = saved("c", ["dog", "fox"])
    assert feedline.read([first, same]).num_rows == 4
    assert feedline.read([first, other], columns=["x"]).num_rows == 4
    with pytest.raises(feedline.SchemaError, match="label.*number their classes differently"):
        feedline.read([first, other])


def test_a_copy_of_a_tar_keeps_the_spelling_of_numbers(tmp_path):
    feedline.write(tmp_path / "a.tar", {"__key__": ["a", "b"], "id": [b"7", b"007"]})
    assert feedline.read(tmp_path / "a.tar")["id"].tolist() == [7, 7]
    feedline.convert(tmp_path / "a.tar", tmp_path / "b.tar")
    with tarfile.open(tmp_path / "b.tar") as copy:
        assert [copy.extractfile(member).read() for member in copy] == [b"7", b"007"]
    feedline.convert(tmp_path / "a.tar", tmp_path / "c.tar", where="id = 7")
    assert feedline.read(tmp_path / "c.tar").num_rows == 2


def shrunk(tmp_path, image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    feedline.write(tmp_path / "a.tar", {"png": [file.getvalue()]})
    feedline.convert(tmp_path / "a.tar", tmp_path / "b.tar", shrink=10)
    return Image.open(io.BytesIO(feedline.read(tmp_path / "b.tar")["png"][0]))


@pytest.mark.parametrize("bits", [1, 4, 8])
def test_shrinking_keeps_the_classes_of_a_mask(tmp_path, bits):
    mask = Image.fromarray(np.random.default_rng(0).integers(0, 2**bits, (30, 45), "uint8"))
    mask.putpalette(bytes(range(256)) * 3)
    small = shrunk(tmp_path, mask, "PNG", bits=bits, transparency=1)
    assert small.mode == "P" and small.info["transparency"] == 1
    assert np.array_equal(small, mask.resize((15, 10), Image.NEAREST))
    assert set(np.unique(shrunk(tmp_path, mask.convert("1"), "PNG"))) <= {0, 255}


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_shrinking_keeps_the_metadata_and_refuses_an_animation(tmp_path, kind):
    first, second = (Image.open(io.BytesIO(picture(number))) for number in (0, 77))
    (exif := Image.Exif())[0x112] = 6
    small = shrunk(tmp_path, first, kind, exif=exif, icc_profile=b"profile")
    assert small.getexif()[0x112] == 6 and small.info["icc_profile"] == b"profile"
    with pytest.raises(feedline.Error, match="first frame"):
        shrunk(tmp_path, first, kind, save_all=True, append_images=[second])
