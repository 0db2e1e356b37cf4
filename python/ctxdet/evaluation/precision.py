"""Precision-recall curves and their average precision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints, ranking
from ctxdet.evaluation.matching import IGNORED, TRUE, Matches


class Steps(NamedTuple):
    """What each distinct score keeps as a threshold, from the highest down; first, nothing."""

    scores: Floats
    kept: Ints
    found: Ints

    def found_at(self, precision: float) -> int:
        """The most objects that any threshold of that precision finds."""
        return int(self.found[self.found >= precision * self.kept].max())

    def false_alarms_to_find(self, count: int) -> int | None:
        step = np.searchsorted(self.found, count)
        return int(self.kept[step] - self.found[step]) if step < len(self.found) else None


@dataclass(frozen=True)
class Curve:
    """One class's detections from the highest score down, less those that are ignored.

    Attributes:
        objects: for each image, how many objects there are to find.
    """

    scores: Floats
    hits: Bools
    image: Ints
    objects: Ints

    @classmethod
    def by_class(cls, matches: Matches) -> list["Curve"]:
        """One for each of the table's classes."""
        found = matches.detections
        order, count = ranking(found.scores), len(found.classes)
        outcomes = matches.outcomes(order)
        # In as few bits as will do, for which NumPy sorts by radix.
        small = np.min_scalar_type(-count - 1)
        labels = np.where(outcomes == IGNORED, -1, found.label).astype(small)[order]
        by_label = np.argsort(labels, kind="stable")
        order, ends = order[by_label], np.searchsorted(labels[by_label], range(count + 1)).tolist()
        scores, hits, image = found.scores[order], outcomes[order] == TRUE, found.image[order]
        return [
            cls(scores[own], hits[own], image[own], matches.truths.objects_by_image(label))
            for label, own in enumerate(map(slice, ends, ends[1:]))
        ]

    @classmethod
    def of(cls, matches: Matches, scores: Floats, objects: Ints) -> "Curve":
        """For matches of one class of which none is ignored, with `scores` for their own."""
        order = ranking(scores)
        hits = matches.outcomes(order)[order] == TRUE
        return cls(scores[order], hits, matches.detections.image[order], objects)

    @classmethod
    def pooled(cls, curves: Sequence["Curve"]) -> "Curve":
        """Several classes as one."""
        scores, hits, image = (
            np.concatenate([getattr(curve, name) for curve in curves])
            for name in ("scores", "hits", "image")
        )
        order, objects = ranking(scores), np.sum([curve.objects for curve in curves], axis=0)
        return cls(scores[order], hits[order], image[order], objects)

    def steps(self) -> Steps:
        kept = np.flatnonzero(np.diff(self.scores, prepend=np.inf, append=-np.inf))
        return Steps(np.r_[np.inf, self.scores][kept], kept, np.r_[0, np.cumsum(self.hits)][kept])

    @property
    def recall(self) -> Floats:
        return np.cumsum(self.hits) / max(1, self.objects.sum())

    @property
    def precision(self) -> Floats:
        return np.cumsum(self.hits) / np.arange(1, len(self.hits) + 1)

    def average_precision(self, metric: str = "voc") -> float:
        """All-point AP, or the 11-point AP of "voc07"."""
        return float(self.resampled(np.ones((1, len(self.objects)), dtype=int), metric)[0])

    def resampled(self, draws: Ints, metric: str = "voc") -> Floats:
        """The AP for each row of `draws`, which says how often each image counts.

        It is NaN where a draw holds no object.
        """
        return resampled_aps(self.image, self.hits[None], self.objects, draws, metric)[0]


def resampled_aps(
    image: Ints, hits: Bools, objects: Ints, draws: Ints, metric: str = "voc"
) -> Floats:
    """As `Curve.resampled`, for several rows of `hits` on one ranking, such as by IoU."""
    last = np.flatnonzero(hits.any(axis=0)).max(initial=-1)
    images, image = np.unique(image[: last + 1], return_inverse=True)
    weights = np.ascontiguousarray(draws[:, images].T, dtype=np.int32)[image]  # [rank, draw]
    seen, shown = np.cumsum(weights, axis=0, dtype=np.int32), np.flatnonzero(objects)
    counts, areas = draws[:, shown] @ objects[shown], []
    for ranks in map(np.flatnonzero, hits):
        found = np.cumsum(gained := weights[ranks], axis=0)
        envelope = np.maximum.accumulate((found / np.maximum(seen[ranks], 1))[::-1], axis=0)[::-1]
        if metric == "voc07":  # in integers, so that a recall of exactly i/10 reaches step i
            steps = (np.where(10 * found >= i * counts, envelope, 0) for i in range(11))
            areas.append(sum(step.max(axis=0, initial=0) for step in steps) / 11)
        else:
            areas.append((envelope * gained).sum(axis=0) / np.maximum(counts, 1))
    return np.where(counts > 0, areas, np.nan)


def bootstrap_draws(groups: Ints, count: int, seed: int) -> Ints:
    """`count` resamples with replacement of the images' groups, as how often each image counts."""
    size = groups.max() + 1
    draws = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), count)
    return draws[:, groups].astype(np.int32)
