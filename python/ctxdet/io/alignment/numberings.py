"""The ways in which detectors number a dataset's classes."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ctxdet.data.dataset import Dataset

Standing = Literal["usual", "possible", "guess"]
IdsFrom = Literal["stated", "order", "map"]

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
    ids_from: IdsFrom = "order"


def numberings(dataset: Dataset, format: str, renamed: Callable[[str], str]) -> list[Numbering]:
    """Those that results in this format may have. Only the first can be the usual one.

    `renamed` applies a class map of names. Training's numbering has been through it already.
    """
    stated = dataset.origin.class_names
    digits = {name: name for name in dataset.classes if name.isdecimal()}
    order = list(stated.values()) or dataset.classes
    general = [
        _as_stated(dataset, format),
        Numbering("as they are named", digits, "usual", "map"),
        *_counting(order, "", "possible" if stated else "guess", format),
        *_counting(_COCO_CLASSES, "as COCO's classes, ", "guess", format),
    ]
    seen = dataset.origin.conventions
    # Results that took one COCO file's ids will have taken another's.
    follows_files = seen and seen.ids_from == "stated" and dataset.origin.format == "coco"
    trained: list[Numbering] = []
    if seen and seen.class_names and not follows_files:
        ids_from: IdsFrom = "order" if seen.class_order else "map"
        trained.append(Numbering("as in training", seen.class_names_in(format), "usual", ids_from))
        trained += _counting(seen.class_order, "in training's order, ", "possible", format)
    found = [
        way._replace(
            names={key: renamed(name) for key, name in way.names.items()},
            # A detector that training has shown need not keep the dataset's order.
            standing="guess" if trained else way.standing,
        )
        for way in general
    ]
    first, *others = (way for way in [*trained, *found] if way.names)
    return [
        first,
        *(way._replace(standing="possible") if way.standing == "usual" else way for way in others),
    ]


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
