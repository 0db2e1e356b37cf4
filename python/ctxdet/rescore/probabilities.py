"""Turning out-of-fold margins into probabilities that mean the same in every class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.store import stored
from ctxdet.evaluation.precision import Curve
from ctxdet.learn.linear import fit_logistic

_LEAST_SLOPE = 0.02  # over the margins' spread; a positive slope keeps the order


@stored("operating point")
@dataclass(frozen=True)
class OperatingPoint:
    """The threshold with the best F1 over all classes, and what to expect there."""

    threshold: float
    precision: float
    recall: float


def platt_scaling(curves: Sequence[Curve], alike: bool) -> list[tuple[float, float]]:
    """For each curve, the slope and intercept that turn its margins into log-odds.

    Each class's pair is pulled towards that of all classes together: firmly if their margins are
    `alike` in scale, and only gently if not.
    """
    if not curves:
        return []
    margins, hits = (
        np.concatenate([getattr(one, name) for one in curves]) for name in ("scores", "hits")
    )
    spread = float(margins.std()) or 1.0 if len(margins) else 1.0

    def design(values: Floats) -> Floats:
        return np.column_stack([values / spread, np.ones(len(values))])

    pooled = fit_logistic(design(margins), hits, np.array([25.0, 25.0])).weights
    variances = np.array([0.1, 0.1] if alike else [1.0, 2.0])
    pairs = []
    for curve in curves:
        own = design(curve.scores)
        slope, intercept = np.add(
            pooled, fit_logistic(own, curve.hits, variances, offsets=own @ pooled).weights
        )
        if slope < _LEAST_SLOPE:
            slope, offsets = _LEAST_SLOPE, _LEAST_SLOPE * own[:, 0]
            [intercept] = fit_logistic(
                own[:, 1:], curve.hits, np.array([25.0]), offsets=offsets
            ).weights
        pairs.append((float(slope / spread), float(intercept)))
    return pairs


def operating_point(curves: Sequence[Curve], probabilities: Sequence[Floats]) -> OperatingPoint:
    scores = np.concatenate(probabilities)
    order = np.argsort(-scores, kind="stable")
    found = np.cumsum(np.concatenate([curve.hits for curve in curves])[order])
    if not len(found):
        return OperatingPoint(0.5, 0.0, 0.0)
    kept, objects = (
        np.arange(1, len(found) + 1),
        max(1, sum(curve.objects.sum() for curve in curves)),
    )
    best = np.argmax(found / (kept + objects))
    return OperatingPoint(
        float(scores[order[best]]), float(found[best] / kept[best]), float(found[best] / objects)
    )
