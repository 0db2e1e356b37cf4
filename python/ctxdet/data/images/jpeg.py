"""Reading a JPEG that Pillow refuses although all its pixels are there."""

import io
import re
from typing import Any

from PIL import Image

START = b"\xff\xd8\xff"

_EXIF, _HIDDEN_EXIF = b"Exif\0\0", b"Hide\0\0"
_END = b"\xff\xd9"
_PROGRESSIVE_FRAME = b"\xff\xc2"
_SCAN = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]([\x01-\x04])")
# libjpeg reads up to eight bytes ahead. These are all ones, which is no Huffman code.
_FILLER = b"\xff\x00" * 8


def open_despite_exif(content: bytes) -> Image.Image:
    """Pillow reads the resolution tags on opening, and gives up if one is mistyped."""
    image: Any = Image.open(io.BytesIO(content.replace(_EXIF, _HIDDEN_EXIF, 1)))
    for _, segment in image.applist:
        if segment.startswith(_HIDDEN_EXIF):
            image.info["exif"] = _EXIF + segment.removeprefix(_HIDDEN_EXIF)
    return image


def decode_unterminated(content: bytes) -> Image.Image:
    """Raises `OSError` if more than the marker is missing.

    Merely adding the marker would not do: libjpeg then makes up whatever data is absent.
    """
    content = content.removesuffix(_END[:1])
    if not Image.open(io.BytesIO(content)).info.get("progressive"):
        return _decoded(content + _FILLER)
    # A progressive file gives no pixels before its marker. If it is whole, filler goes unread.
    image = _decoded(content + _END)
    other = _decoded(content + b"\x55\xaa" * 64 + _END)
    if not _has_every_scan(content, len(image.getbands())) or image.tobytes() != other.tobytes():
        raise OSError("image file is truncated")
    return image


def _decoded(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content))
    image.load()
    return image


def _has_every_scan(content: bytes, components: int) -> bool:
    """Whether scans reach the last bit of each component's 64 coefficients (T.81, B.2.3)."""
    finished = 0
    for scan in _SCAN.finditer(content, content.rfind(_PROGRESSIVE_FRAME)):
        count = scan[1][0]
        first, last, bits = content[scan.end() + 2 * count :][:3].ljust(3, b"\xff")
        if bits & 0x0F == 0:
            finished += count * (last - first + 1)
    return finished >= 64 * components
