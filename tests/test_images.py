import numpy as np
import pytest
from PIL import Image

from ctxdet import InputError
from ctxdet.errors import ImageError
from ctxdet.images import image_size, load_image, to_rgb

GREY = (np.arange(6 * 9).reshape(6, 9) * 4).astype(np.uint8)
RGB = to_rgb(GREY)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "PNG"), ("LA", "png"), ("P", "gif"), ("RGBA", "png"), ("CMYK", "tif"), ("RGB", "BMP")],
)
def test_every_mode_gives_the_same_pixels(tmp_path, mode, suffix):
    Image.fromarray(GREY).convert(mode).save(path := tmp_path / f"thé one.{suffix}")
    assert np.array_equal(to_rgb(load_image(path)), RGB)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
@pytest.mark.parametrize("brightest", [212, 1])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, suffix, brightest):
    grey = np.minimum(GREY, brightest)
    Image.fromarray(grey.astype(np.uint16) * 257).save(path := tmp_path / f"a.{suffix}")
    assert np.array_equal(load_image(path), grey)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_rotation_is_undone(tmp_path, orientation, suffix):
    stored = [
        GREY,
        GREY[:, ::-1],
        GREY[::-1, ::-1],
        GREY[::-1],
        GREY.T,
        np.rot90(GREY),
        GREY[::-1, ::-1].T,
        np.rot90(GREY, -1),
    ]
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored[orientation - 1]).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert image_size(path) == (9, 6)
    np.testing.assert_allclose(load_image(path).astype(int), GREY, atol=8)
    with path.open("rb") as file, Image.open(file) as image:
        assert np.array_equal(load_image(image), load_image(path))


@pytest.mark.parametrize(
    "array",
    [GREY / 255, GREY.astype(float), GREY.astype(int), GREY[..., None], np.dstack([RGB, GREY])],
)
def test_arrays_of_any_usual_kind(array):
    assert np.array_equal(to_rgb(load_image(array)), RGB)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (RGB.transpose(2, 0, 1), "shape"),
        (GREY / 50 - 2, "normalisation"),
        (np.full((2, 2), np.nan), "finite"),
        (np.zeros((0, 4)), "pixels"),
        (np.broadcast_to(np.float32(0), (10**6, 10**6)), "160,000,000 pixels"),
    ],
    ids=range(5),
)
def test_bad_arrays_are_refused(array, message):
    with pytest.raises(InputError, match=message):
        load_image(array)


def test_a_truncated_file_is_named(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(99, 99), dtype=np.uint8)).save(
        path := tmp_path / "cut.jpg"
    )
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ImageError, match=r"cut\.jpg"):
        load_image(path)
