"""A threshold for each class at which a precision, or a recall, holds on new images.

The threshold at which held-out images just reach a goal falls short of it half the time. So a
class's rate of failures gets a beta posterior, whose prior comes from the other classes, and the
goal must hold with some confidence.
"""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet._utils.records import Record
from ctxdet._utils.text import listing, table
from ctxdet.data.detections import Detections
from ctxdet.errors import DataWarning, InputError
from ctxdet.evaluation.precision import Curve

CONFIDENCE_LEVEL = 0.9

_STEPS = 200
_FEW_FOUND = 0.1  # as a recall
# The most that the other classes can count for, in failures. Classes are more alike in how often a
# calibrated score is wrong than in how many objects are missed.
_BORROWED_FALSE_ALARMS, _BORROWED_MISSES = 4, 2
_BORROWED_SCORES = 5  # detections; a class with fewer is expected to score as the others do


class Threshold(NamedTuple):
    """With the precision and recall of the held-out images there."""

    score: float
    precision: float
    recall: float
    reaches_goal: bool


@dataclass(frozen=True)
class Thresholds:
    """Attributes:
    goal: such as "precision 95%".
    overall: the held-out precision and recall of all classes together.
    """

    goal: str
    by_class: dict[str, Threshold]
    overall: tuple[float, float]

    @property
    def scores(self) -> dict[str, float]:
        return {name: own.score for name, own in self.by_class.items()}

    def warn(self) -> None:
        if short := [name for name, own in self.by_class.items() if not own.reaches_goal]:
            fate = "none" if math.isinf(self.by_class[short[0]].score) else "all"
            warnings.warn(
                f"no threshold assures {self.goal} for {listing(short, 10)}, so {fate} of those "
                "detections pass; lower the goal, or label more of them",
                DataWarning,
                stacklevel=4,
            )
        if starved := [name for name, own in self.by_class.items() if own.recall < _FEW_FOUND]:
            warnings.warn(
                f"at {self.goal}, under {_FEW_FOUND:.0%} of the objects of {listing(starved, 10)} "
                "are found; lower the goal for those",
                DataWarning,
                stacklevel=4,
            )

    def rows(self) -> list[list[str]]:
        """The class, its threshold, and the held-out precision and recall, as text."""
        rows = [
            (name, f"{score:.4g}" if reaches_goal else "unreachable", precision, recall)
            for name, (score, precision, recall, reaches_goal) in self.by_class.items()
        ]
        rows += [("(all)", "", *self.overall)] if len(rows) > 1 else []
        return [
            [name, threshold, *("" if math.isnan(share) else f"{share:.1%}" for share in shares)]
            for name, threshold, *shares in rows
        ]

    @property
    def caption(self) -> str:
        return (
            f"Thresholds for {self.goal} on new images, with {CONFIDENCE_LEVEL:.0%} confidence, "
            "and what they gave on held-out ones:"
        )

    def __str__(self) -> str:
        return (
            f"{self.caption}\n{table(['class', 'threshold', 'precision', 'recall'], self.rows())}"
        )


def passing(found: Detections, thresholds: float | Mapping[str, float]) -> Bools:
    """Nothing passes of a class that has no threshold, since its weakest boxes would."""
    if not isinstance(thresholds, Mapping):
        return found.scores >= thresholds
    return found.scores >= [thresholds.get(label, math.inf) for label in found.labels.tolist()]


