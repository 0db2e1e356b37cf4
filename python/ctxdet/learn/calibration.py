"""Platt scaling: the slope and intercept that turn margins into log-odds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Bools, Floats
from ctxdet.evaluation.precision import Curve
from ctxdet.learn.linear import fit_logistic

_LEAST_SLOPE = 0.02  # a positive slope keeps the order
_LOOSE = 25.0  # a variance that matters only where true and false never overlap


class Platt(NamedTuple):
    slope: float
    intercept: float

    def __call__(self, margins: Floats) -> Floats:
        """The probabilities."""
        return expit(self.slope * margins + self.intercept)


def fit_platt(
    margins: Floats,
    hits: Bools,
    expected: Platt = Platt(0, 0),  # noqa: B008 (it is a tuple)
    variances: Platt = Platt(_LOOSE, _LOOSE),  # noqa: B008
) -> Platt:
    """Under a Gaussian prior around `expected`."""
    design = np.column_stack([margins, np.ones(len(margins))])
    change = fit_logistic(design, hits, np.array(variances), offsets=design @ expected).weights
    slope, intercept = np.add(expected, change)
    if slope < _LEAST_SLOPE:
        slope, constant = _LEAST_SLOPE, np.ones((len(margins), 1))
        [intercept] = fit_logistic(constant, hits, np.array([_LOOSE]), offsets=slope * margins)[0]
    return Platt(float(slope), float(intercept))


def fit_platt_by_class(curves: Sequence[Curve], variances: Platt) -> list[Platt]:
    """Each class's is pulled towards that of all. `variances` are for margins of unit spread."""
    if not curves:
        return []
    margins = np.concatenate([curve.scores for curve in curves])
    spread = float(margins.std()) if len(margins) and np.ptp(margins) else 1.0
    pooled = fit_platt(margins / spread, np.concatenate([curve.hits for curve in curves]))
    scaled = (fit_platt(curve.scores / spread, curve.hits, pooled, variances) for curve in curves)
    return [Platt(slope / spread, intercept) for slope, intercept in scaled]
