"""Fitting the MMC as the paper does: hinge loss and the exact kernel, through the dual (Eq. 8).

With slack, Eq. 8 is a nu-SVM on the kernel `c c' k(h, h') + log s log s'`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.learn.kernels import Distance, KernelBasis, distances, exponentiate, mean_width
from ctxdet.learn.qp import DualSolution, solve_dual
from ctxdet.rescore.candidates import Candidates
from ctxdet.rescore.confidence import Confidence, fit_confidence
from ctxdet.rescore.mmc import MMC, Expansion
from ctxdet.rescore.outcome import ClassFit

# nu is infeasible above 2 min(true, false) / N, so it is tried as shares of that limit.
_NU_SHARES = (0.85, 0.6, 0.35)
_ONE_CLASS_NUS = (0.2, 0.5)
_MOST_CANDIDATES = 4000


class Hinge(NamedTuple):
    """margin = kernel @ coefficients + alpha * prior + bias, which is +-1 on the margin."""

    coefficients: Floats
    alpha: float
    bias: float
    solution: DualSolution


def fit_hinge(kernel: Floats, prior: Floats, true: Bools, nu_share: float) -> Hinge:
    """One MMC fit. `kernel` is the context's alone, and is overwritten."""
    centred = (prior - prior.mean()).astype(np.float32)  # the bias takes up the mean
    for start in range(0, len(kernel), 256):
        kernel[start : start + 256] += np.outer(centred[start : start + 256], centred)
    solution = solve_dual(kernel, np.where(true, 1, -1), nu_share * min(true.sum(), (~true).sum()))
    above, below = solution.levels[1], solution.levels[-1]
    rho = max((above + below) / 2, 1e-6)
    alpha = float(solution.coefficients @ centred) / rho
    bias = (below - above) / 2 / rho - alpha * float(prior.mean())
    return Hinge(solution.coefficients / rho, alpha, bias, solution)


class _Settings(NamedTuple):
    nu_share: float
    d: float = 0.0
    one_class_nu: float = 0.5


@dataclass(frozen=True)
class ExactFitter:
    """Chooses nu, and d among `ds`, by out-of-fold AP. Chi-square needs `histograms`."""

    histograms: bool
    ds: tuple[float, ...]

    def __call__(self, candidates: Candidates) -> ClassFit:
        problem = _Problem(candidates, "chi2" if self.histograms else "euclidean")
        held_out: dict[_Settings, Floats] = {}

        def best_of(options: list[_Settings]) -> _Settings:
            for settings in options:
                if settings not in held_out:
                    held_out[settings] = problem.held_out(settings)
            return max(
                options, key=lambda settings: candidates.average_precision(held_out[settings])
            )

        plain = best_of([_Settings(share) for share in _NU_SHARES])
        options = (plain._replace(d=d, one_class_nu=nu) for d in self.ds for nu in _ONE_CLASS_NUS)
        # The folds must test the kind of model that is kept in the end.
        chosen = best_of(
            [one if problem.confidence(problem.everything, one) else plain for one in options]
        )
        model, hinge, size = problem.model(chosen)
        limit = 2 * min(
            candidates.true[problem.rows].mean(), 1 - candidates.true[problem.rows].mean()
        )
        details = {
            "nu": float(chosen.nu_share * limit),
            "d": chosen.d,
            "alpha": hinge.alpha,
            "support vectors": size,
            "violation": hinge.solution.violation,
        }
        return ClassFit(model, held_out[chosen], details, problem.converged)


class _Problem:
    """One class's distances, which all folds and settings share."""

    def __init__(self, candidates: Candidates, kind: Distance) -> None:
        self._candidates = candidates
        [(self._cue, vectors)] = candidates.vectors.items()
        # The weakest false candidates lie far outside the margin, so leaving them out costs little.
        wanted = candidates.true & (np.cumsum(candidates.true) <= _MOST_CANDIDATES // 2)
        priority = np.lexsort((-candidates.prior, candidates.true, ~wanted))
        self.rows, self._others = np.sort(priority[:_MOST_CANDIDATES]), priority[_MOST_CANDIDATES:]
        landmarks = vectors[self.rows]
        own = distances(kind, landmarks, landmarks)
        self._basis = KernelBasis(kind, landmarks, mean_width(own))
        self._order = np.concatenate([self.rows, self._others])
        self._pairwise = np.vstack([own, distances(kind, vectors[self._others], landmarks)])
        self._kernel = exponentiate(self._pairwise.copy(), self._basis.width)
        self._prior, self._true = candidates.prior[self._order], candidates.true[self._order]
        self.everything = np.arange(len(self.rows))
        self.converged = True

    def held_out(self, settings: _Settings) -> Floats:
        folds = self._candidates.fold[self._order]
        margins = np.empty(len(folds))
        for fold in np.unique(folds):
            others = np.flatnonzero(folds[: len(self.rows)] != fold)
            test = np.flatnonzero(folds == fold)
            hinge, train, trust, _ = self._fit(others, settings)
            context = self._kernel[np.ix_(test, train)] @ (
                hinge.coefficients * trust[train]
            ).astype(np.float32)
            margins[self._order[test]] = (
                trust[test] * context + hinge.alpha * self._prior[test] + hinge.bias
            )
        return margins

    def model(self, settings: _Settings) -> tuple[MMC, Hinge, int]:
        hinge, train, trust, confidence = self._fit(self.everything, settings)
        used = np.flatnonzero(hinge.coefficients)
        basis = KernelBasis(self._basis.kind, self._basis.landmarks[train[used]], self._basis.width)
        term = Expansion(basis, (hinge.coefficients * trust[train])[used].astype(np.float32), 0.0)
        expansion = None if confidence is None else confidence.expansion(self._basis)
        return MMC(hinge.alpha, hinge.bias, {self._cue: term}, expansion), hinge, len(used)

    def confidence(self, train: Ints, settings: _Settings) -> Confidence | None:
        return fit_confidence(
            self._pairwise, self._basis.width, self._true, train, settings.d, settings.one_class_nu
        )

    def _fit(
        self, train: Ints, settings: _Settings
    ) -> tuple[Hinge, Ints, Floats, Confidence | None]:
        confidence = self.confidence(train, settings)
        trust = np.ones(len(self._true), dtype=np.float32)
        if confidence is not None:  # Eq. 15 and 16
            train, trust = confidence.confident, confidence.values.astype(np.float32)
        kernel = self._kernel[np.ix_(train, train)] * np.outer(trust[train], trust[train])
        hinge = fit_hinge(kernel, self._prior[train], self._true[train], settings.nu_share)
        self.converged &= hinge.solution.converged
        return hinge, train, trust, confidence
