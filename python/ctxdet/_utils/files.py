"""Paths, and names that are safe to make paths from."""

import os
import re
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

# What a path, or a line in a list of names, would read as structure or would trim away.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\u2028\u2029%/\\:*?"<>|]|^[.#\s,;\ufeff]|[\s,;]$')


def escaped(text: str, pattern: re.Pattern[str]) -> str:
    """`text` with percent escapes for the characters that `pattern` matches."""
    return pattern.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)


def safe_name(text: str) -> str:
    """`text` as one file name."""
    return escaped(text, _UNSAFE)


def safe_path(text: str) -> str:
    """An image id as a relative path. Its slashes make folders, but it cannot climb out."""
    return "/".join(safe_name(part) or "%" for part in text.split("/"))
