"""PASCAL 1.00 text annotations, as in VOC2005 and VOC2006."""

import re
from typing import NamedTuple

from ctxdet._utils.files import PathLike
from ctxdet.errors import InputError
from ctxdet.io.text import numbers, read_bytes, start_of


class Record(NamedTuple):
    """One annotation file as written: its boxes are 1-based and inclusive."""

    image_name: str
    size: list[float]
    objects: list[tuple[list[float], str, bool]]


_FILE_NAME = re.compile(r'Image\s+filename\s*:\s*"(.*)"', re.IGNORECASE)
_SIZE = re.compile(r"Image\s+size.*:\s*(\d{1,9})\s*x\s*(\d{1,9})", re.IGNORECASE)
_BOX_LINE = re.compile(r"\s*Bounding\s+box", re.IGNORECASE)
_BOX = re.compile(r'"([^"]+)"[^:]*:\s*\(([^,]*),([^)]*)\)\s*-\s*\(([^,]*),([^)]*)\)')
# "Part" and "Region" are not here: a part of a car is not a car.
_VARIANT = re.compile(
    r"(Frontal|Rear|Side|Face|Left|Right|Sitting|Standing|Walking|Whole|Trunc|Difficult)+$"
)


def is_annotation(path: PathLike) -> bool:
    text = start_of(path)
    return bool(_FILE_NAME.search(text) or _SIZE.search(text))


def parse(path: str) -> Record:
    text = read_bytes(path).decode("utf-8-sig", errors="replace")  # only comments leave ASCII
    name, size = _FILE_NAME.search(text), _SIZE.search(text)
    if not (name or size):
        raise InputError(f"{path}: this is not a PASCAL 1.00 annotation; it names no image")
    objects = []
    for number, line in enumerate(text.splitlines(), 1):
        if _BOX_LINE.match(line):
            place = f"{path}, line {number}"
            if not (found := _BOX.search(line)):
                raise InputError(f'{place}: expected "label" ... : (xmin, ymin) - (xmax, ymax)')
            label, *corners = found.groups()
            class_name = _VARIANT.sub("", label.removeprefix("PAS")) or label
            objects.append((numbers(corners, place), class_name, "Difficult" in label))
    return Record(
        name[1] if name else "", numbers(size.groups(), path) if size else [0, 0], objects
    )
