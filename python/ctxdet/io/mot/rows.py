"""The rows that `gt.txt` and `det.txt` share: frame, id, left, top, width, height, confidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.files import PathLike
from ctxdet.data.boxes import areas
from ctxdet.errors import InputError
from ctxdet.io.repairs import Box, Repairs
from ctxdet.io.text import Lines, check_finite, line_batches, numbers, plain_table, split_fields

FIELDS, MOST_FIELDS = 7, 10
BOX = slice(2, 6)
PERSON = "person"  # what the challenge calls a pedestrian, by the name that detectors know


class Table(NamedTuple):
    """`rest` has a class and a visibility, or a position in the world; NaN where a row has none."""

    lines: Lines
    frames: Floats
    tracks: Floats
    xyxy: Floats
    confidences: Floats
    rest: Floats


def read_tables(path: PathLike, repairs: Repairs) -> Iterator[Table]:
    for lines in line_batches(path):
        values = _values(lines)
        frames, tracks, confidences = values[:, 0], values[:, 1], values[:, 6]
        if (is_odd := (frames < 1) | (frames != frames.round())).any():
            row = int(is_odd.argmax())
            stated = split_fields(lines.texts[row])[0]
            raise InputError(f"{lines.place(row)}: frames count from 1, so {stated!r} is none")
        xyxy = values[:, BOX] - (1, 1, 0, 0)  # the image's first pixel is at 1
        with np.errstate(over="ignore", invalid="ignore"):
            xyxy[:, 2:] += xyxy[:, :2]
            check_finite(areas(xyxy), lines.place)
        repairs.order(xyxy, lines.place)
        yield Table(lines, frames, tracks, xyxy, confidences, values[:, FIELDS:])


def _values(lines: Lines) -> Floats:
    values = np.full((len(lines.texts), MOST_FIELDS), np.nan)
    if (plain := plain_table(lines.texts, ",")) is not None and plain.shape[1] >= FIELDS:
        values[:, : plain.shape[1]] = plain[:, :MOST_FIELDS]
        return values
    for row, text in enumerate(lines.texts):
        if len(fields := split_fields(text)) < FIELDS:
            raise InputError(
                f"{lines.place(row)}: expected frame, id, left, top, width, height, confidence, "
                f"not {text[:60]!r}"
            )
        values[row, : len(fields)] = numbers(fields, lines.place(row))[:MOST_FIELDS]
    return values


def box_fields(box: Box) -> list[str]:
    x0, y0, x1, y1 = box
    return [f"{value:.8g}" for value in (x0 + 1, y0 + 1, x1 - x0, y1 - y0)]


def frame_id(sequence: str, frame: int) -> str:
    return f"{sequence}/{frame:06d}"
