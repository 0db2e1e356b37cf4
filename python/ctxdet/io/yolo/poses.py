"""Telling a pose from a polygon, where no kpt_shape says which the rows hold."""

import itertools
from collections.abc import Iterable

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.io.text import content_lines, split_fields
from ctxdet.io.yolo.rows import is_row

_ROWS_TO_SEE = 300  # enough for the shares below
_CORNER_FIELDS = 8  # of an oriented box; no pose's row is shorter
_MARGIN = 0.25  # of a box's side, by which a keypoint may lie outside it
_EDGE = 0.01  # by which a rounded box may leave the image
# The shares, in true poses, of boxes in the image, points near their box, and boxes with points
# on every side of their centre. Occlusion and crops keep them below 1.
_IN_IMAGE, _NEAR_BOX, _SURROUNDED = 0.9, 0.8, 0.5


def keypoint_fields(files: Iterable[str], scored: bool) -> int | None:
    """How many numbers follow the box in each row: 0 for polygons; None if it cannot be told.

    All poses have one length, and their points lie in and around the box that comes first.
    Read in that way, a polygon's first vertex is a box's centre, and the others lie to one side.
    """
    lines = (line for file in files for _, line in content_lines(file))
    rows = [split_fields(line) for line in itertools.islice(lines, _ROWS_TO_SEE)]
    if len(set(map(len, rows))) != 1 or len(rows[0]) < _CORNER_FIELDS or not all(map(is_row, rows)):
        return 0
    table = np.array(rows, dtype=float)[:, 1:]
    if not scored:
        return _pose_length(table)
    is_tracked = all(row[-1].isdecimal() for row in rows) and (table[:, -2] <= 1).all()
    found = _pose_length(table[:, :-2] if is_tracked else table[:, :-1])
    # Without a confidence, a pose's last visibility would pass for a polygon's.
    return found or _pose_length(table, if_surrounded=True) or found


def _pose_length(shapes: Floats, if_surrounded: bool = False) -> int | None:
    boxes, rest = shapes[:, :4], shapes[:, 4:]
    if not rest.size or _are_rectangles(shapes):
        return 0
    in_image = np.abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2 <= 0.5 + _EDGE
    if in_image.all(axis=1).mean() < _IN_IMAGE:
        return 0
    fitting = [
        offsets
        for stride in (3, 2)  # x and y, with or without a visibility
        if rest.shape[1] % stride == 0
        and (offsets := _offsets(boxes, rest.reshape(len(rest), -1, stride))).count()
        and (np.abs(offsets) <= 0.5 + _MARGIN).all(axis=2).mean() >= _NEAR_BOX
    ]
    if not fitting:
        return 0
    is_no_polygon = rest.shape[1] % 2 == 1 and not if_surrounded
    surrounded = (
        ((offsets.min(axis=1) < 0) & (offsets.max(axis=1) > 0)).all(axis=1).mean()
        for offsets in fitting
    )
    return rest.shape[1] if is_no_polygon or max(surrounded) >= _SURROUNDED else None


def _offsets(boxes: Floats, points: Floats) -> np.ma.MaskedArray:
    """From each box's centre, in its sides. A point that was not seen is written as (0, 0)."""
    unseen = (points[..., :2] <= 0).all(axis=2, keepdims=True).repeat(2, axis=2)
    offsets = (points[..., :2] - boxes[:, None, :2]) / np.maximum(boxes[:, None, 2:], 1e-9)
    return np.ma.masked_array(offsets, unseen)


def _are_rectangles(shapes: Floats) -> bool:
    """As the four corners of an oriented box are, whose diagonals halve each other."""
    if shapes.shape[1] != _CORNER_FIELDS:
        return False
    first, second, third, fourth = shapes.reshape(-1, 4, 2).transpose(1, 0, 2)
    return bool(np.median(np.abs(first + third - second - fourth).max(axis=1)) < _EDGE)
