"""What a detector's result files mean by their numbers."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Conventions:
    """Labelled images settle these. A model keeps them, to read results for unlabelled ones.

    Attributes:
        format: of the files in which they were seen.
        class_names: the class that each id stood for. It is empty if they had none.
        ids_from: "stated" where those were the ids of a COCO file, "order" where they counted
            through all the detector's classes, "map" where names or a class map gave them, and
            "nowhere" where they were left as digits for want of labels.
        image_key: whether an image went by its "id" or by its file's "name"; None if either did.
        keypoint_fields: how many numbers of a pose follow the box in a YOLO row, if known.
    """

    format: str
    class_names: dict[str, str] = field(default_factory=dict)
    ids_from: Literal["stated", "order", "map", "nowhere"] = "map"
    image_key: Literal["id", "name"] | None = None
    keypoint_fields: int | None = None

    @property
    def class_order(self) -> list[str]:
        """All the detector's classes, in its own order; none if that is unknown."""
        if self.ids_from in ("stated", "order"):
            return list(self.class_names.values())
        first = int("0" not in self.class_names)
        ids = list(map(str, range(first, first + len(self.class_names))))
        return [self.class_names[key] for key in ids] if self.class_names.keys() == set(ids) else []

    def class_names_in(self, format: str) -> dict[str, str]:
        """By id, in the same detector's files of any format; none where that is unknown."""
        if format == self.format:
            return self.class_names
        # Only YOLO's text files are sure to count from 0.
        return {str(n): name for n, name in enumerate(self.class_order) if format == "yolo"}
