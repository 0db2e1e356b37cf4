"""The threshold to recommend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxdet.evaluation.precision import Curve, Steps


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


def best_step(steps: Steps, objects: int) -> int:
    """That with the best F1 among those that keep anything, if any does."""
    scores = steps.found[1:] / (steps.kept[1:] + objects)
    return 1 + int(np.argmax(scores)) if len(scores) else 0


def operating_point(curves: Sequence[Curve]) -> OperatingPoint:
    pooled = Curve.pooled(curves)
    if not len(pooled.scores):
        return OperatingPoint(0.5, 0.0, 0.0)
    steps, objects = pooled.steps(), max(1, int(pooled.objects.sum()))
    best = best_step(steps, objects)
    score, kept, found = (float(column[best]) for column in steps)
    return OperatingPoint(score, found / kept, found / objects)
