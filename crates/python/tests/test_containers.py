"""The containers of data sets, and pictures in a stream."""

import io
import pickle

import feedline
import numpy as np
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
