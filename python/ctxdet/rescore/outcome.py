"""What fitting one class gives, and the test of whether to believe it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.evaluation.precision import bootstrap_draws
from ctxdet.rescore.candidates import Candidates
from ctxdet.rescore.mmc import MMC

_RESAMPLES = 200
_SURE = 2.0  # standard errors, for the gain over all classes
_LEAST_GROUPS = 4


@dataclass(frozen=True)
class ClassFit:
    """Attributes:
    held_out: each candidate's margin from a model that did not see its fold.
    details: the settings chosen, for the report.
    """

    model: MMC
    held_out: Floats
    details: dict[str, float]
    converged: bool


@dataclass(frozen=True)
class Solution:
    """Every class's fit, with what was chosen for all of them."""

    fits: list[ClassFit]
    cue_weights: dict[str, float]
    settings: dict[str, float]


@dataclass(frozen=True)
class Gains:
    """Each class's change in out-of-fold AP, with standard errors from resampling image groups."""

    values: Floats
    errors: Floats
    mean_error: float

    @classmethod
    def of(
        cls,
        classes: Sequence[Candidates],
        before: Sequence[Floats],
        after: Sequence[Floats],
        groups: Ints,
        seed: int,
    ) -> "Gains":
        draws = np.vstack([np.ones_like(groups), bootstrap_draws(groups, _RESAMPLES, seed)])
        gains = np.ma.masked_invalid(
            [
                one.curve(new).resampled(draws) - one.curve(old).resampled(draws)
                for one, old, new in zip(classes, before, after, strict=True)
            ]
        )
        objects = np.array([one.objects.sum() for one in classes])
        # A handful of objects can all move one way by chance, which resampling them cannot show.
        errors = np.hypot(gains[:, 1:].std(axis=1).filled(1), 0.25 / np.maximum(objects, 1))
        resampled = float(np.ma.filled(gains[:, 1:].mean(axis=0).std(), 1))
        mean_error = max(resampled, np.sqrt(np.sum(errors**2)) / len(classes))
        return cls(
            gains[:, 0].filled(0),
            errors,
            mean_error if groups.max() + 1 >= _LEAST_GROUPS else np.inf,
        )

    @property
    def sure(self) -> bool:
        """Whether the mean gain is clearly above zero."""
        return bool(self.values.mean() > _SURE * self.mean_error)

    def believable(self) -> Bools:
        """Which classes should take their new scores.

        If the classes clearly gain on the whole, each one's estimate is pulled towards their mean
        by how noisy it is, so a rare class borrows the others' evidence. If not, a class needs
        strong evidence of its own.
        """
        if not self.sure:
            return (
                self.values > (_SURE + 1) * self.errors
                if self.mean_error < np.inf
                else self.values > np.inf
            )
        mean = self.values.mean()
        between = max(self.values.var() - np.mean(self.errors**2), (mean / 2) ** 2)
        own_share = between / (between + self.errors**2)
        return mean + own_share * (self.values - mean) > 0.5 * np.sqrt(own_share) * self.errors
