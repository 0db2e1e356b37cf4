"""A heat map for each class, by ridge regression from a cell's vector to its objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks
from ctxdet.cues.candidates import TrainingImage
from ctxdet.features import FeatureMap

_RIDGE = 100.0  # in cells: a direction that fewer support is held back
_MOST_CELLS = 48  # along a side; finer maps are averaged down
# Small objects have few cells, so each counts for more: up to this much, from this share down.
_MOST_BOOST, _LARGE_OBJECT = 8, 0.3


def fit_probe(images: Sequence[TrainingImage]) -> Floats:
    """The weights' last row is the constant's. Their last column, of zeros, is other classes'."""
    moments: Any = sum(part.astype(float) for part in map_tasks(_moments, images))
    gram, products = np.hsplit(moments, [len(moments)])
    return np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), products).astype(np.float32)


def heat_maps(probe: Floats, features: FeatureMap) -> Floats:
    """As (classes, rows, columns)."""
    cells, (weights, constants) = _unit_vectors(features), np.vsplit(probe, [-1])
    heat = weights.T @ cells.reshape(-1, features.dimension).T + constants.T
    return heat.reshape(-1, *cells.shape[:2])


def _moments(image: TrainingImage) -> Floats:
    """X'W [X Y], where X holds the cells' vectors and a 1, and Y how far each class covers them."""
    cells, (width, height) = _unit_vectors(image.candidates.feature_map), image.candidates.size
    rows, columns, dimension = cells.shape
    table = np.zeros((rows * columns, dimension + 1 + image.candidates.class_count + 1), np.float32)
    inputs, targets = np.hsplit(table, [dimension + 1])
    inputs[:, :dimension], inputs[:, dimension] = cells.reshape(-1, dimension), 1
    weights = np.ones(len(table), dtype=np.float32)
    for box, label in zip(image.object_xyxy, image.object_labels, strict=True):
        down, across = coverage(box[1::2] / height, rows), coverage(box[::2] / width, columns)
        covered = np.outer(down, across).ravel()
        targets[:, label] = np.maximum(targets[:, label], covered)
        boost = min(_MOST_BOOST, (_LARGE_OBJECT / max(float(covered.mean()), 1e-6)) ** 0.5)
        weights = np.maximum(weights, boost * covered)
    return (inputs.T * weights) @ table


def coverage(spans: Floats, count: int) -> Floats:
    """How much of each of `count` cells from 0 to 1 lies in each (start, end) of the last axis."""
    spans, starts = (spans * count).astype(np.float32), np.arange(count, dtype=np.float32)
    return np.maximum(
        np.minimum(spans[..., 1:], starts + 1) - np.maximum(spans[..., :1], starts), 0
    )


def _unit_vectors(features: FeatureMap) -> Floats:
    cells: Floats = features.values.astype(np.float32, copy=False)
    if (scale := _MOST_CELLS / max(features.rows, features.columns)) < 1:
        for axis in (0, 1):
            edges = np.linspace(0, 1, 1 + max(1, round(scale * cells.shape[axis])))
            shares = coverage(np.column_stack([edges[:-1], edges[1:]]), cells.shape[axis])
            cells = np.moveaxis(np.tensordot(shares, cells, (1, axis)), 0, axis)
    return cells / np.maximum(np.sqrt(np.einsum("rcd,rcd->rc", cells, cells)), 1e-12)[..., None]
