"""Fitting the MMC as the paper does: hinge loss and the exact kernel, through the dual (Eq. 8).

With slack, Eq. 8 is a nu-SVM on the kernel `c c' k(h, h') + log s log s'`.
"""

from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.learn.kernels import Kernel, exponentiate
from ctxdet.learn.qp import DualSolution, solve_dual
from ctxdet.rescore.paper.confidence import Ambiguity, Confidence
from ctxdet.rescore.score_head import MMC
from ctxdet.rescore.training_set import ClassExamples

_MOST_CANDIDATES = 4000  # to fit on; the kernel's memory grows with their square


class Hinge(NamedTuple):
    """margin = kernel @ coefficients + alpha * prior + bias, which is +-1 on the margin."""

    coefficients: Floats
    alpha: float
    bias: float
    solution: DualSolution


def fit_hinge(kernel: Floats, prior: Floats, true: Bools, nu_share: float) -> Hinge:
    """One MMC fit. `kernel` is the context's alone."""
    centred = prior - prior.mean()  # the bias takes up the mean
    total = nu_share * min(true.sum(), (~true).sum())
    solution = solve_dual(kernel, np.where(true, 1, -1), total, linear=centred)
    above, below = solution.levels[1], solution.levels[-1]
    rho = max((above + below) / 2, 1e-6)
    alpha = float(solution.coefficients @ centred) / rho
    bias = (below - above) / 2 / rho - alpha * float(prior.mean())
    return Hinge(solution.coefficients / rho, alpha, bias, solution)


class Settings(NamedTuple):
    nu_share: float
    d: float = 0.0
    one_class_nu: float = 0.5


class _Fit(NamedTuple):
    hinge: Hinge
    train: Ints
    confidence_values: Floats
    confidence: Confidence | None

    @property
    def coefficients(self) -> Floats:
        """On the kernel itself, which Eq. 16 multiplies by the confidences."""
        return (self.hinge.coefficients * self.confidence_values[self.train]).astype(np.float32)


class HingeProblem:
    """One class's kernel, which all folds and settings share."""

    def __init__(self, examples: ClassExamples, cue: str, kernel: Kernel) -> None:
        self._cue, rows = cue, examples.cue_rows[cue]
        # The weakest false candidates lie far outside the margin, so leaving them out costs little.
        wanted = examples.true & (np.cumsum(examples.true) <= _MOST_CANDIDATES // 2)
        priority = np.lexsort((-examples.prior, examples.true, ~wanted))
        fitted, others = np.split(priority, [_MOST_CANDIDATES])
        self._order = order = np.concatenate([np.sort(fitted), others])
        self._prior, self._true = examples.prior[order], examples.true[order]
        self._folds, self._fitted = examples.fold[order], np.arange(len(fitted))
        self._ambiguity = Ambiguity(kernel, rows[order], self._true, len(fitted))
        self._kernel = exponentiate(self._ambiguity.pairwise.copy(), self._ambiguity.basis.width)
        self.converged = True

    def held_out(self, settings: Settings) -> Floats:
        margins = np.empty(len(self._folds))
        for fold in np.unique(self._folds):
            fit = self._fit(np.flatnonzero(self._folds[self._fitted] != fold), settings)
            test = np.flatnonzero(self._folds == fold)
            context = self._kernel[np.ix_(test, fit.train)] @ fit.coefficients
            from_prior = fit.hinge.alpha * self._prior[test] + fit.hinge.bias
            margins[self._order[test]] = fit.confidence_values[test] * context + from_prior
        return margins

    def has_confidence(self, settings: Settings) -> bool:
        return self._ambiguity.fit(self._fitted, settings.d, settings.one_class_nu) is not None

    def final_model(self, settings: Settings) -> tuple[MMC, dict[str, float]]:
        """With its details, for the report."""
        fit = self._fit(self._fitted, settings)
        term, hinge = self._ambiguity.expansion(fit.train, fit.coefficients, 0.0), fit.hinge
        true_share = self._true[self._fitted].mean()
        details = {
            "nu": float(settings.nu_share * 2 * min(true_share, 1 - true_share)),
            "d": settings.d,
            "alpha": hinge.alpha,
            "support vectors": len(term.coefficients),
            "violation": hinge.solution.violation,
        }
        confidence = fit.confidence.function if fit.confidence else None
        return MMC(hinge.alpha, hinge.bias, {self._cue: term}, confidence), details

    def _fit(self, train: Ints, settings: Settings) -> _Fit:
        confidence = self._ambiguity.fit(train, settings.d, settings.one_class_nu)
        values = np.ones(len(self._true), dtype=np.float32)
        if confidence is not None:  # Eq. 15 and 16
            train, values = confidence.confident, confidence.values.astype(np.float32)
        kernel = self._kernel[train].take(train, axis=1)
        if confidence is not None:
            kernel *= np.outer(values[train], values[train])
        hinge = fit_hinge(kernel, self._prior[train], self._true[train], settings.nu_share)
        self.converged &= hinge.solution.converged
        return _Fit(hinge, train, values, confidence)
