"""Two sets of scores compared as a user meets them: with one threshold for all classes."""

from typing import NamedTuple, Self

import numpy as np

from ctxdet.evaluation.operating_point import best_step
from ctxdet.evaluation.precision import Curve

_PRECISIONS = (0.95, 0.9, 0.8, 0.7, 0.5, 0.3, 0.1)
_USEFUL_RECALL = 0.5  # of that at the best F1


class Tradeoff(NamedTuple):
    """Attributes:
    found: objects, at the threshold where the first scores have their best F1.
    false_before, false_after: the false alarms that each needs to find as many. The second is
        None if it never does.
    precision: a round one at which the first scores still find a useful share.
    found_before, found_after: the most objects that each finds at that precision.
    """

    objects: int
    found: int
    false_before: int
    false_after: int | None
    precision: float
    found_before: int
    found_after: int

    @classmethod
    def of(cls, before: Curve, after: Curve) -> Self:
        """From pooled curves."""
        objects, old, new = int(before.objects.sum()), before.steps(), after.steps()
        found = int(old.found[best_step(old, objects)])
        useful = (own for own in _PRECISIONS if old.found_at(own) >= _USEFUL_RECALL * found)
        precision = next(useful, _PRECISIONS[-1])
        false = old.false_alarms_to_find(found) or 0, new.false_alarms_to_find(found)
        return cls(
            objects, found, *false, precision, old.found_at(precision), new.found_at(precision)
        )

    def sentences(self) -> list[str]:
        if not self.found:
            return []
        recalls = np.divide([self.found, self.found_before, self.found_after], self.objects)
        at_precision = (
            f"At equal precision ({self.precision:.0%}), objects found "
            f"{change(self.found_before, self.found_after)}: a recall of {recalls[1]:.0%} before, "
            f"and {recalls[2]:.0%} after."
        )
        if self.false_after is None:
            return [at_precision]
        false_alarms = change(self.false_before, self.false_after)
        return [f"At equal recall ({recalls[0]:.0%}), false alarms {false_alarms}.", at_precision]


def change(before: int, after: int) -> str:
    if before == after:
        return f"stay at {before:,}"
    return f"{'rise' if after > before else 'fall'} from {before:,} to {after:,}"
