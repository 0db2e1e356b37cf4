"""What a localizer's search score for one box is made of."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.detectors.localizer.exact_search import ExactSearch
from ctxdet.detectors.localizer.grid import KERNELS, SearchGrid
from ctxdet.learn.kernels import KernelBasis


@dataclass(frozen=True)
class RingExplanation:
    """For the search grid's nearest box to a detection.

    Attributes:
        kernels: the parts of its score, which add up to it. The global one holds the bias.
        regions: in pixels, the box and then its ring's top, bottom, left and right.
        region_scores: each region's part.
    """

    label: str
    kernels: dict[str, float]
    regions: Floats
    region_scores: Floats

    @classmethod
    def of(cls, search: ExactSearch, grid: SearchGrid, xyxy: Floats, label: str) -> Self:
        position, layout = search.classes.index(label), search.layout
        x0, y0, x1, y1 = box = grid.snapped(grid.to_grid(xyxy))
        weights = search.weights[position]
        *box_and_parts, _ring = (grid.core.joint_features(layout, box) * weights).sum(axis=1)
        inside = float(sum(box_and_parts))
        *_, ring = grid.core.joint_maps(layout, weights)
        [(left, top, right, bottom)] = _core.ring_bounds(np.array([box]), layout.theta, grid.extent)
        sides = [
            (left, top, right, y0),
            (left, y1, right, bottom),
            (left, y0, x0, y1),
            (x1, y0, right, y1),
        ]
        scores = [float(ring[b:d, a:c].sum()) for a, b, c, d in sides]
        term = search.global_term
        [values] = KernelBasis(term["kernel"], term["landmarks"], term["width"])(
            grid.core.whole[None]
        )
        whole = float(values @ term["coefficients"][position]) + term["constants"][position]
        kernels = dict(zip(KERNELS, (inside, sum(scores), whole), strict=True))
        return cls(
            label, kernels, grid.to_pixels(np.array([box, *sides])), np.array([inside, *scores])
        )
