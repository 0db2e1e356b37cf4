"""Reading JSON files into typed entries, whole or a piece at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ctxdet.errors import InputError
from ctxdet.io.text import PIECE_BYTES, opened, read_bytes

_PLACE = re.compile(r"(.*) - at `\$(?:\.(\w+))?\[(\d+)\]\.?(.*)`")
_START = re.compile(rb'\s*\[\s*(\{\s*"\w+")')
_MOST_PIECES = 16  # without a place to cut


def read_json(path: Path, kind: Any = Any) -> Any:
    """The file's content as `kind`, a type for msgspec. Numbers may be written as strings."""
    content = read_bytes(path)
    try:
        try:
            return msgspec.json.decode(content, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeError):
            # Python's own parser also reads the NaN that it writes, and names the line of an error.
            return msgspec.convert(json.loads(content), kind, strict=False)
    except msgspec.ValidationError as error:
        if not (found := _PLACE.fullmatch(str(error))):
            raise InputError(
                f"{path}: this is not a COCO file of the expected kind: {error}"
            ) from None
        problem, section, index, field = found.groups()
        place = f"{path}, {section or 'results'} entry {int(index) + 1}"
        raise InputError(f"{place}{field and ', '}{field}: {problem}") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: this is not valid JSON: {error}") from None


class NotInPieces(Exception):
    """The file needs `read_json`, which reads it or says what is wrong."""


def list_pieces(path: Path, entry: Any) -> Iterator[list[Any]]:
    """The entries of a file that is one list of objects, a few thousand at a time.

    It cuts before an object that starts as the first one does. A cut within a string or an entry
    leaves a piece that is not JSON, so none misleads.
    """
    decoder = msgspec.json.Decoder(list[entry], strict=False)
    with opened(path) as file:
        rest = file.read(PIECE_BYTES).removeprefix(codecs.BOM_UTF8)
        if not (start := _START.match(rest)):
            raise NotInPieces
        between = re.compile(rb"(,)\s*" + re.escape(start[1]))
        try:
            while more := file.read(PIECE_BYTES):
                if cut := between.search(more):
                    yield decoder.decode(b"".join([rest, more[: cut.start(1)], b"]"]))
                    rest = b"[" + more[cut.end(1) :]
                elif len(rest := rest + more) > _MOST_PIECES * PIECE_BYTES:
                    raise NotInPieces
            yield decoder.decode(rest)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise NotInPieces from None
