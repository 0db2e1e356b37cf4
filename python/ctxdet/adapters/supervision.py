"""supervision's `Detections`."""

from typing import Any

import numpy as np

from ctxdet.adapters.columns import (
    CLASS_ID,
    NOT_PASSED_ON,
    SUPERVISION_BOX,
    Names,
    came_by_name,
    class_ids,
    class_labels,
    objects,
    stretch,
    users_metadata,
)
from ctxdet.data.detections import TRACKER_ID, Detections
from ctxdet.errors import InputError

_SUPERVISION_NAME = "class_name"
_SUPERVISION_CORNERS = "xyxyxyxy"  # of an oriented box


def from_supervision(detections: Any, names: Names | None = None) -> Detections:
    """From `supervision.Detections`. `names` is needed if it has no `data["class_name"]`."""
    if not hasattr(detections, "confidence"):
        raise InputError(
            f"expected one image's supervision.Detections, not a {type(detections).__name__}"
        )
    data = {
        name: objects(values) if isinstance(values, list) else values
        for name, values in detections.data.items()
    }
    for name in (CLASS_ID, TRACKER_ID):
        if (values := getattr(detections, name)) is not None:
            data[name] = values
    if isinstance(mask := detections.mask, np.ndarray):
        data["mask"] = mask
    elif mask is not None:  # a CompactMask, which would unpack to a whole image for each box
        data["mask"] = objects([mask[row : row + 1] for row in range(len(mask))])
    if np.shape(data.get(_SUPERVISION_CORNERS, ()))[1:] == (4, 2):
        data[SUPERVISION_BOX] = detections.xyxy.astype(float)

    if not len(detections):
        return Detections([], [], [], data, detections.metadata)
    if detections.confidence is None:
        raise InputError("these supervision detections have no confidence")
    if names is None and _SUPERVISION_NAME in data:
        labels = data[_SUPERVISION_NAME]
    elif CLASS_ID in data:
        labels = class_labels(data[CLASS_ID], names)
    else:
        raise InputError("these supervision detections have neither class names nor class ids")
    return Detections(detections.xyxy, detections.confidence, labels, data, detections.metadata)


def to_supervision(detections: Detections, names: Names | None = None) -> Any:
    """Class ids are positions in `names`, or those that the detections came with."""
    import supervision

    data = {
        name: values.tolist() if values.dtype == object else values
        for name, values in detections.data.items()
        if name not in NOT_PASSED_ON
    }
    if _SUPERVISION_CORNERS in data and SUPERVISION_BOX in detections.data:
        corners, old = data[_SUPERVISION_CORNERS], detections.data[SUPERVISION_BOX]
        scale, shift = stretch(old, detections.xyxy)
        moved = corners * scale[:, None] + shift[:, None]
        data[_SUPERVISION_CORNERS] = moved.astype(corners.dtype)
    as_list = isinstance(data.get(_SUPERVISION_NAME), list)
    data[_SUPERVISION_NAME] = detections.labels.tolist() if as_list else detections.labels
    if isinstance(mask := data.pop("mask", None), list):
        mask = supervision.CompactMask.merge(mask) if mask else None
    by_name = names is None and came_by_name(detections, _SUPERVISION_NAME)
    return supervision.Detections(
        xyxy=detections.xyxy,
        confidence=detections.scores,
        class_id=None if by_name else class_ids(detections, names),
        tracker_id=data.pop(TRACKER_ID, None),
        mask=mask,
        data=data,
        metadata=users_metadata(detections),
    )
