"""Turning paths, PIL images and arrays into upright 8-bit pixels."""

from ctxdet.data.images.decoding import QUARTER_TURNS, exif_orientation, image_suffixes
from ctxdet.data.images.pixels import (
    NON_ARRAY_SOURCES,
    ImageSource,
    image_array,
    image_size,
    load_image,
    resize,
    shrink,
    to_rgb,
)

__all__ = [
    "NON_ARRAY_SOURCES",
    "QUARTER_TURNS",
    "ImageSource",
    "exif_orientation",
    "image_array",
    "image_size",
    "image_suffixes",
    "load_image",
    "resize",
    "shrink",
    "to_rgb",
]
