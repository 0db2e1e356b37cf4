"""The rows that `gt.txt` and `det.txt` share: frame, id, left, top, width, height, confidence."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxdet._utils.files import PathLike
from ctxdet.errors import InputError
from ctxdet.io.repairs import Box, Repairs
from ctxdet.io.text import content_lines, numbers, split_fields

FIELDS = 7
BOX = slice(2, 6)
PERSON = "person"  # what the challenge calls a pedestrian, by the name that detectors know


class Row(NamedTuple):
    """`rest` is a class and a visibility, or a position in the world."""

    frame: int
    track: int
    box: Box
    confidence: float
    rest: list[float]
    place: str


def read_rows(path: PathLike, repairs: Repairs) -> Iterator[Row]:
    for number, line in content_lines(path):
        fields, place = split_fields(line), f"{path}, line {number}"
        if len(fields) < FIELDS:
            raise InputError(
                f"{place}: expected frame, id, left, top, width, height, confidence, "
                f"not {line[:60]!r}"
            )
        frame, track, left, top, width, height, confidence, *rest = numbers(fields, place)
        if frame < 1 or not frame.is_integer():
            raise InputError(f"{place}: frames count from 1, so {fields[0]!r} is none")
        # The image's first pixel is at 1.
        box = repairs.ordered((left - 1, top - 1, left - 1 + width, top - 1 + height), place)
        yield Row(int(frame), int(track), box, confidence, rest, place)


def box_fields(box: Box) -> list[str]:
    x0, y0, x1, y1 = box
    return [f"{value:.8g}" for value in (x0 + 1, y0 + 1, x1 - x0, y1 - y0)]


def frame_id(sequence: str, frame: int) -> str:
    return f"{sequence}/{frame:06d}"
