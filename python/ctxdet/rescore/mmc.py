"""The maximum-margin context model of one class, however it was fitted.

    margin = alpha * prior(score) + confidence * (sum over cues of f_cue) + bias

With the prior log s, exp(margin) is the posterior of Eq. 9 and 10.
"""

from dataclasses import dataclass

import numpy as np

from ctxdet.arrays import Floats, Ints
from ctxdet.learn.kernels import KernelBasis
from ctxdet.rescore.describer import Vectors, joined
from ctxdet.store import stored


@stored("expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """A kernel function: a weighted sum of a basis, plus a constant."""

    basis: KernelBasis
    coefficients: Floats
    constant: float

    def of_basis(self, values: Floats) -> Floats:
        # Unlike a matrix product, this rounds a row the same way whatever rows are beside it.
        return np.einsum("ij,j->i", values, self.coefficients, dtype=float) + self.constant


class Evidence:
    """Some candidates' vectors. Classes may share a basis, which is then evaluated only once."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self._shared: dict[str, Floats] = {}

    def values(self, cue: str, basis: KernelBasis, rows: Ints, shared: bool) -> Floats:
        if not shared:
            return basis(self.vectors[cue][rows])
        if cue not in self._shared:
            self._shared[cue] = basis(self.vectors[cue])
        return self._shared[cue][rows]


@stored("mmc")
@dataclass(frozen=True, eq=False)
class MMC:
    """Attributes:
    terms: f_cue by cue. With none, the class keeps the detector's order.
    confidence: c of Eq. 13 before it is cut off at 0, over all cues together; None for c = 1.
    shares_bases: whether other classes' terms have the same bases.
    """

    alpha: float
    bias: float
    terms: dict[str, Expansion]
    confidence: Expansion | None = None
    shares_bases: bool = False

    def context(self, evidence: Evidence, rows: Ints) -> tuple[Floats, Vectors]:
        """The confidence in these candidates' context, and each cue's part of the margin."""
        confidence = np.ones(len(rows))
        if self.confidence is not None and self.terms.keys() <= evidence.vectors.keys():
            vectors = joined({cue: evidence.vectors[cue][rows] for cue in self.terms})
            confidence = np.maximum(0, self.confidence.of_basis(self.confidence.basis(vectors)))
        return confidence, {
            cue: confidence
            * term.of_basis(evidence.values(cue, term.basis, rows, self.shares_bases))
            for cue, term in self.terms.items()
            if cue in evidence.vectors
        }

    def margins(self, prior: Floats, context: Vectors) -> Floats:
        return self.alpha * prior + sum(context.values()) + self.bias

    def scaled(self, slope: float, intercept: float) -> "MMC":
        """The model whose margin is `slope` times this one's, plus `intercept`."""
        terms = {
            cue: Expansion(term.basis, slope * term.coefficients, slope * term.constant)
            for cue, term in self.terms.items()
        }
        return MMC(
            slope * self.alpha,
            slope * self.bias + intercept,
            terms,
            self.confidence,
            self.shares_bases,
        )


DETECTOR_ALONE = MMC(alpha=1.0, bias=0.0, terms={})
