"""To and from other libraries' detections. None of them is imported until it is needed."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctxdet.arrays import Array
from ctxdet.detections import Detections
from ctxdet.errors import InputError

# Class names by id: a list, or a mapping such as a transformers model's `config.id2label`.
Names = Sequence[str] | Mapping[int, str]

_CLASS_ID = "class_id"
_SUPERVISION_NAME = "class_name"


def from_supervision(detections: Any, names: Names | None = None) -> Detections:
    """From `supervision.Detections`. `names` is needed if it has no `data["class_name"]`."""
    if not len(detections):
        return Detections.empty()
    if detections.confidence is None:
        raise InputError("these supervision detections have no confidence")
    data = dict(detections.data)
    for name in (_CLASS_ID, "tracker_id", "mask"):
        if (values := getattr(detections, name)) is not None:
            data[name] = values
    if names is None and _SUPERVISION_NAME in data:
        labels = data[_SUPERVISION_NAME]
    elif _CLASS_ID in data:
        labels = _labels(data[_CLASS_ID], names)
    else:
        raise InputError("these supervision detections have neither class names nor class ids")
    return Detections(detections.xyxy, detections.confidence, labels, data)


def to_supervision(detections: Detections, names: Names | None = None) -> Any:
    """Class ids are positions in `names`, or those that the detections came with."""
    import supervision

    data = {**detections.data, _SUPERVISION_NAME: detections.labels}
    data.pop(_CLASS_ID, None)
    return supervision.Detections(
        xyxy=detections.xyxy,
        confidence=detections.scores,
        class_id=_ids(detections, names),
        tracker_id=data.pop("tracker_id", None),
        mask=data.pop("mask", None),
        data=data,
    )


def from_torchvision(output: Mapping[str, Any], names: Names | None = None) -> Detections:
    """From one image's {"boxes", "scores", "labels"}, as torchvision's detectors return it.

    Without `names`, the ids' digits are the labels. Other columns, such as masks, are kept.
    """
    try:
        boxes, scores, ids = (_array(output[key]) for key in ("boxes", "scores", "labels"))
    except (KeyError, TypeError):
        raise InputError("expected one image's dictionary of boxes, scores and labels") from None
    others = {
        key: _array(value)
        for key, value in output.items()
        if key not in ("boxes", "scores", "labels")
    }
    data = {key: value for key, value in others.items() if value.shape[:1] == scores.shape}
    if ids.dtype.kind == "U":  # zero-shot detectors give names
        return Detections(boxes, scores, ids, data)
    return Detections(boxes, scores, _labels(ids, names), data | {_CLASS_ID: ids.astype(np.int64)})


def to_torchvision(detections: Detections, names: Names | None = None) -> dict[str, Any]:
    """A dictionary of CPU tensors."""
    import torch

    columns = {
        **{
            key: value
            for key, value in detections.data.items()
            if value.dtype.kind in "biuf" and key != _CLASS_ID
        },
        "boxes": detections.xyxy.astype(np.float32),
        "scores": detections.scores.astype(np.float32),
        "labels": _ids(detections, names),
    }
    return {key: torch.tensor(value) for key, value in columns.items()}


# `post_process_object_detection` gives the same dictionaries.
from_transformers = from_torchvision
to_transformers = to_torchvision


def from_ultralytics(result: Any) -> Detections:
    """From one image's `ultralytics.engine.results.Results`."""
    boxes = getattr(result, "boxes", None)
    if boxes is None:
        raise InputError("expected one Ultralytics result with boxes, such as model(image)[0]")
    data = {_CLASS_ID: _array(boxes.cls).astype(np.int64)}
    if boxes.id is not None:
        data["tracker_id"] = _array(boxes.id).astype(np.int64)
    return Detections(
        _array(boxes.xyxy), _array(boxes.conf), _labels(data[_CLASS_ID], result.names), data
    )


def to_ultralytics(detections: Detections, like: Any) -> Any:
    """A copy of the result `like` with these boxes. It keeps its masks if no box was dropped."""
    tracks = [detections.data["tracker_id"]] if "tracker_id" in detections.data else []
    rows = np.column_stack(
        [detections.xyxy, *tracks, detections.scores, _ids(detections, like.names)]
    )
    given = like.boxes.data
    same_boxes = np.array_equal(_array(like.boxes.xyxy), detections.xyxy)
    result = copy.copy(like) if same_boxes else like.new()
    result.boxes = type(like.boxes)(
        given.new_tensor(rows) if hasattr(given, "new_tensor") else rows, like.orig_shape
    )
    return result


def _array(values: Any) -> Array:
    if hasattr(values, "detach"):  # a tensor, on any device; NumPy has no bfloat16
        values = values.detach().cpu()
        values = (
            values.float() if values.is_floating_point() and values.element_size() < 4 else values
        )
        return values.numpy()
    return np.asarray(values)


def _by_id(names: Names) -> dict[int, str]:
    return {
        int(key): str(name)
        for key, name in (names.items() if isinstance(names, Mapping) else enumerate(names))
    }


def _labels(ids: Array, names: Names | None) -> list[str]:
    numbers = np.asarray(ids).astype(int).tolist()
    known = {number: str(number) for number in numbers} if names is None else _by_id(names)
    if missing := set(numbers) - known.keys():
        raise InputError(f"class id {min(missing)} is not among the {len(known)} names")
    return [known[number] for number in numbers]


def _ids(detections: Detections, names: Names | None) -> Array:
    labels = detections.labels.tolist()
    own = detections.data.get(_CLASS_ID)
    if own is not None and (
        names is None or [_by_id(names).get(i) for i in own.tolist()] == labels
    ):
        return own  # two ids can share a name, such as "N/A"
    if names is None:
        known = {label: int(label) for label in labels if label.isdecimal()}
    else:
        known = {name: number for number, name in _by_id(names).items()}
    if missing := set(labels) - known.keys():
        raise InputError(f"there is no id for the class {min(missing)!r}; list it in names=")
    return np.array([known[label] for label in labels], dtype=np.int64)
