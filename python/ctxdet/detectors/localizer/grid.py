"""The joint features of an image and a box. The core's search_grid.h defines and computes them."""

import math
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet.data.boxes import clip
from ctxdet.features import FeatureMap

KERNELS = ("restriction", "local", "global")  # Eq. 1 to 3
LEAST_SIDE = 32


class SearchGrid:
    """A feature map, and the coarser grid that boxes are searched on."""

    def __init__(self, features: FeatureMap, side: int = LEAST_SIDE) -> None:
        """It has about `side` cells along the long side, unless the map has fewer."""
        self.features, self.side = features, side

    @cached_property
    def core(self) -> _core.SearchGrid:
        return _core.SearchGrid(self.features.values, self.features.vocabulary, self.side)

    @property
    def extent(self) -> tuple[int, int]:
        """(columns, rows)."""
        pool = self.core.pool
        return math.ceil(self.features.columns / pool), math.ceil(self.features.rows / pool)

    def to_grid(self, xyxy: Floats) -> Floats:
        return xyxy / (self.features.cell_size * self.core.pool)

    def to_pixels(self, on_grid: Floats | Ints) -> Floats:
        return clip(on_grid * self.features.cell_size * self.core.pool, self.features.image_size)

    def snapped(self, on_grid: Floats) -> list[int]:
        """The last cells may be narrow, so a box that reaches the border always takes them."""
        x0, y0, *ends = on_grid
        border = np.divide((self.features.columns, self.features.rows), self.core.pool)
        x1, y1 = np.where(np.isclose(ends, border), self.extent, ends)
        return _core.snap_to_cells(np.array([(x0, y0, x1, y1)]), self.extent, (1, 1))[0].tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchGrid, (self.features, self.side)


class JointLayout(NamedTuple):
    average: Floats
    share_scale: float
    theta: float
    pyramid: int

    @classmethod
    def of(cls, wholes: Floats, theta: float, pyramid: int) -> Self:
        spread = float(np.sqrt(np.var(wholes, axis=0).sum()))
        return cls(np.mean(wholes, axis=0), spread or 1.0, theta, pyramid)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows for the box, its pyramid's parts and its ring."""
        return 2 + (self.pyramid**2 if self.pyramid > 1 else 0), len(self.average) + 1
