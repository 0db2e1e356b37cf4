"""To and from other libraries' detections. None of them is imported until it is needed."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctxdet._utils.arrays import Array, Floats, Ints, as_array
from ctxdet.data.detections import CONFIDENCE, CONVENTIONS, SOURCE, Detections
from ctxdet.errors import InputError

# Class names by id: a list, or a mapping such as a transformers model's `config.id2label`.
Names = Sequence[str] | Mapping[int, str]

_RESCORED = "_ctxdet_rescored"  # on Ultralytics' boxes, which have no place for another column
_CLASS_ID = "class_id"
_TRACKER_ID = "tracker_id"
_SUPERVISION_NAME = "class_name"
_TRANSFORMERS_NAME = "text_labels"
_SUPERVISION_CORNERS = "xyxyxyxy"  # of an oriented box
_SUPERVISION_BOX = "supervision_box"  # the upright box that came with those corners

# What an Ultralytics result holds for each box. These stay in the result, on its device.
_ULTRALYTICS_PARTS = ("masks", "keypoints", "obb", "feats")
_ULTRALYTICS_ROW = "ultralytics_row"  # a box's row in its result, then its corners and class there
_NOT_PASSED_ON = (_CLASS_ID, _ULTRALYTICS_ROW, _SUPERVISION_BOX)


def from_supervision(detections: Any, names: Names | None = None) -> Detections:
    """From `supervision.Detections`. `names` is needed if it has no `data["class_name"]`."""
    if not hasattr(detections, "confidence"):
        raise InputError(
            f"expected one image's supervision.Detections, not a {type(detections).__name__}"
        )
    data = {
        name: _objects(values) if isinstance(values, list) else values
        for name, values in detections.data.items()
    }
    for name in (_CLASS_ID, _TRACKER_ID):
        if (values := getattr(detections, name)) is not None:
            data[name] = values
    if isinstance(mask := detections.mask, np.ndarray):
        data["mask"] = mask
    elif mask is not None:  # a CompactMask, which would unpack to a whole image for each box
        data["mask"] = _objects([mask[row : row + 1] for row in range(len(mask))])
    if np.shape(data.get(_SUPERVISION_CORNERS, ()))[1:] == (4, 2):
        data[_SUPERVISION_BOX] = detections.xyxy.astype(float)

    if not len(detections):
        return Detections([], [], [], data, detections.metadata)
    if detections.confidence is None:
        raise InputError("these supervision detections have no confidence")
    if names is None and _SUPERVISION_NAME in data:
        labels = data[_SUPERVISION_NAME]
    elif _CLASS_ID in data:
        labels = _labels(data[_CLASS_ID], names)
    else:
        raise InputError("these supervision detections have neither class names nor class ids")
    return Detections(detections.xyxy, detections.confidence, labels, data, detections.metadata)


def to_supervision(detections: Detections, names: Names | None = None) -> Any:
    """Class ids are positions in `names`, or those that the detections came with."""
    import supervision

    data = {
        name: values.tolist() if values.dtype == object else values
        for name, values in detections.data.items()
        if name not in _NOT_PASSED_ON
    }
    if _SUPERVISION_CORNERS in data and _SUPERVISION_BOX in detections.data:
        corners, old = data[_SUPERVISION_CORNERS], detections.data[_SUPERVISION_BOX]
        scale, shift = _stretch(old, detections.xyxy)
        moved = corners * scale[:, None] + shift[:, None]
        data[_SUPERVISION_CORNERS] = moved.astype(corners.dtype)
    as_list = isinstance(data.get(_SUPERVISION_NAME), list)
    data[_SUPERVISION_NAME] = detections.labels.tolist() if as_list else detections.labels
    if isinstance(mask := data.pop("mask", None), list):
        mask = supervision.CompactMask.merge(mask) if mask else None
    by_name = names is None and _came_by_name(detections, _SUPERVISION_NAME)
    return supervision.Detections(
        xyxy=detections.xyxy,
        confidence=detections.scores,
        class_id=None if by_name else _ids(detections, names),
        tracker_id=data.pop(_TRACKER_ID, None),
        mask=mask,
        data=data,
        metadata=_users_metadata(detections),
    )


def from_torchvision(output: Mapping[str, Any], names: Names | None = None) -> Detections:
    """From one image's {"boxes", "scores", "labels"}, as torchvision's detectors return it.

    Without `names`, the ids' digits are the labels. Other entries, such as masks, are kept.
    """
    main = ("boxes", "scores", "labels")
    if not isinstance(output, Mapping) or not all(key in output for key in main):
        raise InputError("expected one image's dictionary of boxes, scores and labels")
    boxes, scores, ids = (as_array(output[key], key) for key in main)
    data, metadata = {}, {}
    for key, value in output.items():
        if key in main:
            continue
        if isinstance(value, list) and (len(value),) == scores.shape:
            data[key] = _objects(value)
        elif getattr(value, "shape", ())[:1] == scores.shape:
            data[key] = as_array(value, key)
        else:
            metadata[key] = value
    if ids.dtype.kind == "U":  # zero-shot detectors give names
        data.setdefault(_TRANSFORMERS_NAME, _objects(ids.tolist()))
        return Detections(boxes, scores, ids, data, metadata)
    data[_CLASS_ID] = ids.astype(np.int64)
    return Detections(boxes, scores, _labels(ids, names), data, metadata)


def to_torchvision(detections: Detections, names: Names | None = None) -> dict[str, Any]:
    """A dictionary of CPU tensors. What came as a list goes back as one."""
    import torch

    by_name = names is None and _came_by_name(detections, _TRANSFORMERS_NAME)
    columns = detections.data | {
        "boxes": detections.xyxy.astype(np.float32),
        "scores": detections.scores.astype(np.float32),
        "labels": detections.labels.astype(object) if by_name else _ids(detections, names),
    }
    return _users_metadata(detections) | {
        # torch takes no negative strides, and the copy leaves the detections their own arrays.
        key: torch.from_numpy(values.copy()) if values.dtype.kind in "biuf" else values.tolist()
        for key, values in columns.items()
        if values.dtype.kind in "biufO" and key not in _NOT_PASSED_ON
    }


# `post_process_object_detection` gives the same dictionaries.
from_transformers = from_torchvision
to_transformers = to_torchvision


def from_ultralytics(result: Any) -> Detections:
    """From one image's `ultralytics.engine.results.Results`.

    An oriented box becomes the upright box around it.
    """
    boxes = _ultralytics_boxes(result)
    xyxy, ids = as_array(boxes.xyxy, "xyxy"), as_array(boxes.cls, "cls").astype(np.int64)
    data = {_CLASS_ID: ids}
    if boxes.id is not None:
        data[_TRACKER_ID] = as_array(boxes.id, "id").astype(np.int64)
    if _ultralytics_parts(result):
        data[_ULTRALYTICS_ROW] = np.column_stack([np.arange(len(ids)), xyxy, ids])
    if getattr(boxes, _RESCORED, False):
        data[CONFIDENCE] = np.full(len(ids), np.nan)
    return Detections(xyxy, boxes.conf, _labels(ids, result.names), data)


def to_ultralytics(detections: Detections, like: Any) -> Any:
    """A copy of the result `like` with these boxes, each with its own mask and keypoints.

    An oriented box is shifted and stretched as the upright box around it was.
    """
    given, result = _ultralytics_boxes(like), copy.copy(like)
    ids = _ids(detections, like.names)
    parts, tracker_ids = _ultralytics_parts(like), detections.data.get(_TRACKER_ID)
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


def _users_metadata(detections: Detections) -> dict[str, Any]:
    """Without what ctxdet notes of a file, which other libraries could not merge or move."""
    return {
        key: value for key, value in detections.metadata.items() if key not in (CONVENTIONS, SOURCE)
    }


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
    if (source := detections.data.get(_ULTRALYTICS_ROW)) is None:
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


def _stretch(old: Floats, new: Floats) -> tuple[Floats, Floats]:
    """The scale and then the shift, in x and y, that take each old box to its new one."""
    old_sides, new_sides = old[:, 2:] - old[:, :2], new[:, 2:] - new[:, :2]
    scale = np.divide(new_sides, old_sides, out=np.ones(old_sides.shape), where=old_sides > 0)
    return scale, new[:, :2] - old[:, :2] * scale


def _moved_xywhr(xywhr: Floats, old: Floats, new: Floats) -> Floats:
    """An uneven stretch skews a rectangle, so the longer side, which shows most, sets the angle."""
    scale, shift = _stretch(old, new)
    (scale_x, scale_y), (width, height, angle) = scale.T, xywhr[:, 2:].T
    cos, sin = np.cos(angle), np.sin(angle)
    # Each side's direction, as a complex number: its size stretches the side, its angle turns it.
    along = (scale_x * cos + 1j * scale_y * sin) / (cos + 1j * sin)
    across = (scale_y * cos + 1j * scale_x * sin) / (cos + 1j * sin)
    turn = np.angle(np.where(width >= height, along, across))
    centres = xywhr[:, :2] * scale + shift
    moved = np.column_stack([centres, width * abs(along), height * abs(across), angle + turn])
    return np.where((old == new).all(axis=1, keepdims=True), xywhr, moved)


def _objects(items: list[Any]) -> Array:
    """A column that holds each item as it is, be it a list, a dictionary or None."""
    return np.fromiter(items, dtype=object, count=len(items))


def _came_by_name(detections: Detections, name_column: str) -> bool:
    return name_column in detections.data and _CLASS_ID not in detections.data


def _by_id(names: Names) -> dict[int, str]:
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    return {int(key): str(name) for key, name in pairs}


def _labels(ids: Array, names: Names | None) -> list[str]:
    numbers = ids.astype(int).tolist()
    known = {number: str(number) for number in numbers} if names is None else _by_id(names)
    if missing := set(numbers) - known.keys():
        raise InputError(f"class id {min(missing)} is not among the {len(known)} names")
    return [known[number] for number in numbers]


def _ids(detections: Detections, names: Names | None) -> Array:
    labels = detections.labels.tolist()
    given = detections.data.get(_CLASS_ID)
    by_id = {} if names is None else _by_id(names)
    if given is not None and (given < 0).any():  # added boxes take the ids of their class's others
        seen = dict(
            zip(given[given >= 0].tolist(), detections.labels[given >= 0].tolist(), strict=True)
        )
        given, by_id = None, by_id or seen
    if given is not None and (names is None or [by_id.get(i) for i in given.tolist()] == labels):
        return given  # two ids can share a name, such as "N/A"
    known = {label: int(label) for label in labels if names is None and label.isdecimal()}
    known |= {name: number for number, name in by_id.items()}
    if missing := set(labels) - known.keys():
        raise InputError(f"there is no id for the class {min(missing)!r}; list it in names=")
    return np.array([known[label] for label in labels], dtype=np.int64)
