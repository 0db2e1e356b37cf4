"""How well scores work as probabilities that a detection is true."""

from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.evaluation.metrics import Evaluation

BINS = 15


@dataclass(frozen=True)
class Calibration:
    """Over all classes together, in equal bins of the score, less the empty ones.

    Attributes:
        error: the expected calibration error: the mean gap between `scores` and `true_shares`.
        brier: the mean squared difference between a score and its outcome.
    """

    scores: Floats
    true_shares: Floats
    counts: Ints
    error: float
    brier: float


def calibration(evaluation: Evaluation) -> Calibration | None:
    """None where there are no detections, or their scores leave the range 0 to 1."""
    scores = np.concatenate([curve.scores for curve in evaluation.curves.values()])
    hits = np.concatenate([curve.hits for curve in evaluation.curves.values()])
    if not len(scores) or scores.min() < 0 or scores.max() > 1:
        return None
    bins = np.minimum((scores * BINS).astype(int), BINS - 1)
    counts = np.bincount(bins)
    filled = counts > 0
    means, shares = (
        np.bincount(bins, values)[filled] / counts[filled] for values in (scores, hits)
    )
    error = float(np.abs(means - shares) @ counts[filled] / len(scores))
    return Calibration(means, shares, counts[filled], error, float(np.mean((scores - hits) ** 2)))
