"""The maximum-margin context model of one class, however it was fitted.

    margin = alpha * prior(score) + confidence * (sum over cues of f_cue) + bias

With the prior log s, exp(margin) is the posterior of Eq. 9 and 10. `Ensemble` evaluates it.
"""

from dataclasses import dataclass

from ctxdet._utils.arrays import Floats
from ctxdet._utils.store import stored
from ctxdet.learn.kernels import KernelBasis


@stored("expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """A kernel function: a weighted sum of a basis, plus a constant."""

    basis: KernelBasis
    coefficients: Floats
    constant: float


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
