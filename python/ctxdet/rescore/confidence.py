"""The confidence function (Eq. 10 to 16): context that looks ambiguous is trusted less."""

from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.learn.kernels import KernelBasis, exponentiate
from ctxdet.learn.qp import solve_dual
from ctxdet.rescore.mmc import Expansion

_LEAST_CONFIDENT = 5  # true and false candidates that must remain to train on
_MOST_AMBIGUOUS = 1000


@dataclass(frozen=True)
class Confidence:
    """Attributes:
    values: c for every candidate, in training or not.
    confident: the training candidates that remain (Eq. 15).
    support, coefficients, constant: c as a kernel function of some candidates.
    """

    values: Floats
    confident: Ints
    support: Ints
    coefficients: Floats
    constant: float

    def expansion(self, basis_of_all: KernelBasis) -> Expansion:
        basis = KernelBasis(
            basis_of_all.kind, basis_of_all.landmarks[self.support], basis_of_all.width
        )
        return Expansion(basis, self.coefficients, self.constant)


def ambiguous(between: Floats, d: float) -> tuple[Bools, Bools]:
    """Which true (rows) and false (columns) candidates lie near the other kind (Eq. 11, 14)."""
    epsilon = between.min() + d * (between.max() - between.min())
    return between.min(axis=1) < epsilon, between.min(axis=0) < epsilon


def fit_confidence(
    pairwise: Floats, width: float, true: Bools, train: Ints, d: float, nu: float
) -> Confidence | None:
    """Learns from the candidates `train`, given the distances from any candidate to those.

    None, which means c = 1, where the ambiguous set is empty or swallows either kind.
    """
    positives, negatives = train[true[train]], train[~true[train]]
    if d <= 0 or min(len(positives), len(negatives)) < _LEAST_CONFIDENT:
        return None
    near_false, near_true = ambiguous(pairwise[np.ix_(positives, negatives)], d)
    unsure = np.sort(np.concatenate([positives[near_false], negatives[near_true]]))
    if not len(unsure):
        return None
    members = unsure[:: -(-len(unsure) // _MOST_AMBIGUOUS)]
    kernel = exponentiate(np.ascontiguousarray(pairwise[:, members]), width)
    solution = solve_dual(
        kernel[members], np.ones(len(members), dtype=int), nu * len(members)
    )  # Eq. 12
    values = np.maximum(0, solution.levels[1] - kernel @ solution.coefficients)  # Eq. 13

    confident = np.setdiff1d(train[values[train] > 0], unsure)
    if min(true[confident].sum(), (~true[confident]).sum()) < _LEAST_CONFIDENT:
        return None
    scale = 1 / float(np.median(values[confident]))  # Eq. 13 leaves the scale open
    used = np.flatnonzero(solution.coefficients)
    coefficients = (-scale * solution.coefficients[used]).astype(np.float32)
    return Confidence(
        scale * values, confident, members[used], coefficients, scale * solution.levels[1]
    )
