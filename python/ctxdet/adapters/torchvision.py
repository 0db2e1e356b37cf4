"""The dictionaries of torchvision's and transformers' detectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ctxdet._utils.arrays import as_array
from ctxdet.adapters.columns import (
    CLASS_ID,
    NOT_PASSED_ON,
    Names,
    came_by_name,
    class_ids,
    class_labels,
    objects,
    users_metadata,
)
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError

_TRANSFORMERS_NAME = "text_labels"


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
            data[key] = objects(value)
        elif getattr(value, "shape", ())[:1] == scores.shape:
            data[key] = as_array(value, key)
        else:
            metadata[key] = value
    if ids.dtype.kind == "U":  # zero-shot detectors give names
        data.setdefault(_TRANSFORMERS_NAME, objects(ids.tolist()))
        return Detections(boxes, scores, ids, data, metadata)
    data[CLASS_ID] = ids.astype(np.int64)
    return Detections(boxes, scores, class_labels(ids, names), data, metadata)


def to_torchvision(detections: Detections, names: Names | None = None) -> dict[str, Any]:
    """A dictionary of CPU tensors. What came as a list goes back as one."""
    import torch

    by_name = names is None and came_by_name(detections, _TRANSFORMERS_NAME)
    columns = detections.data | {
        "boxes": detections.xyxy.astype(np.float32),
        "scores": detections.scores.astype(np.float32),
        "labels": detections.labels.astype(object) if by_name else class_ids(detections, names),
    }
    return users_metadata(detections) | {
        # torch takes no negative strides, and the copy leaves the detections their own arrays.
        key: torch.from_numpy(values.copy()) if values.dtype.kind in "biuf" else values.tolist()
        for key, values in columns.items()
        if values.dtype.kind in "biufO" and key not in NOT_PASSED_ON
    }


# `post_process_object_detection` gives the same dictionaries.
from_transformers = from_torchvision
to_transformers = to_torchvision
