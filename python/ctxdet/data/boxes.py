"""Geometry of boxes: rows of (x0, y0, x1, y1), 0-based and half-open."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats, Ints, finite_array
from ctxdet.errors import InputError

NORMALISED = "the boxes seem to be normalised; multiply them by the image's width and height"

_NORMALISED_REACH = 3  # they lie within this even if they are not clipped
_TINY_SIDE = 16  # pixels


def box_array(xyxy: ArrayLike) -> Floats:
    """`xyxy` as a checked (n, 4) array of doubles."""
    boxes = finite_array(xyxy, "xyxy").astype(np.float64, copy=False)
    if boxes.size == 0:
        return boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InputError(f"xyxy must have shape (n, 4), not {boxes.shape}")
    if rows := reversed_rows(boxes):
        row = rows[0]
        raise InputError(
            f"box {row} is {boxes[row].tolist()}, which ends before it starts; "
            "boxes are (x0, y0, x1, y1), not (x, y, width, height)"
        )
    return boxes


def reversed_rows(boxes: Floats) -> list[int]:
    """Those of the boxes that end before they start."""
    return ((boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])).nonzero()[0].tolist()


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def to_xywh(boxes: Floats, out: Floats | None = None) -> Floats:
    out = np.empty_like(boxes) if out is None else out
    for axis in (0, 1):  # NumPy is far quicker along one column than across two
        out[:, axis] = boxes[:, axis]
        np.subtract(boxes[:, axis + 2], boxes[:, axis], out=out[:, axis + 2])
    return out


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each box of `first` (rows) shares with each of `second` (columns)."""
    width, height = (
        np.minimum.outer(first[:, axis + 2], second[:, axis + 2])
        - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every pair; 0 for two boxes without area."""
    shared = intersections(first, second)
    union = np.add.outer(areas(first), areas(second)) - shared
    return np.divide(shared, union, out=np.zeros(shared.shape), where=union > 0)


def paired_iou(first: Floats, second: Floats) -> Floats:
    """Of each box with its partner in the same row. One of the two must have an area."""
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    return shared / (areas(first) + areas(second) - shared)


def clip(boxes: Floats, size: tuple[int, int]) -> Floats:
    """`boxes` cut to an image of (width, height)."""
    return np.clip(boxes, 0, (*size, *size))


def mirror(boxes: Floats, width: float) -> Floats:
    """Where `boxes` lie once their image is flipped left to right."""
    return boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)


def suppress(boxes: Floats, scores: Floats, max_iou: float, most: int | None = None) -> Ints:
    """Greedy non-maximum suppression: the rows to keep, best first."""
    count = len(boxes) if most is None else min(most, len(boxes))
    return _core.suppress(boxes, scores, max_iou, count)


def suppress_by_class(
    boxes: Floats,
    log_odds: Floats,
    labels: Array,
    max_iou: float | Mapping[str, float],
    voting_iou: float,
) -> tuple[Ints, Floats]:
    """The rows to keep in order, and for each the mean of the boxes above `voting_iou`, by odds."""
    names, numbers = np.unique(labels, return_inverse=True)
    most = [max_iou[name] if isinstance(max_iou, Mapping) else max_iou for name in names.tolist()]
    return _core.suppress_by_class((boxes, log_odds, numbers), most, voting_iou)


def look_normalised(farthest: float, boxes: Iterable[Floats], image_side: float) -> bool:
    """Whether boxes whose highest coordinate is `farthest` run from 0 to 1, and not in pixels.

    A box of whole pixels in the corner does not, nor do those of a tiny image.
    """
    if farthest > _NORMALISED_REACH or image_side <= _TINY_SIDE:
        return False
    return any((part % 1).any() for part in boxes)
