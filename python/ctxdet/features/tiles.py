"""Cutting a grid of cells into overlapping tiles, since attention's time grows with its square."""

import itertools
import math
from typing import NamedTuple

import numpy as np

MOST_CELLS = 46  # along a side of a tile

_MARGIN = 4  # cells that a tile sees beyond those that it keeps


class Span(NamedTuple):
    """Along one axis, the cells that a tile sees, and those among them that it keeps."""

    seen: slice
    kept: slice

    @property
    def kept_within(self) -> slice:
        return slice(self.kept.start - self.seen.start, self.kept.stop - self.seen.start)

    def pixels(self, stride: int) -> slice:
        return slice(self.seen.start * stride, self.seen.stop * stride)


def spans(cells: int) -> list[Span]:
    """All see equally many cells, so that they can share a batch."""
    count = max(1, math.ceil((cells - 2 * _MARGIN) / (MOST_CELLS - 2 * _MARGIN)))
    length = math.ceil((cells + 2 * _MARGIN * (count - 1)) / count)
    starts = np.linspace(0, cells - length, count).round().astype(int).tolist()
    cuts = [
        0,
        *((first + length + second) // 2 for first, second in itertools.pairwise(starts)),
        cells,
    ]
    return [
        Span(slice(start, start + length), slice(*kept))
        for start, kept in zip(starts, itertools.pairwise(cuts), strict=True)
    ]
