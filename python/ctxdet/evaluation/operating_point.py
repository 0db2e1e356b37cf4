"""The threshold to recommend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import ranking
from ctxdet.evaluation.precision import Curve


@dataclass(frozen=True)
class OperatingPoint:
    """The threshold with the best F1 over all classes, and what to expect there."""

    threshold: float
    precision: float
    recall: float

    def __str__(self) -> str:
        return (
            f"Recommended threshold {self.threshold:.2f}: expect precision {self.precision:.0%} "
            f"and recall {self.recall:.0%}"
        )


def operating_point(curves: Sequence[Curve]) -> OperatingPoint:
    scores = np.concatenate([curve.scores for curve in curves])
    if not len(scores):
        return OperatingPoint(0.5, 0.0, 0.0)
    order = ranking(scores)
    found = np.cumsum(np.concatenate([curve.hits for curve in curves])[order])
    kept = np.arange(1, len(found) + 1)
    objects = max(1, sum(curve.objects.sum() for curve in curves))
    best = np.argmax(found / (kept + objects))
    return OperatingPoint(
        float(scores[order[best]]), float(found[best] / kept[best]), float(found[best] / objects)
    )
