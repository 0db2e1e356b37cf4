"""A linear margin model on explicit features, solved in the primal."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import Bools, Floats
from ctxdet._utils.parallel import stop_if_abandoned, thread_count

_MAX_STEPS = 400
_TOLERANCE = 1e-3  # of a weight's standard error


class LinearFit(NamedTuple):
    weights: Floats
    converged: bool


def fit_logistic(
    features: Floats,
    targets: Floats | Bools,
    variances: Floats,
    *,
    counts: Floats | float = 1.0,
    offsets: Floats | float = 0.0,
    start: Floats | None = None,
) -> LinearFit:
    """Minimises `sum of counts * logistic loss + sum of weights^2 / (2 * variances)`.

    The margins are `features @ weights + offsets`. `targets` run from 0 to 1. A count of 0
    leaves a row out.
    """
    features, threads = np.ascontiguousarray(features, np.float32), thread_count()
    targets, counts, offsets = (
        np.full(len(features), given, dtype=float) for given in (targets, counts, offsets)
    )
    start = np.zeros(features.shape[1]) if start is None else start
    # Scaling by the Hessian's diagonal all but whitens features that are nearly uncorrelated.
    guess = np.clip(expit(features @ start.astype(np.float32) + offsets), 0.02, 0.98)
    curvature = (counts * guess * (1 - guess)).astype(np.float32)
    scale = 1 / np.sqrt(np.einsum("i,ij,ij->j", curvature, features, features) + 1 / variances)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        stop_if_abandoned()
        weights = scale * scaled
        loss, gradient = _core.logistic_loss(features, targets, counts, offsets, weights, threads)
        penalty = weights / variances
        return loss + 0.5 * weights @ penalty, scale * (gradient + penalty)

    options = {"maxiter": _MAX_STEPS, "gtol": _TOLERANCE, "ftol": 1e-6, "maxcor": 20}
    result = minimize(objective, start / scale, jac=True, method="L-BFGS-B", options=options)
    return LinearFit(scale * result.x, result.nit < _MAX_STEPS)
