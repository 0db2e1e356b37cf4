"""The ways in which detectors number a dataset's classes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ctxdet.dataset import Dataset

# COCO has 91 ids, but only 80 classes.
_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_COCO_CLASSES = [
    "person",
    "bicycle",
    "car",
    "motorcycle",
    "airplane",
    "bus",
    "train",
    "truck",
    "boat",
    "traffic light",
    "fire hydrant",
    "stop sign",
    "parking meter",
    "bench",
    "bird",
    "cat",
    "dog",
    "horse",
    "sheep",
    "cow",
    "elephant",
    "bear",
    "zebra",
    "giraffe",
    "backpack",
    "umbrella",
    "handbag",
    "tie",
    "suitcase",
    "frisbee",
    "skis",
    "snowboard",
    "sports ball",
    "kite",
    "baseball bat",
    "baseball glove",
    "skateboard",
    "surfboard",
    "tennis racket",
    "bottle",
    "wine glass",
    "cup",
    "fork",
    "knife",
    "spoon",
    "bowl",
    "banana",
    "apple",
    "sandwich",
    "orange",
    "broccoli",
    "carrot",
    "hot dog",
    "pizza",
    "donut",
    "cake",
    "chair",
    "couch",
    "potted plant",
    "bed",
    "dining table",
    "toilet",
    "tv",
    "laptop",
    "mouse",
    "remote",
    "keyboard",
    "cell phone",
    "microwave",
    "oven",
    "toaster",
    "sink",
    "refrigerator",
    "book",
    "clock",
    "vase",
    "scissors",
    "teddy bear",
    "hair drier",
    "toothbrush",
]


class Numbering(NamedTuple):
    """Attributes:
    names: the class of each id, in the detector's order.
    standing: "usual" if it holds unless the evidence is against it; "possible" if it may be taken
        when no other fits; "guess" if it needs evidence for each id.
    """

    description: str
    names: Mapping[str, str]
    standing: Literal["usual", "possible", "guess"]
    ids_from: Literal["stated", "order", "map"] = "order"


def numberings(dataset: Dataset, format: str) -> list[Numbering]:
    """Those that results in this format may have. Only the first can be the usual one."""
    origin, stated = dataset.origin, dataset.origin.class_names
    found = list(_from_training(dataset, format))
    if origin.format == "coco" and stated:
        usual = format == "coco" or (format == "yolo" and list(stated) == _ids(range(len(stated))))
        found.append(
            Numbering("by the dataset's ids", stated, "usual" if usual else "possible", "stated")
        )
    elif origin.format == "yolo" and format == "yolo":
        found.append(Numbering("from 0", stated, "usual"))
    elif stated and "0" not in stated and format == "coco":  # a model's, from a COCO file
        found.append(Numbering("by the dataset's ids", stated, "usual", "stated"))
    elif stated:
        from_zero = format == "yolo" and "0" in stated
        found.append(
            Numbering("by the dataset's ids", stated, "usual" if from_zero else "possible")
        )
    if digits := [name for name in dataset.classes if name.isdecimal()]:
        same = dict(zip(digits, digits, strict=True))
        found.append(Numbering("as they are named", same, "possible" if stated else "usual", "map"))
    order = list(stated.values()) or dataset.classes
    found += _counting(order, "", "possible" if stated else "guess", format)
    found += _counting(_COCO_CLASSES, "as COCO's classes, ", "guess", format)
    return [
        one._replace(standing="possible") if index and one.standing == "usual" else one
        for index, one in enumerate(found)
    ]


def _from_training(dataset: Dataset, format: str) -> Iterator[Numbering]:
    seen = dataset.origin.conventions
    if seen is None:
        return
    if names := seen.class_names_in(format):
        # Results that took one COCO file's ids will have taken another's.
        if not (seen.ids_from == "stated" and format == dataset.origin.format == "coco"):
            yield Numbering(
                "as in training", names, "usual", "order" if seen.class_order else "map"
            )
    elif seen.class_order:
        yield from _counting(seen.class_order, "in training's order, ", "possible", format)


def _counting(
    order: Sequence[str], whose: str, standing: Literal["usual", "possible", "guess"], format: str
) -> Iterator[Numbering]:
    yield Numbering(
        f"{whose}from 0", dict(zip(_ids(range(len(order))), order, strict=True)), standing
    )
    # YOLO's text files count from 0, so any other way there must prove itself.
    standing = "guess" if format == "yolo" else standing
    yield Numbering(
        f"{whose}from 1", dict(zip(_ids(range(1, len(order) + 1)), order, strict=True)), standing
    )
    if len(order) <= len(_COCO_IDS):
        by_coco = dict(zip(_ids(_COCO_IDS), order, strict=False))
        yield Numbering(
            f"{whose}by COCO's 91 ids",
            by_coco,
            standing if len(order) == len(_COCO_IDS) else "guess",
        )


def _ids(numbers: Sequence[int]) -> list[str]:
    return list(map(str, numbers))