@dataclass(frozen=True, eq=False)
class HeldOutCounts:
    """What each of some falling `scores`, as a threshold, kept of the held-out detections.

    Attributes:
        kept, found: by class and score, the detections and the true ones among them.
        objects: by class.
        clustering: for false alarms and for misses, by score, how many count as one independent
            draw. They come in bunches within an image or a video.
    """

    classes: tuple[str, ...]
    scores: Floats
    kept: Ints
    found: Ints
    objects: Ints
    clustering: Floats

    @classmethod
    def of(cls, curves: Mapping[str, Curve], groups: Ints) -> Self:
        """`groups` are the images'."""
        scores = _steps(Curve.pooled(list(curves.values())))
        kept, found = np.zeros((2, len(curves), len(scores)), dtype=np.int32)
        observed, by_chance = np.zeros((2, 2, len(scores)))
        for label, curve in enumerate(curves.values()):
            own_kept, own_found, objects = _by_group(curve, groups, scores)
            kept[label], found[label] = own_kept.sum(axis=0), own_found.sum(axis=0)
            for kind, trials in enumerate((own_kept, objects)):
                rate = found[label] / np.maximum(trials.sum(axis=0), 1)
                observed[kind] += ((own_found - rate * trials) ** 2).sum(axis=0)
                by_chance[kind] += found[label] * (1 - rate)
        totals = np.array([curve.objects.sum() for curve in curves.values()], dtype=np.int32)
        clustering = np.maximum((observed + 1) / (by_chance + 1), 1)
        return cls(tuple(curves), scores, kept, found, totals, clustering)

    @classmethod
    def from_record(cls, record: Record | None) -> Self | None:
        return cls(**{**record, "classes": tuple(record["classes"])}) if record else None

    def thresholds(self, precision: float | None, recall: float | None) -> Thresholds:
        goal = recall if precision is None else precision
        if goal is None or not (precision is None or recall is None):
            raise InputError("give either a precision or a recall")
        if not 0 < goal < 1:
            raise InputError(f"the goal must lie between 0 and 1, such as 0.95, not {goal}")
        holds = (self._miss_bounds() if precision is None else self._false_bounds()) <= 1 - goal
        by_class = {}
        for label, name in enumerate(self.classes):
            steps = np.flatnonzero(holds[label])
            if len(steps):
                by_class[name] = self._at(label, steps[0 if precision is None else -1])
            elif precision is None:
                lowest = min(0.0, float(self.scores[-1]))
                by_class[name] = self._at(label, -1)._replace(score=lowest, reaches_goal=False)
            else:
                by_class[name] = Threshold(math.inf, math.nan, math.nan, False)
        passes = self.scores >= np.array([[own.score] for own in by_class.values()])
        kept, found = (
            int((counts * passes).max(axis=1).sum()) for counts in (self.kept, self.found)
        )
        overall = _shares(found, kept, int(self.objects.sum()))
        measure = "recall" if precision is None else "precision"
        return Thresholds(f"{measure} {100 * goal:g}%", by_class, overall)

    def _at(self, label: int, step: int) -> Threshold:
        counts = self.found[label, step], self.kept[label, step], self.objects[label]
        return Threshold(float(self.scores[step]), *_shares(*map(int, counts)), True)

    def _false_bounds(self) -> Floats:
        """The prior is what a class's own scores lead one to expect, going by all classes."""
        from scipy.optimize import isotonic_regression

        false = self.kept - self.found
        new, new_false = (np.diff(counts, prepend=0) for counts in (self.kept, false))
        weights = new.sum(axis=0) + 1e-9
        false_rates = isotonic_regression(new_false.sum(axis=0) / weights, weights=weights).x
        expected = np.cumsum(new * false_rates, axis=1)
        usual = expected.sum(axis=0) / np.maximum(self.kept.sum(axis=0), 1)
        prior = (expected + _BORROWED_SCORES * usual) / (self.kept + _BORROWED_SCORES)
        return _bounds(false, self.kept, prior, _BORROWED_FALSE_ALARMS, self.clustering[0])

    def _miss_bounds(self) -> Floats:
        objects = self.objects[:, None]
        misses = objects - self.found
        prior = (misses.sum(axis=0) - misses) / np.maximum(objects.sum() - objects, 1)
        return _bounds(misses, objects, prior, _BORROWED_MISSES, self.clustering[1])


def _shares(found: int, kept: int, objects: int) -> tuple[float, float]:
    """The precision and the recall."""
    return found / kept if kept else math.nan, found / objects if objects else math.nan


def _steps(pooled: Curve) -> Floats:
    """They lie thickest among the true detections, and the last keeps everything."""
    if not len(pooled.scores):
        return np.zeros(1)
    shares = np.linspace(0, 1, _STEPS)
    leading = pooled.scores[: 2 * pooled.objects.sum() + 1]
    parts = (scores for scores in (pooled.scores[pooled.hits], leading) if len(scores))
    steps = [np.quantile(scores, shares, method="lower") for scores in parts]
    return np.unique(np.concatenate([*steps, pooled.scores[-1:]]))[::-1].copy()


def _by_group(curve: Curve, groups: Ints, scores: Floats) -> tuple[Array, Array, Array]:
    """For each group that the class is in: what each score keeps and finds, and its objects."""
    shown = np.flatnonzero(curve.objects)
    present, group = np.unique(groups[np.r_[curve.image, shown]], return_inverse=True)
    of_detections, of_images = np.split(group, [len(curve.image)])
    cells = of_detections * len(scores) + np.searchsorted(-scores, -curve.scores)
    kept, found = (
        np.bincount(cells, weights, len(present) * len(scores)).reshape(-1, len(scores)).cumsum(1)
        for weights in (None, curve.hits)
    )
    return kept, found, np.bincount(of_images, curve.objects[shown], len(present))[:, None]


def _bounds(
    failures: Ints, trials: Ints, prior: Floats, most_borrowed: float, clustering: Floats
) -> Floats:
    """By class and score, a rate of failures that the true one is unlikely to exceed."""
    from scipy.special import betaincinv

    others = (trials.sum(axis=0) - trials) / clustering
    borrowed = others / (1 + others * prior / most_borrowed)
    # The halves are Jeffreys' prior, which is all that a lone class has.
    bad = 0.5 + borrowed * prior + failures / clustering
    good = 0.5 + borrowed * (1 - prior) + (trials - failures) / clustering
    # What is borrowed never overrules the class's own record.
    return np.maximum(betaincinv(bad, good, CONFIDENCE_LEVEL), failures / np.maximum(trials, 1))
