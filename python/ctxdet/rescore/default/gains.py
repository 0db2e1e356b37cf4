"""Whether an out-of-fold gain in AP is more than noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.evaluation.precision import bootstrap_draws
from ctxdet.rescore.training_set import ClassExamples

_RESAMPLES = 200
_LEAST_GROUPS = 4  # of images, for resampling to tell anything
# A handful of objects can all move one way by chance, which resampling them cannot show.
_UNSEEN_ERROR = 0.25  # in objects
# The standard errors that a gain needs: that of all classes, of a class on its own evidence, and of
# a class that borrows the others'.
_ERRORS_FOR_ALL, _ERRORS_ALONE, _ERRORS_BORROWING = 2.0, 3.0, 0.5


@dataclass(frozen=True)
class Gains:
    """Each class's change in AP, with standard errors from resampling groups of images."""

    values: Floats
    errors: Floats
    mean_error: float

    @classmethod
    def of(
        cls,
        classes: Sequence[ClassExamples],
        before: Sequence[Floats],
        after: Sequence[Floats],
        groups: Ints,
        seed: int,
    ) -> Self:
        draws = np.vstack([np.ones_like(groups), bootstrap_draws(groups, _RESAMPLES, seed)])
        gains = np.ma.masked_invalid(
            [
                examples.curve(new).resampled(draws) - examples.curve(old).resampled(draws)
                for examples, old, new in zip(classes, before, after, strict=True)
            ]
        )
        observed, resampled = gains[:, 0].filled(0), gains[:, 1:]
        if groups.max() + 1 < _LEAST_GROUPS:
            return cls(observed, np.full(len(classes), np.inf), np.inf)
        objects = np.array([max(1, examples.objects.sum()) for examples in classes])
        errors = np.hypot(resampled.std(axis=1).filled(1), _UNSEEN_ERROR / objects)
        together = float(np.ma.filled(resampled.mean(axis=0).std(), 1))
        return cls(observed, errors, max(together, np.sqrt(np.sum(errors**2)) / len(classes)))

    @property
    def is_significant(self) -> bool:
        return bool(self.values.mean() > _ERRORS_FOR_ALL * self.mean_error)

    def classes_that_gain(self) -> Bools:
        """If the mean gain is significant, each class's is shrunk towards it by how noisy it is."""
        if not self.is_significant:
            return self.values > _ERRORS_ALONE * self.errors
        mean = self.values.mean()
        # Classes are taken to differ by half the mean at least, so that a clear loser shows.
        between_classes = max(self.values.var() - np.mean(self.errors**2), (mean / 2) ** 2)
        own_share = between_classes / (between_classes + self.errors**2)
        shrunk = mean + own_share * (self.values - mean)
        return shrunk > _ERRORS_BORROWING * np.sqrt(own_share) * self.errors
