"""How much each of a cue's columns counts in the distance between two rows."""

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Bools, Floats
from ctxdet.learn.design import FREE, Design
from ctxdet.learn.kernels import Nystrom

_ROWS, _LANDMARKS, _VARIANCE = 5000, 128, 3.0  # of the trial model, which may be rough
_LEAST_IMPORTANCE = 1e-3  # bounds how many candidates one row can stand for
_LEAST_RELEVANCE = 0.05  # of the mean; no column that varies is left out
# A deviation below this share of a column's mean, or below this value, is no variation.
_ROUNDING, _NEGLIGIBLE = 1e-6, 1e-12


def importance(true: Bools, probabilities: Floats) -> Floats:
    """Of each candidate to a fit. The many easy false ones teach little each."""
    return np.sqrt(np.where(true, 1, probabilities)) + _LEAST_IMPORTANCE


def learn_scales(rows: Floats, true: Bools, scores: Floats, logits: Floats) -> Floats:
    """Each column's relevance over its deviation.

    Its relevance is how steeply a trial model's log-odds change along it, where they are unsure.
    """
    weights, random = importance(true, scores), np.random.default_rng(0)
    mean = np.average(rows, axis=0, weights=weights)
    deviation = np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))
    varies = deviation > _ROUNDING * np.abs(mean) + _NEGLIGIBLE
    inverse = np.divide(1, deviation, out=np.zeros(len(mean)), where=varies)

    chance = np.minimum(1, _ROWS * weights / weights.sum())
    drawn = np.flatnonzero(random.random(len(rows)) < chance)
    points, counts = ((rows[drawn] - mean) * inverse).astype(np.float32), 1 / chance[drawn]
    kernel = Nystrom.of(random.permutation(points)[:_LANDMARKS])
    design = Design.of({"cue": kernel(points), "logit": logits[drawn], "bias": np.ones(len(drawn))})
    fit = design.fit(true[drawn], {"cue": _VARIANCE, "logit": FREE, "bias": FREE}, counts=counts)

    # The gradient of a sum of Gaussians, but for a constant factor.
    pulls = kernel.basis(points) * kernel.expansion(fit.weights["cue"]).coefficients
    gradients = pulls @ kernel.basis.landmarks - pulls.sum(axis=1, keepdims=True) * points
    probabilities = expit(design.margins(fit.weights, design.columns))
    steepness = np.sqrt((counts * probabilities * (1 - probabilities)) @ gradients**2)
    relevance = steepness / steepness.mean() + _LEAST_RELEVANCE if steepness.any() else 1
    return (relevance * inverse).astype(np.float32)
