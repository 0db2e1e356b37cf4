"""A HOG pyramid, and the scan of a template over it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints, Pixels
from ctxdet.data.images import shrink

CELL = 8  # pixels
DEPTH = 32  # numbers in a cell
MARGIN = 1  # cells of a template that lie around the object's box
PADDING = 2  # cells around the image, so that templates can overhang it
SCALE_STEP = 2**0.2

_LEAST_CELLS = 3


@dataclass(frozen=True, eq=False)
class Template:
    """Attributes:
    weights: (rows, columns, DEPTH), margin included.
    zoom: how far images must be enlarged for it to find the class's small objects.
    """

    weights: Floats
    bias: float
    zoom: float


class Hits(NamedTuple):
    """Windows, as boxes in the image's pixels and as (level, row, column) in the pyramid."""

    boxes: Floats
    margins: Floats
    places: Ints


class HogPyramid:
    def __init__(
        self,
        pixels: Pixels,
        max_side: int,
        zoom: float = 1.0,
        scale_step: float = SCALE_STEP,
        padding: int = PADDING,
        least_cells: tuple[int, int] = (_LEAST_CELLS, _LEAST_CELLS),
    ) -> None:
        small = shrink(pixels, max_side)
        self.image_size = (pixels.shape[1], pixels.shape[0])
        self._padding = padding
        zoom = min(zoom, max(1.0, 1.5 * max_side / max(small.shape[:2])))
        zoom = scale_step ** round(np.log(zoom) / np.log(scale_step))  # keeps the image's own scale
        levels = _core.hog_levels(small, zoom, scale_step, *least_cells, padding)
        self.levels = [features for features, _, _ in levels]
        stretch = np.divide(self.image_size, small.shape[1::-1])
        self._cells = np.reshape([cell for _, *cell in levels], (-1, 2)) * stretch

    def scan(self, template: Template, lowest: float, most: int) -> Hits:
        """The best `most` windows whose margin is above `lowest`."""
        responses = [_core.hog_responses(level, template.weights) for level in self.levels]
        margins = (
            np.concatenate([np.empty(0), *(level.ravel() for level in responses)]) + template.bias
        )
        chosen = np.flatnonzero(margins > lowest)
        if len(chosen) > most:
            chosen = np.sort(chosen[np.argpartition(-margins[chosen], most)[:most]])
        starts = np.cumsum([0, *(level.size for level in responses)])
        level = np.searchsorted(starts, chosen, side="right") - 1
        widths = np.array([level.shape[1] for level in responses], dtype=int)
        places = np.column_stack([level, *np.divmod(chosen - starts[level], widths[level])])
        return Hits(self.boxes(places, template.weights.shape[:2]), margins[chosen], places)

    def boxes(self, places: Ints, shape: tuple[int, ...]) -> Floats:
        """The object boxes of windows of (rows, columns) cells."""
        corners = places[:, [2, 1]] - self._padding
        cells = np.hstack([corners + MARGIN, corners + shape[::-1] - MARGIN])
        return cells * np.tile(self._cells[places[:, 0]], 2)

    def windows(self, places: Ints, shape: tuple[int, ...]) -> Floats:
        """Those windows' features, one flat row each."""
        rows, columns = shape
        parts = [
            self.levels[level][y : y + rows, x : x + columns] for level, y, x in places.tolist()
        ]
        return np.reshape(parts, (len(places), rows * columns * DEPTH)).astype(
            np.float32, copy=False
        )

    def places_near(self, box: Floats, shape: tuple[int, ...]) -> Ints:
        """On every level, the windows within a cell of being centred on `box`."""
        places = []
        for index, (level, cell) in enumerate(zip(self.levels, self._cells, strict=True)):
            x, y = np.round(
                (box[:2] + box[2:]) / 2 / cell + self._padding - np.divide(shape[::-1], 2)
            ).astype(int)
            rows = range(max(0, y - 1), min(y + 1, level.shape[0] - shape[0]) + 1)
            columns = range(max(0, x - 1), min(x + 1, level.shape[1] - shape[1]) + 1)
            places += [(index, row, column) for row in rows for column in columns]
        return np.reshape(places, (-1, 3)).astype(int)
