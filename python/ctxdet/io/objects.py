"""Collecting a dataset's true objects, image by image, into their table."""

import math
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from ctxdet.data.annotations import Annotations
from ctxdet.data.boxes import areas
from ctxdet.data.tables import TruthTable
from ctxdet.io.folders import folded
from ctxdet.io.repairs import Box, Repairs

_ROUNDING = 0.01  # pixels by which a box may leave the image without a mention


class Objects:
    def __init__(self, repairs: Repairs) -> None:
        self._repairs = repairs
        self._edges, self._images, self._difficult = array("d"), array("q"), array("b")
        self.labels: list[str] = []

    def add(
        self,
        image: int,
        size: tuple[int, int],
        box: Box,
        label: str,
        difficult: bool,
        place: object,
    ) -> None:
        """Cuts the box to its image, and drops it if no area is left."""
        x0, y0, x1, y1 = box
        width, height = size if min(size) > 0 else (math.inf, math.inf)
        cut = (max(x0, 0), max(y0, 0), min(x1, width), min(y1, height))
        if cut[2] <= cut[0] or cut[3] <= cut[1]:
            self._repairs.note("boxes without area in the image were dropped", place)
            return
        if min(x0, y0, width - x1, height - y1) < -_ROUNDING:
            self._repairs.note("boxes that leave the image were cut to it", place)
        self._edges.extend(cut)
        self._images.append(image)
        self._difficult.append(difficult)
        self.labels.append(sys.intern(label))

    def unify_spellings(self, place: Callable[[int], object]) -> None:
        """Names that differ only in letter case take the commonest one. `place` names an image."""
        ranked = [label for label, _ in Counter(self.labels).most_common()]
        usual = {folded(label): label for label in reversed(ranked)}
        changes = {label: usual[folded(label)] for label in ranked if usual[folded(label)] != label}
        for row, label in enumerate(self.labels):
            if label in changes:
                self.labels[row] = changes[label]
                self._repairs.note(
                    "class names were given their usual letter case", place(self._images[row])
                )

    def by_image(self, count: int) -> Iterator[Annotations]:
        xyxy, classes = np.reshape(self._edges, (-1, 4)), tuple(dict.fromkeys(self.labels))
        positions = {name: position for position, name in enumerate(classes)}
        label = np.array([positions[name] for name in self.labels], dtype=np.intp)
        image, difficult = np.asarray(self._images), np.asarray(self._difficult, dtype=bool)
        crowd = np.zeros_like(difficult)
        table = TruthTable(classes, count, image, label, xyxy, difficult, crowd, areas(xyxy))
        return table.by_image()
