"""A YOLO row: a class, then a shape whose coordinates run from 0 to 1.

The shape is a box (x-centre, y-centre, width, height), a box and a pose's keypoints, or a polygon.
A prediction goes on with its confidence, and either kind of row may end in a track id.
"""

import re
from collections.abc import Sequence

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.errors import InputError
from ctxdet.io.repairs import Box
from ctxdet.io.text import FEWEST_FIELDS, Revision, numbers, plain_table

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?\d+(\.0*)?")
_FARTHEST = 2  # no coordinate is larger, even of a box that leaves the image


def is_row(fields: Sequence[str]) -> bool:
    return (
        len(fields) >= FEWEST_FIELDS
        and all(map(_NUMBER.fullmatch, fields))
        and float(fields[0]).is_integer()
        and all(abs(float(field)) <= _FARTHEST for field in fields[1:5])
    )


def is_prediction(fields: Sequence[str]) -> bool:
    """Whether the row is plainly a box or polygon with a confidence."""
    if not is_row(fields) or len(fields) == FEWEST_FIELDS:
        return False
    if len(fields) % 2 == 0:
        return not _WHOLE.fullmatch(fields[-1])
    return fields[-1].isdecimal() and int(fields[-1]) > _FARTHEST  # a track id follows it


def label_shape(fields: list[str], keypoints: int, place: str) -> tuple[int, Box]:
    """A label's class id and the box around its shape."""
    if keypoints and len(fields) - keypoints in (5, 6):
        return _parse_shape(fields[:5], place)
    if len(fields) >= 6 and len(fields) % 2 == 0:
        if not numbers(fields[-1:], place)[0].is_integer():
            raise InputError(
                f"{place}: expected a class and a box (4 numbers) or polygon (pairs), but there "
                f"are {len(fields)} fields; are these predictions, with a confidence?"
            )
        fields = fields[:-1]  # a track id
    return _parse_shape(fields, place)


def prediction(fields: list[str], keypoints: int, place: str) -> tuple[int, Box, float]:
    """A prediction's class id, the box around its shape, and its confidence."""
    shape_end, confidence = _layout(fields, keypoints, place)
    label, box = _parse_shape(fields[:shape_end], place)
    return label, box, numbers([fields[confidence]], place)[0]


def plain_predictions(texts: Sequence[str]) -> tuple[list[int], Floats, Floats] | None:
    """What `prediction` gives for each line, if all are plainly sound boxes and confidences."""
    table = plain_table(texts)
    if table is None or table.shape[1] != FEWEST_FIELDS + 1:
        return None
    labels, centres, sides, scores = table[:, 0], table[:, 1:3], table[:, 3:5], table[:, 5]
    is_class = (labels >= 0) & (labels < 2**31) & (labels == labels.round())
    if not is_class.all() or table[:, 1:5].max() > _FARTHEST or scores.max() > 1 or sides.min() < 0:
        return None
    xyxy = np.hstack([centres - sides / 2, centres + sides / 2])
    return labels.astype(int).tolist(), xyxy, scores


def revise_prediction(
    fields: list[str], revision: Revision, keypoints: int, place: object
) -> list[str]:
    score, box = revision
    shape_end, confidence = _layout(fields, keypoints, place)
    fields[confidence] = repr(score)
    if box:
        x0, y0, x1, y1 = box
        shape = [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
        if shape_end > FEWEST_FIELDS:  # a polygon has no box but the one around its points
            shape = list(map(float, fields[1:shape_end]))
            for axis in (0, 1):
                old = shape[axis::2]
                shape[axis::2] = np.interp(old, (min(old), max(old)), box[axis::2]).tolist()
        fields[1:shape_end] = [f"{value:.8g}" for value in shape]
    return fields


def _layout(fields: list[str], keypoints: int, place: object) -> tuple[int, int]:
    """Where a prediction's box or polygon ends, and which field is its confidence."""
    count = len(fields) - (keypoints if len(fields) >= 5 + keypoints else 0)
    if count >= 6 and count % 2 == 0 and not (fields[-1].isdecimal() and float(fields[-1]) > 1):
        confidence = len(fields) - 1
    elif count >= 7 and count % 2 == 1 and numbers(fields[-1:], place)[0].is_integer():
        confidence = len(fields) - 2  # a track id follows it
    else:
        raise InputError(
            f"{place}: expected a class, a box and a confidence, not these {len(fields)} fields; "
            "save predictions with save_conf=True"
        )
    return 5 if confidence == 5 + keypoints else confidence, confidence


def _parse_shape(fields: list[str], place: str) -> tuple[int, Box]:
    """A class id and a box or polygon, as the id and the box around the shape."""
    if len(fields) < FEWEST_FIELDS or len(fields) % 2 == 0:
        raise InputError(
            f"{place}: expected a class and a box (4 numbers) or polygon (pairs), "
            f"but there are {len(fields)} fields"
        )
    label, *values = numbers(fields, place)
    if label < 0 or not label.is_integer():
        raise InputError(f"{place}: the class must be a whole number from 0, not {fields[0]!r}")
    if max(values) > _FARTHEST:
        raise InputError(f"{place}: coordinates run from 0 to 1, but one is {max(values):g}")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return int(label), (min(xs), min(ys), max(xs), max(ys))
    x, y, width, height = values
    return int(label), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def box_lines(labels: Sequence[object], xyxy: Floats, size: tuple[int, int]) -> list[str]:
    centres, sides = (xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]
    shapes = np.hstack([centres / size, sides / size])
    return [
        f"{label} {x:.8g} {y:.8g} {width:.8g} {height:.8g}"
        for label, (x, y, width, height) in zip(labels, shapes.tolist(), strict=True)
    ]
