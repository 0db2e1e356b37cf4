"""Turning paths, PIL images and arrays into upright 8-bit pixels."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError, features

from ctxdet.arrays import Array, Pixels, finite_array, real_array
from ctxdet.errors import ImageError, InputError

ImageSource: TypeAlias = str | os.PathLike[str] | Image.Image | Array

MAX_PIXELS = 160_000_000

QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height

# Pillow recognises these, but leaves decoding them to other programs.
_UNDECODED_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These mostly hold other data: animations, circuit boards, captions, point clouds, plug-ins.
_OTHER_SUFFIXES = {".avifs", ".flc", ".fli", ".gbr", ".iim", ".pcd", ".vst"}


@cache
def image_suffixes() -> frozenset[str]:
    """The suffixes, such as ".jpg", of the still images that the installed Pillow decodes."""
    formats = Image.registered_extensions()  # loads the plugins, which fill `Image.OPEN`
    decoded = {*Image.OPEN, "MPO"} - _UNDECODED_FORMATS  # the JPEG plugin opens MPO
    if not features.check_codec("jpg_2000"):
        decoded.discard("JPEG2000")
    return frozenset(suffix for suffix in formats if formats[suffix] in decoded) - _OTHER_SUFFIXES


def load_image(source: ImageSource) -> Pixels:
    """The upright image, as (height, width, 3) RGB or (height, width) grey.

    Alpha is dropped. 16-bit values, and floats from 0 to 1, are scaled to 8 bits.
    """
    if isinstance(source, Image.Image):
        return _decode(source)
    if isinstance(source, str | os.PathLike):
        with _opened(source) as image:
            return _decode(image)
    return _to_bytes(image_array(source))


def image_size(source: ImageSource) -> tuple[int, int]:
    """The upright image's (width, height). A file is not decoded."""
    if isinstance(source, Image.Image):
        turned = _orientation(source) in QUARTER_TURNS
        return (source.height, source.width) if turned else source.size
    if isinstance(source, str | os.PathLike):
        with _opened(source) as image:
            return image_size(image)
    height, width = image_array(source).shape[:2]
    return width, height


def exif_orientation(path: str | os.PathLike[str]) -> object:
    with _opened(path) as image:
        return _orientation(image)


def image_array(values: Array) -> Array:
    """`values` as (height, width, 3) or (height, width), in its own number type."""
    array = real_array(values, "an image")
    if array.ndim == 3 and 1 <= array.shape[2] <= 4:
        array = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
    elif array.ndim != 2:
        raise InputError(
            f"an image must have shape (height, width) or (height, width, 3), not {array.shape}"
        )
    _check_size(array.shape[1], array.shape[0])
    return finite_array(array, "an image")


def to_rgb(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """`pixels` resampled to (width, height), with antialiasing."""
    if size == pixels.shape[1::-1]:
        return pixels
    image = Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5)
    return np.asarray(image)


def shrink(pixels: Pixels, max_side: int) -> Pixels:
    """`pixels`, scaled down if a side is longer than `max_side`."""
    height, width = pixels.shape[:2]
    scale = min(1.0, max_side / max(width, height))
    return resize(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    try:
        # Given a name, Pillow maps the file into memory, and then garbles rotated TIFFs.
        with open(path, "rb") as file, Image.open(file) as image:  # noqa: PTH123 (Path() is slow)
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        reason = "its format is unknown" if unknown else getattr(error, "strerror", None) or error
        raise ImageError(f"{os.fspath(path)}: cannot read the image: {reason}") from error


def _orientation(image: Image.Image) -> object:
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    # PNG's own method decodes the whole image, to look for EXIF where browsers ignore it.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _decode(image: Image.Image) -> Pixels:
    _check_size(*image.size)
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # some 16-bit files open as 32 bits
        return _to_bytes(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "F":
        return _to_bytes(image_array(np.asarray(image)))
    if image.mode == "P":  # Pillow warns when a palette's transparency goes straight to RGB
        image = image.convert("RGBA")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _to_bytes(array: Array) -> Pixels:
    if array.dtype == np.uint8:
        return array
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind in "bf" and high < 8:
        white = 1
    elif (array.dtype.kind, array.dtype.itemsize) == ("u", 2) or high > 384:
        white = 65535
    else:
        white = 255
    if low < -0.25 * white or high > 1.5 * white:  # resampling overshoots a little
        raise InputError(
            f"an image's values run from {low:g} to {high:g}, not within 0 to 1, 255 or 65535; "
            "pass the image from before normalisation"
        )
    return np.clip(np.rint(array * np.float32(255 / white)), 0, 255).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"an image must have 1 to {MAX_PIXELS:,} pixels, not {width}x{height}")
