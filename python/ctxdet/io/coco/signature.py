"""Telling ctxdet's own JSON results from a detector's, and from any that were edited.

JSON has no comments, so the file ends in a line of spaces and tabs. They spell, as bits, its
checksum and whether its scores are a rescorer's.
"""

import os
import re
from pathlib import Path
from typing import BinaryIO

from ctxdet._utils.outputs import FileKind, checksum

_CHECKSUM_BITS = 32
_LINE = re.compile(rb"\n([ \t]{%d})([ \t])\n" % _CHECKSUM_BITS)
_LINE_BYTES = _CHECKSUM_BITS + 3  # with the flag and two line ends


def sign(file: BinaryIO, rescored: bool) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    file.write(b"\n%b%b\n" % (_spelt(checksum(file, size), _CHECKSUM_BITS), _spelt(rescored, 1)))


def is_rescored(path: Path) -> bool:
    with path.open("rb") as file:
        line = _last_line(file)
    return line is not None and line[2] == _spelt(True, 1)


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        size, line = file.seek(0, os.SEEK_END), _last_line(file)
        file.seek(0)
        if line is None:  # nothing is lost with an empty list
            return size < _LINE_BYTES and b"".join(file.read().split()) == b"[]"
        return line[1] == _spelt(checksum(file, size - _LINE_BYTES), _CHECKSUM_BITS)


def _last_line(file: BinaryIO) -> re.Match[bytes] | None:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LINE_BYTES))
    return _LINE.fullmatch(file.read())


def _spelt(number: int, bits: int) -> bytes:
    return f"{number:0{bits}b}".replace("0", " ").replace("1", "\t").encode()


RESULTS = FileKind("a result file", _is_replaceable)
