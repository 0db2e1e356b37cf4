"""Ultralytics' `Results`."""

import copy
from collections import defaultdict
from typing import Any

import numpy as np

from ctxdet._utils.arrays import Floats, Ints, as_array
from ctxdet.adapters.columns import (
    CLASS_ID,
    ULTRALYTICS_ROW,
    class_ids,
    class_labels,
    stretch,
)
from ctxdet.data.detections import CONFIDENCE, TRACKER_ID, Detections
from ctxdet.errors import InputError

_RESCORED = "_ctxdet_rescored"  # on Ultralytics' boxes, which have no place for another column
# What an Ultralytics result holds for each box. These stay in the result, on its device.
_ULTRALYTICS_PARTS = ("masks", "keypoints", "obb", "feats")


def from_ultralytics(result: Any) -> Detections:
    """From one image's `ultralytics.engine.results.Results`.

    An oriented box becomes the upright box around it.
    """
    boxes = _ultralytics_boxes(result)
    xyxy, ids = as_array(boxes.xyxy, "xyxy"), as_array(boxes.cls, "cls").astype(np.int64)
    data = {CLASS_ID: ids}
    if boxes.id is not None:
        data[TRACKER_ID] = as_array(boxes.id, "id").astype(np.int64)
    if _ultralytics_parts(result):
        data[ULTRALYTICS_ROW] = np.column_stack([np.arange(len(ids)), xyxy, ids])
    if getattr(boxes, _RESCORED, False):
        data[CONFIDENCE] = np.full(len(ids), np.nan)
    return Detections(xyxy, boxes.conf, class_labels(ids, result.names), data)


def to_ultralytics(detections: Detections, like: Any) -> Any:
    """A copy of the result `like` with these boxes, each with its own mask and keypoints.

    An oriented box is shifted and stretched as the upright box around it was.
    """
    given, result = _ultralytics_boxes(like), copy.copy(like)
    ids = class_ids(detections, like.names)
    parts, tracker_ids = _ultralytics_parts(like), detections.data.get(TRACKER_ID)
    rows = _ultralytics_rows(detections, ids, given) if parts or given.is_track else None
    if rows is not None:
        for name, part in parts.items():
            setattr(result, name, part[rows])
        if tracker_ids is None and given.is_track:
            tracker_ids = as_array(given.id, "id")[rows]
    elif parts:
        raise InputError(
            f"some of these boxes are not from like=, and so have no {' or '.join(parts)}; "
            "pass the result that they came from, or set its masks and keypoints to None"
        )
    oriented = given is not like.boxes
    geometry = detections.xyxy
    if oriented:
        xywhr, old = (as_array(getattr(given, name), name)[rows] for name in ("xywhr", "xyxy"))
        geometry = _moved_xywhr(xywhr.astype(float), old.astype(float), detections.xyxy)
    tracks = [] if tracker_ids is None else [tracker_ids]
    table = np.column_stack([geometry, *tracks, detections.scores, ids])
    if not isinstance(given.data, np.ndarray):
        # Half precision would round close scores into ties.
        tensor = given.data.float() if given.data.element_size() < 4 else given.data
        table = tensor.new_tensor(table)
    boxes = type(given)(table, like.orig_shape)
    setattr(result, "obb" if oriented else "boxes", boxes)
    setattr(boxes, _RESCORED, CONFIDENCE in detections.data)
    return result


def _ultralytics_boxes(result: Any) -> Any:
    for name in ("boxes", "obb"):
        if (boxes := getattr(result, name, None)) is not None:
            return boxes
    raise InputError("expected one Ultralytics result with boxes, such as model(image)[0]")


def _ultralytics_parts(result: Any) -> dict[str, Any]:
    parts = {name: getattr(result, name, None) for name in _ULTRALYTICS_PARTS}
    return {name: part for name, part in parts.items() if hasattr(part, "shape")}


def _ultralytics_rows(detections: Detections, ids: Ints, boxes: Any) -> Ints | None:
    """Each detection's row in `boxes`: the one it came from, or else one with its box and class.

    None if a detection has neither.
    """
    known = np.column_stack([as_array(boxes.xyxy, "xyxy"), as_array(boxes.cls, "cls")])
    if (source := detections.data.get(ULTRALYTICS_ROW)) is None:
        wanted = np.column_stack([detections.xyxy, ids])
    else:
        rows, wanted = source[:, 0].astype(np.intp), source[:, 1:]
        if rows.max(initial=-1) < len(known) and np.array_equal(known[rows], wanted):
            return rows
    places = defaultdict(list)
    for row, key in enumerate(known.tolist()):
        places[tuple(key)].append(row)
    found = []
    for key in wanted.tolist():
        if not (equal := places[tuple(key)]):
            return None
        found.append(equal.pop(0) if len(equal) > 1 else equal[0])
    return np.array(found, dtype=np.intp)


def _moved_xywhr(xywhr: Floats, old: Floats, new: Floats) -> Floats:
    """An uneven stretch skews a rectangle, so the longer side, which shows most, sets the angle."""
    scale, shift = stretch(old, new)
    (scale_x, scale_y), (width, height, angle) = scale.T, xywhr[:, 2:].T
    cos, sin = np.cos(angle), np.sin(angle)
    # Each side's direction, as a complex number: its size stretches the side, its angle turns it.
    along = (scale_x * cos + 1j * scale_y * sin) / (cos + 1j * sin)
    across = (scale_y * cos + 1j * scale_x * sin) / (cos + 1j * sin)
    turn = np.angle(np.where(width >= height, along, across))
    centres = xywhr[:, :2] * scale + shift
    moved = np.column_stack([centres, width * abs(along), height * abs(across), angle + turn])
    return np.where((old == new).all(axis=1, keepdims=True), xywhr, moved)
