"""The detector's score as the model's prior."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import expit, log_expit

from ctxdet._utils.arrays import Floats

Form = Literal["log", "logit", "margin"]

_EPSILON = 1e-7  # keeps scores of exactly 0 and 1 finite, yet in order
_FAR = 12  # standard deviations, beyond which scores count less and less


@dataclass(frozen=True)
class Prior:
    """Attributes:
    form: "log" is the paper's log s. "logit" does not flatten out where scores crowd near 1.
        "margin" is the score as it stands.
    probabilities: whether the training scores lay within 0 to 1. If not, they are margins.
    mean, deviation: of the training scores' log-odds.
    """

    form: Form
    probabilities: bool
    mean: float
    deviation: float

    @classmethod
    def of(cls, scores: Floats, form: Form) -> Self:
        probabilities = bool(scores.min() >= 0 and scores.max() <= 1)
        odds = _log_odds(scores) if probabilities else scores
        return cls(form, probabilities, float(odds.mean()), float(odds.std()) or 1.0)

    def __call__(self, scores: Floats) -> Floats:
        """A strictly rising function of the score."""
        if self.form == "margin":
            return scores
        if self.form == "logit":
            return self.standardised(scores)
        return log_expit(_log_odds(scores) if self.probabilities else self.standardised(scores))

    def log_odds(self, scores: Floats) -> Floats:
        """Margins have no scale of their own, so they count in deviations from their mean."""
        return _log_odds(scores) if self.probabilities else (scores - self.mean) / self.deviation

    def standardised(self, scores: Floats) -> Floats:
        odds = _log_odds(scores) if self.probabilities else scores
        return _FAR * np.arcsinh((odds - self.mean) / self.deviation / _FAR)

    def from_zero_to_one(self, scores: Floats) -> Floats:
        """Most candidates are false, so a margin gets a half at one deviation above the mean."""
        if self.probabilities:
            return scores.clip(0, 1)
        return expit(2 * (self.standardised(scores) - 1))


def _log_odds(scores: Floats) -> Floats:
    within = scores.clip(0, 1)
    return np.log(within + _EPSILON) - np.log(1 - within + _EPSILON) + (scores - within)
