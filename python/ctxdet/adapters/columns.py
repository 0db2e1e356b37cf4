"""What the adapters share: class ids, and the columns that carry a library's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctxdet._utils.arrays import Array, Floats
from ctxdet.data.detections import CONVENTIONS, SOURCE, Detections
from ctxdet.errors import InputError

# Class names by id: a list, or a mapping such as a transformers model's `config.id2label`.
Names = Sequence[str] | Mapping[int, str]

CLASS_ID = "class_id"
SUPERVISION_BOX = "supervision_box"  # the upright box that came with those corners
ULTRALYTICS_ROW = "ultralytics_row"  # a box's row in its result, then its corners and class there
NOT_PASSED_ON = (CLASS_ID, ULTRALYTICS_ROW, SUPERVISION_BOX)


def users_metadata(detections: Detections) -> dict[str, Any]:
    """Without what ctxdet notes of a file, which other libraries could not merge or move."""
    return {
        key: value for key, value in detections.metadata.items() if key not in (CONVENTIONS, SOURCE)
    }


def stretch(old: Floats, new: Floats) -> tuple[Floats, Floats]:
    """The scale and then the shift, in x and y, that take each old box to its new one."""
    old_sides, new_sides = old[:, 2:] - old[:, :2], new[:, 2:] - new[:, :2]
    scale = np.divide(new_sides, old_sides, out=np.ones(old_sides.shape), where=old_sides > 0)
    return scale, new[:, :2] - old[:, :2] * scale


def objects(items: list[Any]) -> Array:
    """A column that holds each item as it is, be it a list, a dictionary or None."""
    return np.fromiter(items, dtype=object, count=len(items))


def came_by_name(detections: Detections, name_column: str) -> bool:
    return name_column in detections.data and CLASS_ID not in detections.data


def _by_id(names: Names) -> dict[int, str]:
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    return {int(key): str(name) for key, name in pairs}


def class_labels(ids: Array, names: Names | None) -> list[str]:
    numbers = ids.astype(int).tolist()
    known = {number: str(number) for number in numbers} if names is None else _by_id(names)
    if missing := set(numbers) - known.keys():
        raise InputError(f"class id {min(missing)} is not among the {len(known)} names")
    return [known[number] for number in numbers]


def class_ids(detections: Detections, names: Names | None) -> Array:
    labels = detections.labels.tolist()
    given = detections.data.get(CLASS_ID)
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
