import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from ctxdet import InputError
from ctxdet.data.images import image_size, image_suffixes, load_image, to_rgb
from ctxdet.errors import ImageError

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


def test_the_suffixes_are_those_of_still_images():
    assert image_suffixes() >= {".avif", ".gif", ".jfif", ".jp2", ".jpg", ".mpo", ".pgm", ".webp"}
    assert not image_suffixes() & {".eps", ".h5", ".mpg", ".palm", ".pcd", ".pdf", ".ps", ".wmf"}


def ramp(low, high, dtype):
    return np.tile(np.linspace(low, high, 120), (60, 1)).astype(dtype)


def assert_is_a_full_ramp(pixels):
    np.testing.assert_allclose(pixels, ramp(0, 255, float), atol=1.5)


@pytest.mark.parametrize(
    ("low", "high", "dtype", "suffix"),
    [
        *((0, 2**bits - 1, "u2", suffix) for bits in (10, 12, 14, 16) for suffix in ("png", "pgm")),
        *((7970, 8089, dtype, "tif") for dtype in ("<u2", ">u2", "i4", "f4")),
        (29000, 29119, "u2", "jp2"),
        (-1024, 3071, "i4", "tif"),
        (2**30, 2**30 + 119, "i4", "tif"),
        (0, 1, "f4", "tif"),
        (0, 0.02, "f4", "tif"),
        (-25, -3, "f4", "tif"),
        (293, 310, "f4", "pfm"),
    ],
)
def test_deep_files_keep_their_contrast(tmp_path, low, high, dtype, suffix):
    Image.fromarray(ramp(low, high, dtype)).save(path := tmp_path / f"a.{suffix}")
    assert_is_a_full_ramp(load_image(path))


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(0, 4095, "u2"), (200, 319, "u2"), (-1024, 3071, "i2"), (0, 4095, "f8"), (293, 310, "f4")],
)
def test_deep_arrays_keep_their_contrast(low, high, dtype):
    assert_is_a_full_ramp(load_image(ramp(low, high, dtype)))


def test_photos_from_one_sensor_share_a_scale():
    assert load_image(ramp(800, 3200, "u2"))[0, [0, -1]].tolist() == [50, 199]


@pytest.mark.parametrize(
    ("dtype", "fill", "strays"),
    [("u2", 0, (60000, 65535)), ("f4", np.nan, (np.inf, -np.inf)), ("f4", -3.4e38, (9e3, 1e9))],
)
def test_stray_pixels_and_missing_data_take_no_contrast(tmp_path, dtype, fill, strays):
    values = ramp(7970, 8089, dtype)
    values[:20], values[30, :2] = fill, strays
    Image.fromarray(values).save(path := tmp_path / "a.tif")
    pixels = load_image(path)
    assert (np.diff(pixels[-1].astype(int)) > 0).all()
    assert not pixels[:20].any()


def tiff(values, photometric, compressed=False, orientation=1):
    """Pillow writes no deep colour, and no signed 16-bit or unsigned 32-bit samples."""
    height, width, bands = np.atleast_3d(values).shape
    order = ">" if values.dtype.byteorder == ">" else "<"
    strip = zlib.compress(values.tobytes()) if compressed else values.tobytes()
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if compressed else 1}
    tags |= {262: photometric, 273: 8, 274: orientation, 277: bands, 278: height, 279: len(strip)}
    tags[339] = 1 if values.dtype.kind == "u" else 2
    return b"".join(
        [
            (b"MM" if order == ">" else b"II") + struct.pack(f"{order}HI", 42, 8 + len(strip)),
            strip + struct.pack(f"{order}H", len(tags)),
            *(struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items()),
            bytes(4),
        ]
    )


def png(values):
    height, width, bands = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = struct.pack(">IIBB3x", width, height, 16, {2: 4, 3: 2, 4: 6}[bands])
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    )


