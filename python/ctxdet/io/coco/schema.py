"""The entries of COCO files. A box is [x, y, width, height]."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.boxes import to_xywh
from ctxdet.data.dataset import Dataset
from ctxdet.errors import InputError
from ctxdet.io.repairs import Repairs
from ctxdet.io.text import check_finite, id_text

Id = int | float | str | None  # tools that go by names leave ids null

DECIMALS = 6  # of a pixel, which hides the error of subtracting the edges
_ROUNDABLE = 1e300  # NumPy's rounding overflows on more
_ID_DIGITS = 15  # that survive a reader which holds numbers as doubles


class ImageEntry(msgspec.Struct):
    id: Id
    file_name: Any = ""
    width: Any = 0
    height: Any = 0
    video_id: Id = None
    seq_id: Id = None
    not_exhaustive_category_ids: Any = None  # LVIS's mark


class Category(msgspec.Struct):
    id: Id
    name: Any
    supercategory: Any = None


def id_table(entries: Iterable[ImageEntry | Category], name: str, path: Path) -> dict[str, str]:
    """The entries' field `name`, by id."""
    table = {}
    for entry in entries:
        key, value = id_text(entry.id), getattr(entry, name)
        table[key] = "" if value is None else str(value).strip("\0").strip()
        if not table[key]:
            raise InputError(f"{path}: the entry with id {key} has no {name}")
    return table


def from_bboxes(
    bboxes: Sequence[Sequence[float]], repairs: Repairs, place: Callable[[int], str]
) -> Floats:
    xyxy = np.fromiter(chain.from_iterable(bboxes), float, 4 * len(bboxes)).reshape(-1, 4)
    with np.errstate(over="ignore", invalid="ignore"):
        xyxy[:, 2:] += xyxy[:, :2]
    return repairs.order(check_finite(xyxy, place), place)


def to_bboxes(xyxy: Floats) -> list[list[float]]:
    sized = to_xywh(xyxy)
    return (sized.round(DECIMALS) if (np.abs(sized) < _ROUNDABLE).all() else sized).tolist()


def image_ids(dataset: Dataset) -> dict[str, Any]:
    """The stated ids; else the dataset's own as numbers, if they are; else 1, 2, 3 and so on."""
    if dataset.origin.image_ids:
        return dict(dataset.origin.image_ids)
    as_numbers = {
        key: int(key) for key in dataset.ids if key.isdecimal() and len(key) <= _ID_DIGITS
    }
    if len(set(as_numbers.values())) == len(dataset):
        return as_numbers
    return {key: number for number, key in enumerate(dataset.ids, 1)}


def class_ids(dataset: Dataset, more: Sequence[str]) -> dict[str, int | str]:
    """The stated ids, and the next free ones for other classes."""
    ids: dict[str, int | str] = {
        name: int(key) if key.isdecimal() else key
        for key, name in dataset.origin.class_names.items()
    }
    for name in (*dataset.classes, *more):
        if name not in ids:
            ids[name] = 1 + max((key for key in ids.values() if isinstance(key, int)), default=0)
    return ids
