"""The match of a whole result file to a dataset."""

from dataclasses import dataclass, replace

from ctxdet._utils.arrays import Ints
from ctxdet.data.boxes import NORMALISED, look_normalised
from ctxdet.data.conventions import Conventions
from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.errors import InputError
from ctxdet.io.alignment.classes import ClassMap, match_classes
from ctxdet.io.alignment.images import match_images
from ctxdet.io.rows import Rows


@dataclass(frozen=True)
class Alignment:
    """Attributes:
    positions: each of `Rows.images` as a position in the dataset; negative if it is not there.
    class_names: the dataset's name for each of the file's labels.
    description: how they were matched, for a person.
    """

    positions: Ints
    class_names: dict[str, str]
    conventions: Conventions
    description: str


def align(rows: Rows, dataset: Dataset, class_map: ClassMap) -> Alignment:
    boxes = (records["xyxy"] for _, records in rows.batches())
    least_side = min((max(sample.size) for sample in dataset), default=0)
    if rows.normalised:
        require_sizes(dataset)
    elif look_normalised(rows.farthest, boxes, least_side):
        raise InputError(f"{rows.path}: {NORMALISED}")
    positions, image_key, evidence = match_images(rows, dataset)
    names, numbering = match_classes(rows, dataset, class_map, lambda: evidence.overlaps(positions))
    keypoints = rows.keypoint_fields if rows.format == "yolo" else None
    conventions = Conventions(rows.format, image_key=image_key, keypoint_fields=keypoints)
    classes = "by name"
    if numbering:
        classes = f"numbered {numbering.description}"
        conventions = replace(
            conventions, class_names=dict(numbering.names), ids_from=numbering.ids_from
        )
    elif names and not dataset.classes and all(name.isdecimal() for name in names.values()):
        classes, conventions = "by their ids", replace(conventions, ids_from="nowhere")
    images = "file name" if image_key == "name" else "id"
    return Alignment(positions, names, conventions, f"classes {classes}; images by {images}")