COLOUR = np.dstack([ramp(0, 1023, "u2"), ramp(1023, 0, "u2"), ramp(0, 1023, "u2")])
DEEP_FILES = {
    "colour png": png(COLOUR),
    "colour and alpha png": png(COLOUR[..., [0, 1, 2, 2]]),
    "grey and alpha png": png(COLOUR[..., :2]),
    "colour tiff": tiff(COLOUR, 2),
    "big-endian colour tiff": tiff(COLOUR.astype(">u2"), 2),
    "compressed colour tiff": tiff(COLOUR.astype(">u2"), 2, compressed=True),
    "turned colour tiff": tiff(np.rot90(COLOUR), 2, orientation=6),
    "signed tiff": tiff(ramp(-500, 900, "i2"), 1),
    "unsigned 32-bit tiff": tiff(ramp(0, 2**32 - 1, "u4"), 1),
    "white is zero": tiff(ramp(4095, 0, "u2"), 0),
}


@pytest.mark.parametrize("name", DEEP_FILES)
def test_deep_files_from_other_writers(tmp_path, name):
    (path := tmp_path / "image").write_bytes(DEEP_FILES[name])
    pixels = np.atleast_3d(load_image(path))
    assert_is_a_full_ramp(pixels[..., 0])
    if "colour" in name:
        assert_is_a_full_ramp(255 - pixels[..., 1])


NOISE = np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8)


def encoded(kind, pixels=NOISE, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


JPEGS = {
    "baseline": encoded("JPEG"),
    "grey": encoded("JPEG", NOISE[..., 0], optimize=True),
    "restarts": encoded("JPEG", restart_marker_rows=1),
    "progressive": encoded("JPEG", progressive=True),
    "progressive grey": encoded("JPEG", NOISE[..., 0], progressive=True),
}


@pytest.mark.parametrize("lost", [1, 2])
@pytest.mark.parametrize("name", JPEGS)
def test_a_jpeg_without_its_end_marker_is_whole(tmp_path, name, lost):
    (path := tmp_path / "a.jpg").write_bytes(JPEGS[name][:-lost])
    expected = np.asarray(Image.open(io.BytesIO(JPEGS[name])))
    assert np.array_equal(load_image(path), expected)
    with Image.open(path) as image:
        assert np.array_equal(load_image(image), expected)


@pytest.mark.parametrize("name", JPEGS)
def test_a_jpeg_without_some_of_its_data_is_named(tmp_path, name):
    content = JPEGS[name]
    markers = [
        end for end in range(2, len(content) - 2) if content[end] == 0xFF and content[end + 1]
    ]
    for end in [*markers, *range(100, len(content) - 40, 37)]:
        (path := tmp_path / "cut.jpg").write_bytes(content[:end])
        with pytest.raises(ImageError, match=r"cut\.jpg"):
            load_image(path)


def test_a_png_without_its_end_chunk_is_whole_and_a_shorter_one_is_named(tmp_path):
    for lost in range(1, 13):
        (path := tmp_path / "a.png").write_bytes(encoded("PNG")[:-lost])
        assert np.array_equal(load_image(path), NOISE)
    path.write_bytes(encoded("PNG")[:-300])
    with Image.open(path) as image, pytest.raises(ImageError, match=r"a\.png"):
        load_image(image)


def exif(*entries):
    """Of (tag, type, count, value)."""
    fields = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + fields + bytes(4)


TURNED = (0x112, 3, 1, 6)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, about the tags
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("block", "turns"),
    [
        (exif(TURNED, (0x11A, 2, 2, ord("7"))), -1),  # a resolution as text
        (exif(TURNED, (0x11A, 2, 2, ord("7")), (0x128, 3, 1, 2)), -1),  # and its unit
        (exif(TURNED, (0x8769, 4, 1, 10**9)), -1),  # a pointer to nowhere
        (exif(TURNED, (0x131, 2, 500, 10**6)), -1),  # text past the end
        (exif((0x112, 3, 1, 0)), 0),
        (exif(TURNED)[:11], 0),
        (b"Exif\0\0not a TIFF header", 0),
    ],
    ids=range(7),
)
def test_bad_exif_costs_nothing(tmp_path, kind, block, turns):
    (path := tmp_path / "photo").write_bytes(encoded(kind, exif=block))
    expected = np.rot90(np.asarray(Image.open(io.BytesIO(encoded(kind)))), turns)
    assert np.array_equal(load_image(path), expected)
    assert image_size(path) == expected.shape[1::-1]
