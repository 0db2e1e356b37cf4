"""What a detector's result files mean by their numbers."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Conventions:
    """Labelled images settle these. A model keeps them, to read results for unlabelled ones.

    Attributes:
        format: of the files in which they were seen.
        class_names: the class that each id stood for. It is empty if the files named the classes.
        ids_from: "stated" where those were the ids of a COCO file, "order" where they counted
            through all the detector's classes, and "map" where a class map gave them.
        image_key: whether an image went by its "id" or by its file's "name"; None if either did.
        keypoint_fields: how many numbers of a pose follow the box in a YOLO row, if known.
    """

    format: str
    class_names: dict[str, str] = field(default_factory=dict)
    ids_from: Literal["stated", "order", "map"] = "map"
    image_key: Literal["id", "name"] | None = None
    keypoint_fields: int | None = None
