"""The ways in which detectors number a dataset's classes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ctxdet.dataset import Dataset

Standing = Literal["usual", "possible", "guess"]

# COCO has 91 ids, but only 80 classes.
_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_COCO_CLASSES = [
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange",
    "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant",
    "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone",
    "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush",
]  # fmt: skip


class Numbering(NamedTuple):
    """Attributes:
    names: the class of each id, in the detector's order.
    standing: "usual" if it holds unless the boxes speak against it; "possible" if it may be taken
        when no other fits; "guess" if the boxes must speak for it.
    ids_from: as in `Conventions`.
    """

    description: str
    names: Mapping[str, str]
    standing: Standing
    ids_from: Literal["stated", "order", "map"] = "order"


def numberings(dataset: Dataset, format: str) -> list[Numbering]:
    """Those that results in this format may have. Only the first can be the usual one."""
    stated = dataset.origin.class_names
    digits = {name: name for name in dataset.classes if name.isdecimal()}
    order = list(stated.values()) or dataset.classes
    found = [
        *_from_training(dataset, format),
        _as_stated(dataset, format),
        Numbering("as they are named", digits, "usual", "map"),
        *_counting(order, "", "possible" if stated else "guess", format),
        *_counting(_COCO_CLASSES, "as COCO's classes, ", "guess", format),
    ]
    first, *others = (numbering for numbering in found if numbering.names)
    return [
        first,
        *(way._replace(standing="possible") if way.standing == "usual" else way for way in others),
    ]


def _from_training(dataset: Dataset, format: str) -> Iterator[Numbering]:
    seen = dataset.origin.conventions
    if seen is None:
        return
    if not (names := seen.class_names_in(format)):
        yield from _counting(seen.class_order, "in training's order, ", "possible", format)
    # Results that took one COCO file's ids will have taken another's.
    elif not (seen.ids_from == "stated" and format == dataset.origin.format == "coco"):
        yield Numbering("as in training", names, "usual", "order" if seen.class_order else "map")


def _as_stated(dataset: Dataset, format: str) -> Numbering:
    stated, is_coco_file = dataset.origin.class_names, dataset.origin.format == "coco"
    from_zero = list(stated) == list(map(str, range(len(stated))))
    if format == "yolo":
        is_usual = from_zero or dataset.origin.format == "yolo"
    else:  # for a YOLO dataset, whose ids start at 0, Ultralytics' versions disagree
        is_usual = format == "coco" and (is_coco_file or not from_zero)
    return Numbering(
        "from 0" if from_zero and not is_coco_file else "by the dataset's ids",
        stated,
        "usual" if is_usual else "possible",
        "stated" if is_coco_file else "order",
    )


def _counting(
    order: Sequence[str], whose: str, standing: Standing, format: str
) -> Iterator[Numbering]:
    def by(ids: Iterable[int]) -> dict[str, str]:
        return dict(zip(map(str, ids), order, strict=False))

    yield Numbering(f"{whose}from 0", by(itertools.count(0)), standing)
    if format == "yolo":  # its text files count from 0, so any other way must prove itself
        standing = "guess"
    yield Numbering(f"{whose}from 1", by(itertools.count(1)), standing)
    if len(order) <= len(_COCO_IDS):
        is_coco = len(order) == len(_COCO_IDS)
        yield Numbering(f"{whose}by COCO's 91 ids", by(_COCO_IDS), standing if is_coco else "guess")
