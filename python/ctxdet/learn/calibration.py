"""Platt scaling: the slope and intercept that turn margins into log-odds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Bools, Floats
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
    hits: Bools | Floats,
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


def fit_platt_by_class(
    margins: Sequence[Floats], hits: Sequence[Bools | Floats], variances: Platt
) -> list[Platt]:
    """Each class's is pulled towards that of all. `variances` are for margins of unit spread."""
    if not margins:
        return []
    every = np.concatenate(margins)
    spread = float(every.std()) if len(every) and np.ptp(every) else 1.0
    pooled = fit_platt(every / spread, np.concatenate(hits, dtype=float))
    pairs = zip(margins, hits, strict=True)
    scaled = (fit_platt(own / spread, outcomes, pooled, variances) for own, outcomes in pairs)
    return [Platt(slope / spread, intercept) for slope, intercept in scaled]
