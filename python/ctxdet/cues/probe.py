"""A heat map for each class, by ridge regression from a cell's vector to its objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks
from ctxdet.cues.candidates import TrainingImage

_RIDGE = 100.0  # in cells: a direction that fewer support is held back
# Small objects have few cells, so each counts for more: up to this much, from this share down.
_MOST_BOOST, _LARGE_OBJECT = 8, 0.3


def fit_probe(images: Sequence[TrainingImage]) -> Floats:
    """The weights' last row is the constant's. Their last column, of zeros, is other classes'."""
    moments: Any = sum(part.astype(float) for part in map_tasks(_moments, images))
    gram, products = np.hsplit(moments, [len(moments)])
    return np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), products).astype(np.float32)


def _moments(image: TrainingImage) -> Floats:
    """X'W [X Y], where X holds the cells' vectors and a 1, and Y how far each class covers them."""
    cells = _core.probe_cells(image.candidates.feature_map.values)
    (rows, columns, dimension), (width, height) = cells.shape, image.candidates.size
    table = np.zeros((rows * columns, dimension + 1 + image.candidates.class_count + 1), np.float32)
    inputs, targets = np.hsplit(table, [dimension + 1])
    inputs[:, :dimension], inputs[:, dimension] = cells.reshape(-1, dimension), 1
    weights = np.ones(len(table), dtype=np.float32)
    for box, label in zip(image.object_xyxy, image.object_labels, strict=True):
        x0, y0, x1, y1 = box / (width, height, width, height)
        covered = np.outer(_core.coverage(y0, y1, rows), _core.coverage(x0, x1, columns)).ravel()
        targets[:, label] = np.maximum(targets[:, label], covered)
        boost = min(_MOST_BOOST, (_LARGE_OBJECT / max(float(covered.mean()), 1e-6)) ** 0.5)
        weights = np.maximum(weights, boost * covered)
    return (inputs.T * weights) @ table
