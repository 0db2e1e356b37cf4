"""Getting an image file's upright values out of Pillow."""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BufferedReader
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError, features

from ctxdet._utils.arrays import Array
from ctxdet.data.images import jpeg
from ctxdet.errors import ImageError

QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height

_UPRIGHT: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow recognises these, but leaves decoding them to other programs.
_UNDECODED_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These mostly hold other data: animations, circuit boards, captions, point clouds, plug-ins.
_OTHER_SUFFIXES = {".avifs", ".flc", ".fli", ".gbr", ".iim", ".pcd", ".vst"}

# Ultralytics replaces `Image.open` with one that imports a plugin for unknown formats.
_UNKNOWN_FORMAT = (UnidentifiedImageError, ImportError)
# Pillow's plugins let all of these through on damaged files.
_DAMAGE = (
    *(OSError, ValueError, SyntaxError, TypeError, LookupError, EOFError, RuntimeError),
    *(struct.error, Image.DecompressionBombError),
)

# Each raw mode that keeps the high bytes of 16-bit colour, and the one that keeps the low ones.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_LOW_BYTES = {
    f"{bands};16{order}": f"{bands};16{other}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, other in _OTHER_ORDER.items()
} | {"LA;16B": "ARGB"}  # the second byte, grey's low one, lands in the first band


@cache
def image_suffixes() -> frozenset[str]:
    """The suffixes, such as ".jpg", of the still images that the installed Pillow decodes."""
    formats = Image.registered_extensions()  # loads the plugins, which fill `Image.OPEN`
    decoded = {*Image.OPEN, "MPO"} - _UNDECODED_FORMATS  # the JPEG plugin opens MPO
    if not features.check_codec("jpg_2000"):
        decoded.discard("JPEG2000")
    return frozenset(suffix for suffix in formats if formats[suffix] in decoded) - _OTHER_SUFFIXES


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Turns Pillow's errors inside the block into an `ImageError` about `name`."""
    try:
        yield
    except _DAMAGE + _UNKNOWN_FORMAT as error:
        unknown = isinstance(error, _UNKNOWN_FORMAT)
        reason = "its format is unknown" if unknown else getattr(error, "strerror", None) or error
        raise ImageError(f"{name}: cannot read the image: {reason}") from error


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    # Given a name, Pillow maps the file into memory, and then garbles rotated TIFFs.
    with (
        naming_damage(os.fspath(path)),
        open(path, "rb") as file,  # noqa: PTH123 (Path() is slow)
        _open(file) as image,
    ):
        yield image


def _open(file: BufferedReader) -> Image.Image:
    if not file.peek().startswith(jpeg.START):
        return Image.open(file)
    try:  # else Pillow first tries each format that has no signature
        return Image.open(file, formats=["JPEG"])
    except _UNKNOWN_FORMAT:
        file.seek(0)
        return jpeg.open_despite_exif(file.read())


def exif_orientation(path: str | os.PathLike[str]) -> object:
    with opened(path) as image:
        return orientation(image)


def orientation(image: Image.Image) -> object:
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    try:
        # PNG's own method decodes the whole image, to look for EXIF where browsers ignore it.
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except _DAMAGE:
        return 1


def file_values(image: Any) -> Array:
    """Like `upright_values`, for a file just opened. Its 16-bit colour keeps both bytes."""
    colour = image.format in ("PNG", "TIFF") and image.tile and _raw_mode(image.tile[0])
    if colour not in _LOW_BYTES:
        return upright_values(image)
    again: Any = Image.open(image.fp)
    again.tile = [_with_raw_mode(tile, _LOW_BYTES[colour]) for tile in again.tile]
    deep = upright_values(image).astype(np.uint16) << 8 | upright_values(again)
    return deep[..., 0] if colour == "LA;16B" else deep


def _raw_mode(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]


def _with_raw_mode(tile: Any, mode: str) -> Any:
    return tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))


def upright_values(image: Image.Image) -> Array:
    """The upright image as RGB or grey, in the number type that it holds."""
    # `ImageOps.exif_transpose` also rewrites the other tags, and fails on any that is mistyped.
    turn, tiff_tags = _UPRIGHT.get(orientation(image)), getattr(image, "tag_v2", None)
    image = _loaded(image)
    if turn is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        return values if tiff_tags is None else _as_tiff_means(values, tiff_tags)
    if image.mode == "P":  # Pillow warns when a palette's transparency goes straight to RGB
        image = image.convert("RGBA")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _loaded(image: Image.Image) -> Image.Image:
    try:
        image.load()
    except OSError:
        file = getattr(image, "fp", None)
        if image.format not in ("JPEG", "MPO") or file is None:
            raise
        file.seek(0)
        return jpeg.decode_unterminated(file.read())
    return image


def _as_tiff_means(values: Array, tags: Any) -> Array:
    """Pillow reads unsigned 32-bit values as signed, and leaves deep "white is zero" inverted."""
    if values.dtype == np.int32 and tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1:
        values = values.view(np.uint32)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        return -values if values.dtype.kind == "f" else ~values
    return values
