"""A heat map for each class, by ridge regression from a cell's vector to its objects."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.store import stored
from ctxdet.features import FeatureMap

MAX_DIMENSION = 2048

_RIDGE = 100.0
_MOST_CELLS = 48  # along a side; finer maps are averaged down
_MOST_BOOST = 8


@stored("probe")
@dataclass(frozen=True, eq=False)
class Probe:
    """The weights' last row is the constant's. Their last column, of zeros, is other classes'."""

    weights: Floats

    @classmethod
    def of(cls, moments: Floats) -> Self:
        """From the sum of what `moments_of` gives for some images."""
        size = len(moments)
        gram = moments[:, :size] + _RIDGE * np.eye(size)
        return cls(np.linalg.solve(gram, moments[:, size:]).astype(np.float32))

    def heat(self, features: FeatureMap) -> Floats:
        """As (classes, rows, columns)."""
        cells = _unit_vectors(features)
        heat = self.weights[:-1].T @ cells.reshape(-1, cells.shape[2]).T + self.weights[-1:].T
        return heat.reshape(-1, *cells.shape[:2])


def moments_of(
    features: FeatureMap, shares: Floats, labels: Ints, class_count: int
) -> Floats | None:
    """X'W [X Y] for one image, whose true boxes run from 0 to 1.

    None for vectors that are too long, and for words: one cell's say too little to learn from.
    """
    if features.vocabulary or features.dimension > MAX_DIMENSION:
        return None
    cells = _unit_vectors(features)
    rows, columns, dimension = cells.shape
    table = np.zeros((rows * columns, dimension + 1 + class_count + 1), dtype=np.float32)
    table[:, :dimension], table[:, dimension] = cells.reshape(-1, dimension), 1
    targets, weights = table[:, dimension + 1 :], np.ones(len(table), dtype=np.float32)
    for box, label in zip(shares, labels, strict=True):
        covered = np.outer(coverage(box[1::2], rows), coverage(box[::2], columns)).ravel()
        targets[:, label] = np.maximum(targets[:, label], covered)
        # Small objects have few cells, so each counts for more.
        boost = min(_MOST_BOOST, (0.3 / max(float(covered.mean()), 1e-6)) ** 0.5)
        weights = np.maximum(weights, boost * covered)
    return (table[:, : dimension + 1].T * weights) @ table


def coverage(spans: Floats, count: int) -> Floats:
    """How much of each of `count` cells from 0 to 1 lies in each (start, end) of the last axis."""
    spans, starts = (spans * count).astype(np.float32), np.arange(count, dtype=np.float32)
    return np.maximum(
        np.minimum(spans[..., 1:], starts + 1) - np.maximum(spans[..., :1], starts), 0
    )


def _unit_vectors(features: FeatureMap) -> Floats:
    cells: Floats = features.values.astype(np.float32)
    if (scale := _MOST_CELLS / max(features.rows, features.columns)) < 1:
        for axis in (0, 1):
            edges = np.linspace(0, 1, 1 + max(1, round(scale * cells.shape[axis])))
            shares = coverage(np.column_stack([edges[:-1], edges[1:]]), cells.shape[axis])
            cells = np.moveaxis(np.tensordot(shares, cells, (1, axis)), 0, axis)
    return cells / np.maximum(np.sqrt(np.einsum("rcd,rcd->rc", cells, cells)), 1e-12)[..., None]
