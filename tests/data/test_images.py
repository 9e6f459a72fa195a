"""Folders of images."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

import requant as rq
from requant import Preprocess
from support.feeding import read, tensor

RGB = tensor((1, 4, 6, 3))


def fill(folder, *names):
    """Write flat grey images, whose shade is their position in `names`."""
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (5 + shade, 3), shade).save(folder / name)
    return folder


def shades_and_labels(folder, **options):
    x, labels = read(folder, RGB, **options)
    return x[:, 0, 0, 0, 0].tolist(), labels


def test_classes_are_sorted_and_strays_ignored(tmp_path):
    fill(tmp_path, "cat/2.PNG", "cat/10.bmp", "dog/old/a.png", "cat/.b.png", ".cache/a.png", "__MACOSX/a.png")
    for name in ("README.txt", "cat/Thumbs.db", "dog/._a.png"):
        (tmp_path / name).write_text("stray")
    assert shades_and_labels(tmp_path) == ([0, 1, 2], [0, 0, 1])


def test_numbered_folders_are_their_own_labels(tmp_path):
    assert shades_and_labels(fill(tmp_path, "0/a.png", "02/a.png", "10/a.png")) == ([0, 1, 2], [0, 2, 10])


def test_an_empty_class_keeps_its_number_and_loose_images_are_left_out(tmp_path):
    (fill(tmp_path, "a/a.png", "c/a.png", "preview.png") / "b").mkdir()
    with pytest.warns(UserWarning, match="count as classes"), pytest.warns(UserWarning, match="preview"):
        assert shades_and_labels(tmp_path) == ([0, 1], [0, 2])


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16"])
@pytest.mark.parametrize("shape", [(1, 4, 6, 3), (1, 4, 6, 1), (1, 4, 6), (1, 3, 4, 6)])
def test_every_mode_gives_the_same_pixels(mode, shape, tmp_path, rng):
    grey = rng.integers(0, 256, (4, 6), dtype=np.uint8)
    image = Image.fromarray(grey * np.uint16(257)) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / ("a.tif" if mode == "CMYK" else "a.png"))
    expected = np.broadcast_to(grey[..., None] if shape[-1] != 6 else grey, shape)
    assert_array_equal(read(tmp_path, tensor(shape))[0][0], expected)


def test_images_are_turned_upright_and_resized(tmp_path, rng):
    upright = Image.fromarray(rng.integers(0, 256, (10, 20, 3), dtype=np.uint8))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    expected = np.asarray(upright.resize((6, 4), Image.Resampling.BILINEAR))
    assert_array_equal(read(tmp_path, RGB)[0][0, 0], expected)
    assert_allclose(read(tmp_path, RGB, preprocess=lambda x: x / 255)[0][0, 0], expected / 255, atol=1 / 255)
    assert_array_equal(
        read(tmp_path, RGB, preprocess=lambda x: x[:4, :6])[0][0, 0], np.array(upright)[:4, :6]
    )
    with pytest.raises(ValueError, match=r"\[1, 8, 8, 3\]"):
        read(tmp_path, RGB, preprocess=Preprocess(size=8))


@pytest.mark.parametrize(
    "text",
    [
        "file,label\nc.png,0\na.png,1\nb.png,1",
        "set\\dog\\c.png;cat\ncat\\b.png;dog\na.png;dog",
        "c 0\nb 1\na 1",
    ],
)
def test_a_label_file_may_name_images_and_classes(text, tmp_path):
    (fill(tmp_path, "cat/a.png", "cat/b.png", "dog/c.png") / "y.csv").write_text(text)
    assert shades_and_labels(tmp_path, labels=tmp_path / "y.csv") == ([0, 1, 2], [1, 1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,1\nc.png,0", "no sample is named 'c.png'"),
        ("a.png,1\na.png,0", "twice"),
        ("a.png,1", "such as 'b.png'"),
    ],
)
def test_a_label_file_must_name_each_image_once(text, message, tmp_path):
    (fill(tmp_path, "a.png", "b.png") / "y.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read(tmp_path, RGB, labels=tmp_path / "y.csv")


def test_bad_folders(tmp_path):
    with pytest.raises(ValueError, match="no images"):
        read(tmp_path, RGB)
    (tmp_path / "a.jpg").write_text("not a picture")
    with pytest.raises(ValueError, match=r"cannot read the image .*a\.jpg"):
        read(tmp_path, RGB)
    with pytest.raises(ValueError, match="not one image"):
        read(tmp_path, tensor((1, 24)))


def test_pnm_files_and_32_bit_tiffs(tmp_path):
    Image.new("L", (6, 4), 7).save(tmp_path / "a.pnm")
    Image.new("I", (6, 4), 200).save(tmp_path / "b.tif")
    Image.new("I", (6, 4), 9 * 257).save(tmp_path / "c.pgm")
    assert shades_and_labels(tmp_path) == ([7, 200, 9], None)
    Image.new("I", (6, 4), 70_000).save(tmp_path / "b.tif")
    with pytest.raises(ValueError, match=r"b\.tif: its pixels are integers of unknown range"):
        read(tmp_path, RGB)


@pytest.mark.parametrize("size", [(5, 7), (30, 41)])
def test_resizing_without_antialiasing_is_that_of_resize_bilinear(size, rng):
    image = rng.integers(0, 256, (17, 23, 3), dtype=np.uint8)
    expected = rq.ops.resize_bilinear(np.float32(image[None]), size, half_pixel_centers=True)[0]
    assert_allclose(Preprocess(size, antialias=False)(image), expected, atol=0.501)


def test_a_centre_crop_a_letterbox_and_bgr(rng):
    image = rng.integers(0, 256, (30, 50, 3), dtype=np.uint8)
    scaled = np.asarray(Image.fromarray(image).resize((26, 16), Image.Resampling.BILINEAR))
    assert_array_equal(Preprocess(14, fit="crop", crop_fraction=14 / 16)(image), scaled[1:15, 6:20])
    padded = np.pad(scaled, ((5, 5), (0, 0), (0, 0)), constant_values=9)
    assert_array_equal(Preprocess(26, fit="letterbox", pad=9)(image), padded)
    assert_array_equal(Preprocess(mean=[1, 2, 3], bgr=True)(image), image[..., ::-1] - np.array([1, 2, 3]))
