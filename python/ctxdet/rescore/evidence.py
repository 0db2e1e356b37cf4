"""How far to trust what a fit found out of fold."""

import numpy as np

from ctxdet._utils.arrays import Floats, Ints

_LEAST_GROUPS = 4  # of images, for their spread to tell anything
_CHANCE = 2.0  # standard errors, which noise seldom passes


def standard_score(gains: Floats, groups: Ints) -> float:
    """The sum of `gains` in standard errors. Those of one group of images are not independent."""
    sums = np.bincount(groups, gains)[np.unique(groups)]
    if len(sums) < _LEAST_GROUPS or not sums.any():
        return 0.0
    return float(sums.sum() / np.sqrt(len(sums) * max(sums.var(ddof=1), 1e-12 * sums.max() ** 2)))


def trust(score: float) -> float:
    """The share of an effect to keep: 0 while it may be chance, and rising quickly towards 1."""
    return 1 - (_CHANCE / score) ** 4 if score > _CHANCE else 0.0
