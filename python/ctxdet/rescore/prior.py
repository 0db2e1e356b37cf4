"""The detector's score as the model's prior."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Floats
from ctxdet._utils.store import stored

_EPSILON = 1e-7  # keeps scores of exactly 0 and 1 finite, yet in order
_FAR = 12  # standard deviations, beyond which scores count less and less


@stored("prior")
@dataclass(frozen=True)
class Prior:
    """Attributes:
    form: "log" is the paper's log s. "logit" does not flatten out where scores crowd near 1.
    probabilities: whether the training scores lay within 0 to 1. If not, they are margins.
    mean, deviation: of the training scores' log-odds.
    """

    form: Literal["log", "logit"]
    probabilities: bool
    mean: float
    deviation: float

    @classmethod
    def of(cls, scores: Floats, form: Literal["log", "logit"]) -> Self:
        probabilities = bool(scores.min() >= 0 and scores.max() <= 1)
        odds = _log_odds(scores) if probabilities else scores
        return cls(form, probabilities, float(odds.mean()), float(odds.std()) or 1.0)

    def __call__(self, scores: Floats) -> Floats:
        """A strictly rising function of the score."""
        if self.form == "logit":
            return self.standardised(scores)
        return -np.logaddexp(
            0, -(_log_odds(scores) if self.probabilities else self.standardised(scores))
        )

    def log_odds(self, scores: Floats) -> Floats:
        """Margins have no scale of their own, so they count in deviations from their mean."""
        return _log_odds(scores) if self.probabilities else (scores - self.mean) / self.deviation

    def standardised(self, scores: Floats) -> Floats:
        odds = _log_odds(scores) if self.probabilities else scores
        return _FAR * np.arcsinh((odds - self.mean) / self.deviation / _FAR)

    def beliefs(self, scores: Floats) -> Floats:
        """The scores on a scale of 0 to 1."""
        return scores.clip(0, 1) if self.probabilities else expit(2 * self.standardised(scores) - 2)


def _log_odds(scores: Floats) -> Floats:
    within = scores.clip(0, 1)
    return np.log(within + _EPSILON) - np.log(1 - within + _EPSILON) + (scores - within)
