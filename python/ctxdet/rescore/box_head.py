"""Moving boxes: each edge's offset, in box sides, is linear in the cues' rows."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import Ridge

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.records import Record, flattened
from ctxdet.cues.cue import CueRows
from ctxdet.learn.design import Design, Variances

_EDGES = 4


class EdgeModel(NamedTuple):
    """One class's weights, by cue as (edges, columns); and a bias for each edge."""

    weights: Mapping[str, Floats]
    biases: Floats

    def times(self, factor: float) -> "EdgeModel":
        weights = {cue: factor * own for cue, own in self.weights.items()}
        return EdgeModel(weights, factor * self.biases)


def edge_offsets(boxes: Floats, targets: Floats) -> Floats:
    return (targets - boxes) / np.tile(boxes[:, 2:] - boxes[:, :2], 2)


def fit_edges(design: Design, rows: Ints, offsets: Floats, variances: Variances) -> EdgeModel:
    """Ridge regression on the blocks in `variances`, which are relative to an offset's noise."""
    if not len(rows):
        weights = {cue: np.zeros((_EDGES, design[cue].shape[1])) for cue in variances}
        return EdgeModel(weights, np.zeros(_EDGES))
    scales = {cue: variance**0.5 for cue, variance in variances.items()}
    scaled = Design.of({cue: scale * design[cue][rows] for cue, scale in scales.items()})
    ridge = Ridge(alpha=1, copy_X=False).fit(scaled.matrix, offsets[rows].astype(np.float32))
    weights = {cue: scale * ridge.coef_[:, scaled.columns[cue]] for cue, scale in scales.items()}
    return EdgeModel(weights, ridge.intercept_)


class BoxHead:
    """Every class's `EdgeModel`, as the core evaluates them."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._move = _core.BoxHead(*flattened(record))

    @classmethod
    def of(cls, models: Sequence[EdgeModel]) -> Self:
        """From one for each label, all on the same cues."""
        terms = [
            {"cue": cue, "weights": np.array([model.weights[cue] for model in models], np.float32)}
            for cue in models[0].weights
        ]
        biases = np.array([model.biases for model in models], np.float32)
        return cls({"terms": terms, "biases": biases})

    @cached_property
    def cues(self) -> set[str]:
        return {term["cue"] for term in self.record["terms"]}

    def __call__(self, rows: CueRows, labels: Ints, sizes: ArrayLike, xyxy: Floats) -> Floats:
        """The moved boxes. `sizes` is their image's (width, height), or a row for each's."""
        return self._move(rows, labels, np.atleast_2d(sizes), xyxy)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.record,)
