"""The detector's score as the model's prior."""

from dataclasses import dataclass
from typing import Literal, Self

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats

Form = Literal["log", "logit", "margin"]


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
        odds = cls(form, probabilities, mean=0, deviation=1).log_odds(scores)
        return cls(form, probabilities, float(odds.mean()), float(odds.std()) or 1.0)

    @property
    def core(self) -> _core.Prior:
        return _core.Prior(self.form, self.probabilities, self.mean, self.deviation)

    def __call__(self, scores: Floats) -> Floats:
        """A strictly rising function of the score."""
        return self.core(scores)

    def log_odds(self, scores: Floats) -> Floats:
        """Margins have no scale of their own, so they count in deviations from their mean."""
        return self.core.log_odds(scores)
