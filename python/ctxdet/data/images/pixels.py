"""One way in for every kind of image, and resizing."""

import os
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ctxdet._utils.arrays import Array, Pixels, finite_array, real_array
from ctxdet.data.images import decoding
from ctxdet.data.images.depth import array_to_bytes, deep_to_bytes
from ctxdet.errors import InputError

ImageSource: TypeAlias = str | os.PathLike[str] | Image.Image | Array
NON_ARRAY_SOURCES = (str, os.PathLike, Image.Image)

MAX_PIXELS = 160_000_000
_REDUCING_GAP = 1.5  # Pillow first shrinks by whole factors, which is quick, to this times the size


def load_image(source: ImageSource) -> Pixels:
    """The upright image, as (height, width, 3) RGB or (height, width) grey.

    Alpha is dropped. Deeper values are brought to 8 bits, keeping their contrast.
    """
    if isinstance(source, Image.Image):
        _check_size(*source.size)
        with decoding.naming_damage(getattr(source, "filename", "") or "a PIL image"):
            values = decoding.upright_values(source)
    elif isinstance(source, str | os.PathLike):
        with decoding.opened(source) as image:
            _check_size(*image.size)
            values = decoding.file_values(image)
    else:
        return array_to_bytes(image_array(source))
    return values if values.dtype == np.uint8 else deep_to_bytes(values)


def image_size(source: ImageSource) -> tuple[int, int]:
    """The upright image's (width, height). A file is not decoded."""
    if isinstance(source, Image.Image):
        turned = decoding.orientation(source) in decoding.QUARTER_TURNS
        return (source.height, source.width) if turned else source.size
    if isinstance(source, str | os.PathLike):
        with decoding.opened(source) as image:
            return image_size(image)
    height, width = image_array(source).shape[:2]
    return width, height


def image_array(values: ArrayLike) -> Array:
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
    image = Image.fromarray(pixels)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=_REDUCING_GAP))


def shrink(pixels: Pixels, max_side: int) -> Pixels:
    """`pixels`, scaled down if a side is longer than `max_side`."""
    height, width = pixels.shape[:2]
    scale = min(1.0, max_side / max(width, height))
    return resize(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"an image must have 1 to {MAX_PIXELS:,} pixels, not {width}x{height}")
