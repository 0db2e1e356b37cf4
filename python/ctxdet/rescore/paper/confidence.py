"""The confidence function (Eq. 10 to 16): context that looks ambiguous is trusted less."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.learn.kernels import Expansion, Kernel, KernelBasis, distances, exponentiate, mean_width
from ctxdet.learn.qp import solve_dual

_LEAST_CONFIDENT = 5  # true and false candidates that must remain to train on
_MOST_AMBIGUOUS = 1000  # for the one-class SVM, whose time grows with their square


@dataclass(frozen=True)
class Confidence:
    """Attributes:
    values: c for every candidate, in training or not.
    confident: the training candidates that remain (Eq. 15).
    function: c for any candidate, before it is cut off at 0.
    """

    values: Floats
    confident: Ints
    function: Expansion


def ambiguous(between: Floats, d: float) -> tuple[Bools, Bools]:
    """Which true (rows) and false (columns) candidates lie near the other kind (Eq. 11, 14)."""
    epsilon = between.min() + d * (between.max() - between.min())
    return between.min(axis=1) < epsilon, between.min(axis=0) < epsilon


class Ambiguity:
    """The distances from some candidates to the first `landmark_count` of them, or to all."""

    def __init__(
        self, kernel: Kernel, rows: Floats, true: Bools, landmark_count: int | None = None
    ) -> None:
        landmarks = rows[:landmark_count]
        own = distances(kernel, landmarks, landmarks)
        self.basis, self.true = KernelBasis(kernel, landmarks, mean_width(own)), true
        self.pairwise = np.vstack([own, distances(kernel, rows[len(landmarks) :], landmarks)])

    def fit(self, train: Ints, d: float, nu: float) -> Confidence | None:
        """Learns from some landmarks.

        None, which means c = 1, where the ambiguous set is empty or swallows either kind.
        """
        positives, negatives = train[self.true[train]], train[~self.true[train]]
        if d <= 0 or min(len(positives), len(negatives)) < _LEAST_CONFIDENT:
            return None
        near_false, near_true = ambiguous(self.pairwise[np.ix_(positives, negatives)], d)
        unsure = np.sort(np.concatenate([positives[near_false], negatives[near_true]]))
        if not len(unsure):
            return None
        members = unsure[:: math.ceil(len(unsure) / _MOST_AMBIGUOUS)]
        kernel = exponentiate(np.ascontiguousarray(self.pairwise[:, members]), self.basis.width)
        signs = np.ones(len(members), dtype=int)
        solution = solve_dual(kernel[members], signs, nu * len(members))  # Eq. 12
        level = solution.levels[1]
        values = np.maximum(0, level - kernel @ solution.coefficients)  # Eq. 13

        confident = np.setdiff1d(train[values[train] > 0], unsure)
        if min(self.true[confident].sum(), (~self.true[confident]).sum()) < _LEAST_CONFIDENT:
            return None
        scale = 1 / float(np.median(values[confident]))  # Eq. 13 leaves the scale open
        function = self.expansion(members, -scale * solution.coefficients, scale * level)
        return Confidence(scale * values, confident, function)

    def expansion(self, landmarks: Ints, coefficients: Floats, constant: float) -> Expansion:
        """On those of these landmarks whose coefficient is not 0."""
        used = np.flatnonzero(coefficients)
        basis = replace(self.basis, landmarks=self.basis.landmarks[landmarks[used]])
        return Expansion(basis, coefficients[used].astype(np.float32), constant)
